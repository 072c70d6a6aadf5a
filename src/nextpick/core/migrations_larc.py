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


def larc_from_2(details: dict[str, Any], arrays: dict[str, np.ndarray], trained_until: str | None) -> None:
    """Change both in place. No rating has a time: the fitted end at `trained_until`, and the rest follow."""
    until = np.datetime64(trained_until or "NaT", "us").astype(np.int64)  # NaT is the earliest of all times
    details |= {"undated_until": int(until), "steps": None, "mix": None}
    arrays["observed.times"] = until + 1 + np.arange(len(arrays["observed.users"]))
    del arrays["profiles"]
    if "crowd.counts" in arrays:
        details["fitted_items"] = len(arrays["crowd.counts"])
    if "baseline.raters" in arrays:
        _number_raters_as_users(arrays)
    if "neighbours.items" in arrays:
        details |= {
            "steering": [details["steering"], 0.0, 0.0],
            "quota": [100, 0, 0.0],
            "fitted_until": int(until),
        }
        _add_unused_evidence(arrays)


def _add_unused_evidence(arrays: dict[str, np.ndarray]) -> None:
    """Links lose their padding, and the re-ranker gains eight features to which it gives no weight."""
    is_link, n_items = arrays["neighbours.strengths"].any(axis=2), len(arrays["neighbours.items"])
    bounds = np.broadcast_to(arrays["reranker.bounds"], (2, 24))
    arrays |= {
        "neighbours.offsets": np.r_[0, is_link.sum(axis=1).cumsum()],
        "neighbours.items": arrays["neighbours.items"][is_link],
        "neighbours.strengths": arrays["neighbours.strengths"][is_link],
        "ease.places": np.full(n_items, -1, np.int32),
        "ease.weights": np.zeros((0, 0), np.float32),
        "trends.signs": np.zeros((n_items, 4), np.float32),
        "trends.for_newcomers": arrays["evidence.like_shares"],
        "reranker.bounds": np.pad(bounds, ((0, 0), (0, 8))),
        "reranker.hidden_weights": np.pad(arrays["reranker.hidden_weights"], ((0, 8), (0, 0))),
        "reranker.linear_weights": np.pad(arrays["reranker.linear_weights"], (0, 8)),
    }


def _number_raters_as_users(arrays: dict[str, np.ndarray]) -> None:
    """DTI-CF numbered only the users that it learned from, in order. Their items tell which those were."""
    counts, raters, bounds = arrays["history.counts"], arrays["baseline.raters"], arrays["baseline.bounds"]
    rated = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))[np.argsort(raters, kind="stable")]
    histories = enumerate(np.split(arrays["history.items"], counts.cumsum()[:-1]))
    users = np.array(
        [
            next(user for user, history in histories if np.array_equal(np.sort(history), items))
            for items in np.split(rated, np.bincount(raters).cumsum()[:-1])
        ]
    )
    clusters = np.full(len(counts), -1)
    clusters[users] = arrays["baseline.user_clusters"]
    arrays |= {"baseline.raters": users[raters].astype(np.uint32), "baseline.user_clusters": clusters}
