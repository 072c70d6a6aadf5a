"""The loops that fill the columns of evidence.

`slots` gives each item's row of `counts`, where row 0 soaks up the items that are not candidates.
`weights` is above zero for this session's items, and more so for the latest.
"""

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import NONE
from nextpick.sessions.network.kernels.common import F32, inline, serial
from nextpick.sessions.ranking.evidence import step_columns as at
from nextpick.sessions.ranking.evidence.links import give_slots

_CLICKS_READ, _ITEMS_READ, _OCCURRENCES_READ, _STEPS_READ, _USER_CLICKS_READ = 50, 6, 200, 500, 2_000
_NEAR, _REACH = 4, 12
_RATE_UNIT = 0.2  # a rate is counted in these, so that log(1 + n) bends where it matters


@serial
def index_clicks(items: np.ndarray, sessions: np.ndarray, item_count: int) -> tuple[np.ndarray, ...]:
    """Item i was clicked at `occurrences[offsets[i]:offsets[i + 1]]`, newest first.

    `again[i]` counts its clicks that the session repeated later, and those that it repeated at once.
    """
    offsets, again = np.zeros(item_count + 1, np.int64), np.zeros((item_count, 2), np.int64)
    for item in items:
        offsets[item + 1] += 1
    offsets = np.cumsum(offsets)
    occurrences, free = np.empty(len(items), np.int32), offsets[:-1].copy()
    for click in range(len(items) - 1, -1, -1):
        item = items[click]
        if free[item] > offsets[item] and sessions[occurrences[free[item] - 1]] == sessions[click]:
            again[item, 0] += 1
            again[item, 1] += occurrences[free[item] - 1] == click + 1
        occurrences[free[item]] = click
        free[item] += 1
    return occurrences, offsets, again


@inline
def _read_session(
    clicks: np.ndarray, rates: np.ndarray, slots: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, int]:
    """Fills `weights`. Returns the distinct items, latest first, and the last click but one."""
    latest, distinct, age, previous, later = np.empty(_CLICKS_READ, np.int64), 0, 0, NONE, NONE
    for item in clicks[::-1]:
        if item == UNKNOWN:
            continue
        row = counts[slots[item]]
        if weights[item] == 0:
            latest[distinct], weights[item] = item, 1 / (1 + 0.3 * age)
            row[at.RECENCY] = 1 / (age + 1)
            row[at.RETURN_RATE], row[at.STAY_RATE] = rates[item, 0] / _RATE_UNIT, rates[item, 1] / _RATE_UNIT
            distinct += 1
        row[at.REPEATS] += 1
        if age and item == latest[0]:
            counts[slots[later], at.OWN_FOLLOWED] += 1
        if age == 1:
            previous = item
        age, later = age + 1, item
        if age == _CLICKS_READ:
            break
    if age:
        counts[:, at.LENGTH], counts[:, at.JUST_REPEATED] = age, previous == latest[0]
        counts[:, at.REPEAT_SHARE] = (1 - distinct / age) / _RATE_UNIT
    return latest[:distinct], previous


