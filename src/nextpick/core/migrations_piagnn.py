"""The steps that bring a stored session model to the next format."""

from typing import Any

import numpy as np

from nextpick.core.catalogue import stored_catalogue
from nextpick.core.strays import settled_end

_ADDED_SETTINGS: dict[str, Any] = {
    "titles": False,
    "text_encoder": None,
    "event_kinds": False,
    "home_page": False,
    "never_show": [],
}
_SESSION_RULES = {"min_item_clicks": 5, "max_session_clicks": 2000, "gap_minutes": 30, "orders": False}


def piagnn_from_1(details: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[str | None, bool]:
    """Returns its `trained_until`, and whether its data was simulated."""
    simulated = not details["input_options"]  # only the simulated shop was never read
    details["settings"] = (
        {"model": "PIA-GNN", "rule": {}, "loss": "softmax"} | details["settings"] | _ADDED_SETTINGS
    )
    details["input_options"] = {"columns": {}, "reading": {}, "sessions": _SESSION_RULES} | details[
        "input_options"
    ]
    details |= {"main_kind": 0, "orders": False, "input_summary": None, "words": [], "links": []}
    _catalogue_from_1(details, arrays)
    _rankers_from_1(details, arrays)
    end = _log_from_1(arrays)
    # Format 1 kept no record of single events, so all up to its end count as learned.
    details["horizon"] = end
    arrays |= {"ledger/keys": np.zeros(0, np.uint64), "ledger/times": np.zeros(0, np.int64)}
    return np.datetime64(end, "us").item().isoformat() if end else None, simulated


def _catalogue_from_1(details: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    ids, titles, names = details.pop("items"), dict(details.pop("titles")), details.pop("categories")
    categories = [
        [names[code - 1] for code in row if code] for row in arrays.pop("catalogue/categories").tolist()
    ]
    own_titles = [titles.pop(item, "") for item in ids] if titles else None
    arrays["clicks"] = arrays.pop("catalogue/clicks")
    stored, stored_arrays = stored_catalogue(ids, own_titles, categories, names)
    details |= stored | {"later_titles": titles}
    d = arrays["weights/items"].shape[1]
    arrays |= stored_arrays | {
        "titles/words": np.zeros((len(ids), 0), np.int32),
        "titles/weights": np.zeros((len(ids), 0), np.float32),
        "titles/meanings": np.zeros((len(ids), 0), np.float16),
        "weights/words": np.zeros((1, d), np.float32),
        "weights/meanings": np.zeros((0, d), np.float32),
    }


def _rankers_from_1(details: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """One ranker served with and without `exclude_seen`. Its columns were steps, trends and the score."""
    old = {name.partition("/")[2]: arrays.pop(name) for name in list(arrays) if name.startswith("reranker/")}
    jobs, order = ("next", "new") if old else (), [33, 30, 31, 32, *range(30)]
    plan = {"sources": [], "evidence": ["network", "trends", "steps"], "cold_trust": 0.5, "cold_lift": 0.0}
    details["rankers"] = dict.fromkeys(jobs, plan)
    for name, array in old.items():
        moved = array.take(order, axis=-1) if name in ("centre", "scale", "hidden.weight") else array
        arrays |= {f"ranker.{job}/{name}": moved for job in jobs}


def _log_from_1(arrays: dict[str, np.ndarray]) -> int:
    """It held the times of each session's first and last click. Returns the time at which it ends."""
    spans, starts, count = arrays.pop("log/spans"), arrays["log/starts"], len(arrays["log/items"])
    times = np.repeat(spans[:, 0], np.diff(starts))
    times[starts[1:] - 1] = spans[:, 1]
    arrays |= {
        "log/times": times,
        "log/names": np.zeros(len(spans), np.uint64),
        "log/kinds": np.zeros(count, np.int8),
        "log/quantities": np.full(count, np.nan, np.float32),
    }
    for name in ("items", "kinds", "times", "quantities", "starts", "users", "names"):
        arrays[f"archive/{name}"] = arrays[f"log/{name}"][: int(name == "starts")]
    return settled_end(times)


def piagnn_from_2(details: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """It has observed nothing."""
    details |= {"observed": {"strangers": [], "sessions": [], "users": []}, "relisted": None}
    arrays["pseudonyms"] = np.zeros((0, 2), np.uint64)
    arrays["observed/events"] = np.zeros((0, 5), np.int32)
    arrays["observed/times"], arrays["observed/keys"] = np.zeros(0, np.int64), np.zeros(0, np.uint64)
    for plan in details["rankers"].values():
        plan["ceilings"] = []
