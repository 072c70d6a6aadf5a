"""Precision and recall of short lists (eq. 5 and 6), and errors of predicted ratings (eq. 7 and 8)."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from nextpick.core.intervals import estimate

Protocol = Literal["catalogue", "rated"]


class Curve(BaseModel):
    """One way of filling lists under one protocol. Entry `n` of each list is for length `n + 1`.

    Margins are half-widths of 95% intervals over users, and at most 1.
    `units` holds each user's precision and recall at the longest length, as a value and a weight.
    """

    protocol: Protocol
    name: str
    precision: list[float]
    recall: list[float]
    precision_margin: list[float]
    recall_margin: list[float]
    units: dict[str, list[list[float]]] = Field(default={}, exclude=True, repr=False)

    @classmethod
    def of(
        cls,
        protocol: Protocol,
        name: str,
        hits: np.ndarray,
        sizes: np.ndarray,
        likes: np.ndarray,
    ) -> Self:
        """`hits` is (users, repeats, places). Per user, `sizes` counts candidates and `likes` possible hits.

        A list cut short by the candidates is judged at its own length. Recall omits users with no likes.
        """
        found = hits.cumsum(axis=2)
        lengths = np.minimum(np.arange(1, hits.shape[2] + 1), np.maximum(sizes, 1)[:, None, None])
        precision, precision_margin = _mean_and_margin(found / lengths)  # eq. 5
        recall, recall_margin = _mean_and_margin(found[likes > 0] / likes[likes > 0, None, None])  # eq. 6
        last = found[:, :, -1].mean(axis=1, dtype=float)
        return cls(
            protocol=protocol,
            name=name,
            precision=precision,
            recall=recall,
            precision_margin=precision_margin,
            recall_margin=recall_margin,
            units={
                "precision": np.c_[last / lengths[:, 0, -1], np.ones(len(last))].tolist(),
                "recall": np.c_[last / np.maximum(likes, 1), likes > 0].tolist(),
            },
        )


def _mean_and_margin(values: np.ndarray) -> tuple[list[float], list[float]]:
    if not len(values):
        return [0.0] * values.shape[2], [0.0] * values.shape[2]
    estimates = [estimate(by_user) for by_user in values.mean(axis=1).T]
    return [each.mean for each in estimates], [min(each.margin, 1.0) for each in estimates]
