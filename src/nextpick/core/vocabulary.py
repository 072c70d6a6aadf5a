"""The user's ids on one side, row numbers on the other."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

UNKNOWN = -1
_WHOLE = re.compile(r"^(-?\d+)\.0+$")


def as_id(value: Any) -> str:
    """The text that names an id: 7, 7.0 and "7" are one id, and "007" is another."""
    if not isinstance(value, str):
        value = value.item() if getattr(value, "ndim", None) == 0 else value  # numpy's and torch's scalars
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
    return str(value).strip()


def spellings(value: Any) -> list[str]:
    """The texts that name one id, the plainest first. A column with gaps is often exported with 7 as 7.0."""
    text = as_id(value)
    plain = _WHOLE.sub(r"\1", text) if "." in text else text
    return list(dict.fromkeys([plain, text, f"{plain}.0"])) if plain.lstrip("-").isdecimal() else [text]


class Vocabulary:
    """Distinct ids, numbered from zero in the order given."""

    def __init__(self, ids: Iterable[Any] = ()) -> None:
        self.ids = [as_id(value) for value in ids]
        self._codes = {text: code for code, text in enumerate(self.ids)}
        if len(self._codes) != len(self.ids):
            raise ValueError("a vocabulary's ids must be distinct")

    def __len__(self) -> int:
        return len(self.ids)

    def code(self, value: Any) -> int:
        """The id's number, or UNKNOWN."""
        text = as_id(value)
        code = self._codes.get(text, UNKNOWN)
        # The readers take 7.0 in a file for 7, and the command line can pass only text.
        return self._codes.get(_WHOLE.sub(r"\1", text), UNKNOWN) if code == UNKNOWN and "." in text else code

    def encode(self, values: Iterable[Any]) -> np.ndarray:
        """Each id's number as int32, with UNKNOWN for missing values and ids that are not here."""
        if isinstance(values, pd.Series):
            column = values.astype("category").cat
            # The extra last entry answers for pandas' code of a missing value, -1.
            return np.append(self.encode(column.categories.tolist()), np.int32(UNKNOWN))[column.codes]
        return np.array([UNKNOWN if value is None else self.code(value) for value in values], dtype=np.int32)

    def decode(self, codes: np.ndarray) -> pd.api.extensions.ExtensionArray:
        """The ids with these numbers, as a pandas text array."""
        return self._texts.take(codes)

    def add(self, value: Any) -> int:
        """The id's number, which is the next free one if the id is new."""
        text = as_id(value)
        if self.code(text) == UNKNOWN:
            self.ids.append(text)
            self._codes[text] = len(self.ids) - 1
            self.__dict__.pop("_texts", None)
        return self.code(text)

    def extended(self, values: Iterable[Any]) -> Self:
        """A copy in which every id keeps its number and the new ones among `values` follow."""
        return type(self)(dict.fromkeys([*self.ids, *map(as_id, values)]))

    @cached_property
    def _texts(self) -> pd.api.extensions.ExtensionArray:
        return pd.array(self.ids, dtype="str")
