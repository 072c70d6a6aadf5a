"""Every group of evidence that a plan can name, and the live rule, against hand calculations."""

from dataclasses import replace
from math import asinh, exp, log, log1p, sqrt

import numpy as np
import pytest
from scipy import sparse

from nextpick.core.catalogue import Catalogue
from nextpick.core.events import Event
from nextpick.core.vocabulary import Vocabulary
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.network.content import TitleFeatures
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.blend import Blend
from nextpick.sessions.ranking.evidence import actions, habits, step_columns
from nextpick.sessions.ranking.evidence.batch import Batch
from nextpick.sessions.ranking.evidence.groups import GROUPS, Candidates
from nextpick.sessions.ranking.evidence.memory import Memory
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.state import State
from tests.sessions.helpers import log_of, prefixes_of

# The asker views and carts item 0, and later views 1 and 0. A stranger buys 2. Item 3 has no events.
LOG = log_of([[0, 0], [1, 0], [2]], users=[0, 0, -1], kinds=[[0, 1], [0, 0], [2]])
# Now they have carted 1 and then viewed 2, so the session's bag is 2 with weight 1, and 1 with 1 / 1.3.
SESSION, KINDS, FIRST_SCORES = [1, 2], [1, 0], [1.0, 3.0, np.nan, -6.0]
LINKS = sparse.csr_array(np.array([[0, 0.2, 0.1, 0], [0.13, 0, 0, 0], [0.3, 0, 0, 0.05], [0] * 4]))
FROM_SESSION = [(0.3 + 0.1, 0.3), (0, 0), (0, 0), (0.05, 0.05)]  # the sum and the largest
FROM_HISTORY = [(0.13 / 1.02, 0.13 / 1.02), (0.2, 0.2), (0.1, 0.1), (0, 0)]  # of 0, and 1 with 1 / 1.02


def faded(half_life, items):
    """Each item's events, where the first has the whole log after it and the last has none of it."""
    ages = np.linspace(1, 0, len(items))
    return [
        sum(0.5 ** (age / half_life) for age, own in zip(ages, items, strict=True) if own == item)
        for item in range(4)
    ]


RECENT = faded(0.1, [0, 0, 1, 0, 2])
POPULARITY, BEHIND = [count / max(RECENT) for count in RECENT], [-2, 0, -9.01, -9]
OTHERS = [max(behind, -4) / 2 + popular / 100 for behind, popular in zip(BEHIND, POPULARITY, strict=True)]


def links(strengths):
    return [[asinh(100 * total), asinh(100 * peak), asinh(100 * total / 2)] for total, peak in strengths]


def links_rule(strengths):
    return [
        [log(1.03 * total + 0.002 * popular + 0.002)]
        for (total, _), popular in zip(strengths, POPULARITY, strict=True)
    ]


def logs(*columns):
    return np.log1p(np.array(columns).T)


