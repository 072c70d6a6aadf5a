"""Which items meet a condition of `where`, such as {"category": ["Tea"], "price": {"max": 20}}."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue, Column
from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import as_id

_CATEGORIES = {"category", "categories", "genre", "genres"}
_YES = {"true", "t", "yes", "y", "on", "instock", "available"}
_NO = {"false", "f", "no", "n", "off", "outofstock", "soldout", "unavailable"}
_TRAILING_ZEROS = re.compile(r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0+)$")
_CURRENCY = "[$£€¥₹]|^[A-Z]{3} | [A-Z]{3}$|[ \u00a0\u202f]"


@dataclass(frozen=True)
class Between:
    low: float
    high: float


Condition = Between | frozenset[str | bool]


def parsed_condition(name: str, given: Any) -> Condition:
    """A mapping or a pair in a tuple is a range. Any other collection is a set of values."""
    if isinstance(given, tuple) and len(given) == 2 and not any(isinstance(end, str) for end in given):
        given = {"min": given[0], "max": given[1]}
    if isinstance(given, Mapping):
        return _range(name, given)
    values = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    return frozenset(_value(name, value) for value in values)


class Searchable:
    """A catalogue's columns, by the names that `where` may use. Each is indexed when first asked about."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._size, self._has_titles = len(catalogue), bool(catalogue.titles)
        self._categories = [_Index(catalogue.categories)] if len(catalogue.categories.codes) else []
        self._attributes = {name: _Index(column) for name, column in catalogue.attributes.items()}

    def meeting(self, name: str, condition: Condition) -> np.ndarray:
        """A mask of the items that have a value, in the named column, which meets the condition."""
        mask = np.zeros(self._size, bool)
        for index in self._named(name):
            mask[index.column.owners[index.meeting(name, condition)[index.column.codes]]] = True
        return mask

    def _named(self, name: str) -> list["_Index"]:
        alike = [known for known in self._attributes if _plain(known) == _plain(name)]
        found = [self._attributes[known] for known in ([name] if name in alike else alike)]
        found += self._categories if _plain(name) in _CATEGORIES else []
        if found:
            return found
        known = list(dict.fromkeys(["category"] * len(self._categories) + list(self._attributes)))
        if not known and not self._has_titles:
            raise NextpickError("where needs an item table, and this model has none. Fit it with items=PATH.")
        close = get_close_matches(name, known, n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"It can use: {', '.join(known) or 'none'}."
        raise NextpickError(f"where names {name!r}, which is no column of the model's item table. {hint}")


@dataclass(frozen=True)
class _Index:
    """A column's distinct values, read as words, as numbers, and as yes or no."""

    column: Column

    def meeting(self, name: str, condition: Condition) -> np.ndarray:
        if isinstance(condition, Between):
            self._check(name, ~np.isnan(self._numbers), "a range", "numbers")
            return (self._numbers >= condition.low) & (self._numbers <= condition.high)
        met = np.zeros(len(self.column.names), bool)
        for value in condition:
            if isinstance(value, bool):
                self._check(name, self._truths[True] | self._truths[False], str(value), "yes, no or counts")
                met |= self._truths[value]
            else:
                met[self._codes.get(value, [])] = True
        return met

    def _check(self, name: str, readable: np.ndarray, asked: str, needed: str) -> None:
        cells = readable[self.column.codes]
        if 2 * cells.sum() < len(cells):
            example = self.column.names[self.column.codes[cells.argmin()]][:40]
            raise NextpickError(f"where gives {asked} for {name!r}, which holds {example!r}, not {needed}.")

    @cached_property
    def _codes(self) -> dict[str, list[int]]:
        codes = defaultdict(list)
        for code, text in enumerate(self.column.names):
            codes[_key(text)].append(code)
        return codes

    @cached_property
    def _numbers(self) -> np.ndarray:
        texts = pd.Series(self.column.names, dtype="str").str.replace(_CURRENCY, "", regex=True)
        if texts.str.fullmatch(r"-?[\d.]+,\d\d?").any():  # a decimal comma, as in 1.299,50
            texts = texts.mask(texts.str.contains(","), texts.str.replace(".", "").str.replace(",", "."))
        texts = texts.mask(texts.str.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d*)?"), texts.str.replace(",", ""))
        return pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)

    @cached_property
    def _truths(self) -> dict[bool, np.ndarray]:
        words = pd.Index([_plain(text) for text in self.column.names])
        return {True: words.isin(_YES) | (self._numbers > 0), False: words.isin(_NO) | (self._numbers <= 0)}


def _range(name: str, ends: Mapping[Any, Any]) -> Between:
    given = {end: value for end, value in ends.items() if value is not None}
    are_numbers = all(isinstance(value, Real) and not pd.isna(value) for value in given.values())
    if not given or given.keys() - {"min", "max"} or not are_numbers:
        raise NextpickError(f'where needs a range like {{"min": 5, "max": 20}} for {name!r}, got {ends!r}.')
    between = Between(given.get("min", -math.inf), given.get("max", math.inf))
    if between.low > between.high:
        raise NextpickError(f"where gives {name!r} a min of {between.low}, above its max of {between.high}.")
    return between


def _value(name: str, value: Any) -> str | bool:
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        raise NextpickError(f"where needs text, a number, true or false for {name!r}, got {value!r}.")
    return bool(value) if isinstance(value, bool | np.bool_) else _key(as_id(value))


def _key(text: str) -> str:
    """7 is 7.0 and Tea is tea, but 007 is not 7."""
    return _TRAILING_ZEROS.sub(r"\1\2", text.strip().casefold())


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
