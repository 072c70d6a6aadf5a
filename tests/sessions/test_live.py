"""Observed events, changed items and forgotten users."""

import copy
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpick
from nextpick.core.catalogue import Catalogue
from nextpick.core.events import Event, Visit
from nextpick.core.forgotten import Forgotten
from nextpick.sessions.data.ledger import hashed_ids
from nextpick.sessions.live import trail
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.queries import Query
from nextpick.sessions.ranking.evidence import fresh
from nextpick.sessions.ranking.evidence.habits import Histories
from tests.sessions.helpers import log_of, prefixes_of

LATER = pd.Timestamp("2026-06-01")


@pytest.fixture
def model(store):
    return nextpick.PIAGNN.of(copy.deepcopy(store[0].state))


def frame(sessions, user=None, event="click", start=LATER):
    rows = [(f"live{start.day}-{number}", item) for number, items in enumerate(sessions) for item in items]
    table = pd.DataFrame(rows, columns=["session", "item"])
    return table.assign(user=user, event=event, time=start + pd.to_timedelta(table.index, unit="s"))


def listed(lists):
    return lists["item"].tolist()


def observed_of(sessions, most=1_000):
    observed = Observed(Catalogue().extended(range(10)), most)
    observed.add(
        Event(f"s{n}", str(item), None, "click", 0) for n, items in enumerate(sessions) for item in items
    )
    return observed


def test_fresh_counts_equal_a_hand_calculation():
    observed = observed_of([[1, 2, 3], [1, 2, 1, 2], [4, 1, 3], [5, 3]])
    nobody = Histories.of(log_of([[0]]), 0, 10, 0)[np.array([-1])]
    found = fresh.Fresh.of(observed, prefixes_of([[4, 1]]), nobody, False, False)
    links, own = (part[0] for part in found.counts(np.array([[2, 3, 5, 9]])))
    by_hand = {
        fresh.FOLLOWED: [2, 1, 0, 0],  # the second session's repeat does not count
        fresh.NEAR_LAST: [2, 1 / 2 + 1, 0, 0],
        fresh.NEAR_EARLIER: [0, 1 / 2 / 1.3, 0, 0],
        fresh.SIMILAR: [0, 1 + 1 / 2 / 1.3, 0, 0],
        fresh.PRECEDED: [0, 0, 0, 0],
    }
    for column, counts in by_hand.items():
        assert links[:, column] == pytest.approx(counts, rel=1e-3), column
    assert links[0, fresh.FOLLOWED_512] == pytest.approx(0.5 ** (12 / 512) + 0.5 ** (9 / 512), rel=1e-4)
    assert own[0, 0] == pytest.approx(0.5 ** (10 / 128) + 0.5 ** (7 / 128), rel=1e-4)
    assert own[:, fresh.SINCE_NEWEST].tolist() == [8, 1, 2, 0]
    assert own[:, fresh.SINCE_OLDEST].tolist() == [11, 10, 2, 0]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 15)), max_size=120))
def test_memory_is_bounded_and_holds_the_latest_events_as_they_came(clicks):
    observed = Observed(Catalogue().extended(range(10)), most=20)
    for session, item in clicks:
        observed.add([Event(f"s{session}", str(item), None, "click", 0)])
    assert min(len(clicks), 20) <= observed.size < 25
    kept = clicks[len(clicks) - observed.size :]
    for name in range(6):
        assert observed.visit(f"s{name}").items == [str(item) for session, item in kept if session == name]
    assert set(observed.strangers.ids) == {str(item) for _, item in kept if item >= 10}
    entries = [age for age, click in enumerate(kept[::-1]) if click not in kept[: len(kept) - 1 - age]]
    assert observed.trail.total_heat[0] == pytest.approx(sum(0.5 ** (age / 128) for age in entries))


def test_a_session_that_another_user_takes_over_starts_again():
    observed = observed_of([])
    observed.add([Event("s", "1", None, "click", 0), Event("s", "2", "ann", "cart", 1)])
    assert observed.visit("s") == Visit(["1", "2"], ["click", "cart"], "ann")
    observed.add([Event("s", "3", "bob", "click", 2)])
    assert observed.visit("s") == Visit(["3"], ["click"], "bob")
    observed.add([Event("s", "4", None, "click", 100)], pause=50)
    assert observed.visit("s") == Visit(["4"], ["click"], None)


