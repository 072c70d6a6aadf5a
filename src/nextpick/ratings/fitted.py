"""All that a fitted model holds."""

from dataclasses import dataclass
from typing import Any

from nextpick.core.catalogue import Catalogue
from nextpick.core.identity import Identity
from nextpick.ratings.automaton.audience import Audience
from nextpick.ratings.baselines.scorer import BaselineScorer
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.scorers import CollaborativeScorer, PublishedScorer
from nextpick.ratings.scoring.tuning import SweepCell

Scorer = PublishedScorer | CollaborativeScorer | BaselineScorer


@dataclass(frozen=True)
class Fitted:
    catalogue: Catalogue
    facts: ItemFacts
    scale: Scale
    scorer: Scorer
    audience: Audience
    sweep: list[SweepCell]  # how a and b were chosen, if they were
    identity: Identity
    input_options: dict[str, dict[str, Any]]  # the `columns` and `reading` that read the ratings
    input_summary: dict[str, Any] | None
