import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nextpick import LARC, NextpickError
from nextpick.ratings.automaton.learning import Automaton, matches
from nextpick.ratings.automaton.rounds import NO_ITEM, contenders, run_rounds
from nextpick.ratings.automaton.steering import HEAD_START, Steering, mixed
from nextpick.ratings.data.log import RatingLog

rates = st.floats(0, 1)
genre_tables = arrays(np.uint8, st.tuples(st.just(6), st.integers(1, 7)), elements=st.integers(0, 1))
histories = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 5)), min_size=1, max_size=60)


def automaton(genres, a=0.3, b=0.4, decades=None, mix=None):
    decades = np.zeros((len(genres), 0)) if decades is None else decades
    genres, decades = (np.ascontiguousarray(x, np.uint8) for x in (genres, decades))
    r, d = genres.shape[1], decades.shape[1]
    start = np.r_[np.ones(r) / r if mix is None else mix, np.ones(r * d) / max(d, 1)]
    return Automaton(genres, decades, float(a), float(b), 3.0, start, mix is not None)


def follow(rules, history):
    items, ratings = zip(*history, strict=True)
    return rules.trajectory(np.array(items, np.int32), np.array(ratings, np.float32))


@settings(deadline=None)
@given(genre_tables, histories, rates, rates, st.booleans())
def test_probabilities_stay_valid(genres, history, a, b, anchored):
    mix = np.random.default_rng(0).dirichlet(np.ones(genres.shape[1])) if anchored else None
    path = follow(automaton(genres, a, b, mix=mix), history)
    assert (path >= 0).all()
    assert path.sum(axis=1) == pytest.approx(1)


@given(genre_tables, histories, st.randoms())
def test_the_order_of_genres_does_not_matter(genres, history, random):
    order = random.sample(range(genres.shape[1]), genres.shape[1])
    shuffled = follow(automaton(genres[:, order]), history)
    assert shuffled == pytest.approx(follow(automaton(genres), history)[:, order])


@given(histories, rates, rates)
def test_one_genre_updates_are_the_textbook_rules(history, a, b):
    p = [1 / 6] * 6
    for i, rating in history:
        if rating >= 3:
            p = [p[j] + a * (1 - p[j]) if j == i else (1 - a) * p[j] for j in range(6)]
        else:
            p = [(1 - b) * p[j] if j == i else b / 5 + (1 - b) * p[j] for j in range(6)]
    assert follow(automaton(np.eye(6), a, b), history)[-1] == pytest.approx(p)


@pytest.mark.parametrize(
    ("genres", "rating", "b"),
    [([0, 0, 0], 5, 0.4), ([0, 0, 0], 1, 0.4), ([1, 1, 1], 1, 0.4), ([0, 1, 0], 1, 0)],
    ids=["no genre, liked", "no genre, disliked", "every genre, disliked", "reward-inaction"],
)
def test_ratings_that_change_nothing(genres, rating, b):
    before, after = follow(automaton([[1, 0, 0], genres], b=b), [(0, 5), (1, rating)])
    assert after.tolist() == before.tolist()


def test_the_anchored_rules_by_hand():
    rules = automaton([[1, 1, 0], [0, 0, 1]], a=0.2, b=0.5, mix=[0.5, 0.3, 0.2])
    liked, then_disliked = follow(rules, [(0, 5), (1, 1)])
    assert liked == pytest.approx([0.4 + 0.075 + 0.025, 0.24 + 0.075 + 0.015, 0.16 + 0.01])
    assert then_disliked == pytest.approx(np.array([0.5, 0.33, 0.085]) / 0.915)


def test_a_new_user_starts_from_everyones_mix(films):
    # Comedy has the two likes of a and half of the two of b. Each genre starts with one.
    assert LARC().fit(*films).interests("new").to_dict() == pytest.approx(
        {"Comedy": 4 / 7, "Drama": 2 / 7, "Horror": 1 / 7}
    )


