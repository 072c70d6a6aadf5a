"""Whether a new model may replace the current one: the parts that both families share.

A model is held back only on a difference that is both large and beyond chance.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextpick.core.identity import Identity
from nextpick.core.intervals import Estimate, estimate
from nextpick.core.vocabulary import UNKNOWN, Vocabulary

ENOUGH_UNITS = 100  # sessions or users, for a comparison to settle the matter alone
SIMULATED = "it learned from simulated data, and the current model from real data"
_LAX_TOLERANCE = 0.8
_SMALLEST_LEAD = 0.05  # where the current model leads by less, the tolerance is a share of this
_LITTLE, _MOSTLY = 0.25, 0.95
_LATEST_EVENTS = 50_000
_FOLLOWERS, _SHUFFLES = 5, 8


# For each measure, a model's lead over a simple rule on events that it had not learned.
Leads = dict[str, Estimate]


@dataclass(frozen=True)
class Verdict:
    objection: str | None = None  # a clause that follows "Held back, because"
    leads: Leads = field(default_factory=dict)  # the new model's, for the gate that will face it later


class Scores(NamedTuple):
    """What each event earns a model and a simple rule. More is better."""

    model: np.ndarray
    rule: np.ndarray
    units: np.ndarray

    @property
    def lead(self) -> Estimate:
        return estimate(self.model, self.units, minus=self.rule)

    def falls_short_of(self, current: "Scores", tolerance: float) -> bool:
        """On the same events."""
        loss = estimate(current.model, self.units, minus=self.model)
        return loss.is_clearly_above(_allowed_loss(current.lead, tolerance))


def lead_falls_short(new: Estimate, current: Estimate, tolerance: float, fresh_units: int) -> bool:
    """After a comparison on enough fresh events, a model need only keep some of the lead.

    That comparison shows nothing where the new data is noise, as both models then fail alike.
    """
    tolerance = tolerance if fresh_units < ENOUGH_UNITS else _LAX_TOLERANCE
    return current.less(new).is_clearly_above(_allowed_loss(current, tolerance))


def _allowed_loss(current_lead: Estimate, tolerance: float) -> float:
    return tolerance * max(current_lead.mean, _SMALLEST_LEAD)


def verdict_by_origin(new: Identity, current: Identity | None, leads: Leads) -> Verdict | None:
    """The verdict where there is nothing to measure, or else None."""
    if current is None or current.model_id == new.model_id or (current.simulated and not new.simulated):
        return Verdict(None, leads)
    return Verdict(SIMULATED, leads) if new.simulated and not current.simulated else None


@dataclass(frozen=True)
class Sequences:
    """Events in order, with those of each unit together."""

    ids: Vocabulary
    items: np.ndarray
    units: np.ndarray

    def coded_as(self, other: "Sequences") -> np.ndarray:
        """The items in the other's numbers, UNKNOWN where it has no event on them."""
        has_events = np.bincount(other.items, minlength=len(other.ids) + 1) > 0
        codes = other.ids.encode(self.ids.ids)
        return np.where(has_events[codes], codes, UNKNOWN)[self.items]


def lacks_the_current_items(new: Sequences, current: Sequences, events: str) -> str | None:
    """The yardstick is the share that the current model's earlier events knew, as a long tail lowers it."""
    if not len(current.items):
        return None
    cut = len(current.items) - _latest(current)
    share = (current.coded_as(new)[cut:] != UNKNOWN).mean()
    if share >= _LITTLE * np.isin(current.items[cut:], current.items[:cut]).mean():
        return None
    return little_in_common(f"it knows the items of only {share:.0%} of that model's latest {events}")


def is_too_small_to_judge(new: Sequences, current: Sequences, tested_units: int, events: str) -> str | None:
    if tested_units >= ENOUGH_UNITS or len(new.items) >= _LITTLE * len(current.items):
        return None
    return (
        f"it has only {len(new.items):,} {events} where the current model has {len(current.items):,}, "
        "which is too few to show that it is as good"
    )


def is_on_unknown_items(new: Sequences, current: Sequences, events: str) -> str | None:
    """News turns over fast, so this asks for far less than `lacks_the_current_items` does."""
    unknown = estimate((new.coded_as(current) == UNKNOWN) - _MOSTLY, new.units)
    if not unknown.is_clearly_above(0):
        return None
    return little_in_common(f"{unknown.mean + _MOSTLY:.0%} of its {events} are on items that are new")


def follows_other_patterns(new: Sequences, current: Sequences) -> str | None:
    """Scrambled ids are all known, but what follows an item is no longer what followed it before."""
    cut = len(current.items) - _latest(current)
    earlier, later = _steps(current.items[:cut], current.units[:cut]), slice(cut, None)
    usual = _foreseen(earlier, _steps(current.items[later], current.units[later]))
    found = _foreseen(_steps(current.items, current.units), _steps(new.coded_as(current), new.units))
    if not (usual.is_clearly_above(0) and usual.less(found).is_clearly_above((1 - _LITTLE) * usual.mean)):
        return None
    return little_in_common(
        f"an item's usual followers come next {max(found.mean, 0):.1%} of the time beyond chance, "
        f"against {usual.mean:.1%} before, as if the ids had changed their meaning"
    )


def little_in_common(evidence: str) -> str:
    return f"its data has little in common with the current model's: {evidence}"


def _latest(sequences: Sequences) -> int:
    return min(len(sequences.items) // 5 + 1, _LATEST_EVENTS)


def _steps(items: np.ndarray, units: np.ndarray) -> pd.DataFrame:
    """Each move from one known item to another."""
    kept = (units[1:] == units[:-1]) & (items[1:] != items[:-1]) & (np.minimum(items[1:], items[:-1]) >= 0)
    return pd.DataFrame({"from": items[:-1], "to": items[1:], "unit": units[1:]})[kept]


def _foreseen(learned: pd.DataFrame, steps: pd.DataFrame) -> Estimate:
    """The share of `steps` that go to one of an item's commonest followers, less the share by chance."""
    counts = learned[["from", "to"]].value_counts()
    commonest = counts.groupby(level="from").head(_FOLLOWERS).index
    steps = steps[steps["from"].isin(learned["from"]) & steps["to"].isin(learned["to"])].tail(_LATEST_EVENTS)
    rng = np.random.default_rng(0)
    hit, *by_chance = (
        pd.MultiIndex.from_arrays([steps["from"], targets]).isin(commonest)
        for targets in (
            steps["to"],
            *(steps["to"].sample(frac=1, random_state=rng) for _ in range(_SHUFFLES)),
        )
    )
    return estimate(hit - np.mean(by_chance, axis=0), steps["unit"].to_numpy())
