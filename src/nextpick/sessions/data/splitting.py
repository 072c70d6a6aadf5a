"""The split by time into training, validation and test, and the rules that depend on it."""

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.cleaning import (
    LEFT_ALONE,
    arranged,
    filter_items,
    is_presplit,
    item_codes,
    noting_untrained,
    oldest_first,
    require_pairs,
)
from nextpick.sessions.data.histories import cut_histories, holds_histories
from nextpick.sessions.data.log import DAY, session_starts, trainable
from nextpick.sessions.settings import Protocol, SessionRules

PERIODS = ["train", "validation", "test"]
TRAIN, VALIDATION, TEST = range(3)
_LARGEST_SHARE = 0.1
_TEST_DAYS, _FEWEST_TEST_CLICKS, _MOST_TEST_CLICKS, _MOST_VALIDATION_CLICKS = 7, 10_000, 250_000, 50_000


def is_benchmark(sessions: pd.DataFrame, protocol: Protocol) -> bool:
    """Whether the split is a published one, as opposed to one made here from a user's own log."""
    return protocol != "default" or is_presplit(sessions)


def split_by_time(
    sessions: pd.DataFrame,
    provenance: Provenance,
    rules: SessionRules,
    protocol: Protocol = "default",
) -> tuple[pd.DataFrame, Provenance]:
    """Add a `period` column. No click of one period is later than the first click of the next."""
    if holds_histories(sessions):
        parts = cut_histories(sessions, min(_MOST_VALIDATION_CLICKS, _LARGEST_SHARE * len(sessions)))
        names = pd.Categorical.from_codes(np.repeat(range(3), list(map(len, parts))), PERIODS)
        return pd.concat(parts, ignore_index=True).assign(period=names), provenance
    numbers, times = sessions["session"].to_numpy(), microseconds(sessions)
    if is_presplit(sessions):
        in_test = sessions["test"].to_numpy()
    elif protocol != "default":
        sessions, in_test, provenance = _published_split(sessions, provenance, protocol)
        numbers, times = sessions["session"].to_numpy(), microseconds(sessions)
    else:
        in_test = _latest(numbers, times, _size(times, usual_test_size(times), rules.test_days, "test_days"))

    period, earlier = np.full(len(times), TEST, np.int8), ~in_test
    size = min(_MOST_VALIDATION_CLICKS, _LARGEST_SHARE * earlier.sum())
    size = _size(times[earlier], size, rules.validation_days, "validation_days")
    period[earlier] = np.where(_latest(numbers[earlier], times[earlier], size), VALIDATION, TRAIN)

    # A session that runs across a cut goes on as a new one, and so the next period holds its later clicks.
    pieces = np.cumsum(
        (np.diff(numbers, prepend=-1) != 0) | (np.diff(period, prepend=-1) != 0), dtype=np.int32
    )
    order = oldest_first(pieces, times, np.arange(len(times)))
    order = order[np.argsort(period[order], kind="stable")]
    table = arranged(sessions, order, pieces[order])
    table["period"] = pd.Categorical.from_codes(period[order], PERIODS)
    return table, provenance


def drop_rare_items(
    split: pd.DataFrame, provenance: Provenance, rules: SessionRules, protocol: Protocol = "default"
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, Provenance]:
    """The three periods. The five-click rule is counted before the test period, and applied only there."""
    period = split["period"].cat.codes.to_numpy()
    usable, untrained = trainable(split), {}
    if not is_benchmark(split, protocol):
        items = item_codes(split)
        common = np.bincount(items, usable & (period != TEST))[items] >= rules.min_item_clicks
        wanted = usable & (common | (period == TEST))
        rule = f"items with under {rules.min_item_clicks} clicks in the training period"
        untrained[rule] = int(usable.sum() - wanted.sum())
        usable, _, untrained[LEFT_ALONE] = filter_items(split["session"].to_numpy(), wanted)
        split = split.assign(trainable=usable)
    train, validation, test = (
        split.drop(columns="period")[period == part].reset_index(drop=True)
        for part in (TRAIN, VALIDATION, TEST)
    )
    advice = "Lower sessions.min_item_clicks, or give a longer log."
    pairs = (np.diff(train["session"][trainable(train)]) == 0).sum()
    require_pairs(int(pairs), provenance.after(untrained), "train on", advice)
    return train, validation, test, noting_untrained(provenance, untrained)


def usual_test_size(times: np.ndarray) -> float:
    """In events."""
    week = (times > times.max() - _TEST_DAYS * DAY).sum()
    return float(min(np.clip(week, _FEWEST_TEST_CLICKS, _MOST_TEST_CLICKS), _LARGEST_SHARE * len(times)))


def _size(times: np.ndarray, usual: float, days: float | None, parameter: str) -> int:
    if days is None or len(times) == 0:
        return int(np.ceil(usual))
    size = int((times > times.max() - days * DAY).sum())
    if size == len(times):
        span = (times.max() - times.min()) / DAY
        raise NextpickError(
            f"sessions.{parameter}={days:g} leaves nothing to train on: only {span:.1f} days are there."
        )
    return size


def _latest(sessions: np.ndarray, times: np.ndarray, size: int) -> np.ndarray:
    """About the last `size` clicks. Among clicks at one instant, whole sessions go by their order."""
    if size == 0:
        return np.zeros(len(times), bool)
    cut = np.partition(times, -size)[-size]
    at_cut = sessions[times == cut]
    return (times > cut) | ((times == cut) & (sessions >= at_cut[(times > cut).sum() - size]))


def _published_split(
    sessions: pd.DataFrame, provenance: Provenance, protocol: Protocol
) -> tuple[pd.DataFrame, np.ndarray, Provenance]:
    numbers, dates, items = sessions["session"].to_numpy(), microseconds(sessions), item_codes(sessions)
    days = 7 if protocol == "diginetica" else 1
    cut = dates.max() - days * DAY
    training = int((dates < cut).sum())
    if training == 0:
        raise NextpickError(
            f"protocol={protocol} tests on the last {days} day(s), and the log is no longer. "
            "Use protocol=default."
        )
    trained_on = np.bincount(items, dates < cut)[items] > 0
    kept, unseen, left_alone = filter_items(numbers, (dates != cut) & trained_on)
    on_cut = int((dates == cut).sum())
    removed = {
        "sessions dated exactly on the split": on_cut,
        "test items never seen in training": unseen - on_cut,
        LEFT_ALONE: left_alone,
    }
    if protocol == "yoochoose1_64":
        kept[:training] = _last_pairs(numbers[:training], 1 / 64)
        removed["training pairs before the last 1/64"] = training - int(kept[:training].sum())
    return sessions[kept], (dates > cut)[kept], provenance.after(removed)


def _last_pairs(sessions: np.ndarray, share: float) -> np.ndarray:
    """SR-GNN lists a session's longest prefix first, so the session at the edge keeps its early clicks."""
    lengths = np.diff(session_starts(sessions))
    pairs_after = np.cumsum(lengths[::-1] - 1)[::-1] - (lengths - 1)
    pairs_kept = np.clip(int((lengths - 1).sum() * share) - pairs_after, 0, lengths - 1)
    position = np.arange(len(sessions)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return position < np.repeat(pairs_kept + (pairs_kept > 0), lengths)
