"""A fitted session model as plain data, and its stored form."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from nextpick.core.identity import Identity
from nextpick.core.model_file import ModelFile
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.sessions.data.catalogue import Catalogue
from nextpick.sessions.data.log import Prefixes, SessionLog
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.reranker import Reranker
from nextpick.sessions.settings import PIAGNNSettings

KIND = "piagnn"


@dataclass(frozen=True)
class State:
    settings: PIAGNNSettings
    seed: int
    catalogue: Catalogue
    users: Vocabulary
    weights: Weights
    log: SessionLog  # the latest sessions, for users' histories, the second stage and updates
    reranker: Reranker | None = None
    input_options: dict[str, dict[str, Any]] = field(default_factory=dict)  # how its log was read and cut
    identity: Identity = field(default_factory=Identity)

    @cached_property
    def latest_sessions(self) -> np.ndarray:
        return self.log.latest_sessions(len(self.users))

    def unseen_pairs(self, clicks: pd.DataFrame, pairs: pd.DataFrame) -> Prefixes:
        """Pairs from a later period, in this model's numbers, with only the history that the model holds."""
        later = SessionLog.encode(clicks, self.catalogue.ids, self.users)
        first, targets = pairs["first"].to_numpy(), pairs["target"].to_numpy()
        users = later.users[later.session_of_click[targets]]
        if "user" in clicks:
            # Until they log in, nobody can know who they are.
            named = np.append(0, clicks["user"].notna().cumsum())
            users = np.where(named[targets] > named[first], users, UNKNOWN).astype(np.int32)
        return Prefixes(later.items, first, targets, users, self.latest_sessions[users])

    def to_file(self) -> ModelFile:
        catalogue = self.catalogue
        details = {
            "settings": self.settings.model_dump(),
            "seed": self.seed,
            "items": catalogue.ids.ids,
            "titles": catalogue.titles,
            "categories": catalogue.category_names.ids,
            "users": self.users.ids,
            "input_options": self.input_options,
        }
        reranker = self.reranker.state_dict() if self.reranker else {}
        groups = {
            "catalogue": {"clicks": catalogue.clicks, "categories": catalogue.categories},
            "weights": self.weights.arrays(),
            "log": self.log.arrays(),
            "reranker": {name: tensor.numpy() for name, tensor in reranker.items()},
        }
        return ModelFile(KIND, details, joined(groups), self.identity)

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        details, counts = stored.details, group(stored.arrays, "catalogue")
        # A model trained on a GPU must go on learning where there is none.
        device = "cpu" if details["settings"]["device"] == "cpu" else "auto"
        settings = PIAGNNSettings.parse(details["settings"] | {"device": device})
        catalogue = Catalogue(
            Vocabulary(details["items"]),
            counts["clicks"],
            details["titles"],
            Vocabulary(details["categories"]),
            counts["categories"],
        )
        reranker = None
        if arrays := group(stored.arrays, "reranker"):
            with torch.random.fork_rng(devices=[]):
                reranker = Reranker()
            reranker.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        weights = Weights.from_arrays(settings, group(stored.arrays, "weights"))
        log = SessionLog(**group(stored.arrays, "log"))
        return cls(
            settings,
            details["seed"],
            catalogue,
            Vocabulary(details["users"]),
            weights,
            log,
            reranker,
            details["input_options"],
            stored.identity,
        )


def joined(groups: dict[str, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for prefix, arrays in groups.items() for name, array in arrays.items()}


def group(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
