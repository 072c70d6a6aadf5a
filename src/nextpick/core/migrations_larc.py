"""LARC's part of each step in `migrations`."""

from typing import Any

import numpy as np

from nextpick.core.catalogue import stored_catalogue


def larc_from_1(details: dict[str, Any], arrays: dict[str, np.ndarray]) -> bool:
    """Change both in place, and say whether the model learned from the simulated ratings."""
    arrays["facts.genres"] = genres = arrays.pop("catalogue.genres")
    arrays["facts.years"] = years = arrays.pop("catalogue.years")
    titles, names = details.pop("titles"), details["genres"]
    categories = [[names[column] for column in np.flatnonzero(row)] for row in genres]
    dated = [[] if np.isnan(year) else [f"{year:.0f}"] for year in years]
    attributes = {"year": dated} if any(dated) else {}
    own_details, own_arrays = stored_catalogue(details.pop("items"), titles, categories, names, attributes)
    arrays |= own_arrays
    details |= own_details | {"input_options": {"columns": {}, "reading": {}}, "input_summary": None}

    settings = details["settings"] = {"model": "LARC", "never_show": []} | details["settings"]
    if settings["model"] not in ("LARC", "LARC (paper)"):  # a baseline took these, and never read them
        settings |= {"scorer": "collaborative", "automaton": True}
    return all(title.startswith("Simulated ") for title in titles or [""])
