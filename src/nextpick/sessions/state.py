"""A fitted session model as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nextpick.core.catalogue import Catalogue
from nextpick.core.forgotten import Forgotten
from nextpick.core.identity import Identity
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.sessions.data.kinds import CLICK
from nextpick.sessions.data.ledger import Ledger
from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.network.content import MOST_CATEGORIES, Content, TitleFeatures
from nextpick.sessions.network.graphs import WHOLE, Graphs, Sample, build_graphs
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.reranker import Reranker
from nextpick.sessions.settings import PIAGNNSettings


@dataclass(frozen=True)
class State:
    settings: PIAGNNSettings
    seed: int
    weights: Weights
    main_kind: int = CLICK  # the events that the network predicts
    orders: bool = False  # whether sessions are sets
    catalogue: Catalogue = field(default_factory=Catalogue)  # every item of the log and of the item table
    clicks: np.ndarray = field(
        default_factory=lambda: np.zeros(0, np.int64)
    )  # that trained each item's vector
    titles: TitleFeatures = field(default_factory=TitleFeatures)
    later_titles: dict[str, str] = field(default_factory=dict)  # format 1's, of items outside its catalogue
    users: Vocabulary = field(default_factory=Vocabulary)
    log: SessionLog = field(default_factory=SessionLog.empty)  # the latest sessions, less what was undone
    archive: SessionLog = field(default_factory=SessionLog.empty)  # known users' sessions before those
    ledger: Ledger = field(default_factory=Ledger)
    links: dict[str, sparse.csr_array] = field(default_factory=dict)  # any not here are counted on first use
    rankers: dict[str, Reranker] = field(default_factory=dict)  # by job; the other jobs go by their rules
    input_options: dict[str, dict[str, Any]] = field(default_factory=dict)  # how its log was read and cut
    input_summary: dict[str, Any] | None = None
    identity: Identity = field(default_factory=Identity)
    # [n, 2] in a model that keeps no users: a session's name that is a hash of one, and their digest's start
    pseudonyms: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.uint64))
    forgotten: Forgotten = field(default_factory=Forgotten)
    observed: Observed = field(default_factory=lambda: Observed(Catalogue()))

    def __post_init__(self) -> None:
        if len(self.observed.catalogue) < len(self.catalogue):
            object.__setattr__(self, "observed", Observed(self.catalogue))

    @cached_property
    def latest_sessions(self) -> np.ndarray:
        return self.log.latest_sessions(len(self.users))

    @cached_property
    def click_log(self) -> SessionLog:
        """The events of the main kind, in which one step follows another."""
        return self.log.only(self.log.kinds == self.main_kind)

    @cached_property
    def content(self) -> Content:
        categories = self.catalogue.categories.padded(MOST_CATEGORIES * self.settings.categories)
        return Content(categories, *self.titles.arrays().values())

    @cached_property
    def has_vector(self) -> np.ndarray:
        """The items that the network knows, from their clicks or from the item table."""
        return (self.clicks > 0) | self.content.described()

    def graphs(
        self, prefixes: Prefixes, known: np.ndarray, multiple: int = 1, sample: Sample = WHOLE
    ) -> Graphs:
        settings = self.settings
        # The neural baselines are models of sequences, and read an order as one.
        ordered = not (self.orders and settings.entry.family == "piagnn")
        return build_graphs(
            prefixes, self.log, known, settings.window, settings.history, multiple, ordered, sample
        )

    def unseen_prefixes(self, clicks: pd.DataFrame, first: np.ndarray, stop: np.ndarray) -> Prefixes:
        """Rows of a later period in this model's numbers, with only the history that the model holds."""
        later = SessionLog.encode(clicks, self.catalogue.ids, self.users)
        users = later.users[later.session_of_click[first]]
        if "user" in clicks:
            # Until they log in, nobody can know who they are.
            named = np.append(0, clicks["user"].notna().cumsum())
            users = np.where(named[np.maximum(stop, first + 1)] > named[first], users, UNKNOWN).astype(
                np.int32
            )
        strangers = len(self.catalogue) + pd.factorize(clicks["item"])[0]
        seen = np.where(later.items == UNKNOWN, strangers, later.items).astype(np.int32)
        return Prefixes(
            later.items, first, stop, users, self.latest_sessions[users], later.kinds, seen
        ).after_undos()

    def unseen_pairs(self, clicks: pd.DataFrame, pairs: pd.DataFrame) -> Prefixes:
        return self.unseen_prefixes(clicks, pairs["first"].to_numpy(), pairs["target"].to_numpy())
