"""What the remembered sessions say about each candidate.

No count is divided by a candidate's popularity. The published benchmarks count an item's five clicks over
the test period too, so there a rare item is sure to be clicked soon, which is true of no shop.
"""

import numpy as np
import torch
from torch import Tensor

from nextpick.sessions.data.log import Prefixes, SessionLog
from nextpick.sessions.network.kernels.common import use_threads
from nextpick.sessions.ranking.columns import SCORE
from nextpick.sessions.ranking.counting import count_evidence, index_clicks

_TREND_HALF_LIVES = (0.004, 0.02, 0.15)
_PRIOR_CLICKS = 20  # an item's rates start at the catalogue's, as if from this many clicks


class Evidence:
    def __init__(self, log: SessionLog, item_count: int) -> None:
        self._log = log
        self._occurrences, self._offsets, again = index_clicks(log.items, log.session_of_click, item_count)
        clicks, usual = np.diff(self._offsets)[:, None], again.sum(axis=0) / max(len(log.items), 1)
        self._rates = ((again + _PRIOR_CLICKS * usual) / (clicks + _PRIOR_CLICKS)).astype(np.float32)
        self._trends = np.stack([log.recent_clicks(item_count, life) for life in _TREND_HALF_LIVES], axis=1)

    def gather(self, prefixes: Prefixes, candidates: Tensor, scores: Tensor) -> Tensor:
        """[sessions, candidates, COLUMNS], with counts as log(1 + n). Every prefix has a known click."""
        log = self._log
        counts = count_evidence(
            prefixes.items, prefixes.first, prefixes.stop, prefixes.earlier, candidates.contiguous().numpy(),
            log.items, log.starts, log.session_of_click, log.earlier, self._occurrences, self._offsets,
            self._trends, self._rates, use_threads(max(len(prefixes), 1)),
        )  # fmt: skip
        evidence = torch.from_numpy(counts).add_(1).log_()[:, 1:]
        evidence[..., SCORE] = scores.nan_to_num(neginf=0)
        return evidence
