"""Training on long histories, whose neighbouring prefixes hold nearly the same older clicks.

Most steps read just a sample of those, which differs from one prefix to the next. An update is too short for
the network to get used to whole windows again, so it never samples.
"""

import pandas as pd

from nextpick.sessions.network.graphs import WHOLE, Sample
from nextpick.sessions.settings import PIAGNNSettings

_FEWEST_PAIRS, _LONG_PREFIX, _FEW_REPEATS = 200_000, 15, 0.05
_SPARSE_SHARE, _WHOLE_SHARE, _FEWEST_WHOLE_STEPS = 0.9, 0.02, 200


def are_sampled(events: pd.DataFrame, pairs: pd.DataFrame, settings: PIAGNNSettings) -> bool:
    """The network must read ages, to know what was skipped, and repeats must be too rare to be missed."""
    return bool(
        len(pairs) >= _FEWEST_PAIRS
        and settings.entry.family == "piagnn"
        and settings.click_features
        and "in_order" not in events
        and (pairs["target"] - pairs["first"]).clip(upper=settings.window).mean() >= _LONG_PREFIX
        and events.duplicated(["session", "item"]).mean() < _FEW_REPEATS
    )


def for_sampling(sized: PIAGNNSettings, given: PIAGNNSettings) -> PIAGNNSettings:
    """Skipping clicks is itself a dropout, and leaves each item fewer gradients. `given` settings stay."""
    changes = {"dropout": round(sized.dropout / 4, 3), "embedding_rate": 0.012, "update_epochs": 1}
    return sized.model_copy(update={name: changes[name] for name in changes.keys() - given.model_fields_set})


def sample_at(step: int, steps: int, window: int) -> Sample:
    """A few of the older clicks, then about a dozen, and at the end all of them, as every list will read."""
    if step > steps - max(_WHOLE_SHARE * steps, _FEWEST_WHOLE_STEPS):
        return WHOLE
    if step > _SPARSE_SHARE * steps:
        return Sample(10, window // 12, step)
    return Sample(4, window // 4, step)
