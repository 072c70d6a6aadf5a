"""Each baseline against an oracle that shares no code with it, and how its settings are chosen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.spatial import distance

from nextpick import LARC
from nextpick.ratings.baselines import baseline_class, biased_mf, dti_cf, gc_mc, scor, selection
from nextpick.ratings.baselines.base import Baseline, Training
from nextpick.ratings.baselines.ibgcrs import genre_correlations
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.query import UserState

SCALE = Scale(1.0, 5.0, 3.0)
ALL = np.arange(30, dtype=np.int32)


@pytest.fixture(scope="module")
def data(cleaned):
    return cleaned(*simulated_ratings(n_users=25, n_items=30, per_user=25))[0]


@pytest.fixture(scope="module")
def training(data):
    return Training(data.log, data.facts, SCALE, 0)


@pytest.fixture(scope="module")
def matrix(training):
    """Users by items, NaN where there is no rating."""
    ratings = np.full((25, 30), np.nan)
    for user in range(25):
        ratings[user, training.log.of(user)[0]] = training.log.of(user)[1]
    return ratings


def fitted(name, training, **settings):
    return next(baseline_class(name).trials(training, {key: [value] for key, value in settings.items()}))[1]


def state(training, user):
    return UserState(*training.log.of(user), training.log.of(user), np.zeros(0), user)


def test_popularity_and_its_borrowed_ratings_by_hand(films):
    model = LARC(model="popularity").fit(*films)
    lists = model.recommend(["cy"])
    assert (lists["item"].tolist(), lists["score"].tolist()) == (list("acde"), [2, 1, 1, 0])
    a, b = (8 + 2 * 20 / 6) / 4, (9 + 2 * 20 / 6) / 4
    assert model.predict(["cy"], ["a"]) == pytest.approx([a + (5 - b) / 6])


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(training, matrix):
    rated, weights = 1.0 * ~np.isnan(matrix), np.zeros((30, 30))
    for item in ALL:
        others = rated[:, item != ALL]
        weights[item != ALL, item] = np.linalg.solve(
            others.T @ others + 5 * np.eye(29), others.T @ rated[:, item]
        )
    user = state(training, 3)
    plain, faded = (fitted("EASE", training, penalty=5, half_life=h).scores(user) for h in (0, 1))
    assert plain == pytest.approx(rated[3] @ weights, abs=1e-5)
    assert faded == pytest.approx(sum(weights[i] / 2**n for n, i in enumerate(user.items[::-1])), abs=1e-5)


def test_biased_mf_reaches_a_minimum_of_its_objective(training, matrix, monkeypatch):
    monkeypatch.setattr(biased_mf, "SWEEPS", 80)
    model = fitted("Biased MF", training, penalty=3, bias_penalty=2)
    items = torch.tensor(model.vectors, requires_grad=True)
    users = torch.zeros(25, 31, dtype=torch.float64, requires_grad=True)
    targets = torch.tensor((matrix - np.nanmean(matrix)) / np.nanstd(matrix))

    def predictions():
        return users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T

    def objective():
        users.grad = items.grad = None
        both = torch.cat([users, items]) ** 2
        loss = ((predictions() - targets)[~targets.isnan()] ** 2).sum() + 2 * both[:, 0].sum()
        loss = loss + 3 * both[:, 1:].sum()
        loss.backward()
        return loss

    for _ in range(400):  # plain gradient descent on the users
        objective()
        users.data -= 0.01 * users.grad
    assert items.grad.abs().max() < 0.02
    expected = np.nanmean(matrix) + np.nanstd(matrix) * predictions().detach().numpy()[3]
    assert model.predict(state(training, 3), ALL) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "similarity"),
    [
        ("CB-Cosine", lambda x, y: 1 - distance.cdist(x, y, "cosine")),
        ("CB-Jaccard", lambda x, y: 1 - distance.cdist(x, y, "jaccard")),
        ("CB-Ed", lambda x, y: 1 / (1 + distance.cdist(x, y, "euclidean"))),
    ],
)
def test_content_based_against_scipys_distances(training, name, similarity):
    user, genres = state(training, 3), training.facts.genres
    alike = similarity(genres, genres[user.items])
    likes = alike[:, user.ratings >= 3]
    assert fitted(name, training, latest_likes=0).scores(user) == pytest.approx(likes.mean(axis=1), abs=1e-8)
    model = fitted(name, training, latest_likes=2)
    assert model.scores(user) == pytest.approx(likes[:, -2:].mean(axis=1), abs=1e-8)
    expected = [np.average(user.ratings, weights=row if row.sum() > 1e-9 else None) for row in alike]
    assert model.predict(user, ALL) == pytest.approx(expected)


def test_ibgcrs_correlates_genres_through_users_means(training, matrix):
    first, second = training.facts.genres.T[[0, 2]] > 0
    means = pd.DataFrame({n: pd.DataFrame(matrix[:, g]).mean(axis=1) for n, g in enumerate((first, second))})
    pearson = np.corrcoef(means.dropna().T)[0, 1]
    assert genre_correlations(training)[0, 2] == pytest.approx((pearson + second[first].mean()) / 2)


def test_ibgcrs_lists_by_hand(cleaned, films):
    data = cleaned(*films)[0]
    training = Training(data.log, data.facts, SCALE, 0)
    # Too few users for Pearson. Half of Drama and of Horror is Comedy, and a third of Comedy is each of them,
    # so a, b and e are classed as Comedy. Ann likes a. Means: a 4, b 4.5, c 2, d 1.
    one, two = (fitted("IBGCRS", training, genres=count).scores(state(training, 0)) for count in (1, 2))
    assert ["abcde"[item] for item in np.argsort(-one)] == list("baecd")
    assert ["abcde"[item] for item in np.argsort(-two)] == list("badec")
    assert LARC(model="ibgcrs").fit(*films).predict(["cy", "cy"], ["a", "d"]).tolist() == [4, 1]


def test_dti_cf_phases_follow_the_signs_of_the_links():
    camps = np.array([1, 1, -1, -1, 1])
    phases = dti_cf.settled_phases(sparse.csr_array(np.outer([1.0, -1, 1], camps)), np.random.default_rng(0))
    assert np.cos(phases - phases[0]) == pytest.approx(camps, abs=1e-6)


def test_dti_cf_against_dense_formulas(training, matrix):
    model = fitted("DTI-CF", training, forgetting=2, clusters=2, damping=0.1)
    means = np.nanmean(matrix, axis=1)
    deviations, links = np.nan_to_num(matrix - means[:, None]), np.zeros((25, 30))
    for user in range(25):
        items = training.log.of(user)[0]
        for place, item in enumerate(items, 1):
            before_the_middle = max(len(items) / 2 - place, 0) / (len(items) / 2)
            links[user, item] = deviations[user, item] * np.exp(-2 * before_the_middle)
    assert sorted(np.bincount(model.user_clusters)) == [12, 13]
    for user in range(25):
        cluster = model.user_clusters[user]
        weights = (1 - distance.cdist(links[[user]], links, "cosine")[0]).clip(0) * (
            model.user_clusters == cluster
        )
        expected = means[user] + weights @ deviations / (weights @ ~np.isnan(matrix) + 0.1)
        assert model.predict(state(training, user), ALL) == pytest.approx(expected)
        scores, inside = model.scores(state(training, user)), (model.item_phases > model.cuts[0]) == cluster
        assert scores[inside].min() > scores[~inside].max()


def test_scor_relaxes_one_spring_by_hand():
    users, items, first = np.float32([[0, 0]]), np.float32([[3, 4]]), np.zeros(1, np.int32)
    scor.relax(users, items, first, first, np.float32([1]), scor.STEP, 1)
    move = scor.STEP * 4 * np.array([0.6, 0.8])  # 5 long and should be 1
    assert users[0] == pytest.approx(move)
    assert items[0] == pytest.approx([3, 4] - move)


def test_scor_recovers_ratings_that_are_distances(cleaned):
    rng = np.random.default_rng(0)
    gaps = distance.cdist(rng.random((40, 2)), rng.random((30, 2)))
    table = (
        pd.DataFrame(5 - 4 * gaps / gaps.max())
        .stack()
        .rename_axis(["user", "item"])
        .reset_index(name="rating")
    )
    shown = (rng.random(len(table)) < 0.8) & (table["user"] > 0)
    model = LARC(model="scor").fit(table[shown])
    newcomer = table[:20]
    model.replay(newcomer["user"], newcomer["item"], newcomer["rating"])
    for hidden in (table[~shown][30:], table[20:30]):
        errors = model.predict(hidden["user"], hidden["item"]) - hidden["rating"]
        assert errors.abs().mean() < 0.25 * table["rating"].std()


def gc_mc_log_odds(weights, matrix, kept_nodes=1, kept_units=1):
    """The paper's encoder and decoder with dense matrices: (users, items, ratings)."""
    messages = weights.messages.reshape(55, 5, 100) * kept_nodes
    rated, parts = torch.tensor(matrix), []
    degrees = torch.cat([(~rated.isnan()).sum(1), (~rated.isnan()).sum(0)])
    for level in range(5):
        links = (rated == level + 1).float()
        parts.append(torch.cat([links @ messages[25:, level], links.T @ messages[:25, level]]))
    z = (torch.relu(torch.cat(parts, 1) / degrees[:, None]) * kept_units) @ weights.dense
    q = torch.einsum("br,xby->rxy", weights.mixture, weights.bases.reshape(75, 2, 75))
    return torch.einsum("ux,rxy,iy->uir", z[:25], q, z[25:]).log_softmax(2)