@pytest.mark.parametrize("seed", range(5))
def test_mixing_equals_a_plain_greedy_search(seed):
    rng = np.random.default_rng(seed)
    genres, interests = (rng.random((30, 5)) < 0.3).astype(np.uint8), rng.dirichlet(np.ones(5))
    scores, allowed = rng.normal(size=30).astype(np.float32), rng.random(30) < 0.7
    shares = np.array([row / row.sum() if row.any() else interests for row in genres])
    order = []
    for _ in range(30):
        worth = scores + 4 * np.log(HEAD_START + shares[order].sum(axis=0) + shares) @ interests
        worth[order] = -np.inf
        order.append(worth.argmax())
    order = [item for page in np.split(np.array(order), 3) for item in page[np.argsort(-scores[page])]]
    items = np.arange(30, dtype=np.int32)[None]
    lists, values = mixed(genres, interests[None], items, scores[None], allowed[None], np.array([4.0]), 10)
    assert lists[0].tolist() == [item for item in order if allowed[item]][:10]
    assert (np.diff(values) <= 0).all()


def test_only_dislikes_that_no_like_offsets_hold_a_genre_back():
    rules, items = automaton([[1, 0], [1, 0], [0, 1], [0, 1], [1, 1]]), np.arange(5, dtype=np.int32)
    log = RatingLog.packed(np.array([4]), items[:4], np.array([1, 1, 1, 5], np.float32))
    boost = Steering(aversion=1.0).boost(rules, log, rules.start[None], items[None])
    assert boost[0] == pytest.approx(np.array([1, 1, 0, 0, 1]) * -2 / 2.4)


def test_the_second_level_learns_decades_within_the_rated_genres(films):
    model = LARC("paper", levels=2).fit(*films)
    model.observe("new", "a", 5)
    decades = model.decade_interests("new")
    assert list(decades.columns) == ["1980s", "1990s", "unknown"]
    assert decades.loc["Comedy"].tolist() == pytest.approx([0.7 / 3, 0.7 / 3 + 0.3, 0.7 / 3])
    assert decades.loc["Drama"].tolist() == pytest.approx([1 / 3] * 3)
    with pytest.raises(NextpickError, match="needs an item table with years"):
        LARC(levels=2).fit(films[0])


def test_a_match_is_the_mean_lift_of_genre_times_decade():
    rules = automaton([[1, 0], [1, 1], [0, 0]], decades=[[1, 0], [0, 1], [1, 0]])
    profile = np.array([[0.8, 0.2, 0.9, 0.1, 0.5, 0.5]])
    expected = [4 * 0.8 * 0.9, 4 * (0.8 * 0.1 + 0.2 * 0.5) / 2, 1]
    assert matches(rules, profile, np.array([[0, 1, 2]], np.int32))[0] == pytest.approx(expected)


def rounds(rules, profile, feedback, k, repeats=4000):
    ranked, chances = (
        np.arange(len(feedback), dtype=np.int32),
        np.random.default_rng(0).random((repeats, k, 2)),
    )
    return run_rounds(rules, np.array(profile), ranked, np.array(feedback, float), chances)


def test_a_round_draws_among_the_genres_that_still_have_a_candidate():
    lists = rounds(automaton([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]]), [0.3, 0.1, 0.6], [np.nan] * 4, 5)
    assert np.bincount(lists[:, 0]) / len(lists) == pytest.approx([0.75, 0, 0.25], abs=0.02)
    assert (np.sort(lists[:, :3]) == [0, 1, 2]).all()
    assert (lists[:, 3:] == [3, NO_ITEM]).all()


def test_a_rating_within_a_list_changes_the_next_draw():
    lists = rounds(automaton([[1, 0], [1, 0], [0, 1]]), [1.0, 0.0], [1, 5, 5], 2)
    assert (lists[:, 0] == 0).all()
    assert (lists[:, 1] == 2).mean() == pytest.approx(0.4, abs=0.02)


def test_with_two_levels_a_round_draws_the_decade_too():
    rules = automaton([[1], [1], [1]], decades=[[1, 0, 0], [1, 0, 0], [0, 1, 0]])
    first = rounds(rules, [1.0, 0.1, 0.4, 0.5], [np.nan] * 3, 1)[:, 0]
    assert np.bincount(first) / len(first) == pytest.approx([0.2, 0, 0.8], abs=0.02)


@given(arrays(np.uint8, (40, 3), elements=st.integers(0, 1)), st.integers(1, 5))
def test_keeping_only_the_contenders_changes_no_list(genres, k):
    rules, everything = automaton(genres), np.arange(40, dtype=np.int32)
    kept = contenders(rules, everything, -everything, k)
    short = rounds(automaton(genres[kept]), [0.5, 0.3, 0.2], [np.nan] * len(kept), k, 20)
    assert (kept[short] == rounds(rules, [0.5, 0.3, 0.2], [np.nan] * 40, k, 20)).all()
