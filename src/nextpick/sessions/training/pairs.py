"""The pairs that the network trains on, which in a log of orders are drawn afresh for each epoch."""

from dataclasses import replace

import numpy as np

from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.state import State

_MOST_LINES = 16  # of one order in one epoch, so that wholesale orders do not swamp the rest


class TrainingPairs:
    """The first `old` pairs are from the sessions before `first_new`. `targets` are the others' events."""

    def __init__(self, state: State, first_new: int, targets: np.ndarray) -> None:
        log, self._sets = state.log, None
        usable = (log.kinds == state.main_kind) & (state.clicks > 0)[log.items]
        if state.orders:
            self._sets = sets = log.only(usable)
            places = np.arange(len(sets.items)) - sets.starts[sets.session_of_click]
            targets = np.flatnonzero((places > 0) & (places < _MOST_LINES))
            sessions = sets.session_of_click[targets]
            self._pairs = replace(sets.prefixes(targets), earlier=log.earlier[sessions])
        else:
            targets = np.append(np.flatnonzero(usable[: log.starts[first_new]]), targets)
            before = np.cumsum(usable, dtype=np.int32) - usable
            targets = targets[before[targets] > before[log.starts[log.session_of_click[targets]]]]
            sessions, self._pairs = log.session_of_click[targets], log.prefixes(targets)
        self.old = int((sessions < first_new).sum())

    def __len__(self) -> int:
        return len(self._pairs)

    def of_epoch(self, rng: np.random.Generator) -> Prefixes:
        return (
            self._pairs if self._sets is None else replace(self._pairs, items=self._sets.shuffled(rng).items)
        )
