"""The stored layout of a LARC model. Every name is spelled out, so renaming code cannot orphan a file.

A baseline's arrays take the names of its fields, which a test pins.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from nextpick.core.catalogue import Catalogue
from nextpick.core.model_file import ModelFile
from nextpick.core.vocabulary import Vocabulary
from nextpick.ratings.automaton.audience import Audience
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.automaton.steering import Steering
from nextpick.ratings.baselines import baseline_class
from nextpick.ratings.baselines.scorer import BaselineScorer, Crowd
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.scale import Scale, rating_steps
from nextpick.ratings.fitted import Fitted, Scorer
from nextpick.ratings.roster import BASELINES
from nextpick.ratings.scoring.candidates import Quota
from nextpick.ratings.scoring.collaborative import CollaborativeScorer
from nextpick.ratings.scoring.ease import Ease
from nextpick.ratings.scoring.evidence import Evidence
from nextpick.ratings.scoring.means import MeansPredictor
from nextpick.ratings.scoring.neighbours import Neighbours
from nextpick.ratings.scoring.predictor import FactorPredictor
from nextpick.ratings.scoring.published import PublishedScorer
from nextpick.ratings.scoring.reranker import Reranker
from nextpick.ratings.scoring.trends import Trends
from nextpick.ratings.scoring.tuning import SweepCell
from nextpick.ratings.settings import LARCSettings

_NETWORK = ("bounds", "hidden_weights", "hidden_biases", "output_weights", "linear_weights")
# An array is stored as "<group>.<name>".
_GROUPS = {
    "facts": ("genres", "years"),
    "history": ("counts", "items", "ratings"),  # and "times", where the ratings had them
    "crowd": ("counts", "means"),
    "means": ("item_counts", "item_sums"),
    "neighbours": ("offsets", "items", "strengths"),
    "ease": ("places", "weights"),
    "trends": ("signs", "for_newcomers"),
    "predictor": ("baselines", "loadings", "noise", "persistence"),
    "evidence": ("traits", "like_shares"),
    "reranker": _NETWORK,
    "on_return": _NETWORK,
}
_OBSERVED = ("observed.users", "observed.items", "observed.ratings", "observed.times")


def pack(fitted: Fitted) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A model file's details and arrays, which later ratings do not change."""
    facts, scorer, audience = fitted.facts, fitted.scorer, fitted.audience
    details, arrays = fitted.catalogue.to_stored()
    details |= {
        "users": list(audience.users.ids),
        "genres": facts.genre_names,
        "scale": list(fitted.scale),
        "steps": fitted.steps,
        "undated_until": audience.undated_until,
        "a": audience.automaton.a,
        "b": audience.automaton.b,
        "mix": None if (mix := audience.automaton.mix) is None else mix.tolist(),
        "sweep": [list(cell) for cell in fitted.sweep],
        "input_options": fitted.input_options,
        "input_summary": fitted.input_summary,
    }
    histories = audience.fitted.compact()
    parts: dict[str, Any] = {"facts": facts, "history": histories}
    if histories.times is not None:
        arrays["history.times"] = histories.times
    if isinstance(scorer, BaselineScorer):
        parts["crowd"] = scorer.crowd
        details |= {"chosen": scorer.chosen, "notes": scorer.notes, "fitted_items": scorer.fitted_items}
        for name in _field_names(scorer.method):
            arrays[f"baseline.{name}"] = np.asarray(getattr(scorer.method, name))
    elif isinstance(scorer, PublishedScorer):
        parts["means"] = scorer.means
    else:
        evidence = scorer.evidence
        details |= {"steering": list(scorer.steering), "quota": list(evidence.quota)}
        details["fitted_until"] = scorer.fitted_until
        parts |= {"neighbours": evidence.neighbours, "predictor": evidence.predictor}
        parts |= {"evidence": evidence, "ease": evidence.ease, "trends": evidence.trends}
        parts |= {"reranker": scorer.reranker} | ({"on_return": scorer.on_return} if scorer.on_return else {})
    arrays |= {f"{group}.{name}": getattr(parts[group], name) for group in parts for name in _GROUPS[group]}
    raters, observed = audience.observed
    return details, arrays | dict(zip(_OBSERVED, (raters, *observed), strict=True))


def unpack(file: ModelFile, settings: LARCSettings, seed: int) -> Fitted:
    details, arrays = file.details, file.arrays

    def group(group: str) -> dict[str, np.ndarray]:
        return {name: np.ascontiguousarray(arrays[f"{group}.{name}"]) for name in _GROUPS[group]}

    facts = ItemFacts(details["genres"], **group("facts"))
    scale = Scale(*details["scale"])
    mix = None if details["mix"] is None else np.array(details["mix"])
    automaton = Automaton.over(facts, settings.levels, details["a"], details["b"], scale.like_threshold, mix)
    scorer: Scorer
    if settings.model in BASELINES:
        kind = baseline_class(settings.model)
        stored = {name: arrays[f"baseline.{name}"] for name in _field_names(kind)}
        method = kind(**{name: array if array.ndim else array.item() for name, array in stored.items()})
        crowd = Crowd(**group("crowd"))
        scorer = BaselineScorer(
            method, crowd, facts.genres, details["fitted_items"], details["chosen"], details["notes"]
        )
    elif settings.scorer == "means":
        means = MeansPredictor(facts.genres, **group("means"))
        scorer = PublishedScorer(means, automaton, settings.automaton, seed)
    else:
        evidence = Evidence(
            Neighbours(**group("neighbours")),
            FactorPredictor(**group("predictor")),
            Ease(**group("ease")),
            Trends(**group("trends")),
            scale=scale,
            quota=Quota(*details["quota"]),
            **group("evidence"),
        )
        scorer = CollaborativeScorer(
            evidence,
            Reranker(**group("reranker")),
            Reranker(**group("on_return")) if "on_return.bounds" in arrays else None,
            details["fitted_until"],
            automaton,
            Steering(*details["steering"]),
        )
    histories = RatingLog.packed(**group("history"), times=arrays.get("history.times"))
    audience = Audience(Vocabulary(details["users"]), histories, automaton, details["undated_until"])
    audience.learn(*(arrays[name] for name in _OBSERVED))
    return Fitted(
        Catalogue.from_stored(details, arrays),
        facts,
        scale,
        details["steps"] or rating_steps(histories.ratings),
        scorer,
        audience,
        [SweepCell(*cell) for cell in details["sweep"]],
        file.identity,
        details["input_options"],
        details["input_summary"],
    )


def _field_names(baseline: Any) -> list[str]:
    return [field.name for field in fields(baseline)]
