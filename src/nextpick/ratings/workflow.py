"""The steps from a table of ratings to a model. `fit`, the nodes and comparisons all call these."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nextpick.core.identity import Identity
from nextpick.core.provenance import Provenance
from nextpick.core.strays import settled_end
from nextpick.core.vocabulary import Vocabulary
from nextpick.formats.inputs import read_later_items, read_rating_input
from nextpick.formats.options import Columns, Reading
from nextpick.formats.sources import Source
from nextpick.ratings.automaton.audience import Audience
from nextpick.ratings.automaton.learning import Automaton, everyones_mix
from nextpick.ratings.baselines.base import Training
from nextpick.ratings.baselines.selection import fit_baseline
from nextpick.ratings.data.log import UNDATED
from nextpick.ratings.data.preparation import RatingData, clean_ratings, split_in_time
from nextpick.ratings.data.scale import Scale, rating_steps
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.fitted import Fitted, Scorer
from nextpick.ratings.roster import BASELINES
from nextpick.ratings.scoring.collaborative import CollaborativeScorer
from nextpick.ratings.scoring.evidence import Evidence
from nextpick.ratings.scoring.means import MeansPredictor
from nextpick.ratings.scoring.published import PublishedScorer
from nextpick.ratings.scoring.tuning import UNTUNED_A, UNTUNED_B, SweepCell, tune
from nextpick.ratings.settings import LARCSettings

# In the order in which they run.
__all__ = ["read", "simulate", "clean_ratings", "split_in_time", "fit"]  # noqa: RUF022

Input = tuple[pd.DataFrame, pd.DataFrame, Provenance]  # the ratings, the item table, and how both were read


def read(
    ratings: Source,
    items: Source | None,
    columns: Mapping[str, Any] | None,
    reading: Mapping[str, Any] | None,
    settings: LARCSettings,
) -> Input:
    """With no `items`, the item table is empty."""
    options = Columns.parse(columns or {}, "columns"), Reading.parse(reading or {}, "reading")
    frame, table, provenance = read_rating_input(
        ratings, items, *options, rating_low=settings.rating_low, like_threshold=settings.like_threshold
    )
    given = {
        name: group.model_dump(exclude_none=True)
        for name, group in zip(("columns", "reading"), options, strict=True)
    }
    provenance = provenance.model_copy(update={"options": given | provenance.options})
    return frame, pd.DataFrame({"item": []}) if table is None else table, provenance


def read_item_changes(items: Source, fitted: Fitted) -> pd.DataFrame:
    """Rows for a fitted model's item table, read as its first table was."""
    columns, reading = (
        Columns.parse(fitted.input_options["columns"]),
        Reading.parse(fitted.input_options["reading"]),
    )
    return read_later_items(items, fitted.catalogue, columns, reading, takes_any=True)


def simulate(seed: int) -> Input:
    frame, table, provenance = read_rating_input(
        *simulated_ratings(seed=seed), Columns(), Reading(), announce=False
    )
    assert table is not None
    source = {"source": "simulated ratings"}
    marks = {"simulated": True, "found": provenance.found | source, "notes": []}
    return frame, table, provenance.model_copy(update=source | marks)


def fit(data: RatingData, settings: LARCSettings, seed: int) -> Fitted:
    """Either recipe, or a baseline, on all of `data`."""
    log, facts, provenance = data.log, data.facts, data.provenance
    scale = Scale.of(log.column(log.ratings), settings)
    a, b = settings.a or UNTUNED_A, UNTUNED_B if settings.b is None else settings.b
    is_published = settings.scorer == "means"
    mix = None if is_published else everyones_mix(log, facts.genres, scale.like_threshold)
    automaton = Automaton.over(facts, settings.levels, a, b, scale.like_threshold, mix)
    newest = None if log.times is None else settled_end(log.column(log.times)[:: len(log) // 5_000_000 + 1])
    scorer: Scorer
    sweep: list[SweepCell] = []
    if settings.model in BASELINES:
        training = Training(log, facts, scale, seed)
        scorer = fit_baseline(settings.model, training, settings.split, settings.validation_users)
    elif is_published:
        scorer = PublishedScorer(MeansPredictor.fit(log, facts.genres), automaton, settings.automaton, seed)
    else:
        tuning = tune(data, automaton, scale, settings, seed)
        automaton, sweep, evidence = tuning.automaton, tuning.sweep, Evidence.fit(log, facts, scale, seed)
        scorer = CollaborativeScorer(
            evidence, tuning.reranker, tuning.on_return, newest or UNDATED, automaton, tuning.steering
        )

    audience = Audience(Vocabulary(data.users.ids), log.compact(), automaton)
    until = None if newest is None else pd.Timestamp(newest, unit="us").isoformat()
    identity = Identity(trained_until=until, simulated=provenance.simulated)
    summary = provenance.found | {"decoded": None}  # that sample of the ratings' text could be a user's id
    steps = rating_steps(audience.fitted.ratings)
    return Fitted(
        data.catalogue, facts, scale, steps, scorer, audience, sweep, identity, provenance.options, summary
    )
