"""Sequential rules (Ludewig and Jannach 2018)."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from nextpick.sessions.baselines.rule import Rule
from nextpick.sessions.data.prefixes import Prefixes


class SequentialRules(Rule):
    """Each time that an item came n clicks after the last click's item, up to `reach`, it gains 1 / n.

    With a reach of 1, this is the "what usually follows" of the reports.
    """

    choices: ClassVar = {"reach": (10, 1, 2, 4, 20)}

    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        return self._rules[prefixes.latest_clicks(1)[1]]

    @cached_property
    def _rules(self) -> sparse.csr_array:
        items, sessions = self.state.click_log.items, self.state.click_log.session_of_click
        rules = sparse.csr_array((self.item_count, self.item_count))
        for steps in range(1, int(self.settings["reach"]) + 1):
            before = np.flatnonzero(sessions[:-steps] == sessions[steps:])
            edges = items[before], items[before + steps]
            rules += sparse.csr_array((np.full(len(before), 1 / steps), edges), rules.shape)
        return rules
