import numpy as np
import pandas as pd
import pytest

from nextpick import LARC
from nextpick.ratings.data.preparation import split_in_time
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.evaluation.protocols import evaluate, evaluate_other_split
from nextpick.ratings.evaluation.rates import sweep_rates
from nextpick.ratings.evaluation.simulation import BEFORE, simulate, track_shift
from nextpick.ratings.scoring.tuning import PENALTY_RATES, REWARD_RATES


def is_training(ratings):
    """The per-user split, restated in pandas for ratings in time order."""
    by_user = ratings.groupby("user")
    return by_user.cumcount() < by_user["item"].transform("size") * 4 // 5


def evaluated(data, **options):
    model = LARC(**options)
    train, test = split_in_time(data, model.settings)
    return model.fit_cleaned(train), evaluate(model, test)


def through_the_public_methods(model, test):
    lists = model.recommend(test["user"].unique()).astype({"user": int, "item": int})
    liked = test[test["rating"] >= 3]
    hits = lists.merge(liked, on=["user", "item"]).groupby("user").size()
    errors = model.predict(test["user"], test["item"]) - test["rating"]
    online = []
    for user, item, rating in test[["user", "item", "rating"]].itertuples(index=False):
        online.append(model.predict([user], [item])[0] - rating)
        model.observe(user, item, rating)
    return {
        "precision_at_10": hits.sum() / len(lists),
        "recall_at_10": (hits / liked.groupby("user").size()).fillna(0).mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": errors.abs().mean(),
        "online_rmse": np.sqrt(np.mean(np.square(online))),
    }


@pytest.mark.parametrize("options", [{}, {"levels": 2}, {"recipe": "paper", "automaton": False}], ids=str)
def test_metrics_are_what_a_caller_measures(cleaned, tables, options):
    ratings, items = tables
    training = is_training(ratings)
    expected = through_the_public_methods(LARC(**options).fit(ratings[training], items), ratings[~training])
    metrics = evaluated(cleaned(ratings, items)[0], **options)[1].metrics
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_no_held_out_rating_affects_fitting(cleaned, tables, recipe):
    ratings, items = tables
    held_out, changed = ~is_training(ratings), ratings.copy()
    changed.loc[held_out, "rating"] = 9 - changed["rating"]
    for _, rows in ratings.groupby("user"):
        unrated = np.setdiff1d(items["item"], rows["item"])
        changed.loc[rows.index[held_out[rows.index]], "item"] = unrated[: held_out[rows.index].sum()]
    (first, before), (second, after) = (
        evaluated(cleaned(r, items)[0], recipe=recipe) for r in (ratings, changed)
    )
    assert before.metrics["rmse"] != after.metrics["rmse"]
    assert first.to_file().details == second.to_file().details
    np.testing.assert_equal(first.to_file().arrays, second.to_file().arrays)
    assert sweep_rates(first) == sweep_rates(second)
    assert len(sweep_rates(first)) == {"default": 24, "paper": 100}[recipe]


def test_precision_recall_and_margins_by_hand():
    hits = np.array([[[1, 0, 1]], [[1, 0, 0]], [[0, 0, 0]]], float)
    curve = Curve.of("rated", "any", hits, sizes=np.array([9, 2, 9]), likes=np.array([4, 1, 0]))
    assert curve.precision == pytest.approx([2 / 3, 1 / 3, (2 / 3 + 1 / 2) / 3])
    assert curve.recall == pytest.approx([0.625, 0.625, 0.75])
    assert curve.precision_margin[0] == 1  # too few users to tell


def test_a_margin_is_over_users_however_many_repeats_there_are():
    hits = np.tile(np.array([1.0, 0.0] * 10)[:, None, None], (1, 20, 1))
    curve = Curve.of("rated", "any", hits, sizes=np.full(20, 9), likes=np.ones(20))
    assert curve.precision_margin == pytest.approx([2.093 * 0.5 / 19**0.5], rel=0.03)  # t(19) standard errors


