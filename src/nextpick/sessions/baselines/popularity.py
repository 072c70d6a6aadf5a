"""POP and S-POP (Hidasi et al. 2016)."""

import numpy as np
from scipy import sparse

from nextpick.sessions.baselines.rule import Rule
from nextpick.sessions.data.prefixes import Prefixes


class Popularity(Rule):
    """The items with the most training clicks, whatever the session."""

    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        return sparse.csr_array((len(prefixes), self.item_count))


class SessionPopularity(Rule):
    """The items clicked most in this session, then the most popular."""

    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        offsets, clicks = prefixes.latest_clicks()
        counts = sparse.csr_array((np.ones(len(clicks)), clicks, offsets), (len(prefixes), self.item_count))
        counts.sum_duplicates()
        return counts
