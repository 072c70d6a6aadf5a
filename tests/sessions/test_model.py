"""What a caller of PIAGNN relies on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import nextpick
from nextpick import PIAGNN, NextpickError
from nextpick.sessions.ranking.reranker import TRENDS

SESSION = ["P0003", "P0015", "P0003"]
ITEM = st.integers(0, 359).map("P{:04d}".format)


def items_of(model, session, **options):
    return model.recommend([session], **options)["item"].tolist()


def test_a_saved_model_alone_gives_the_same_lists(piagnn, piagnn_folder):
    lists = nextpick.load(piagnn_folder).recommend([SESSION, ["P0100"]], k=3, users=["u1", None])
    assert_frame_equal(lists, piagnn.recommend([SESSION, ["P0100"]], k=3, users=["u1", None]))
    assert list(lists)[:5] == ["session", "rank", "item", "score", "title"]
    assert lists[["session", "rank"]].to_numpy().tolist() == [[0, 1], [0, 2], [0, 3], [1, 1], [1, 2], [1, 3]]


def test_it_learns_that_shoppers_stay_in_a_category(piagnn):
    assert piagnn.recommend([SESSION], k=10)["title"].str.startswith("Cameras").all()
    assert piagnn.similar_items("P0003", k=5)["title"].str.startswith("Cameras").all()
    assert "P0003" not in piagnn.similar_items("P0003", k=1_000)["item"].tolist()


def test_unknown_clicks_are_skipped_and_shown(piagnn, shop):
    lists = piagnn.recommend([["P0003", "nope"], ["P0003"], ["nope"], []], k=5)
    skipped, plain, only_unknown, empty = (part["item"].tolist() for _, part in lists.groupby("session"))
    assert skipped == plain != only_unknown == empty
    assert lists.groupby("session")[["fallback", "unknown_clicks"]].first().to_numpy().tolist() == [
        [0, 1],
        [0, 0],
        [1, 1],
        [1, 0],
    ]
    assert set(empty) <= set(shop[0]["item"].tail(2_000).value_counts().index[:30])


def test_numbers_and_text_name_the_same_item_and_zeros_stay():
    model = PIAGNN(epochs=20, dimensions=8).fit(
        pd.DataFrame({"session": np.arange(160) // 2, "item": ["7", "x", "007", "y"] * 40})
    )
    assert [items_of(model, [item], k=1) for item in (7, 7.0, "7", np.int64(7), "007")] == [["x"]] * 4 + [
        ["y"]
    ]
    assert set(items_of(model, [7], exclude_seen=False)) == {"7", "007", "x", "y"}


def test_only_the_latest_clicks_of_a_long_session_matter(piagnn):
    long = [f"P{number % 97:04d}" for number in range(100_000)]
    assert_frame_equal(*(piagnn.recommend([clicks], exclude_seen=False) for clicks in (long, long[-500:])))


@given(st.lists(st.lists(ITEM, max_size=25), min_size=2, max_size=6))
def test_a_session_scores_the_same_alone_and_in_any_batch(piagnn, sessions):
    alone = piagnn.recommend(sessions[:1])
    batch = piagnn.recommend(sessions[::-1], users=["u1"] * (len(sessions) - 1) + [None]).tail(20)
    np.testing.assert_allclose(batch["score"], alone["score"], atol=1e-3)


@pytest.mark.parametrize("session", [SESSION, []])
def test_k_above_what_filters_leave_gives_each_allowed_item_once(piagnn, session):
    everything = piagnn.recommend([session], k=10**9, exclude_seen=False)
    assert sorted(everything["item"]) == sorted(piagnn.items.ids)
    assert everything["score"].is_monotonic_decreasing
    assert everything["item"].head(20).tolist() == items_of(piagnn, session, exclude_seen=False)
    assert sorted(items_of(piagnn, session, allow=["P0001", "P0200", "P0300", "nope"], deny=["P0300"])) == [
        "P0001",
        "P0200",
    ]
    assert piagnn.recommend([session], allow=[]).empty


def test_seen_items_are_left_out_unless_asked_for_even_from_before_the_window(piagnn):
    session = ["P0015", *["P0003"] * 60]
    assert "P0003" in items_of(piagnn, session[:4], exclude_seen=False)
    assert set(piagnn.items.ids) - set(items_of(piagnn, session, k=360)) == {
        "P0003",
        "P0015",
    }


def test_a_known_user_changes_the_list_and_an_unknown_one_does_not(piagnn):
    anonymous, unknown, known = (
        piagnn.recommend([["P0003"]], users=[user])["score"].tolist() for user in (None, "nobody", "u1")
    )
    assert anonymous == unknown != known


def test_rarity_never_raises_a_second_stage_score(piagnn):
    reranker, rng = piagnn.state.rankers["next"], np.random.default_rng(0)
    evidence, real = rng.random((50, 100, len(reranker.centre))) * 3, np.ones((50, 100), bool)
    rarer = evidence.copy()
    rarer[..., TRENDS] *= rng.random((50, 100, 3))
    assert (reranker.rescore(rarer, real, ~real) <= reranker.rescore(evidence, real, ~real)).all()


def test_the_session_graph_counts_repeated_steps(piagnn):
    a, b, c = "P0001", "P0002", "P0003"
    assert piagnn.session_graph([a, b, "nope", a, b, a, c, b]).round(2).to_numpy().tolist() == [
        [a, b, 0.67, 0.67],
        [b, a, 1, 1],
        [a, c, 0.33, 1],
        [c, b, 1, 0.33],
    ]
    assert piagnn.session_graph([]).empty


def test_explain_gives_each_click_its_weight(piagnn):
    session = ["P0003", "nope", "P0004", "P0003"]
    camera, coffee = (piagnn.explain(session, item) for item in ("P0015", "P0016"))
    assert camera["item"].tolist() == session
    assert camera["weight"].sum() == pytest.approx(1)
    assert (camera["weight"][0], camera["weight"][1]) == (camera["weight"][3], 0)
    assert coffee["weight"][2] > camera["weight"][2]
    personal = piagnn.explain(session, "P0015", user="u1")
    assert set(personal["source"]) == {"session", "history"}
    assert personal["weight"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(["P0003"]), "Each session must be a list"),
        (lambda model: model.recommend([SESSION], k=0), "k must be"),
        (lambda model: model.recommend([SESSION], users=["a", "b"]), "1 sessions but 2 users"),
        (lambda model: model.explain(SESSION, "nope"), "Unknown item 'nope'"),
        (lambda _: PIAGNN().recommend([SESSION]), "not fitted"),
        (lambda _: PIAGNN(dimension=3), "did you mean 'dimensions'"),
        (lambda _: PIAGNN(seed=-1), "seed"),
        (lambda _: PIAGNN().fit(pd.DataFrame({"visit": [1], "thing": [2]})), r"thing.*columns\.item"),
    ],
)
def test_bad_calls_name_their_cause(piagnn, call, message):
    with pytest.raises(NextpickError, match=message):
        call(piagnn)