def test_the_other_split_is_scored_as_its_own_run_would_be(cleaned, tables, films):
    data = cleaned(*tables)[0]
    other, own = evaluate_other_split(LARC(), data), evaluated(data, split="global")[1].metrics
    assert other == {key: value for key, value in own.items() if key.startswith("global_split_")}
    assert other["global_split_precision_at_10"] == pytest.approx(own["precision_at_10"])
    assert other["global_split_new_users"] + other["global_split_returning_users"] == own["test_users"]
    assert evaluate_other_split(LARC(), cleaned(*films)[0]) == {}


def test_a_sample_of_users_is_seeded_and_counted(cleaned, tables):
    data = cleaned(*tables)[0]
    first, again, other = (evaluated(data, recipe="paper", evaluation_users=20, seed=s)[1] for s in (0, 0, 1))
    assert first == again != other
    assert (first.metrics["evaluated_users"], first.metrics["test_users"]) == (20, 200)


def test_the_automaton_recovers_from_a_shift_sooner_than_a_count():
    trackings = {
        tracking.key: tracking
        for tracking in track_shift(min(REWARD_RATES), min(PENALTY_RATES), True, seed=0)
    }
    automaton, running, frozen = (trackings[key] for key in ("automaton", "running_count", "frozen"))
    assert automaton.recovery <= 30  # at the slowest rates that validation may choose
    assert running.recovery == pytest.approx(BEFORE, rel=0.1)  # it must outvote everything before the shift
    assert frozen.recovery is None
    assert automaton.distances[BEFORE + 30] < running.distances[BEFORE + 30] < frozen.distances[BEFORE + 30]
    assert running.distances[BEFORE - 1] < automaton.distances[BEFORE - 1]  # the price, while taste is steady


def test_the_plotted_history_ends_at_the_users_interests(model):
    history = simulate(model).history
    user = model.fitted.audience.users.ids[history.number]
    assert pd.DataFrame(history.interests).iloc[-1].tolist() == model.interests(user).tolist()


def test_the_paper_recipe_on_movielens_100k(cleaned, real_data):
    metrics = evaluated(
        cleaned(real_data / "ml-100k/u.data", real_data / "ml-100k/u.item")[0], recipe="paper"
    )[1].metrics
    assert (metrics["train_ratings"], metrics["test_ratings"]) == (79_619, 20_381)
    independent = {"rmse": 1.034, "mae": 0.835, "automaton_off_rated_precision_at_10": 0.846}
    independent |= {"automaton_off_precision_at_10": 0.001, "popularity_precision_at_10": 0.097}
    assert {key: metrics[key] for key in independent} == pytest.approx(independent, abs=0.002)


def test_the_default_recipe_on_movielens_100k(cleaned, real_data):
    data = cleaned(real_data / "ml-100k/u.data", real_data / "ml-100k/u.item")[0]
    model, evaluation = evaluated(data)
    metrics = evaluation.metrics | evaluate_other_split(model, data)
    assert metrics["rmse"] <= 0.925
    assert metrics["online_rmse"] <= 0.895
    assert metrics["precision_at_10"] >= 0.213
    assert metrics["global_split_precision_at_10"] >= 0.328
    assert metrics["everyones_mix_distance"] == pytest.approx(0.371, abs=0.002)  # measured independently
    assert metrics["profile_distance"] <= 0.35
    assert metrics["list_distance"] <= 0.365

    horror = [219, 441, 447, 448, 672]  # Carrie, The Omen and three more
    for user, rating, fewest, most in (("hater", 1, 0, 0), ("fan", 5, 3, 10)):
        model.replay([user] * 5, horror, [rating] * 5)
        genres = [model.explain(user, item)["genre"].tolist() for item in model.recommend([user])["item"]]
        assert fewest <= sum("Horror" in each for each in genres) <= most


def test_the_default_recipe_on_half_of_movielens_1m(cleaned, real_data):
    data = cleaned(real_data / "ml-1m-half/ratings.dat.gz", real_data / "ml-1m-half/movies.dat")[0]
    model, evaluation = evaluated(data)
    metrics = evaluation.metrics | evaluate_other_split(model, data)
    assert metrics["rmse"] <= 0.866
    assert metrics["online_rmse"] <= 0.842
    assert metrics["precision_at_10"] >= 0.229
    assert metrics["global_split_precision_at_10"] >= 0.32
    assert metrics["global_split_returning_lead_low"] > 0
