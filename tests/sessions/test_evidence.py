"""The second stage's counts against hand calculations."""

import numpy as np
import pytest
import torch

from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.ranking import columns
from nextpick.sessions.ranking.evidence import Evidence
from nextpick.sessions.ranking.reranker import Reranker
from tests.sessions.helpers import prefixes_of

# The asker owns the first session.
LOG = [[0, 1, 2, 3], [4, 1, 0, 3], [1, 1], [0, 2]]
SESSION = [1, 2, 0, -1, 1]


@pytest.fixture(scope="module")
def counts():
    packed = prefixes_of(LOG)
    users = np.array([0, -1, -1, -1], np.int32)
    log = SessionLog(packed.items, np.append(0, packed.stop), users, np.zeros((len(LOG), 2), np.int64))
    # An unrelated session goes first, to show that nothing carries over.
    asked, candidates = prefixes_of([[3, 4], SESSION], earlier=[-1, 0]), torch.arange(5).repeat(2, 1)
    return Evidence(log, 5).gather(asked, candidates, torch.zeros(2, 5))[1].expm1()


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("REPEATS", [1, 2, 1, 0, 0]),
        ("RECENCY", [1 / 2, 1, 1 / 3, 0, 0]),
        ("OWN_FOLLOWED", [0, 0, 1, 0, 0]),
        ("STAY_RATE", [5 * 20 / 12 / 23, 5 * (1 + 20 / 12) / 24, 5 * 20 / 12 / 22, 0, 0]),
        ("FOLLOWED", [1, 1, 1, 0, 0]),
        ("SAME_PATH", [0, 0, 1, 0, 0]),
        ("SIMILAR_PATH", [0, 0, 1 / 1.3, 0, 0]),
        ("NEXT_UNSEEN", [0, 0, 0, 2, 0]),
        ("FOLLOWED_PREVIOUS", [0, 1, 1, 1, 0]),
        ("PRECEDED", [1, 1, 0, 0, 1]),
        ("NEAR_LAST", [2, 2, 1, 1, 1]),
        ("USER_CLICKS", [1, 1, 1, 1, 0]),
        ("USER_AFTER", [0, 0, 1, 1 / 2, 0]),
        ("USER_BEFORE", [1, 0, 0, 0, 0]),
    ],
)
def test_a_column(counts, column, expected):
    np.testing.assert_allclose(counts[:, getattr(columns, column)], expected, atol=1e-5)


def test_the_odds_of_an_item_with_no_clicks_move_half_as_far():
    torch.manual_seed(0)
    reranker, evidence = Reranker(), torch.randn(3, 6, columns.COLUMNS)
    torch.nn.init.normal_(reranker.out.weight)
    scores = evidence[..., columns.SCORE].clone()
    unclicked = torch.arange(6).expand(3, 6) == 1
    usual, halved = reranker.rescore(evidence, scores), reranker.rescore(evidence, scores, unclicked)
    before, full, half = (part.softmax(1)[:, 1].logit() for part in (scores, usual, halved))
    torch.testing.assert_close(half, (before + full) / 2)
    torch.testing.assert_close(halved[~unclicked], usual[~unclicked])
    assert not torch.allclose(before, full, atol=0.01)
