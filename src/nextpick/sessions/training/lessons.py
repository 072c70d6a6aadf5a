"""The evidence that a job's ranker is fitted on, gathered by models that had not seen the answers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import KINDS
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.evaluation.examples import Examples
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.evidence.groups import Candidates
from nextpick.sessions.ranking.lists import FirstRanker, Opinion
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.ranking.reranker import Plan
from nextpick.sessions.state import State
from nextpick.sessions.training.reranker import TrainableReranker

_HELD_OUT_EVERY = 4
_VEILED_SHARE = 0.1
_EARLIER_FOLDS, _FOLD_SHARE, _LARGEST_FOLD = 8, 0.1, 100_000


class Lessons(NamedTuple):
    """Lists with a right answer among their candidates."""

    evidence: Tensor  # [lists, candidates, columns], in half precision
    usable: Tensor  # [lists, candidates]
    right: Tensor
    cold: Tensor
    held_out: Tensor  # [lists]
    units: Tensor  # [lists], each one's session or user

    def take(self, lists: Tensor | slice) -> Self:
        return type(self)(*(part[lists] for part in self))

    @torch.no_grad()
    def scored_by(self, reranker: TrainableReranker, blanked: int = 0) -> Tensor:
        """With zeros in the last `blanked` columns."""
        kept = torch.arange(self.evidence.shape[2]) < self.evidence.shape[2] - blanked
        return torch.cat([reranker(part.float() * kept) for part in self.evidence.split(512)])

    def ranks(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The list, the place and the rank of each right answer. Ties count against it."""
        lists, places = torch.where(self.right)
        scores = scores.masked_fill(~self.usable, -torch.inf)
        return lists, places, (scores[lists] >= scores[lists, places, None]).sum(dim=1)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Empties `parts` on the way, as two copies of the evidence would double the peak of memory."""
        lists, width = sum(len(part.right) for part in parts), max(part.right.shape[1] for part in parts)
        whole = cls._make(
            torch.from_numpy(np.zeros((lists, width, *part.shape[2:])[: part.ndim], part.numpy().dtype))
            for part in parts[0]
        )
        while parts:
            part = parts.pop()
            lists -= len(part.right)
            for target, source in zip(whole, part, strict=True):
                target[lists:][tuple(map(slice, source.shape[:2]))] = source
        return whole


def gather(
    ranker: Ranker, job: str, plan: Plan, examples: Examples, most: int, doubtful: np.ndarray
) -> list[Lessons]:
    """From at most `most` of the examples. Candidates that the mask `doubtful` marks teach nothing."""
    examples, parts = examples[:: math.ceil(len(examples) / most) or 1], []
    for rows, batch in ranker.batches(examples.prefixes, Request.usual(job)):
        found = ranker.candidates(batch, job, plan)[0]
        parts.append(
            lessons_of(found, examples[rows], found.evidence(plan.evidence), ~found.of_items(doubtful))
        )
    return parts


def lessons_of(found: Candidates, asked: Examples, evidence: np.ndarray, usable: np.ndarray) -> Lessons:
    places, owners = asked.places(found.items), asked.targets()[0].owners
    usable, right = usable & (found.items != UNKNOWN), np.zeros(found.items.shape, bool)
    right[owners[places != UNKNOWN], places[places != UNKNOWN]] = True
    is_cold, held_out = found.of_items(found.batch.memory.is_cold), asked.sessions % _HELD_OUT_EVERY == 0
    arrays = evidence, usable, right & usable, is_cold, held_out, asked.units.astype(np.int64)
    lessons = Lessons._make(map(torch.from_numpy, arrays))
    return lessons._replace(evidence=lessons.evidence.half()).take(lessons.right.any(dim=1))


def veiled(state: State, rng: np.random.Generator) -> State:
    """The model as if a tenth of its described items were new: without their events and their own vectors."""
    hidden = state.content.described() & (rng.random(len(state.catalogue)) < _VEILED_SHARE)
    arrays = state.weights.arrays()
    weights = Weights.from_arrays(state.settings, arrays | {"items": arrays["items"] * ~hidden[:, None]})
    log, archive = (part.only(~hidden[part.items]) for part in (state.log, state.archive))
    return replace(state, weights=weights, clicks=state.clicks * ~hidden, log=log, archive=archive, links={})


def earlier_folds(state: State, share: float = _FOLD_SHARE) -> Iterator[tuple[Ranker, pd.DataFrame]]:
    """Slices of the training period, latest first, each with the counts from before it.

    The network has learned them all, so it takes no part.
    """
    log, stop = state.log, len(state.log)
    size = min(share * len(log.items), _LARGEST_FOLD)
    for _ in range(_EARLIER_FOLDS):
        cut = int(np.searchsorted(log.starts, log.starts[stop] - size))
        if not 0 < cut < stop:
            return
        fold = log.take(np.arange(cut, stop))
        events = {
            "session": fold.session_of_click,
            "item": pd.Categorical.from_codes(fold.items, state.catalogue.ids.ids),
            "user": pd.Categorical.from_codes(fold.users[fold.session_of_click], state.users.ids),
            "event": pd.Categorical.from_codes(fold.kinds, KINDS),
            "time": fold.times.view("datetime64[us]"),
        }
        unlearned: dict[str, Any] = {"clicks": np.zeros_like(state.clicks), "links": {}, "rankers": {}}
        before = replace(state, log=log.take(np.arange(cut)), **unlearned)
        yield Ranker(before, _Silent(before)), pd.DataFrame(events)
        stop = cut


class _Silent(FirstRanker):
    """A first ranker that knows no item, and so is never asked."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.known = np.zeros(len(state.catalogue), bool)

    def read(self, prefixes: Prefixes) -> Opinion:
        raise AssertionError("no prefix has a known click")

    def likeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.zeros(items.shape)
