"""Where a log really ends. Exports often hold a few events that are dated days or years too late."""

import numpy as np

_HOUR = 3_600_000_000
_LAST_SESSION = 3 * _HOUR
_HALF_A_YEAR = 182 * 24 * _HOUR
_MOST_SHARE, _FEW = 0.02, 3
_THINNEST = 0.01  # of the usual rate of events
_WINDOWS = 24


def settled_end(times: np.ndarray) -> int:
    """The last time before the log's final 2% breaks off, or thins to a hundredth of its usual rate.

    Up to a tenth of the log may lie beyond a gap that is longer than both half a year and the log.
    """
    spare = max(int(_MOST_SHARE * len(times)), min(_FEW, len(times) // 10))
    if spare == 0:
        return int(times.max(initial=0))
    times = np.sort(times)
    last_tenth = np.arange(len(times) - len(times) // 10, len(times))
    gaps, spans = times[last_tenth] - times[last_tenth - 1], times[last_tenth - 1] - times[0]
    if len(far_off := last_tenth[gaps > np.maximum(spans, _HALF_A_YEAR)]):
        return settled_end(times[: far_off[0]])
    body = times[spare:-spare]
    # Nights, weekends and dates without a clock leave gaps that a window must bridge.
    window = int(max((body[-1] - body[0]) / _WINDOWS, 1.5 * np.diff(body).max(initial=0), _HOUR))
    if (body[:: len(body) // 100 + 1] % _HOUR == 0).all():
        window = max(window, 36 * _HOUR)

    def events_before(places: np.ndarray) -> np.ndarray:
        return places - np.searchsorted(times, times[places] - window)

    usual = np.median(events_before(np.linspace(spare, len(times) - spare - 1, 1000, dtype=np.int64)))
    tail = np.arange(len(times) - spare, len(times))
    thin = tail[events_before(tail) < max(_THINNEST * usual, 1)]
    return int(times[thin[0] - 1 if len(thin) else -1])


def settled_times(sessions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A time past the log's end becomes that of the session's previous event, or else the end."""
    opens = np.diff(sessions, prepend=-1) != 0
    end = settled_end(times)
    # Nor does a log go on for long after its last session has begun.
    outlasting = times > settled_end(times[opens]) + _LAST_SESSION
    if outlasting.any() and outlasting.mean() <= _MOST_SHARE:
        end = min(end, times[~outlasting].max())
    is_stray = times > end
    if not is_stray.any():
        return times
    anchors = ~is_stray | opens
    return times.clip(max=end)[np.maximum.accumulate(np.where(anchors, np.arange(len(times)), 0))]