@inline
def _read_steps(
    last: int,
    previous: int,
    items: np.ndarray,
    starts: np.ndarray,
    session_of_click: np.ndarray,
    occurrences: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    clicks, same_paths, similar_paths = (
        occurrences[offsets[last] : offsets[last + 1]][:_STEPS_READ],
        0,
        F32(0),
    )
    for click in clicks:
        first, stop = starts[session_of_click[click]], starts[session_of_click[click] + 1]
        if click + 1 == stop:
            continue
        row, likeness = counts[slots[items[click + 1]]], F32(0)
        is_same = (items[click - 1] if click > first else NONE) == previous
        for other in range(max(first, click - _NEAR - 1), click):
            likeness += weights[items[other]] * F32(items[other] != last) / F32(click - other)
        row[at.FOLLOWED] += 1
        row[at.FOLLOWED_LATELY] += 0.03 / (1.03 - click / len(items))
        row[at.SAME_PATH] += is_same
        row[at.SIMILAR_PATH] += likeness
        same_paths, similar_paths = same_paths + is_same, similar_paths + likeness
        for item in items[click + 1 : min(stop, click + _NEAR + 2)]:
            if weights[item] == 0:
                counts[slots[item], at.NEXT_UNSEEN] += 1
                break
    counts[:, at.STEPS], counts[:, at.SAME_PATHS] = len(clicks), same_paths
    counts[:, at.SIMILAR_PATHS] = similar_paths
    if previous != NONE:
        for click in occurrences[offsets[previous] : offsets[previous + 1]][: _OCCURRENCES_READ // 2]:
            if click + 1 < starts[session_of_click[click] + 1]:
                counts[slots[items[click + 1]], at.FOLLOWED_PREVIOUS] += 1


@inline
def _read_neighbours(
    latest: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    session_of_click: np.ndarray,
    occurrences: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    similarity: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Walk the newest clicks on the `latest` items. `similarity` is scratch that is left as zeros."""
    meetings, met = np.empty(_ITEMS_READ * _OCCURRENCES_READ, np.int64), 0
    for place, item in enumerate(latest):
        clicks = occurrences[offsets[item] : offsets[item + 1]][: _OCCURRENCES_READ // min(place + 1, 3)]
        weight, previous = F32(1 / (1 + 0.3 * place)), NONE
        column, share = (
            (at.NEAR_LAST, F32(1)) if place == 0 else (at.NEAR_EARLIER, F32(10 * weight / (5 + len(clicks))))
        )
        for click in clicks:
            session = session_of_click[click]
            if session != previous:
                if similarity[session] == 0:
                    meetings[met] = click
                    met += 1
                similarity[session] += weight
                previous = session
            for other in range(
                max(starts[session], click - _NEAR), min(starts[session + 1], click + _NEAR + 1)
            ):
                slot = slots[items[other]]
                if slot and other != click:
                    counts[slot, column] += share / F32(abs(other - click))
                    if place == 0 and other == click - 1:
                        counts[slot, at.PRECEDED] += 1

    total, counted_for = F32(0), np.full(len(counts), NONE)
    for click in meetings[:met]:
        session = session_of_click[click]
        low, high = max(starts[session], click - _REACH), min(starts[session + 1], click + _REACH + 1)
        overlap, similarity[session] = similarity[session], 0
        weight = overlap * overlap / np.sqrt(F32(high - low))
        close, recent = weight * max(overlap - F32(1), F32(0)), weight * F32(0.1 / (1.1 - click / len(items)))
        total += weight
        for item in items[low:high]:
            slot = slots[item]
            if slot and counted_for[slot] != session:
                counted_for[slot] = session
                counts[slot, at.NEIGHBOURS] += weight
                counts[slot, at.CLOSE_NEIGHBOURS] += close
                counts[slot, at.RECENT_NEIGHBOURS] += recent
    counts[:, at.SIMILARITY] = total


@inline
def _read_user(
    session: int,
    last: int,
    items: np.ndarray,
    starts: np.ndarray,
    earlier: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    sessions = read = 0
    while session != NONE and read < _USER_CLICKS_READ:
        clicks = items[starts[session] : starts[session + 1]]
        sessions, read, session = sessions + 1, read + len(clicks), earlier[session]
        for place, item in enumerate(clicks):
            counts[slots[item], at.USER_CLICKS] += 1
            counts[slots[item], at.USER_RECENCY] += 1 / sessions
            if weights[item] > 0:
                for other in range(max(place - _NEAR, 0), min(place + _NEAR + 1, len(clicks))):
                    if other != place:
                        side = at.USER_AFTER if other > place else at.USER_BEFORE
                        column = side if item == last else at.USER_NEAR
                        counts[slots[clicks[other]], column] += weights[item] / abs(other - place)
    counts[:, at.USER_SESSIONS] = sessions


@serial
def count_steps(
    clicks: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    user_session: np.ndarray,
    candidates: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    session_of_click: np.ndarray,
    earlier: np.ndarray,
    occurrences: np.ndarray,
    offsets: np.ndarray,
    rates: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    similarity: np.ndarray,
    gathered: np.ndarray,
) -> None:
    """Fill `gathered`: [sessions, 1 + candidates, columns] zeros. The three before it are scratch."""
    for g in range(len(candidates)):
        counts = gathered[g]
        give_slots(candidates[g], slots)
        latest, previous = _read_session(clicks[first[g] : stop[g]], rates, slots, weights, counts)
        if len(latest):
            _read_steps(
                latest[0], previous, items, starts, session_of_click, occurrences, offsets,
                slots, weights, counts,
            )  # fmt: skip
            _read_neighbours(
                latest[:_ITEMS_READ], items, starts, session_of_click, occurrences, offsets,
                slots, similarity, counts,
            )  # fmt: skip
            _read_user(user_session[g], latest[0], items, starts, earlier, slots, weights, counts)
        for item in candidates[g]:
            slots[item] = 0
        for item in latest:
            weights[item] = 0
