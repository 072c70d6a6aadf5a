"""Item-KNN, as Hidasi et al. (2016) use it for sessions."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from nextpick.sessions.baselines.rule import Rule
from nextpick.sessions.data.prefixes import Prefixes


class ItemKNN(Rule):
    """The cosine between the sets of sessions that hold the last click's item and the candidate.

    `shrinkage` is added to both sets' sizes, so that two rare items do not look alike by chance.
    Assumed: an item is its own neighbour, since a click may be repeated.
    """

    choices: ClassVar = {"shrinkage": (20, 0, 100, 1000)}

    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        lasts, rows = np.unique(prefixes.latest_clicks(1)[1], return_inverse=True)
        by_item, by_session = self._vectors
        return (by_item[lasts] @ by_session)[rows]

    @cached_property
    def _vectors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        held = self.state.click_log.holders(self.item_count)
        sizes = np.diff(held.indptr)
        held.data = (np.repeat(sizes, sizes) + self.settings["shrinkage"]) ** -0.5
        return held, held.T.tocsr()
