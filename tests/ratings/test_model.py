"""What a caller of LARC can rely on, under both recipes."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nextpick
from nextpick import LARC, NextpickError
from nextpick.ratings.data.simulator import simulated_ratings


def picks(model, user, k=10, **filters):
    return model.recommend([user], k, **filters)["item"].tolist()


def rated_by(tables, user):
    return set(tables[0].loc[tables[0]["user"] == user, "item"].astype(str))


def of_genre(tables, genre):
    return tables[1].loc[tables[1]["genres"] == genre, "item"].tolist()


def test_lists_come_in_the_callers_ids_with_titles(model, tables):
    lists = model.recommend([7, "stranger", "7"], k=3)
    assert list(lists.columns) == ["user", "rank", "item", "score", "title", "fallback"]
    assert lists["user"].tolist() == ["7"] * 3 + ["stranger"] * 3 + ["7"] * 3
    assert lists["rank"].tolist() == [1, 2, 3] * 3
    assert lists["fallback"].tolist() == [False] * 3 + [True] * 3 + [False] * 3
    assert lists["title"].tolist() == tables[1].set_index("item")["title"][lists["item"].astype(int)].tolist()
    assert lists["item"][:3].tolist() == lists["item"][6:].tolist() == picks(model, 7.0, 3)
    assert model.recommend([]).dtypes.equals(lists.dtypes)


def test_a_long_list_holds_every_allowed_item_once(model, tables):
    everything, seen = set(model.items.ids), rated_by(tables, 7)
    assert sorted(picks(model, 7, 10**9)) == sorted(everything - seen)
    assert sorted(picks(model, 7, 10**9, exclude_seen=False)) == sorted(everything)
    first, second, third = sorted(everything - seen)[:3]
    allow = [first, int(second), third, "no such item", min(seen)]
    assert sorted(picks(model, 7, allow=allow, deny=[third])) == [first, second]
    assert picks(model, 7, allow=[]) == []


def test_default_filters_only_remove_items_from_one_order(tables):
    model = LARC().fit(*tables)
    full = model.recommend([7], 1000)
    order = full["item"].tolist()
    assert full["score"].is_monotonic_decreasing
    assert picks(model, 7, deny=order[:2]) == order[2:12]
    assert picks(model, 7, allow=order[95::9]) == order[95::9][:10]


def test_a_new_user_who_rates_five_films_is_offered_more_like_them(model, tables):
    assert model.interests("new").tolist() == pytest.approx([0.1] * 10, abs=0.03)
    before, liked = picks(model, "new"), of_genre(tables, "Horror")[:5]
    for item in liked:
        model.observe("new", item, 5)
    after = model.recommend(["new"])
    assert model.interests("new").idxmax() == "Horror"
    assert not after["fallback"].any()
    assert not set(after["item"]) & set(map(str, liked))
    assert after["item"].tolist() != before
    assert sum("Horror" in model.explain("new", item)["genre"].tolist() for item in after["item"]) >= 5


def test_the_automaton_sets_the_genre_mix_of_the_default_list(tables):
    genres = tables[1].set_index(tables[1]["item"].astype(str))["genres"].str.get_dummies()
    shares, users = genres.div(genres.sum(axis=1), axis=0), range(1, 60)
    steered, plain = (LARC(automaton=on).fit(*tables) for on in (True, False))
    with_it, without = (
        np.mean([(shares.loc[picks(model, u)].mean() - steered.interests(u)).abs().sum() / 2 for u in users])
        for model in (steered, plain)
    )
    assert with_it < without - 0.05


def test_a_list_is_the_same_alone_and_among_others(model):
    users = [*range(1, 100), "new", 3]
    alone = pd.concat([model.recommend([user]) for user in users], ignore_index=True)
    assert_frame_equal(model.recommend(users), alone)


@pytest.mark.parametrize("stored", ["default"], indirect=True)
def test_four_threads_recommend_at_once_under_the_workqueue_layer(stored, tmp_path):
    """That layer, which numba falls back on, aborts the process if two threads enter a parallel kernel."""
    stored.write(tmp_path)
    script = f"""
