"""The kinds of event, as the numbers that arrays and model files hold."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError

KINDS = ("click", "cart", "purchase", "undo")
CLICK, CART, PURCHASE, UNDO = range(len(KINDS))


def kinds_of(events: pd.DataFrame) -> np.ndarray:
    """A table with no `event` column holds only clicks."""
    if "event" not in events:
        return np.zeros(len(events), np.int8)
    return events["event"].astype("category").cat.set_categories(KINDS).cat.codes.to_numpy(np.int8)


def main_kind_of(kinds: np.ndarray) -> int:
    """What the network learns to predict: clicks, or in a log with none, purchases, or else carts."""
    return next((kind for kind in (CLICK, PURCHASE, CART) if (kinds == kind).any()), CLICK)


def basket_of(items: Sequence[str], kinds: Sequence[str]) -> list[str]:
    """The items that a session has carted or bought and not undone. One that has only clicks gives those."""
    if len(items) != len(kinds):
        raise NextpickError("events must hold one kind for each item of each session.")
    events = list(zip(items, kinds, strict=True))
    last = {item: kind for item, kind in events if kind != "click"} or dict(events)
    return [item for item, kind in last.items() if kind != "undo"]
