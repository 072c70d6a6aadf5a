"""The users who asked to be forgotten, so that a later export does not bring them back."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from nextpick.core.vocabulary import spellings

_NEVER = int(np.iinfo(np.int64).min)


def digest_of(user: Any) -> str:
    return hashlib.sha256(spellings(user)[0].encode(errors="replace")).hexdigest()[:32]


@dataclass(frozen=True)
class Forgotten:
    """`times` holds a digest of each user's id, and when they asked, in microseconds since 1970.

    What they did until then is dropped wherever it turns up. What they do later counts as a new user's.
    """

    times: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, user: Any, when: int | None = None) -> Self:
        return cls({digest_of(user): time.time_ns() // 1000 if when is None else when})

    def __bool__(self) -> bool:
        return bool(self.times)

    def __or__(self, other: Self) -> Self:
        later = {name: max(when, self.times.get(name, _NEVER)) for name, when in other.times.items()}
        return type(self)({**self.times, **later})

    def covers(self, user: Any, when: int | None = None) -> bool:
        """Whether an event of this user must be dropped. One with no time might be from before."""
        asked = self.times.get(digest_of(user)) if self.times else None
        return asked is not None and (when is None or when <= asked)

    def rows(self, users: pd.Series, times: np.ndarray | None = None) -> np.ndarray:
        """`covers` for each row of a table."""
        if not self.times:
            return np.zeros(len(users), bool)
        column = users.astype("category").cat
        # The extra last entry answers for pandas' code of a missing value, -1.
        asked = np.array([*(self.times.get(digest_of(user), _NEVER) for user in column.categories), _NEVER])
        asked = asked[column.codes]
        return (asked != _NEVER) & (True if times is None else times <= asked)
