"""What a caller can rely on, whichever model stands behind `LARC`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nextpick
from nextpick import LARC, NextpickError
from nextpick.ratings.baselines import baseline_class
from nextpick.ratings.baselines.gc_mc import GCMC
from nextpick.ratings.data.preparation import split_in_time
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.evaluation.protocols import evaluate
from nextpick.ratings.roster import BASELINES
from nextpick.ratings.settings import MODELS

CONTENT = "genre_sets set_of_item like_threshold latest_likes"
# Model files hold these names. A change to one needs a new format version.
STORED = {
    "IBGCRS": "item_means classes listed like_threshold",
    "CB-Cosine": CONTENT,
    "CB-Jaccard": CONTENT,
    "CB-Ed": CONTENT,
    "DTI-CF": "bounds raters links deviations user_clusters item_phases cuts forgetting damping",
    "GC-MC": "places values messages embeddings dense bases mixture",
    "SCoR": "user_points item_points centre high span shortest epochs",
    "Popularity": "counts",
    "EASE": "places weights half_life",
    "Biased MF": "vectors penalties mean spread",
}


@pytest.fixture(scope="module", autouse=True)
def _short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GCMC, "grid", {"epochs": (20, 40)})
        yield


@pytest.fixture(scope="module")
def split(cleaned):
    """Training data and test ratings. The item "unrated" is only in the item table."""
    ratings, items = simulated_ratings(n_users=30, n_items=60, per_user=30)
    items = pd.concat([items, pd.DataFrame({"item": ["unrated"], "genres": ["Drama"]})]).astype({"item": str})
    return split_in_time(cleaned(ratings, items)[0], LARC().settings)


@pytest.fixture(scope="module", params=MODELS)
def stored(request, split):
    return LARC(model=request.param).fit_cleaned(split[0]).to_file()


def picks(model, user, k=1000, **filters):
    return model.recommend([user], k, **filters)["item"].tolist()


def test_an_unknown_user_gets_a_marked_list_and_ratings_on_the_scale(model):
    lists = model.recommend(["stranger", 7], k=3)
    assert lists["fallback"].tolist() == [True] * 3 + [False] * 3
    for user in ("stranger", 7):
        predicted = model.predict([user] * len(model.items), model.items.ids)
        assert ((predicted >= 1) & (predicted <= 5)).all()


def test_an_unknown_item_is_refused(model):
    for call in (lambda: model.predict([7], ["nothing"]), lambda: model.observe(7, "nothing", 4)):
        with pytest.raises(NextpickError, match="Unknown item"):
            call()


def test_an_empty_query_gives_an_empty_answer(model):
    assert model.recommend([]).empty
    assert model.recommend([]).dtypes.equals(model.recommend([7]).dtypes)
    assert model.predict([], []).shape == (0,)


def test_filters(model):
    everything, seen = set(model.items.ids), set(model.ratings(7))
    order = picks(model, 7)
    assert sorted(order) == sorted(everything - seen)
    assert np.isfinite(model.recommend([7], 1000)["score"]).all()
    assert sorted(picks(model, 7, exclude_seen=False)) == sorted(everything)
    assert picks(model, 7, allow=[*order[:2], "nothing", min(seen)], deny=order[:1]) == order[1:2]
    assert picks(model, 7, allow=[]) == []


@pytest.mark.parametrize("call", ["known user", "new user", "similar items"])
def test_the_shops_rules(model, call):
    table = simulated_ratings(n_users=30, n_items=60, per_user=30)[1]
    genres = dict(zip(table["item"].astype(str), table["genres"].str.split("|"), strict=True))
    genres["unrated"] = ["Drama"]

    def listed(k=1000, **rules):
        if call == "similar items":
            return model.similar_items(1, k, **rules)["item"].tolist()
        return picks(model, 7 if call == "known user" else "new", k, **rules)

    order, varied, shown = listed(), [], Counter()
    for item in order:
        if all(shown[genre] < 1 for genre in genres[item]):
            varied.append(item)
            shown.update(genres[item])
    assert listed(4, max_per_category=1) == varied[:4] and len(varied) >= 4
    assert listed(max_per_category=1) == varied

    dramas = {item for item in order if "Drama" in genres[item]}
    assert set(listed(len(dramas), where={"genre": "Drama"})) == dramas
    model.never_show(order[:1])
    assert listed(allow=order[:3], deny=order[1:2]) == order[2:3]


@pytest.mark.parametrize("user", [7, "new"])
def test_observed_ratings_count_at_once_and_survive_saving(model, user, tmp_path):
    offered, pairs = picks(model, user, 3), ([user] * len(model.items), model.items.ids)
    before = model.predict(*pairs)
    model.replay([user] * 4, [*offered, "unrated"], [1, 2.5, 5, 1])
    assert not set(picks(model, user)) & set(offered)
    assert not np.array_equal(model.predict(*pairs), before)

    model.save(tmp_path)
    loaded = nextpick.load(tmp_path)
    assert (loaded.settings, loaded.recipe) == (model.settings, model.recipe)
    assert_frame_equal(loaded.recommend([user, 8], 1000), model.recommend([user, 8], 1000))
    assert loaded.predict([user, 8], [5, 5]).tolist() == model.predict([user, 8], [5, 5]).tolist()


def test_a_forgotten_user_leaves_no_row_and_the_others_keep_theirs(model, stored):
    gone, others = stored.details["users"].index("12"), [7, 13, 30, "new"]
    model.replay([12, "new", 7], [1, 2, 3], [5, 4, 1])
    before = model.recommend(others)
    model.forget(12)
    file = model.to_file()
    assert "12" not in file.details["users"]
    assert file.arrays["observed.items"].tolist() == model.items.encode([2, 3]).tolist()
    # No array is as long as the users or the ratings were.
    lengths = {len(stored.details["users"]), stored.arrays["history.counts"].sum()}
    by_user = {name for name, array in stored.arrays.items() if array.ndim and len(array) in lengths}
    lost = {len(stored.arrays[name]) - len(file.arrays[name]) for name in by_user - {"baseline.genre_sets"}}
    assert lost == {1, stored.arrays["history.counts"][gone]}
    after = LARC.from_file(file).recommend(others)
    assert after["score"].corr(before["score"]) > 0.98
    if model.baseline != "DTI-CF":  # the only one that reads other users' own ratings
        assert_frame_equal(after, before)


def test_new_items_can_be_rated_and_listed_at_once(model):
    before, first = picks(model, 7, 3), picks(model, 7, 1)[0]
    model.observe_items(pd.DataFrame({"item": ["x", "y"], "title": ["X", "Y"], "genres": ["Drama", "Opera"]}))
    model.observe_items(pd.DataFrame({"item": [first], "in_stock": [True]}))
    model.replay(["new", 8], ["x", "x"], [5, 5])
    model = LARC.from_file(model.to_file())
    assert picks(model, 7, 3) == before
    assert model.recommend([7], where={"in_stock": True})["title"].str.startswith("Simulated").tolist() == [
        True
    ]
    assert model.recommend([8, "new"], where={"genre": "Opera"})["title"].tolist() == ["Y", "Y"]
    assert (model.interests("new") - model.interests("nobody")).idxmax() == "Drama"
    assert np.isfinite(model.predict([7, 8, "new"], ["x", "y", 1])).all()
    assert len(model.similar_items("x", 3)) == 3


def test_the_same_seed_gives_the_same_model_whatever_is_held_out(model, stored, split):
    train, test = split
    items, ratings = train.log.items.copy(), train.log.ratings.copy()
    held_out = test.column(np.arange(len(items)))
    items[held_out], ratings[held_out] = 0, 9
    log = replace(train.log, items=items, ratings=ratings)
    again = LARC(model=model.settings.model).fit_cleaned(replace(train, log=log))
    assert again.to_file().details == stored.details
    np.testing.assert_equal(again.to_file().arrays, stored.arrays)
    assert_frame_equal(again.recommend(range(1, 31)), model.recommend(range(1, 31)))


def test_the_evaluator_measures_what_a_caller_does(model, split):
    train, test = split
    evaluation = evaluate(model, test)
    offline, online, hits = [], [], 0
    for number, user in enumerate(train.users.ids):
        codes, ratings = test.of(number)
        items = [model.items.ids[code] for code in codes]
        hits += np.isin(picks(model, user, 10), np.array(items)[ratings >= 3]).sum()
        offline += list(model.predict([user] * len(items), items) - ratings)
        for item, rating in zip(items, ratings.tolist(), strict=True):
            online.append(model.predict([user], [item])[0] - rating)
            model.observe(user, item, rating)
    measured = {"mae": np.abs(offline).mean(), "online_rmse": np.sqrt(np.square(online).mean())}
    if model.recipe != "paper":  # its loop is drawn at random, and takes feedback
        measured["precision_at_10"] = hits / (10 * test.n_users)
    assert {key: evaluation.metrics[key] for key in measured} == pytest.approx(measured, abs=1e-5)
    for key, units in evaluation.units.items():
        total, count = np.sum(units, axis=0)
        assert (total / count) ** (0.5 if "rmse" in key else 1) == pytest.approx(
            evaluation.metrics[key], 1e-5
        )


def test_only_the_automaton_is_given_as_a_reason(model):
    if model.baseline:
        with pytest.raises(NextpickError, match=f"This model is {model.baseline}"):
            model.explain(7, 1)
    else:
        model.replay(["fan"] * 3, [1, 11, 21], [5, 5, 5])
        assert model.explain("fan", 31)["weight"].sum() == pytest.approx(1)
    assert model.interests(7).sum() == pytest.approx(1)
    assert len(model.similar_items(1, 3)) == 3


def test_stored_names_stay_as_they_are(model, stored):
    names = [name.removeprefix("baseline.") for name in stored.arrays if name.startswith("baseline.")]
    assert " ".join(names) == (STORED[model.baseline] if model.baseline else "")


@pytest.mark.parametrize("name", BASELINES)
def test_a_single_rating_with_and_without_genres(name, films):
    model = LARC(model=name).fit(films[0].head(1), films[1])
    assert sorted(picks(model, "ann")) == list("bcde")
    assert model.predict(["ann", "new"], ["b", "a"]) == pytest.approx([5, 5])
    if baseline_class(name).needs_genres:
        with pytest.raises(NextpickError, match=f"{name} needs genres"):
            LARC(model=name).fit(films[0])
    else:
        assert sorted(picks(LARC(model=name).fit(films[0]), "ann")) == ["b", "d"]


def test_names_are_forgiving_and_mistakes_are_refused():
    assert LARC(model="biased_mf").baseline == "Biased MF"
    assert (LARC(model="larc-paper").recipe, LARC(model="larc-paper").settings.scorer) == ("paper", "means")
    with pytest.raises(NextpickError, match="No model is named 'narm'"):
        LARC(model="narm")
    with pytest.raises(NextpickError, match="recipe=paper is for LARC"):
        LARC("paper", model="ease")


def test_an_automaton_that_is_off_gets_no_credit(films):
    assert LARC("paper", automaton=False).fit(*films).explain("ann", "e")["weight"].tolist() == [0, 0]