def test_gc_mc_trains_as_autograd_and_adam_do(training, matrix):
    rng = np.random.default_rng(0)
    weights = gc_mc.Weights(*(torch.tensor(w, requires_grad=True) for w in gc_mc.initial_weights(55, 5, rng)))
    moments, (users, items, ratings) = [[0, 0, 0] for _ in weights], training.rows
    for step in range(1, 21):
        nodes, units = (torch.tensor(gc_mc._kept(rng, n) / gc_mc.KEPT).float() for n in (55, 55 * 500))
        log_odds = gc_mc_log_odds(weights, matrix, nodes[:, None, None], units.reshape(55, 500))
        slopes = torch.autograd.grad(-log_odds[users, items, ratings.astype(int) - 1].mean(), weights)
        for weight, slope, kept in zip(weights, slopes, moments, strict=True):
            kept[:2] = 0.9 * kept[0] + 0.1 * slope, 0.999 * kept[1] + 0.001 * slope**2
            weight.data -= (
                0.01 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * kept[0] / (kept[1].sqrt() + 1e-8)
            )
            decay = (step - 1) / (step + 8)
            kept[2] = decay * kept[2] + (1 - decay) * weight.data
    averaged = gc_mc.Weights(*(kept[2] for kept in moments))
    expected = (gc_mc_log_odds(averaged, matrix).exp() @ torch.arange(1.0, 6)).numpy()
    assert np.ptp(expected) > 0.1  # far above the tolerance below
    model = fitted("GC-MC", training, epochs=20)
    predicted = np.array([model.predict(state(training, user), ALL) for user in range(25)])
    np.testing.assert_allclose(predicted, expected, atol=1e-3)


