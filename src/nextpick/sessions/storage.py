"""The stored layout of a session model."""

import numpy as np
from scipy import sparse

from nextpick.core.catalogue import Catalogue
from nextpick.core.forgotten import Forgotten
from nextpick.core.model_file import ModelFile
from nextpick.core.vocabulary import Vocabulary
from nextpick.sessions.data.ledger import Ledger
from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.network.content import TitleFeatures
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.reranker import Plan, Reranker
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.state import State

KIND = "piagnn"
_PLAIN = ("seed", "main_kind", "orders", "later_titles", "input_options", "input_summary")
_SPARSE = ("data", "indices", "indptr")


def to_file(state: State) -> ModelFile:
    details, arrays = state.catalogue.to_stored()
    (observed, events), listed = state.observed.to_stored(), state.observed.catalogue
    relisted, columns = (None, {}) if listed is state.catalogue else listed.to_stored()
    details |= {name: getattr(state, name) for name in _PLAIN} | {
        "settings": state.settings.model_dump(),
        "users": state.users.ids,
        "words": state.titles.vocabulary,
        "horizon": state.ledger.horizon,
        "links": list(state.links),
        "forgotten": dict(state.forgotten.times),
        "observed": observed,
        "relisted": relisted,
        "rankers": {job: ranker.plan._asdict() for job, ranker in state.rankers.items()},
    }
    groups = {
        "weights": state.weights.arrays(),
        "titles": state.titles.arrays(),
        "log": state.log.arrays(),
        "archive": state.archive.arrays(),
        "observed": events,
        "relisted": columns,
        "ledger": {"keys": state.ledger.keys, "times": state.ledger.times},
        **{
            f"links.{name}": {part: getattr(links, part) for part in _SPARSE}
            for name, links in state.links.items()
        },
        **{f"ranker.{job}": ranker.arrays() for job, ranker in state.rankers.items()},
    }
    return ModelFile(
        KIND,
        details,
        arrays | {"clicks": state.clicks, "pseudonyms": state.pseudonyms} | joined(groups),
        state.identity,
    )


def from_file(stored: ModelFile) -> State:
    details, arrays = stored.details, stored.arrays
    # A model trained on a GPU must go on learning where there is none.
    device = "cpu" if details["settings"]["device"] == "cpu" else "auto"
    settings = PIAGNNSettings.parse(details["settings"] | {"device": device})
    catalogue = Catalogue.from_stored(details, arrays)
    relisted = details["relisted"]
    listed = Catalogue.from_stored(relisted, group(arrays, "relisted")) if relisted else catalogue
    shape = len(catalogue), len(catalogue)
    if not len(arrays["weights/items"]) == len(arrays["clicks"]) == len(catalogue):
        raise TypeError("its items and their vectors differ in number")
    return State(
        settings=settings,
        weights=Weights.from_arrays(settings, group(arrays, "weights")),
        catalogue=catalogue,
        clicks=arrays["clicks"],
        pseudonyms=arrays["pseudonyms"],
        titles=TitleFeatures(details["words"], **group(arrays, "titles")),
        users=Vocabulary(details["users"]),
        log=SessionLog(**group(arrays, "log")),
        archive=SessionLog(**group(arrays, "archive")),
        ledger=Ledger(**group(arrays, "ledger"), horizon=details["horizon"]),
        links={
            name: sparse.csr_array(tuple(arrays[f"links.{name}/{part}"] for part in _SPARSE), shape)
            for name in details["links"]
        },
        rankers={
            job: Reranker.from_arrays(Plan(**plan), group(arrays, f"ranker.{job}"))
            for job, plan in details["rankers"].items()
        },
        identity=stored.identity,
        forgotten=Forgotten(details["forgotten"]),
        observed=Observed.from_stored(listed, details["observed"], group(arrays, "observed")),
        **{name: details[name] for name in _PLAIN},
    )


def joined(groups: dict[str, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for prefix, arrays in groups.items() for name, array in arrays.items()}


def group(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
