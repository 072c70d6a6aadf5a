"""Ranking with a network: a shortlist, its exact scores, and the second stage."""

from functools import cached_property

import numpy as np
import torch

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.log import Prefixes
from nextpick.sessions.network.graphs import build_graphs
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.common import use_threads
from nextpick.sessions.ranking.evidence import Evidence
from nextpick.sessions.ranking.lists import Ranker
from nextpick.sessions.ranking.reranker import DEPTH
from nextpick.sessions.ranking.shortlist import Shortlister
from nextpick.sessions.state import State

_SHORTLIST_MARGIN = 100


def ranker_for(state: State) -> Ranker:
    settings = state.settings
    return settings.entry.load()(state, **settings.rule) if settings.is_rule else NetworkRanker(state)


class NetworkRanker(Ranker):
    """Items are `vectors` as clicks, and `table` as candidates."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        settings, categories = state.settings, torch.from_numpy(state.catalogue.categories)
        with torch.no_grad():
            self.table = self.vectors = state.weights.item_vectors(state.weights.items, categories)
        scale, lookalikes = settings.cosine_scale, state.catalogue.lookalikes()
        if scale and (lookalikes > 1).any():
            # They would tie, and flood a list. Shorter vectors split one item's chance among them.
            lengths = torch.from_numpy(1 - np.log(lookalikes) / scale).float().clamp(min=0.1)
            self.table = self.table * lengths[:, None]
        self._unclicked = (
            None if state.catalogue.clicks.all() else torch.from_numpy(state.catalogue.clicks == 0)
        )
        is_bounded = bool(scale) or not settings.interest
        self._shortlister = Shortlister(self.table, is_bounded, bool(scale) and settings.bfloat16)
        # An unbounded interest term is computed for every node and item, which takes memory.
        self._scores_each = 0 if is_bounded else 8 * len(self.table)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.state.log, len(self.table))

    @torch.inference_mode()
    def intent(self, prefixes: Prefixes) -> Intent:
        """In float32, so that a session's scores do not depend on its batch."""
        state = self.state
        use_threads(len(prefixes))
        graphs = build_graphs(prefixes, state.log, state.settings.window, state.settings.history)
        known, users = prefixes.users != UNKNOWN, None
        if known.any():
            users = torch.from_numpy(state.weights.users.numpy()[prefixes.users] * known[:, None])
        return state.weights.network(graphs, self.vectors.index_select(0, graphs.items), users)

    def similarities(self, item: int) -> np.ndarray:
        """The cosines of the learned vectors."""
        table = self.vectors.numpy()
        lengths = np.linalg.norm(table, axis=1)
        return table @ table[item] / (lengths * lengths[item]).clip(min=1e-12)

    @torch.inference_mode()
    def _rank_batch(
        self, prefixes: Prefixes, k: int, allowed: np.ndarray, exclude_seen: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        reranker = self.state.reranker
        depth = min(max(k, DEPTH) if reranker else k, len(allowed))
        intent, size = self.intent(prefixes), min(depth + depth // 4 + _SHORTLIST_MARGIN, len(allowed))
        picks = self._shortlister.picks(intent, size, allowed, prefixes if exclude_seen else None)
        base, rest = intent.terms(self.table, picks)
        scores, places = (base + rest).masked_fill_(picks < 0, -torch.inf).topk(depth)
        items = picks.gather(1, places)
        if reranker:
            evidence = self.evidence.gather(prefixes, items[:, :DEPTH], scores[:, :DEPTH])
            unclicked = None if self._unclicked is None else self._unclicked[items[:, :DEPTH]]
            scores, places = reranker.rescore(evidence, scores, unclicked).topk(k)
            items = items.gather(1, places)
        return items.numpy(), scores.numpy()
