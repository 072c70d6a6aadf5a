"""Fitting either recipe, or a baseline, on a cleaned log."""

from dataclasses import dataclass

from nextpick.core.vocabulary import Vocabulary
from nextpick.ratings.automaton.audience import Audience
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.baselines import BASELINES
from nextpick.ratings.baselines.base import Training
from nextpick.ratings.baselines.scorer import BaselineScorer
from nextpick.ratings.baselines.selection import fit_baseline
from nextpick.ratings.data.catalogue import Catalogue
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.evidence import Evidence
from nextpick.ratings.scoring.means import MeansPredictor
from nextpick.ratings.scoring.scorers import CollaborativeScorer, PublishedScorer
from nextpick.ratings.scoring.tuning import UNTUNED_A, UNTUNED_B, SweepCell, tune
from nextpick.ratings.settings import LARCSettings

Scorer = PublishedScorer | CollaborativeScorer | BaselineScorer


@dataclass(frozen=True)
class Fitted:
    """All that a fitted model holds. `sweep` records how a and b were chosen, if they were."""

    catalogue: Catalogue
    scale: Scale
    scorer: Scorer
    audience: Audience
    sweep: list[SweepCell]


def fit_model(data: RatingData, settings: LARCSettings, seed: int) -> Fitted:
    log, catalogue = data.log, data.catalogue
    scale = Scale.of(log.column(log.ratings), settings)
    a, b = settings.a or UNTUNED_A, UNTUNED_B if settings.b is None else settings.b
    automaton = Automaton.over(catalogue, settings.levels, a, b, scale.like_threshold)
    scorer: Scorer
    sweep: list[SweepCell] = []
    if settings.model in BASELINES:
        scorer = fit_baseline(
            settings.model, Training(log, catalogue, scale, seed), settings.validation_users
        )
    elif settings.scorer == "means":
        scorer = PublishedScorer(
            MeansPredictor.fit(log, catalogue.genres), automaton, settings.automaton, seed
        )
    else:
        tuning = tune(data, automaton, scale, settings, seed)
        automaton, sweep = automaton._replace(a=tuning.a, b=tuning.b), tuning.sweep
        steering = tuning.steering if settings.automaton else 0.0
        scorer = CollaborativeScorer(
            Evidence.fit(log, catalogue, scale, seed), tuning.reranker, automaton, steering
        )

    # A packed copy, so that the model cannot reach the held-out ratings that share the log's arrays.
    histories = RatingLog.packed(log.counts, log.column(log.items), log.column(log.ratings))
    audience = Audience(Vocabulary(data.users.ids), histories, automaton, automaton.trained(histories))
    return Fitted(catalogue, scale, scorer, audience, sweep)
