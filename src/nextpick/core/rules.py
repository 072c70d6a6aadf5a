"""The shop's rules, which every list obeys: what may be shown, and how much of one category."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self
from weakref import WeakKeyDictionary

import numba
import numpy as np

from nextpick.core.catalogue import Catalogue
from nextpick.core.conditions import Searchable, parsed_condition
from nextpick.core.errors import NextpickError
from nextpick.core.requests import allowed_items, checked_count
from nextpick.core.vocabulary import UNKNOWN

Ranked = tuple[np.ndarray, np.ndarray]  # [rows, depth] items and scores; a short row ends in UNKNOWN, -inf

_DEEPENING = 4
_MOST_MASKS = 64


@dataclass(frozen=True, eq=False)
class ListRules:
    catalogue: Catalogue
    allowed: np.ndarray | None = None  # a mask of the items, or None where all may be shown
    max_per_category: int | None = None

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        where: Mapping[str, Any] | None = None,
        max_per_category: int | None = None,
        never: Iterable[str] = (),
    ) -> Self:
        """Check a request. An item is allowed only if it passes every filter, so `never` beats `allow`."""
        if where is not None and not isinstance(where, Mapping):
            raise NextpickError(f'where must be like {{"category": ["Tea"]}}, got {where!r}.')
        if max_per_category is not None:
            max_per_category = min(checked_count(max_per_category, "max_per_category"), len(catalogue))
            if not len(catalogue.categories.codes):
                raise NextpickError(
                    "max_per_category needs categories, and this model has none. "
                    "Fit it with an item table that has them."
                )
        masks = [] if (listed := allowed_items(catalogue.ids, allow, deny)) is None else [listed]
        if never := tuple(never):
            masks.append(_memory(catalogue).mask(never, partial(allowed_items, catalogue.ids, None, never)))
        for name, given in (where or {}).items():
            memory, asked = _memory(catalogue), (str(name), parsed_condition(name, given))
            masks.append(memory.mask(asked, partial(memory.columns.meeting, *asked)))
        # A fresh array, so that a caller who changes it cannot spoil a remembered one.
        allowed = reduce(np.logical_and, masks[1:], masks[0].copy()) if masks else None
        return cls(catalogue, allowed, max_per_category)

    def top(self, rank: Callable[[int], Ranked], k: int, outside: int = 0) -> Ranked:
        """Lists of up to `k` that obey `max_per_category`, and are full whenever enough items qualify.

        `rank(depth)` gives each row's best `depth` allowed items. It may be asked for the whole catalogue,
        so pass many rows a batch at a time. It may also give this many items from `outside` the catalogue.
        """
        size = len(self.catalogue) + outside
        k = depth = min(k, size)
        if self.max_per_category is None or self.max_per_category >= k:
            return rank(k)
        while True:
            depth = min(depth * _DEEPENING, size)
            items, scores = rank(depth)
            places, has_room = self._capped(items, k)
            has_more = (items != UNKNOWN).sum(axis=1) == depth
            if depth == size or not (has_more & has_room).any():
                break
        rows, taken = np.nonzero(places != UNKNOWN)
        kept = np.full(places.shape, UNKNOWN, items.dtype), np.full(places.shape, -np.inf, scores.dtype)
        for target, source in zip(kept, (items, scores), strict=True):
            target[rows, taken] = source[rows, places[rows, taken]]
        return kept

    def top_row(self, rank: Callable[[int], Ranked], k: int) -> Ranked:
        """`top` for one list. Both what `rank` gives and the result are flat, with no padding."""

        def as_row(depth: int) -> Ranked:
            items, scores = rank(depth)
            return items[None], scores.astype(float)[None]

        items, scores = self.top(as_row, k)
        filled = items != UNKNOWN
        return items[filled], scores[filled]

    def varied(self, ranked: np.ndarray, k: int) -> np.ndarray:
        """[rows, k] the places in each ranked row that `max_per_category` keeps, padded with UNKNOWN.

        Items are taken in rank order. Each counts towards all of its categories, and one with none is free.
        """
        return self._capped(ranked, k)[0]

    def _capped(self, ranked: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The places, and for each row whether it is short while some allowed item would still fit."""
        categories, most = self.catalogue.categories, self.max_per_category or k
        allowed = np.ones(len(self.catalogue), bool) if self.allowed is None else self.allowed
        ranked = np.ascontiguousarray(ranked, np.int64)
        return _capped(ranked, k, most, allowed, categories.offsets, categories.codes, len(categories.names))


class _Memory:
    """The masks of a catalogue's latest filters, as a shop sends the same few again and again."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.columns = Searchable(catalogue)
        self._masks: dict[Hashable, np.ndarray] = {}

    def mask(self, key: Hashable, make: Callable[[], Any]) -> np.ndarray:
        if (mask := self._masks.get(key)) is None:
            if len(self._masks) >= _MOST_MASKS:
                self._masks = {}
            mask = self._masks[key] = make()
        return mask


_MEMORIES: WeakKeyDictionary[Catalogue, _Memory] = WeakKeyDictionary()


def _memory(catalogue: Catalogue) -> _Memory:
    return _MEMORIES.get(catalogue) or _MEMORIES.setdefault(catalogue, _Memory(catalogue))


@numba.njit(cache=True, nogil=True)
def _capped(
    ranked: np.ndarray,
    k: int,
    most: int,
    allowed: np.ndarray,
    offsets: np.ndarray,
    codes: np.ndarray,
    categories: int,
) -> tuple[np.ndarray, np.ndarray]:
    places, has_room = np.full((len(ranked), k), UNKNOWN), np.zeros(len(ranked), np.bool_)
    shown = np.zeros(categories, np.int32)

    def fits(item: int) -> bool:
        for entry in range(offsets[item], offsets[item + 1]):  # noqa: SIM110, as numba has no generators here
            if shown[codes[entry]] == most:
                return False
        return True

    for row in range(len(ranked)):
        filled, shown[:] = 0, 0
        for place, item in enumerate(ranked[row]):
            if item == UNKNOWN or filled == k:
                break
            if item >= len(allowed):  # outside the catalogue, and so in no category
                places[row, filled] = place
                filled += 1
            elif fits(item):
                for entry in range(offsets[item], offsets[item + 1]):
                    shown[codes[entry]] += 1
                places[row, filled] = place
                filled += 1
        # With few categories a list cannot fill, and finding that out must not take a ranking of everything.
        for item in range(len(allowed) if filled < k else 0):
            if allowed[item] and fits(item) and item not in ranked[row][places[row, :filled]]:
                has_room[row] = True
                break
    return places, has_room