BY_HAND = {
    "network": [[1], [3], [-6.01], [-6]],
    "cart_rule": [[OTHERS[0]], [OTHERS[1] - 3], [6], [OTHERS[3]]],
    "purchase_rule": [[OTHERS[0]], [12], [6], [OTHERS[3]]],
    "home_rule": [
        [log(visits + 0.02 + 0.2 * popular)] for visits, popular in zip([2, 1, 0, 0], POPULARITY, strict=True)
    ],
    "taste_rule": links_rule(FROM_HISTORY),
    "basket_rule": links_rule(FROM_SESSION),
    "trends": logs(*(faded(life, [0, 1, 0]) for life in (0.004, 0.02, 0.15))),
    "demand": logs(
        *(20_000 * np.array(faded(life, [0, 0, 1, 0, 2])) for life in (0.01, 0.04, 0.15, 1)),
        [(3 + 5) / 8, 5 / 6, 5 / 6, 1],  # the usual rate of carts, and of purchases, is 2 in 6
        [5 / 8, 5 / 6, (3 + 5) / 6, 1],
        [10 * (1 + 10 / 3) / 13, 10 * (10 / 3) / 11, 10 / 3, 10 / 3],  # and that of returns is 2 in 6 too
    ),
    "sales": logs(*(faded(life, items) for items in ([0, 2], [2]) for life in (0.03, 0.3))),
    "standing": [
        [behind, scored, 1, trained, cold, log1p(2)]
        for behind, scored, trained, cold in zip(
            BEHIND, [1, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 1], strict=True
        )
    ],
    # Items 0 and 2 have the title "a", item 1 has "b", and item 3 has both.
    "titles": [
        [
            sqrt(a * first + b * second)
            for first, second in (
                (1, 0),
                (1.3 / sqrt(2.69), 1 / sqrt(2.69)),
                (1.02 / sqrt(2.0404), 1 / sqrt(2.0404)),
            )
        ]
        for a, b in ((1, 0), (0, 1), (1, 0), (0.6, 0.8))
    ],
    **dict.fromkeys(["together", "ease", "nearby"], links(FROM_SESSION)),
    **dict.fromkeys(["taste", "kindred", "refills"], links(FROM_HISTORY)),
}
# test_evidence.py checks these counts column by column.
COUNTED = {
    "steps": (step_columns.REPEATS, [0, 1, 1, 0]),
    "actions": (actions.CARTS, [0, 1, 0, 0]),
    "habits": (habits.SESSIONS, [2, 1, 0, 0]),
}


@pytest.fixture
def found():
    settings, weights = PIAGNNSettings(), np.array([[1, 0], [1, 0], [1, 0], [0.6, 0.8]], np.float32)
    state = State(
        settings, 0, Weights(settings), catalogue=Catalogue().extended(range(4)),
        clicks=np.array([2, 1, 0, 0]),
        titles=TitleFeatures(["a", "b"], np.array([[1, 0], [2, 0], [1, 0], [1, 2]]), weights),
        users=Vocabulary(["asker"]), log=LOG,
        links={f"{how}_{of}": LINKS for how in ("cosine", "ease") for of in ("baskets", "sessions", "users")},
    )  # fmt: skip
    asked = replace(prefixes_of([SESSION], kinds=[KINDS]), users=np.zeros(1, np.int32))
    barred = Bags.of_ranges(asked.seen, asked.first, asked.first)
    batch = Batch(Memory(state), Observed(state.catalogue), asked, False, np.ones(4, bool), barred)
    return Candidates(batch, np.arange(4)[None], np.array([FIRST_SCORES]))


@pytest.mark.parametrize("group", GROUPS)
def test_a_group(found, group):
    evidence = found.evidence([group])[0]
    if group in COUNTED:
        column, counts = COUNTED[group]
        np.testing.assert_allclose(evidence[:, column], np.log1p(counts), atol=1e-6)
    else:
        np.testing.assert_allclose(evidence, BY_HAND[group], rtol=1e-4, atol=1e-5)


def test_the_live_rule_shares_out_the_other_items_chance_and_leaves_the_sessions_own_alone(found):
    found.batch.observed.add(Event(f"s{n}", item, None, "click", 0) for n in range(2) for item in "23")
    trained = np.array([[0.0, 1.0, 2.0, -3.0]])
    scores = Blend.of(found, trained).scores(None)[0]
    # Item 3 followed the last item twice, against a prior worth 5, and neither event was expected.
    belief, whole = 4 / (4 + 9), 1 + exp(-3)
    third = exp(-3) / whole * 2**belief + belief * 2 / 1_004 + 2**2 / (2 + 2) / 5
    expected = 4 * RECENT[0] / sum(RECENT)
    first = 1 / whole * (2 / (expected + 2)) ** (expected**2 / (expected**2 + 9))
    by_hand = [log(whole * first / (first + third)), 1, 2, log(whole * third / (first + third))]
    np.testing.assert_allclose(scores, by_hand, atol=2e-3)
