"""Accuracy on held-out pairs. Every pair counts, and ties and NaN count against the model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextpick.core.intervals import estimate, largest_units
from nextpick.core.progress import progress_bar
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.baselines.popularity import Popularity
from nextpick.sessions.baselines.sequential_rules import SequentialRules
from nextpick.sessions.data.histories import holds_histories
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.evaluation.rules import SimpleRules, served
from nextpick.sessions.evaluation.sharing import Shared
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.state import State

CUTOFFS = (5, 10, 20)
SUPPORTED_CLICKS = 10
_CHUNK = 512  # no more than a ranker's batch, so that two rankers can share it


def ranks_of(lists: Lists, targets: np.ndarray, k: int) -> np.ndarray:
    """Each row's target's rank, or infinity past `k`. Lists of `k + 1` show a tie across the cutoff."""
    items, scores = lists
    is_target = (items == targets[:, None]) & (items != UNKNOWN) & np.isfinite(scores)
    own_score = np.where(is_target, scores, -np.inf).max(axis=1, keepdims=True)
    place = (~(scores < own_score)).sum(axis=1)
    all_tie = (scores == own_score).all(axis=1) & (scores.shape[1] > 1)
    return np.where(is_target.any(axis=1) & ~all_tie & (place <= k), place, np.inf)


def target_ranks(ranker: Ranker, pairs: Prefixes, job: str = "next") -> tuple[np.ndarray, int]:
    """Each target's rank, and how many distinct items the lists held. Only "next" lists the session's own."""
    ranks, shown = _ranks_under([ranker], pairs, job)
    return ranks[0], shown


def _ranks_under(rankers: Sequence[Ranker], pairs: Prefixes, job: str) -> tuple[np.ndarray, int]:
    """[rankers, pairs] ranks, and how many distinct items the first one's lists held."""
    k, ranks, shown = CUTOFFS[-1], np.full((len(rankers), len(pairs)), np.inf), set()
    request = Request(job, exclude_seen=job != "next" or rankers[0].state.orders)
    with progress_bar("Ranking", len(pairs), "pairs", leave=False) as bar:
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            lists = [served(ranker, request)(chunk, k + 1) for ranker in rankers]
            ranks[:, start : start + _CHUNK] = [ranks_of(own, chunk.targets, k) for own in lists]
            shown.update(np.unique(lists[0].items[:, :k]).tolist())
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


def with_interval(
    key: str, earned: np.ndarray | pd.Series, units: np.ndarray | pd.Series
) -> dict[str, float]:
    """`key_low` and `key_high`, the 95% interval of a share."""
    return dict(zip((f"{key}_low", f"{key}_high"), estimate(earned, units).share_interval, strict=True))


def evaluate(
    state: State, clicks: pd.DataFrame, pairs: pd.DataFrame, ranker: Ranker | None = None
) -> tuple[pd.DataFrame, dict[str, float]]:
    """One row for each test pair, with its target's rank under each method, and the metrics.

    Lists include the session's own items, but not those of a basket or of a whole history.
    `ranker` is the model's, if the caller has built it already.
    """
    prefixes, counts, ranker = state.unseen_pairs(clicks, pairs), state.clicks, ranker or Ranker(state)
    job, rules = ranker.job_for("click", exclude_seen=holds_histories(clicks)), SimpleRules(ranker)
    own = {"rank": Ranker(state, Shared(ranker.first), ranker.memory)}
    if job in state.rankers:
        own["network_rank"] = own["rank"].without_rankers()
    ranks, shown = _ranks_under(list(own.values()), prefixes, job)
    counting = {
        "popularity": rules.counting(Popularity),
        "transition": rules.counting(SequentialRules, reach=1),
    }
    plain_job = "new" if holds_histories(clicks) else "next"
    table = pd.DataFrame(
        {
            "session": clicks["session"].to_numpy()[pairs["target"]],
            "clicks_so_far": prefixes.stop - prefixes.first,
            "target_training_clicks": np.append(counts, 0)[prefixes.targets],
            "is_repeat": clicks.duplicated(["session", "item"]).to_numpy()[pairs["target"]],
            **dict(zip(own, ranks, strict=True)),
            **{f"{name}_rank": target_ranks(rule, prefixes, plain_job)[0] for name, rule in counting.items()},
        }
    )
    metrics = _summary(table)
    if holds_histories(clicks):
        metrics["hr_at_10"] = metrics["recall_at_10"]  # its name in the papers on long histories
        metrics |= with_interval("hr_at_10", table["rank"] <= 10, table["session"])
    return table, metrics | {
        "coverage_at_20": shown / len(counts),
        "unknown_target_share": float((prefixes.targets == UNKNOWN).sum() / max(len(prefixes), 1)),
        "items": int((counts > 0).sum()),
    }


def _summary(table: pd.DataFrame) -> dict[str, float]:
    ranks, sessions, is_repeat = table["rank"], table["session"], table["is_repeat"]
    supported = ranks[table["target_training_clicks"] >= SUPPORTED_CLICKS]
    views = {"{}_supported": supported, "repeat_{}": ranks[is_repeat]}
    views |= {method.replace("rank", "{}"): table[method] for method in table.filter(like="_rank")}
    metrics = accuracy(ranks) | with_interval("recall_at_20", ranks <= 20, sessions)
    metrics |= with_interval("mrr_at_20", 1 / ranks, sessions)
    for key, part in views.items():
        metrics |= {key.format(name): value for name, value in accuracy(part, (20,)).items()}
    largest, their_share = largest_units(sessions)
    return metrics | {
        "repeat_share": float(is_repeat.sum() / max(len(table), 1)),
        "repeat_share_of_mrr": float((is_repeat / ranks).sum() / max((1 / ranks).sum(), 1e-9)),
        "test_pairs": len(table),
        "supported_test_pairs": len(supported),
        "test_sessions": sessions.nunique(),
        "largest_sessions": largest,
        "largest_sessions_share": their_share,
    }
