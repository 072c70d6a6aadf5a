"""How far to lift the items that have no events yet. One that is never shown would stay new for ever."""

import numpy as np
from torch import Tensor

from nextpick.sessions.ranking.evidence.groups import TITLE_COLUMNS
from nextpick.sessions.training.lessons import Lessons
from nextpick.sessions.training.reranker import TrainableReranker

_LIFTS = np.arange(-4, 2.1, 0.25)
_NEW_HIT_WORTH = 10  # in hits on other items
_FREE_SHARE = 0.01  # of the other items' answers, which new items may always cost them
# The ranker's title evidence is only a part of what titles add, as the network has read them too.
_TITLE_GAIN_FACTOR = 4


def cold_lift(reranker: TrainableReranker, lessons: Lessons, k: int, scarcity: float) -> float:
    """The lift that finds most new items, while it costs the others little more than titles gained them.

    `scarcity` is from 0 to 1. Titles add little where items have plenty of clicks.
    """

    def hits(scores: Tensor) -> tuple[np.ndarray, np.ndarray]:
        lists, places, ranks = lessons.ranks(scores)
        is_cold, is_hit = lessons.cold[lists, places].numpy(), (ranks <= k).numpy()
        return is_hit[is_cold], is_hit[~is_cold]

    scores = lessons.scored_by(reranker)
    usual = hits(scores)[1]
    budget = _FREE_SHARE * len(usual)
    if reranker.plan.evidence[-1] == "titles":
        changes = usual.astype(int) - hits(lessons.scored_by(reranker, blanked=TITLE_COLUMNS))[1]
        budget += (
            _TITLE_GAIN_FACTOR * scarcity * max(changes.sum() - np.linalg.norm(changes), 0)
        )  # less a standard error
    new, others = np.array([[part.sum() for part in hits(scores + lift * lessons.cold)] for lift in _LIFTS]).T
    return float(_LIFTS[np.argmax((_NEW_HIT_WORTH * new + others) * (others >= others[0] - budget))])
