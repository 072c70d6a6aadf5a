"""Intervals against textbook formulas, and their coverage of a known truth in simulated logs."""

import numpy as np
import pytest
from scipy import stats

from nextpick.core.intervals import estimate

LOGS = 600
SIZES = {
    "alike": lambda rng: rng.integers(1, 12, 150),
    "long_tail": lambda rng: np.ceil(rng.lognormal(1, 1.3, 300)).astype(int),
    "three_heavy": lambda rng: np.append(rng.integers(1, 8, 300), [300, 400, 500]),
}


def simulated_hits(rng, shape, lift=0.0):
    """Each session has its own hit rate, whose mean is 0.4. The second method's is higher by `lift`."""
    sizes = SIZES[shape](rng)
    sessions, rates = np.repeat(np.arange(len(sizes)), sizes), 0.8 * rng.beta(2, 2, len(sizes))
    luck, lifts = rng.random(len(sessions)), rng.uniform(0, 2 * lift, len(sizes))
    return luck < rates[sessions], luck < (rates + lifts)[sessions], sessions


@pytest.mark.parametrize(("shape", "least"), [("alike", 0.93), ("long_tail", 0.93), ("three_heavy", 0.9)])
def test_about_95_percent_of_intervals_hold_the_truth(shape, least):
    """In the last shape, three sessions supply half of the log."""
    rng, held = np.random.default_rng(0), []
    for _ in range(LOGS):
        hits, better, sessions = simulated_hits(rng, shape, lift=0.1)
        own, paired = estimate(hits, sessions), estimate(better, sessions, minus=hits)
        unpaired = estimate(*simulated_hits(rng, shape, lift=0.1)[1:]).less(own)
        low, high = own.share_interval
        truths = (own, 0.4), (paired, 0.1), (unpaired, 0.1), (estimate(hits), 0.4)
        held.append([low <= 0.4 <= high, *(found.low <= truth <= found.high for found, truth in truths)])
    *by_session, by_click = np.mean(held, axis=0)
    assert least <= min(by_session) <= max(by_session) < 0.98
    assert by_click < 0.9


def test_single_rows_give_students_and_welchs_intervals():
    rng = np.random.default_rng(1)
    one, other, third = rng.normal(0, 1, 14), rng.normal(1, 3, 14), rng.normal(0, 2, 25)
    for found, test in (
        (estimate(one), stats.ttest_1samp(one, 0)),
        (estimate(one, minus=other), stats.ttest_rel(one, other)),
        (estimate(one).less(estimate(third)), stats.ttest_ind(one, third, equal_var=False)),
    ):
        assert (found.low, found.high) == pytest.approx(test.confidence_interval())


def test_a_ratio_and_its_root_match_leaving_out_each_unit_by_hand():
    rng = np.random.default_rng(2)
    users, (own, other, weights) = rng.choice(list("abcdefghijkl"), 200), rng.random((3, 200))

    def gap(rows):
        return np.sqrt(own[rows].sum() / weights[rows].sum()) - np.sqrt(other[rows].mean())

    moves = np.array([gap(users != user) - gap(slice(None)) for user in set(users)])
    found = estimate(own, users, weights=weights, minus=other, minus_weights=np.ones(200), root=True)
    assert found[:2] == pytest.approx((gap(slice(None)), np.sqrt(11 * (moves**2).mean())))


def test_too_little_data_never_looks_certain():
    assert estimate([]).share_interval == estimate([1, 0] * 50, np.arange(100) // 50).share_interval == (0, 1)
    assert estimate(np.ones(9)).is_tie
    assert estimate(np.zeros(100)).share_interval == pytest.approx((0, 0.038), abs=0.001)
    assert estimate(np.ones(100), np.arange(100) // 5).share_interval == pytest.approx((0.82, 1), abs=0.001)
