"""What every next-click model must do."""

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import nextpick
from nextpick import PIAGNN, NextpickError
from nextpick.serving.app import create_app
from nextpick.sessions.evaluation.metrics import evaluate
from nextpick.sessions.roster import ROSTER
from nextpick.sessions.settings import SessionRules, piagnn_settings
from nextpick.sessions.workflow import fit_before_test
from tests.sessions.helpers import periods_of

QUICK = {"dimensions": 18, "epochs": 3, "batch_size": 256, "negatives": 64, "update_epochs": 1}
SESSIONS = [["P0003", "P0015", "P0003"], ["P0004"], ["P0016", "P0001"]]


@pytest.fixture(scope="module")
def periods(shop):
    return periods_of(shop[0])[:3]


@pytest.fixture(scope="module", params=ROSTER)
def model(request, periods):
    quick = {} if ROSTER[request.param].family == "rule" else QUICK | {"embedding_rate": 0.02}
    settings = piagnn_settings("default", quick, request.param)
    return PIAGNN.of(fit_before_test(*periods[:2], None, SessionRules(), settings, 0)[0])


def test_it_beats_the_most_clicked_items_unless_it_is_them(model, periods):
    *learned, (clicks, pairs) = periods
    counts = pd.concat(events["item"][events["trainable"]] for events, _ in learned).value_counts()
    targets = clicks["item"][pairs["target"]]
    # Items that tie for the 20th place may fall on either side.
    least, most = (targets.isin(counts.index[counts >= counts.iloc[19] + tie]).mean() for tie in (1, 0))
    recall = evaluate(model.state, clicks, pairs)[1]["recall_at_20"]
    assert 0 < least <= recall <= most if model.settings.model == "POP" else recall > most + 0.15


def test_a_list_is_distinct_ordered_and_independent_of_its_batch(model):
    together = model.recommend(SESSIONS, k=10_000, exclude_seen=False)
    for number, lists in together.groupby("session"):
        assert sorted(lists["item"]) == sorted(model.items.ids)
        assert lists["score"].is_monotonic_decreasing
        assert (
            model.recommend([SESSIONS[number]], k=5, exclude_seen=False)["item"].tolist()
            == lists["item"].head(5).tolist()
        )


def test_unknown_items_and_users_and_empty_queries(model):
    lists = model.recommend(
        [["P0004"], ["nope", "P0004", "nope"], ["nope"], []], 3, [None, "nobody", None, None]
    )
    items = lists.groupby("session")["item"].agg(list)
    assert (items[0], items[2]) == (items[1], items[3])
    assert lists.groupby("session")["fallback"].all().tolist() == [False, False, True, True]
    assert model.recommend([]).empty


def test_filters(model):
    best = model.recommend([["P0003"]], k=3)["item"].tolist()
    assert model.recommend([["P0003"]], k=2, deny=best[:1])["item"].tolist() == best[1:]
    lists = model.recommend(SESSIONS[:1], allow=["P0003", "P0015", "P0100"], exclude_seen=True)
    assert lists["item"].tolist() == ["P0100"]


def test_every_job_gives_a_full_list(model):
    basket = model.complete([["P0003", "P0016"], ["P0016", "P0003"]], reasons=True)
    assert basket["item"][:10].tolist() == basket["item"][10:].tolist()
    assert len(model.recommend([[]], users=["u1"], exclude_history=True, reasons=True)) == 20
    asked = {"events": [["cart", "click"]], "exclude_seen": False, "reasons": True}
    assert model.recommend([["P0003", "P0016"]], goal="purchase", **asked)["item"][0] == "P0003"
    assert set(model.rerank([["P0003"]], [["nope", "P0003", "P0100"]])["item"]) == {"nope", "P0003", "P0100"}


def test_similar_items_and_explanations(model):
    similar = model.similar_items("P0003", k=4)["item"].tolist()
    assert len(set(similar) - {"P0003"}) == 4
    if model.settings.interest:
        assert model.explain(SESSIONS[0], "P0004")["weight"].sum() == pytest.approx(1)
    else:
        with pytest.raises(NextpickError, match="no interest weights"):
            model.explain(SESSIONS[0], "P0004")


def test_it_is_saved_loaded_served_and_updated(model, tmp_path):
    model.save(tmp_path)
    loaded, expected = nextpick.load(tmp_path), model.recommend(SESSIONS, users=["u1", None, "u2"])
    pd.testing.assert_frame_equal(loaded.recommend(SESSIONS, users=["u1", None, "u2"]), expected)
    client = TestClient(create_app(loaded), base_url="http://127.0.0.1")
    answer = client.post("/recommend", json={"session": SESSIONS[0], "user": "u1"}).json()
    assert [row["item"] for row in answer["items"]] == expected["item"].head(20).tolist()
    assert client.get("/health").json()["name"] == model.settings.model
    loaded.update(pd.DataFrame({"session": "s", "item": ["P0004", "fresh"]}))
    assert loaded.recommend([["P0004"]], allow=["fresh"])["item"].tolist() == ["fresh"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "bert"}, "No model is named 'bert'. Choose from: PIA-GNN, POP"),
        ({"model": "narm", "recipe": "paper"}, "cannot go with model=NARM"),
        ({"model": "narm", "interest": True}, "NARM has no interest"),
        ({"model": "narm", "graph_steps": 2}, "NARM has no graph_steps"),
        ({"model": "pop", "learning_rate": 0.1}, "POP has no learning_rate"),
        ({"model": "vstan", "rule": {"k": 5}}, "VSTAN has no piagnn.rule.k. It has: neighbours"),
        ({"model": "vstan", "rule": {"click_scale": 0}}, "piagnn.rule.click_scale must be from 0.01 to 1000"),
    ],
)
def test_settings_that_do_not_fit_the_model_are_refused(options, message, shop):
    with pytest.raises(NextpickError, match=message):
        PIAGNN(**options).fit(shop[0])


def test_validation_chooses_the_settings_that_were_left_open(periods):
    def chosen(**given):
        state, curves, _ = fit_before_test(
            *periods[:2], None, SessionRules(), piagnn_settings("default", {"rule": given}, "vstan"), 0
        )
        return state.settings.rule, curves.filter(like="validation").sum(axis=1)[0]

    rule, worth = chosen(neighbours=7)
    usual = {name: values[0] for name, values in ROSTER["VSTAN"].load().choices.items()} | {"neighbours": 7}
    assert (rule["neighbours"], chosen(**usual)[0]) == (7, usual)
    assert worth > chosen(**usual)[1]
