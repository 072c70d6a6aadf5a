"""A shop's jobs, on the simulated shop with orders and on small logs whose answers are known."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import nextpick
from nextpick import PIAGNN, NextpickError
from nextpick.sessions.data.undo import standing
from nextpick.sessions.evaluation.jobs import MEASURES, evaluate_jobs
from nextpick.sessions.ranking.jobs import JOBS
from tests.sessions.helpers import prefixes_of, sessions_of

QUICK = {"dimensions": 16, "epochs": 3, "batch_size": 256, "negatives": 64}
ITEM = st.integers(0, 239).map("P{:04d}".format)
CALLS = {
    "next": lambda model, **rules: model.recommend([["P0003"]], 10, **rules),
    "home": lambda model, **rules: model.recommend([[]], 10, ["u1"], **rules),
    "trending": lambda model, **rules: model.recommend([[]], 10, **rules),
    "cart": lambda model, **rules: model.recommend(
        [["P0003", "nope"]], 10, goal="cart", exclude_seen=False, **rules
    ),
    "basket": lambda model, **rules: model.complete([["P0003"]], 10, **rules),
    "rerank": lambda model, **rules: model.rerank([["P0003"]], [model.items.ids], 10, **rules),
    "similar": lambda model, **rules: model.similar_items("P0003", 10, **rules),
}


def items(lists):
    return lists["item"].tolist()


def test_every_job_beats_its_rule_on_later_events(store):
    model, later = store
    metrics = evaluate_jobs(model.state, sessions_of(later)[0])
    for job, measure in MEASURES.items():
        key = f"{job}_{measure}_at_{JOBS[job].k}"
        # The shop's purchases come in a random order, so nothing can beat the rule there.
        assert metrics[key] > metrics[f"rule_{key}"] - 0.05 * (job == "purchase") > 0, job


def test_the_jobs_figures_are_those_of_the_public_calls(store):
    model, later = store
    kept = later[~later["session"].isin(later["session"][later["event"] == "undo"])]
    metrics, hits, spent = evaluate_jobs(model.state, sessions_of(kept)[0]), [], []
    known = kept[kept["user"].isin(model.state.users.ids)]
    for user, events in known[known["session"].isin(known.drop_duplicates("user")["session"])].groupby(
        "user"
    ):
        listed, bought = items(model.recommend([[]], 10, [user])), events[events["event"] == "purchase"]
        hits.append(len(set(listed) & set(events["item"])))
        spent.append([bought["price"][bought["item"].isin(listed)].sum(), bought["price"].sum()])
    assert metrics["home_precision_at_10"] == pytest.approx(np.mean(hits) / 10)
    assert metrics["home_revenue_share"] == pytest.approx(np.divide(*np.sum(spent, axis=0)))


def test_a_saved_model_does_every_job_the_same(store, tmp_path):
    store[0].save(tmp_path)
    loaded = nextpick.load(tmp_path)
    for call in CALLS.values():
        assert_frame_equal(call(loaded), call(store[0]))


@pytest.mark.parametrize("call", CALLS)
def test_the_shops_rules_hold_on_every_list_and_leave_it_full(store, call, tmp_path):
    store[0].save(tmp_path)
    model, ask = nextpick.load(tmp_path), CALLS[call]
    numbers = [
        int(item[1:])
        for item in items(
            ask(model, where={"category": ["Tea", "Toys"], "in_stock": True, "price": {"max": 60}})
        )
    ]
    assert len(numbers) == 10
    assert all(number % 12 >= 10 and number % 17 and 4.5 + number * 37 % 90 <= 60 for number in numbers)
    varied = ask(model, max_per_category=1)["title"].str.split().str[0]
    assert len(varied) == 10
    assert varied.dropna().is_unique
    barred = items(ask(model))
    model.never_show(barred[:3])
    model.save(tmp_path)
    assert set(items(ask(nextpick.load(tmp_path), allow=barred))) <= set(barred[3:])


def test_the_home_page_is_personal_and_can_leave_out_the_history(store):
    model = store[0]
    lists = model.recommend([[], [], []], 10, ["u1", "u2", "nobody"], reasons=True)
    assert lists.groupby("session")["fallback"].all().tolist() == [False, False, True]
    first, second = (lists[lists["session"] == n].set_index("item")["reason"] for n in (0, 1))
    assert first["P0007"].endswith("this before")  # their staples
    assert second["P0014"].endswith("this before")
    log = model.state.log
    history = set(
        model.items.decode(log.items[log.users[log.session_of_click] == model.state.users.code("u1")])
    )
    for session in ([], ["P0003"]):
        unseen = items(model.recommend([session], 240, ["u1"], exclude_history=True))
        assert set(unseen) == set(model.items.ids) - history - set(session)


def test_a_user_older_than_remembered_clicks_keeps_their_home_page(shop):
    early = pd.DataFrame(
        {
            "session": np.arange(6) // 2,
            "user": "early",
            "item": ["P0100", "P0200"] * 3,
            "time": shop[0]["time"].min(),
        }
    )
    model = PIAGNN(**QUICK | {"epochs": 1}, remembered_clicks=500, second_stage=False).fit(
        pd.concat([early, shop[0]])
    )
    assert len(model.state.log.items) <= 500
    assert set(items(model.recommend([[]], 2, ["early"]))) == {"P0100", "P0200"}


@given(st.lists(ITEM, min_size=1, max_size=60, unique=True), st.randoms())
def test_a_basket_is_a_set(store, basket, random):
    lists = store[0].complete([basket], users=["u1"])
    assert_frame_equal(lists, store[0].complete([random.sample(basket, len(basket))], users=["u1"]))
    assert_frame_equal(lists, store[0].complete([basket + basket[:1]], users=["u1"]))
    assert not set(items(lists)) & set(basket)


def test_an_items_partner_is_bought_with_it_and_the_reason_says_so(store):
    lists = store[0].complete([["P0027"]], 3, reasons=True).set_index("item")
    assert lists["reason"]["P0028"] == "often bought with Cameras 3"


def test_a_reason_names_no_barred_item_and_often_is_more_than_once(store):
    model = PIAGNN.of(store[0].state)
    model.never_show(["P0027"])
    assert not model.complete([["P0027"]], reasons=True)["reason"].str.contains("Cameras 3").any()
    log, lists = model.state.log, store[0].complete([["P0200"]], 40, reasons=True)
    for item in lists["item"][lists["reason"].str.startswith("often bought")]:
        baskets = [
            set(log.session_of_click[(log.items == model.items.code(each)) & (log.kinds > 0)])
            for each in (item, "P0200")
        ]
        assert len(set.intersection(*baskets)) > 1
    assert model.rerank([[]], [["new", "newer"]], reasons=True)["reason"].tolist() == ["", ""]


def test_repeated_clicks_are_one_source_of_a_reason(store):
    lists = store[0].recommend([["P0027"] * 5], reasons=True)
    assert (lists["reason"].str.count("Cameras 3") <= 1).all()
    assert (
        lists["reason"]
        .str.fullmatch(r"(often viewed (with|after)|like) Cameras 3(, which you viewed)?|trending|")
        .all()
    )
    assert lists["reason"].str.contains("Cameras 3").any()


def test_a_purchase_comes_from_the_cart_even_if_the_item_is_unknown_but_not_once_it_is_removed(store):
    def best(session, events):
        lists = store[0].recommend(
            [session], 1, events=[events], goal="purchase", exclude_seen=False, reasons=True
        )
        return lists[["item", "reason"]].iloc[0].tolist()

    assert best(["nope", "nope", "P0003"], ["click", "cart", "click"]) == ["nope", "in your cart"]
    assert best(["P0005", "P0003", "P0003"], ["cart", "cart", "undo"])[0] == "P0005"
    assert best(["P0003", "P0005", "P0003"], ["cart", "cart", "undo"])[0] == "P0005"


def test_the_network_reads_the_kind_of_an_event(store):
    ranker = store[0]._ranker.first
    clicked, carted = (ranker.reading(prefixes_of([[3, 4]], kinds=[[kind, 0]]))[1] for kind in (0, 1))
    assert np.abs(clicked - carted).max() > 1e-3


@given(st.lists(ITEM | st.sampled_from(["nope", "never"]), max_size=30), st.lists(ITEM, max_size=3))
def test_rerank_gives_every_item_once_with_the_unknown_last(store, given, session):
    lists = store[0].rerank([session, []], [given, ["never"]], users=["u1", None])
    own, unknown = items(lists)[:-1], [item for item in dict.fromkeys(given) if item[0] == "n"]
    assert sorted(own) == sorted(set(given))
    assert own[len(own) - len(unknown) :] == unknown


def test_rerank_follows_the_session(store):
    assert items(store[0].rerank([["P0003"], ["P0004"]], [["P0015", "P0016"]] * 2)) == [
        "P0015",
        "P0016",
        "P0016",
        "P0015",
    ]


@pytest.mark.parametrize(
    ("kinds", "quantities", "expected"),
    [
        ([0, 1, 3], [np.nan] * 3, [1, 0, 0]),
        ([2, 2, 3], [np.nan] * 3, [1, 0, 0]),
        ([1, 2, 3], [np.nan] * 3, [0, 0, 0]),
        ([3, 1], [np.nan] * 2, [0, 1]),
        ([2, 3], [12, -2], [1, 0]),
        ([2, 2, 3, 3], [5, 3, -4, -4], [0, 0, 0, 0]),
    ],
)
def test_an_undo_takes_from_the_latest_cart_or_purchase(kinds, quantities, expected):
    same = np.zeros(len(kinds), int)
    assert standing(same, same, np.array(kinds), np.array(quantities, float))[0].tolist() == expected


def test_a_later_undo_does_not_reach_back_into_a_shorter_prefix():
    whole = prefixes_of([[7, 8, 7, 9]] * 2, kinds=[[1, 0, 3, 0]] * 2)
    asked = replace(whole, stop=np.array([2, 7])).after_undos()
    assert [
        asked.items[first:stop].tolist() for first, stop in zip(asked.first, asked.stop, strict=True)
    ] == [[7, 8], [-1, 8, -1]]
    assert asked.targets[1] == 9


@pytest.fixture(scope="module")
def invoices():
    """Each holds three of one family, whose codes are 10 apart. Its lines are sorted by code."""
    rng = np.random.default_rng(0)
    rows = [
        (number, f"c{number % 60}", 100 + item, pd.Timestamp("2025-01-01 09:30") + pd.Timedelta(hours=number))
        for number in range(500)
        for item in sorted(
            [*(rng.integers(10) + 10 * rng.choice(5, 3, replace=False)), 50 + rng.integers(30)]
        )
    ]
    return pd.DataFrame(rows, columns=["session", "user", "item", "time"])


def test_a_log_of_orders_is_recognised_and_the_order_of_its_lines_means_nothing(invoices):
    reversed_lines = invoices[::-1].sort_values("session", kind="stable")
    model, other = (
        PIAGNN(**QUICK | {"batch_size": 64}, home_page=False).fit(lines)
        for lines in (invoices, reversed_lines)
    )
    assert model.state.orders
    assert_frame_equal(model.complete([[103, 160]]), other.complete([[160, 103]]))
    assert_frame_equal(model.recommend([[103, 160]], 10), model.complete([[160, 103]]))
    family = {"113", "123", "133", "143"}
    assert set(items(model.similar_items(103, 4))) == set(items(model.complete([[103]], 4))) == family


def test_clicks_stamped_with_their_sessions_start_are_no_orders(shop, invoices):
    stamped = shop[0].assign(
        time=shop[0].groupby("session")["time"].transform("min"), step=range(len(shop[0]))
    )
    assert "in_order" not in sessions_of(stamped.rename(columns={"step": "row"}))[0]
    assert "in_order" not in sessions_of(invoices, orders=False)[0]


def test_a_returned_item_leaves_the_users_history(invoices):
    kept = pd.DataFrame(
        {"session": [901, 901, 902], "user": "shy", "item": [101, 102, 102], "quantity": [1, 2, -2]}
    )
    lines = pd.concat(
        [
            invoices.assign(quantity=1),
            kept.assign(time=invoices["time"].max() + pd.to_timedelta([1, 1, 2], "h")),
        ]
    )
    model = PIAGNN(**QUICK | {"epochs": 1}, second_stage=False).fit(
        lines.rename(columns={"session": "invoice"})
    )
    unseen = items(model.recommend([[]], 100, ["shy"], exclude_history=True))
    assert ("101" in unseen, "102" in unseen) == (False, True)


def test_an_item_with_only_a_title_is_understood_and_recommended(shop):
    clicks, table = shop
    model = PIAGNN(**QUICK).fit(clicks[clicks["item"] != "P0003"], table[["item", "title"]])
    assert model.recommend([["P0003"]], k=5)["title"].str.startswith("Cameras").all()
    assert "P0003" in items(model.recommend([["P0015", "P0027"]], k=30))
    assert "P0003" not in items(model.recommend([["P0016", "P0028"]], k=20))


def test_a_sentence_encoder_links_titles_that_share_no_word_and_serving_does_without_it(
    shop, tmp_path, monkeypatch
):
    pytest.importorskip("sentence_transformers", reason="needs the text extra")
    clicks, table = shop
    table = table.assign(title=table["title"].where(table["item"] != "P0003", "digital SLR for photography"))
    settings = QUICK | {
        "dimensions": 32,
        "second_stage": False,
        "text_encoder": "sentence-transformers/all-MiniLM-L6-v2",
    }
    PIAGNN(**settings).fit(clicks[clicks["item"] != "P0003"], table[["item", "title"]]).save(tmp_path)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert nextpick.load(tmp_path).similar_items("P0003", 5)["title"].str.startswith("Cameras").all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend([["P0003"]], goal="buy"), "goal must be"),
        (lambda model: model.recommend([["P0003"]], events=[["click", "cart"]]), "one kind for each item"),
        (lambda model: model.recommend([["P0003"]], events=[["view"]]), "one of click, cart, purchase, undo"),
        (lambda model: model.rerank([["P0003"]], [["a"], ["b"]]), "1 sessions but 2 lists"),
        (lambda model: model.rerank([["P0003"]], ["P0004"]), "must be a list"),
        (lambda model: model.complete([["P0003"]], where={"colour": "red"}), "colour"),
    ],
)
def test_bad_calls_name_their_cause(store, call, message):
    with pytest.raises(NextpickError, match=message):
        call(store[0])
