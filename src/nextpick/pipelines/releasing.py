"""The node that decides whether a pipeline's model becomes the current one. The hooks then carry it out."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.pipeline import Node

from nextpick.core.errors import NextpickError
from nextpick.core.gate import Leads, Verdict
from nextpick.core.model_file import FILE_NAME
from nextpick.core.processes import alone, process_rank
from nextpick.core.provenance import Provenance
from nextpick.core.recommender import Recommender
from nextpick.serving.forgetting import bring_up_to, forgotten_in
from nextpick.serving.loading import load

logger = logging.getLogger(__name__)


@dataclass
class Current:
    """The model in a family's folder, as it was when the run first asked for it."""

    folder: Path
    leads_of: Callable[[str], Leads] = lambda model_id: {}

    @cached_property
    def model(self) -> Recommender | None:
        try:
            return load(self.folder)
        except NextpickError as error:
            if (self.folder / FILE_NAME).exists():
                logger.warning("The current model cannot be compared with the new one: %s", error)
            return None

    def required(self) -> Recommender:
        return self.model or load(self.folder)


@dataclass(frozen=True)
class Decision:
    candidate: Recommender
    provenance: Provenance
    verdict: Verdict
    compared_with: str | None  # the current model's id


def family_of(pipeline: str) -> str:
    return pipeline.partition("_")[0]


def gate_node(pipeline: str, judge: Callable[..., Verdict], evidence: list[str]) -> Node:
    """`judge` takes the candidate, the current model, that one's leads, and then `evidence`.

    `P_model` is the model that is current once the run has succeeded, so a later node never gets one that
    was held back. `P_metrics` is `P_scores` and the outcome.
    """

    def pass_gate(
        candidate: Recommender, scores: dict[str, Any], provenance: Provenance, current: Current, *given: Any
    ) -> tuple[Recommender, dict[str, Any], Decision]:
        other = None if process_rank() else current.model
        if other and other.kind != candidate.kind:
            raise NextpickError(
                f"{current.folder} holds a {other.kind} model. Move it, or choose another out."
            )
        bring_up_to(candidate, forgotten_in(current.folder))
        with alone():
            verdict = judge(candidate, other, current.leads_of(other.model_id) if other else {}, *given)
        decision = Decision(candidate, provenance, verdict, other.model_id if other else None)
        kept = other if other and verdict.objection else candidate
        return kept, scores | {"promoted": not verdict.objection}, decision

    own = [f"{pipeline}_{role}" for role in ("candidate", "scores", "provenance")]
    outputs = [f"{pipeline}_{role}" for role in ("model", "metrics", "decision")]
    return Node(pass_gate, [*own, f"current_{family_of(pipeline)}", *evidence], outputs, name="pass_gate")