from concurrent.futures import ThreadPoolExecutor
import nextpick
model = nextpick.load({str(tmp_path)!r})
def lists(turn): return model.recommend(range(1, 100), 150 if turn % 4 else 10).head(10)
first, *others = ThreadPoolExecutor(4).map(lists, range(12))
assert all(first.equals(other) for other in others)
"""
    forced = {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | forced).returncode == 0


def test_rating_an_item_again_replaces_the_rating(model):
    model.replay(["twice"] * 3 + ["once"] * 2, [1, 2, 1, 2, 1], [1, 4, 5, 4, 5])
    twice, once = model.predict(["twice", "once"], [11, 11])
    assert twice == once
    assert model.explain("twice", 1)["disliked"].sum() == 0


def test_replay_equals_observing_one_by_one(model, stored):
    rng = np.random.default_rng(0)
    users, items, ratings = rng.integers(150, 260, 1500), rng.integers(1, 241, 1500), rng.integers(1, 6, 1500)
    single = LARC.from_file(stored)
    for row in zip(users, items, ratings, strict=True):
        single.observe(*row)
    model.replay([str(user) if n % 2 else user for n, user in enumerate(users)], items, pd.Series(ratings))
    assert_frame_equal(model.recommend(range(150, 260)), single.recommend(range(150, 260)))
    assert model.interests(255).equals(single.interests(255))


def test_observed_ratings_survive_saving(model, tmp_path):
    model.replay([7, "007", "007"], [3, 3, 14], [5, 1, 4.5])
    model.save(tmp_path)
    loaded = nextpick.load(tmp_path)
    for each in (model, loaded):
        each.observe("007", 25, 5)
    assert_frame_equal(loaded.recommend([7, "007", 8]), model.recommend([7, "007", 8]))
    assert loaded.predict([7, "007"], [5, 5]).tolist() == model.predict([7, "007"], [5, 5]).tolist()
    assert not loaded.interests("007").equals(loaded.interests(7))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.observe("new", "nothing", 4), "Unknown item 'nothing'"),
        (lambda m: m.observe("new", 1, 6), "from 1 to 5, got 6"),
        (lambda m: m.observe("new", 1, float("nan")), "got nan"),
        (lambda m: m.observe("new", 1, "4"), "must be a number"),
        (lambda m: m.observe("new", 1, True), "must be a number"),
        (lambda m: m.observe(None, 1, 4), "user id"),
        (lambda m: m.check_rating(1, 0), "got 0"),
        (lambda m: m.replay(["new", "new"], [1, "nothing"], [4, 4]), "Unknown item"),
        (lambda m: m.replay(["new", "new"], [1, 2], [4, np.nan]), "got nan"),
        (lambda m: m.replay(["new", "new"], [1, 2], [4, None]), "got None"),
        (lambda m: m.replay(["new", None], [1, 2], [4, 4]), "user id"),
        (lambda m: m.predict([1], [None]), "Unknown item"),
        (lambda m: m.predict([1], [[1, 2]]), "flat list"),
        (lambda m: m.predict([1], [1, 2]), "1 users, 2 items"),
        (lambda m: m.predict("12", [1, 2]), "must be a list"),
        (lambda m: m.recommend("12"), "must be a list"),
        (lambda m: m.recommend([1], k=0), "k must be"),
        (lambda m: m.similar_items("nothing"), "Unknown item"),
        (lambda m: LARC().recommend([1]), "not fitted"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(model, stored, call, message):
    with pytest.raises(NextpickError, match=message):
        call(model)
    assert model.to_file().details == stored.details
    assert not len(model.to_file().arrays["observed.items"])


def test_an_incomplete_file_is_refused(stored):
    with pytest.raises(NextpickError, match="damaged"):
        LARC.from_file(replace(stored, arrays={}))


def test_ratings_holds_each_items_latest_rating(films):
    model = LARC("paper").fit(*films)
    model.observe("ann", "a", 1)
    assert (model.ratings("ann"), model.ratings("nobody")) == ({"a": 1, "c": 2}, {})


def test_explain_by_hand(films):
    reasons = LARC("paper").fit(*films).explain("ann", "e").set_index("genre")
    comedy, horror = 0.6 * (0.7 / 3 + 0.3) + 0.2, 0.6 * 0.7 / 3
    assert reasons["interest"].to_dict() == pytest.approx({"Comedy": comedy, "Horror": horror})
    assert reasons["weight"].tolist() == [1, 0]
    assert reasons[["liked", "disliked"]].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_similar_items_share_the_genre(model, tables):
    item = of_genre(tables, "Western")[0]
    similar = model.similar_items(item, 5)
    assert similar["rank"].tolist() == [1, 2, 3, 4, 5]
    assert similar["title"].str.contains("western").sum() >= 3
    assert sorted(model.similar_items(item, 999)["item"]) == sorted(set(model.items.ids) - {str(item)})


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_without_an_item_table(recipe, films):
    model = LARC(recipe).fit(films[0])
    model.observe("cy", "a", 4)
    assert sorted(picks(model, "cy")) == ["c", "d"]
    assert model.titles is None
    assert model.interests("cy").empty
    assert model.explain("cy", "c").empty


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_single_rating_is_enough(recipe, films):
    model = LARC(recipe).fit(films[0].head(1))
    assert picks(model, "ann") == []
    assert picks(model, "new") == ["a"]
    assert model.predict(["new"], ["a"]) == pytest.approx([5])


@pytest.mark.parametrize("top", [10, 100])
def test_another_scale_gives_the_same_model(model, tables, top):
    rescaled = LARC(model.recipe).fit(tables[0].assign(rating=(tables[0]["rating"] - 1) * top / 4), tables[1])
    assert rescaled.rating_scale == (0, top)
    pairs = range(1, 41), range(41, 81)
    assert rescaled.predict(*pairs) == pytest.approx((model.predict(*pairs) - 1) * top / 4, rel=1e-3)
    assert rescaled.interests(7).idxmax() == model.interests(7).idxmax()


def test_the_order_of_the_rows_does_not_matter(model, tables):
    shuffled = LARC(model.recipe).fit(*(table.sample(frac=1, random_state=0) for table in tables))
    assert_frame_equal(shuffled.recommend(range(1, 30)), model.recommend(range(1, 30)))


def test_a_global_model_ranks_a_returning_user_by_what_returning_users_rate():
    """In a visit, people rate the next film of a series. When they come back, they rate the classics."""
    rng, start, rows = np.random.default_rng(0), pd.Timestamp("2024-01-01"), []
    for user in range(700):
        day, first = start + pd.Timedelta(days=int(rng.integers(100))), rng.integers(50)
        rows += [(f"u{user}", f"part {first + n}", day + pd.Timedelta(minutes=n)) for n in range(10)]
        rows += [(f"u{user}", f"classic {n}", day + pd.Timedelta(days=20)) for n in rng.choice(20, 3, False)]
    ratings = pd.DataFrame(rows, columns=["user", "item", "time"]).assign(
        rating=rng.integers(3, 6, len(rows))
    )
    ratings = ratings[ratings["time"] < start + pd.Timedelta(days=100)]
    model = LARC.from_file(LARC(split="global").fit(ratings).to_file())
    away = ratings.groupby("user").filter(lambda own: len(own) == 10)["user"].iloc[0]
    assert all(item.startswith("classic") for item in picks(model, away, 5))
    model.replay(["now"] * 4, [f"part {n}" for n in range(20, 24)], [5] * 4)
    assert picks(model, "now", 1)[0] in ("part 24", "part 25", "part 26")


def test_a_global_model_needs_no_returning_user():
    ratings = simulated_ratings(n_users=600, n_items=60, per_user=9)[0]
    ratings["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(ratings["user"], "D")
    assert len(picks(LARC(split="global").fit(ratings), 7)) == 10


def test_of_two_ratings_on_one_date_the_later_row_stands_until_it_is_removed(larc_folder):
    model, day = nextpick.load(larc_folder), 1_900_000_000_000_000
    item = model.items.ids[0]
    model.replay(["new"] * 2, [item] * 2, [1, 5], [day] * 2)
    assert model.ratings("new") == {item: 5}
    model.remove_rating("new", item, day + 1)
    assert model.ratings("new") == {}
    model.forget("new")
    model.remove_rating("new", item)
    assert "new" not in model.fitted.audience.users.ids
