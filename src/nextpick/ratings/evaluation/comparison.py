"""One model's trial in a comparison: fitted on the training ratings, and scored by the shared evaluator."""

import re
import time
from typing import Any

import numpy as np

from nextpick.core.comparison import Outcome
from nextpick.core.digest import run_key
from nextpick.ratings.baselines.scorer import BaselineScorer
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.evaluation.lists import LIST_ORDER_ROW, RANDOM_ROW, own_row
from nextpick.ratings.evaluation.protocols import evaluate
from nextpick.ratings.model import LARC
from nextpick.ratings.roster import BASELINES, PAPER_LARC
from nextpick.ratings.scoring.collaborative import CollaborativeScorer
from nextpick.ratings.settings import NOT_FOR_BASELINES

# The keys of `evaluate` that every model has, less those that only describe the data.
_COMPARED = re.compile(
    r"(online_)?(rmse|mae)|(random_)?(rated_)?(precision|recall)_at_10|(rated_)?average_\w+"
)
_COUNTS = ("users", "items", "train_ratings", "test_ratings", "test_users", "evaluated_users")
_OF_THE_METHOD = {"scorer", "automaton", "a", "b", "levels"}


def settings_of(name: str, overrides: dict[str, Any]) -> dict[str, Any]:
    """Overrides of LARC's method must not reach a baseline, or the row that claims to be the paper's."""
    withheld = NOT_FOR_BASELINES if name in BASELINES else _OF_THE_METHOD if name == PAPER_LARC else ()
    return {key: value for key, value in overrides.items() if key not in withheld} | {"model": name}


def split_key(train: RatingData, test: RatingLog) -> str:
    """A digest of all that a trial reads from the data."""
    logs = (part for log in (train.log, test) for part in (log.starts, log.ends, log.items, log.ratings))
    times = () if train.log.times is None else (train.log.times,)
    return run_key(train.facts.genres, train.facts.years, *logs, *times)


def trial(model: LARC, train: RatingData, test: RatingLog) -> Outcome:
    """`model` is not fitted yet. Its training time includes choosing its settings on validation."""
    start = time.perf_counter()
    model.fit_cleaned(train)
    seconds = time.perf_counter() - start
    evaluation, scorer = evaluate(model, test), model.fitted.scorer
    metrics = {key: value for key, value in evaluation.metrics.items() if _COMPARED.fullmatch(key)}
    units = {
        key: values for key, values in evaluation.units.items() if key in metrics and "random" not in key
    }

    curves = {(curve.protocol, curve.name): curve for curve in evaluation.curves}
    own = {protocol: curves[protocol, own_row(model)] for protocol in ("catalogue", "rated")}
    # The paper's loop has no other order than that of its lists.
    own["list_order"] = listed = curves.get(("rated", LIST_ORDER_ROW), own["rated"])
    for measure, values in listed.units.items():
        key = f"catalogue_order_rated_{measure}_at_10"
        metrics[key], units[key] = getattr(listed, measure)[-1], values
    details = {
        "curves": {view: curve.model_dump() for view, curve in own.items()},
        "random": {view: curves[curve.protocol, RANDOM_ROW].model_dump() for view, curve in own.items()},
        "counts": {key: evaluation.metrics[key] for key in _COUNTS},
        "scale": model.fitted.scale._asdict(),
        "chosen": _chosen(model),
        "notes": scorer.notes if isinstance(scorer, BaselineScorer) else [],
    }
    return Outcome(
        model.settings.model,
        model.settings.model_dump(),
        metrics | {"predicts_ratings": int(model.predicts_ratings), "training_seconds": seconds},
        {key: np.array(values) for key, values in units.items()},
        details,
    )


def _chosen(model: LARC) -> dict[str, float]:
    scorer = model.fitted.scorer
    if isinstance(scorer, CollaborativeScorer) and model.fitted.sweep:
        return {"a": scorer.automaton.a, "b": scorer.automaton.b}
    return scorer.chosen if isinstance(scorer, BaselineScorer) else {}
