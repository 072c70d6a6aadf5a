"""Checks on the ids and lists that callers hand to LARC."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.requests import id_list
from nextpick.core.vocabulary import as_id


def user_id(user: Any) -> str:
    if not pd.api.types.is_scalar(user) or pd.isna(user) or not as_id(user):
        raise NextpickError(f"A user id must be text or a number, got {user!r}.")
    return as_id(user)


def sequence(values: Any, name: str) -> Any:
    return values if isinstance(values, pd.Series | np.ndarray) else id_list(values, name)


def factorized(values: Any, name: str) -> tuple[np.ndarray, list[Any]]:
    """Each value's place among the distinct values, and those, so that each id is looked up once."""
    values = sequence(values, name)
    try:
        rows, distinct = pd.factorize(
            _column(values) if isinstance(values, list) else values, use_na_sentinel=False
        )
    except (TypeError, ValueError, NotImplementedError):
        raise NextpickError(f"{name} must be a flat list of ids.") from None
    return rows, distinct.tolist()


def microseconds(values: Any) -> np.ndarray:
    """Times as callers give them: whole microseconds since 1970."""
    times = np.asarray(sequence(values, "times"))
    if len(times) and (times.dtype.kind not in "iu" or times.ndim != 1):
        raise NextpickError(f"A time must be a whole number of microseconds since 1970, got {times[0]}.")
    return times.astype(np.int64, copy=False)


def check_lengths(**columns: np.ndarray) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{len(column)} {name}" for name, column in columns.items())
        raise NextpickError(f"The lists are read side by side and must be equally long, got {lengths}.")


def _column(values: list[Any]) -> Any:
    """Arrow hashes ids of one type several times faster than Python does."""
    try:
        return pd.arrays.ArrowExtensionArray(pa.array(values))
    except (pa.ArrowException, OverflowError):
        return np.fromiter(values, object, len(values))
