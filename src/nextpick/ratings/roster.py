"""The names of the models for ratings. No model is imported here, so checking a name is quick."""

DEFAULT_LARC, PAPER_LARC = "LARC", "LARC (paper)"

# Each one's module and class in `baselines`.
BASELINES = {
    "IBGCRS": "ibgcrs.IBGCRS",
    "CB-Cosine": "content.Cosine",
    "CB-Jaccard": "content.Jaccard",
    "CB-Ed": "content.Euclidean",
    "DTI-CF": "dti_cf.DTICF",
    "GC-MC": "gc_mc.GCMC",
    "SCoR": "scor.SCoR",
    "Popularity": "popularity.Popularity",
    "EASE": "ease.EASE",
    "Biased MF": "biased_mf.BiasedMF",
}