def test_an_item_never_seen_before_follows_and_trends_at_once(model):
    model.observe(frame([["P0003", "brand-new", "P0100"]] * 60))
    after = model.recommend([["P0003"], ["brand-new"]], k=3, reasons=True)
    assert after[after["rank"] == 1]["item"].tolist() == ["brand-new", "P0100"]
    assert after["reason"][0].startswith("often viewed after")
    assert not after["fallback"].any() and not after["unknown_clicks"].any()
    assert "brand-new" in listed(model.recommend([[]], k=5))
    assert listed(model.rerank([["P0003"]], [["P0200", "other", "brand-new"]])) == [
        "brand-new",
        "P0200",
        "other",
    ]
    assert listed(model.similar_items("brand-new", k=2)) == ["P0100", "P0003"]
    assert "brand-new" not in listed(model.recommend([["P0003"]], deny=["brand-new"]))
    assert sorted(listed(model.recommend([[]], k=1_000))) == sorted([*model.items.ids, "brand-new"])


def test_what_is_bought_together_is_learned_at_once(model):
    model.observe(frame([["P0003", "brand-new"]] * 60, event="purchase"))
    assert "brand-new" in listed(model.complete([["P0003"]], k=2))


def test_an_unrelated_event_leaves_the_list_of_an_item_that_only_counts_know(model):
    state = model.state
    state.__dict__["has_vector"] = state.has_vector & (
        np.arange(len(state.clicks)) != model.items.code("P0003")
    )
    state.rankers.pop("live", None)
    before = listed(model.recommend([["P0003"]], k=5))
    model.observe(frame([["P0200"]]))
    assert listed(model.recommend([["P0003"]], k=5)) == before


def test_one_visitor_cannot_move_a_list(model):
    model.observe(frame([["P0001"]]))
    before = listed(model.recommend([["P0003"], []], k=3))
    model.observe(frame([["P0003", "spam"] * 300], start=LATER + pd.Timedelta(days=1)))
    assert "spam" not in listed(model.recommend([["P0003"], []], k=3)) and len(before) == 6


def test_a_new_users_history_makes_their_home_page(model):
    assert model.recommend([[]], users=["newcomer"])["fallback"].all()
    model.observe(frame([["P0007", "P0050"], ["P0007", "unlisted"]], "newcomer", "purchase"))
    home = model.recommend([[]], users=["newcomer"], k=5, reasons=True)
    assert not home["fallback"].any() and "P0007" in listed(home)
    unbought = model.recommend([[]], users=["newcomer"], k=1_000, exclude_history=True)
    assert set(model.items.ids) - set(listed(unbought)) == {"P0007", "P0050"}
    assert "unlisted" not in listed(unbought)
    model.observe(frame([["P0050"]], "newcomer", "undo", LATER + pd.Timedelta(days=1)))
    assert "P0050" in listed(model.recommend([[]], users=["newcomer"], k=1_000, exclude_history=True))


def test_events_count_once_and_survive_saving(model, store, tmp_path):
    later = store[1].head(400)
    model.observe(later)
    size, asked = model.state.observed.size, [["P0003"], ["P0010", "P0020"], []]
    model.observe(later.tail(100))
    assert model.state.observed.size == size == len(later)
    model.observe_items(pd.DataFrame({"item": ["P0004"], "title": ["Renamed"]}))
    model.save(tmp_path)
    pd.testing.assert_frame_equal(nextpick.load(tmp_path).recommend(asked, 300), model.recommend(asked, 300))


def test_observed_events_that_point_outside_their_ids_are_damage(model):
    model.observe(frame([["P0003"]]))
    stored = model.to_file()
    stored.arrays["observed/events"][0, trail.SESSION] = 1
    with pytest.raises(nextpick.NextpickError, match="damaged"):
        nextpick.PIAGNN.from_file(stored)


def test_an_update_takes_over_the_events_that_it_trains_on(model, store):
    first, second = store[1].head(300), frame([["P0003", "brand-new"]] * 30)
    model.observe(first)
    model.observe(second)
    model.update(first)
    counted = model.state.observed.to_stored()[1]["events"][:, trail.COUNTED]
    assert counted.tolist() == [0] * len(first) + [1] * len(second)
    assert model.state.observed.counted == len(second)
    assert model.visit("live1-0").items == ["P0003", "brand-new"]
    model.observe(first)
    assert model.state.observed.size == len(first) + len(second)


