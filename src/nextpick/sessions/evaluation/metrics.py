"""Accuracy on held-out pairs. Every pair counts, and ties and NaN count against the model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from nextpick.core.progress import progress_bar
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.baselines.popularity import Popularity
from nextpick.sessions.baselines.sequential_rules import SequentialRules
from nextpick.sessions.data.log import Prefixes
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.rankers import ranker_for
from nextpick.sessions.state import State

CUTOFFS = (5, 10, 20)
SUPPORTED_CLICKS = 10
_CHUNK = 8_192


def target_ranks(rank: Callable[[Prefixes, int], Lists], pairs: Prefixes) -> tuple[np.ndarray, int]:
    """Each target's rank, infinite past the last cutoff, and how many distinct items the lists held."""
    k, ranks, shown = CUTOFFS[-1], np.full(len(pairs), np.inf), set()
    with progress_bar("Ranking", len(pairs), "pairs", leave=False) as bar:
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            items, scores, _ = rank(chunk, k + 1)  # one more, to see a tie across the cutoff
            is_target = (items == chunk.targets[:, None]) & (items != UNKNOWN) & np.isfinite(scores)
            own_score = np.where(is_target, scores, -np.inf).max(axis=1, keepdims=True)
            place = (~(scores < own_score)).sum(axis=1)
            all_tie = (scores == own_score).all(axis=1) & (scores.shape[1] > 1)
            ranks[start : start + _CHUNK] = np.where(
                is_target.any(axis=1) & ~all_tie & (place <= k), place, np.inf
            )
            shown.update(np.unique(items[:, :k]).tolist())
            bar.update(len(chunk))
    return ranks, len(shown - {UNKNOWN})


def accuracy(ranks: np.ndarray | pd.Series, cutoffs: tuple[int, ...] = CUTOFFS) -> dict[str, float]:
    """Recall (eq. 23), MRR (eq. 24) and NDCG (with one target, 1 / log2(1 + rank)). Zero with no pairs."""
    ranks = np.asarray(ranks)
    worth = {"recall": np.ones(len(ranks)), "mrr": 1 / ranks, "ndcg": 1 / np.log2(1 + ranks)}
    return {
        f"{name}_at_{k}": float(value[ranks <= k].sum() / max(len(ranks), 1))
        for name, value in worth.items()
        for k in cutoffs
    }


def gains(ranks: np.ndarray) -> np.ndarray:
    """Each pair's part in Recall@20 plus MRR@20."""
    return np.isfinite(ranks) + 1 / ranks


def evaluate(
    state: State, clicks: pd.DataFrame, pairs: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, float]]:
    """One row for each test pair, with its target's rank under each method, and the metrics."""
    prefixes, counts = state.unseen_pairs(clicks, pairs), state.catalogue.clicks
    ranks, shown = target_ranks(ranker_for(state).rank, prefixes)
    others = {"popularity": Popularity(state), "transition": SequentialRules(state, reach=1)}
    without = {"network": ranker_for(replace(state, reranker=None))} if state.reranker else {}
    table = pd.DataFrame(
        {
            "clicks_so_far": prefixes.stop - prefixes.first,
            "target_training_clicks": np.append(counts, 0)[prefixes.targets],
            "rank": ranks,
            **{
                f"{name}_rank": target_ranks(other.rank, prefixes)[0]
                for name, other in (others | without).items()
            },
        }
    )

    supported = ranks[table["target_training_clicks"] >= SUPPORTED_CLICKS]
    metrics = accuracy(ranks) | {
        f"{name}_supported": value for name, value in accuracy(supported, (20,)).items()
    }
    for method in table.filter(like="_rank"):
        metrics |= {
            f"{method.removesuffix('rank')}{name}": value
            for name, value in accuracy(table[method], (20,)).items()
        }
    return table, metrics | {
        "coverage_at_20": shown / len(counts),
        "unknown_target_share": float((prefixes.targets == UNKNOWN).mean()),
        "test_pairs": len(prefixes),
        "supported_test_pairs": len(supported),
        "items": int((counts > 0).sum()),
    }
