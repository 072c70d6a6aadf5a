"""Accuracy on held-out pairs. Every pair counts, and ties and NaN count against the model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextpick.core.progress import progress_bar
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.baselines.popularity import Popularity
from nextpick.sessions.baselines.sequential_rules import SequentialRules
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.state import State

CUTOFFS = (5, 10, 20)
SUPPORTED_CLICKS = 10
_CHUNK = 8_192


def ranks_of(lists: Lists, targets: np.ndarray, k: int) -> np.ndarray:
    """Each row's target's rank, or infinity past `k`. Lists of `k + 1` show a tie across the cutoff."""
    items, scores = lists
    is_target = (items == targets[:, None]) & (items != UNKNOWN) & np.isfinite(scores)
    own_score = np.where(is_target, scores, -np.inf).max(axis=1, keepdims=True)
    place = (~(scores < own_score)).sum(axis=1)
    all_tie = (scores == own_score).all(axis=1) & (scores.shape[1] > 1)
    return np.where(is_target.any(axis=1) & ~all_tie & (place <= k), place, np.inf)


def target_ranks(ranker: Ranker, pairs: Prefixes, job: str = "next") -> tuple[np.ndarray, int]:
    """Each target's rank with repeats included, and how many distinct items the lists held."""
    k, ranks, shown = CUTOFFS[-1], np.full(len(pairs), np.inf), set()
    with progress_bar("Ranking", len(pairs), "pairs", leave=False) as bar:
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            for own_job, rows in ranker.assigned(chunk, job).items():
                lists = ranker.rank(chunk[rows], k + 1, Request(own_job, exclude_seen=ranker.state.orders))
                ranks[start + rows] = ranks_of(lists, chunk[rows].targets, k)
                shown.update(np.unique(lists.items[:, :k]).tolist())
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
    prefixes, counts, ranker = state.unseen_pairs(clicks, pairs), state.clicks, Ranker(state)
    ranks, shown = target_ranks(ranker, prefixes, ranker.job_for("click", exclude_seen=False))
    rules = {"popularity": Popularity(state), "transition": SequentialRules(state, reach=1)}
    others = {name: Ranker(replace(state, rankers={}), rule, ranker.memory) for name, rule in rules.items()}
    without = (
        {"network": ranker.without_rankers()}
        if state.rankers.keys() & {"basket" if state.orders else "next"}
        else {}
    )
    table = pd.DataFrame(
        {
            "clicks_so_far": prefixes.stop - prefixes.first,
            "target_training_clicks": np.append(counts, 0)[prefixes.targets],
            "rank": ranks,
            **{
                f"{name}_rank": target_ranks(other, prefixes)[0] for name, other in (others | without).items()
            },
        }
    )

    is_repeat = clicks.duplicated(["session", "item"]).to_numpy()[pairs["target"]]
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
        "unknown_target_share": float((prefixes.targets == UNKNOWN).sum() / max(len(prefixes), 1)),
        "repeat_share": float(is_repeat.sum() / max(len(prefixes), 1)),
        "test_pairs": len(prefixes),
        "supported_test_pairs": len(supported),
        "items": int((counts > 0).sum()),
    }