def test_gc_mc_rounds_a_fine_scale_to_ten_levels(training):
    fine = replace(training.log, ratings=np.linspace(1, 10, len(training.log.ratings), dtype=np.float32))
    assert fitted("GC-MC", replace(training, log=fine), epochs=1).values == pytest.approx(range(1, 11))


def test_validation_picks_the_best_trial_stops_early_and_refits_on_everything(training, monkeypatch):
    tried = []

    @dataclass(frozen=True)
    class Constant(Baseline):
        value: float
        patience = 2

        @classmethod
        def trials(cls, training, grid):
            for value in grid["value"]:
                tried.append((value, len(training.log)))
                yield {"value": value}, cls(value)

        def predict(self, user, targets):
            return np.full(len(targets), self.value)

    Constant.grid = {"value": (1, 3.4, 2, 5, 3.5)}
    monkeypatch.setattr(selection, "baseline_class", lambda _: Constant)
    assert selection.fit_baseline("Constant", training, "user", 100).chosen == {"value": 3.4}
    earlier = (training.log.counts * 4 // 5).sum()
    assert tried == [(1, earlier), (3.4, earlier), (2, earlier), (5, earlier), (3.4, len(training.log))]


@pytest.mark.parametrize("name", ["EASE", "GC-MC"])
def test_past_its_limits_a_baseline_says_so_and_still_serves_everyone(data, name, monkeypatch):
    monkeypatch.setattr(baseline_class(name), "most_items", 8)
    monkeypatch.setattr(baseline_class(name), "most_ratings", 150)
    monkeypatch.setattr(gc_mc.GCMC, "grid", {"epochs": (5,)})
    model = LARC(model=name).fit_cleaned(data)
    notes = " ".join(model.fitted.scorer.notes)
    assert "of the 25 users" in notes
    assert "only the 8 most rated items" in notes
    assert (model.fitted.scorer.method.places >= 0).sum() == 8
    lists = model.recommend(data.users.ids, 30, exclude_seen=False)
    assert len(lists) == 25 * 30
    assert np.isfinite(model.predict(lists["user"], lists["item"])).all()
