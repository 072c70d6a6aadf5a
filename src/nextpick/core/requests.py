"""Checks that every model applies to a request for recommendations."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import UNKNOWN, Vocabulary, as_id


def checked_count(count: Any, name: str) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise NextpickError(f"{name} must be a whole number of at least 1, got {count!r}.")
    return int(count)


def checked_k(k: Any) -> int:
    return checked_count(k, "k")


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise NextpickError(f"seed must be a whole number from 0 to 2**32 - 1, got {seed!r}.")
    return int(seed)


def id_list(values: Any, name: str) -> list[Any]:
    """`values` as a list. Bare text is refused, as it would be read one letter at a time."""
    if isinstance(values, list):
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise NextpickError(f"{name} must be a list, such as [{values!r}], got {values!r}.")
    return list(values)


def distinct_ids(values: Any, name: str) -> tuple[str, ...]:
    """A list of ids as text, each once."""
    values = id_list(values, name)
    for value in values:
        if isinstance(value, bool) or not pd.api.types.is_scalar(value) or pd.isna(value):
            raise NextpickError(f"{name} must hold ids, which are text or numbers, not {value!r}")
    return tuple(dict.fromkeys(filter(None, map(as_id, values))))


def _typed_ids(typed: Any) -> tuple[str, ...]:
    if pd.api.types.is_scalar(typed):
        typed = typed.split("+") if isinstance(typed, str) else [] if typed is None else [typed]
    return distinct_ids(typed, "it")


# The type of the setting `never_show`: a list of ids, or A+B as the command line gives it.
NeverShow = Annotated[tuple[str, ...], BeforeValidator(_typed_ids)]


def allowed_items(items: Vocabulary, allow: Any, deny: Any) -> np.ndarray | None:
    """A mask over `items`, or None with no filter. Ids that the model does not know match nothing."""
    if allow is None and deny is None:
        return None
    allowed = np.full(len(items), allow is None)
    for values, name, verdict in ((allow, "allow", True), (deny, "deny", False)):
        if values is not None:
            codes = items.encode(id_list(values, name))
            allowed[codes[codes != UNKNOWN]] = verdict
    return allowed