def test_item_changes_take_effect_on_the_next_list(model):
    model.observe(frame([["P0003", "brand-new"]] * 60))
    best = listed(model.recommend([["P0003"]], k=1, where={"in_stock": True}))[0]
    rows = {
        "item": ["unclicked", "brand-new", best],
        "title": ["A", "B", "C"],
        "in_stock": [True, True, False],
    }
    model.observe_items(pd.DataFrame(rows))
    after = model.recommend([["P0003"]], k=1_000, where={"in_stock": True})
    assert after[["item", "title"]].iloc[0].tolist() == ["brand-new", "B"]
    assert best not in listed(after) and "unclicked" in listed(after)


def test_fitting_again_does_not_bring_a_forgotten_user_back(shop):
    model = nextpick.PIAGNN(model="pop").fit(shop[0])
    user, events = shop[0]["user"].dropna().iloc[0], len(model.state.log.items)
    model.forget(user)
    assert len(model.fit(shop[0]).state.log.items) == events - (shop[0]["user"] == user).sum()
    assert model.forgotten.covers(user)


def test_a_forgotten_user_leaves_the_file_and_stays_out(model, store, tmp_path):
    user = store[1]["user"].dropna()[lambda users: users.isin(model.state.users.ids)].iloc[0]
    other = next(name for name in model.state.users.ids[::-1] if name != user)
    model.observe(frame([["only-theirs"]], user))
    theirs = (model.state.log.users[model.state.log.session_of_click] == model.state.users.code(user)).sum()
    keys, history = len(model.state.ledger.keys), model.explain(["P0003"], "P0004", other)
    model.forget(user)
    assert len(model.state.ledger.keys) == keys - theirs
    pd.testing.assert_frame_equal(model.explain(["P0003"], "P0004", other), history)
    model.save(tmp_path)
    manifest = zipfile.ZipFile(tmp_path / "model.npz").read("manifest.json").decode()
    assert f'"{other}"' in manifest and f'"{user}"' not in manifest and "only-theirs" not in manifest

    model = nextpick.load(tmp_path).update(store[1])
    model.observe(frame([["P0003"]], user))
    assert model.recommend([[]], users=[user])["fallback"].all()
    model.observe_events([Event("back", "P0003", user, "click", 2**62)])
    model.forget_all(Forgotten(model.forgotten.times))
    assert not model.recommend([[]], users=[user])["fallback"].any()


def test_a_request_that_shares_an_item_with_an_earlier_session_still_leaves_that_session_out(model):
    model.observe(frame([["P0000", "P0024", "P0025"]], "newcomer"))
    lists = model.recommend([["P0000"]], 1_000, ["newcomer"], exclude_history=True)
    assert not {"P0024", "P0025"} & set(listed(lists))
    asked = Query.of(model.state, [["P0000"], ["P0000", "P0024", "P0025"]], ["newcomer"] * 2)
    assert model.state.observed.earlier_sessions(asked.prefixes).users.tolist() == [0]


def test_rows_that_are_too_old_or_of_no_use_are_passed_over(model):
    model.state.ledger.__dict__["horizon"] = LATER.value // 1_000
    model.observe(frame([["P0003"]]))
    model.observe(frame([["P0003"]], event="search", start=LATER + pd.Timedelta(days=1)))
    assert model.state.observed.size == 0


@pytest.mark.parametrize(
    "folder", ["format_1/piagnn_default", "format_1/larc_default", "format_2/piagnn_shop"]
)
@pytest.mark.parametrize("new", [0, 500])
def test_any_stored_model_takes_a_few_item_changes_or_many_new_items(folder, new):
    model = nextpick.load(Path(__file__).parents[1] / "stored" / folder)
    ids = [f"added{number}" for number in range(new)] or model.items.ids[:1]
    model.observe_items(pd.DataFrame({"item": ids, "title": "Changed"}))
    assert model.titles[model.items.code(ids[-1])] == "Changed"


def test_a_model_that_keeps_no_users_forgets_the_sessions_named_after_one():
    times = LATER + pd.to_timedelta(np.arange(600), unit="min")
    clicks = pd.DataFrame({"user": np.arange(600) // 6, "item": np.arange(600) % 7, "time": times})
    model = nextpick.PIAGNN(model="pop").fit(clicks)
    model.forget("17.0")
    assert len(model.state.log.items) == len(model.state.ledger.keys) == 594
    assert hashed_ids(["17"]) not in model.state.log.names and hashed_ids(["18"]) in model.state.log.names
