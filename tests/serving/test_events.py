"""Events and item changes over HTTP, against a model in Python that is given the same."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest

import nextpick
from nextpick.core.events import Event
from nextpick.formats.clicks import read_clicks
from nextpick.journal.records import Entry, content_key_of, key_of, microseconds_of, now
from nextpick.journal.store import Journal
from nextpick.serving import live


def post(client, *events):
    return client.post("/events", json={"events": list(events)})


def listed(client, route="/recommend", **body):
    return [row["item"] for row in client.post(route, json=body).json()["items"]]


def test_events_shape_the_next_list_here_on_another_server_and_after_a_restart(serve, piagnn_folder):
    client, other, model = serve(piagnn_folder), serve(piagnn_folder), nextpick.load(piagnn_folder)
    start = microseconds_of(model.trained_until) + 1
    events = [Event(f"s{n}", "fresh", None, "click", start + n) for n in range(60)]
    events += [Event("a", "P0003", None, "click", start + 70), Event("a", "P0015", "u1", "cart", start + 71)]
    rows = [
        {"session_id": e.session, "item": e.item, "user": e.user, "event": e.kind, "time": e.time}
        for e in events
    ]
    assert post(client, *rows).json() == {"accepted": 62, "duplicates": 0}
    model.observe_events(events)
    asked = [["P0003", "P0015"]]
    expected = model.recommend(asked, users=["u1"], events=[["click", "cart"]])["item"].tolist()
    for server in (client, other, serve(piagnn_folder)):
        assert listed(server, session_id="a") == expected
        assert listed(server) == model.recommend([[]])["item"].tolist()
        assert listed(server, "/complete", session_id="a") == list(
            model.complete([["P0015"]], users=["u1"])["item"]
        )
    assert "fresh" in listed(client)
    stored = other.get("/sessions/a").json()
    assert (stored["user"], [(row["item"], row["event"]) for row in stored["events"]]) == (
        "u1",
        [("P0003", "click"), ("P0015", "cart")],
    )
    assert other.get("/sessions/never/seen").json() == {"events": []}


def test_a_list_request_can_carry_its_events(serve, piagnn_folder):
    client = serve(piagnn_folder)
    body = {"session_id": "a", "new_events": [{"item": "P0003", "event_id": "1"}]}
    assert listed(client, **body) == listed(client, **body) == listed(client, session=["P0003"])
    assert len(client.get("/sessions/a").json()["events"]) == 1


def test_a_retry_counts_once_and_a_reused_id_stores_nothing(serve, piagnn_folder):
    client = serve(piagnn_folder)
    named, timed, bare = (
        {"session_id": "a", "item": "P0003"} | more
        for more in ({"event_id": 7}, {"time": "2026-01-02T03:04:05"}, {})
    )
    assert post(client, named, named, timed, bare).json() == {"accepted": 3, "duplicates": 1}
    same_times = [timed | {"time": time} for time in (1767323045, 1767323045000, "2026-01-02T04:04:05+01:00")]
    assert post(client, named, *same_times, bare).json() == {"accepted": 1, "duplicates": 4}
    assert post(client, bare, named | {"item": "P0004"}).status_code == 409
    for bad in ({"time": "yesterday"}, {"time": -1}, {"time": True}, {"event": "like"}, {"session_id": " "}):
        assert post(client, bare, bare | bad).status_code == 422
    assert len(client.get("/sessions/a").json()["events"]) == 4


def test_item_changes_take_effect_and_leave_other_cells_alone(serve, piagnn_folder):
    client, other = serve(piagnn_folder), serve(piagnn_folder)
    first, second = client.post(
        "/recommend", json={"session": ["P0003"], "where": {"in_stock": True}}
    ).json()["items"][:2]
    new = [
        {"item": f"N{n}", "title": f"New {n}", "category": "Kites|Toys", "in_stock": True} for n in range(400)
    ]
    rows = [{"item": first["item"], "in_stock": False}, {"item": second["item"], "title": "Renamed"}, *new]
    assert client.put("/items", json={"items": rows}).json() == {"changed": 402}
    assert client.put("/items", json=[{"item": "N1", "in_stock": 0, "title": None}]).status_code == 200
    for server in (client, other, serve(piagnn_folder)):
        stocked = server.post("/recommend", json={"session": ["P0003"], "where": {"in_stock": True}}).json()
        assert (stocked["items"][0]["item"], stocked["items"][0]["title"]) == (second["item"], "Renamed")
        assert server.get("/items", params={"search": first["item"]}).json()[0]["title"] == first["title"]
        kites = server.post("/recommend", json={"where": {"category": "Kites", "in_stock": False}}).json()
        assert [(row["item"], row["title"]) for row in kites["items"]] == [("N1", "New 1")]
    for bad in (
        {"title": "x"},
        {"item": "a"},
        {"item": "a", "title": ["x"]},
        {"item": "a", "size": {"x": 1}},
    ):
        assert client.put("/items", json={"items": [bad]}).status_code == 422


def test_a_restart_reads_only_the_latest_events_but_every_item(serve, piagnn_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "LIVE_EVENTS", 100)
    with closing(Journal.open(tmp_path / "journal.sqlite")) as journal:
        journal.change_items({"P0003": {"title": "Renamed long ago"}})
        journal.append([[Entry("click", now(), now(), f"s{n}", None, "P0003") for n in range(3_000)]])
    client = serve(piagnn_folder)
    assert client.app.service.model.state.observed.size == 100
    assert client.get("/sessions/s2999").json()["events"][0]["title"] == "Renamed long ago"


def test_a_locked_journal_stalls_only_writes_and_not_for_long(serve, piagnn_folder, tmp_path):
    client, event = serve(piagnn_folder), {"session_id": "a", "item": "P0003"}
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as other, ThreadPoolExecutor(1) as pool:
        other.execute("BEGIN EXCLUSIVE")
        started, write = time.monotonic(), pool.submit(post, client, event)
        time.sleep(0.1)
        assert client.get("/health").is_success and listed(client, session_id="a")
        assert not write.done()
        assert (write.result().status_code, time.monotonic() - started < 10) == (503, True)
    assert post(client, event).json()["accepted"] == 1


def test_a_model_that_learned_the_journal_does_not_count_it_again(serve, piagnn_folder, tmp_path):
    folder = shutil.copytree(piagnn_folder, tmp_path / "model")
    client = serve(folder)
    post(client, *({"session_id": f"s{n}", "item": item} for n in range(40) for item in ("P0003", "fresh")))
    updated = nextpick.load(folder).update(tmp_path / "journal.sqlite")
    updated.save(folder)
    restarted = serve(folder)
    assert listed(restarted, session=["P0003"]) == updated.recommend([["P0003"]])["item"].tolist()
    assert not restarted.app.service.model.state.observed.is_counting
    assert len(restarted.get("/sessions/s1").json()["events"]) == 2
    with pytest.raises(nextpick.NextpickError, match="learned already"):
        updated.update(tmp_path / "journal.sqlite")
    assert pd.Timestamp(updated.trained_until) > pd.Timestamp(now() - 600e6, unit="us")


def test_an_id_that_means_no_value_is_refused_before_it_is_stored(serve, piagnn_folder):
    rows = [{"item": "null", "title": "Wrong"}, {"item": "P0000", "title": "Right"}]
    answer = serve(piagnn_folder).put("/items", json={"items": rows})
    assert answer.status_code == 422 and "missing value" in answer.json()["detail"]


def test_erasing_finds_each_spelling_of_a_user_and_leaves_no_key_to_guess_from(tmp_path):
    with closing(Journal.open(tmp_path / "journal")) as journal:
        keys = [content_key_of("s", "A", "click", 1), key_of("event", "an id")]
        entries = [
            Entry("click", 1, 1, "s", user, "A", key=key)
            for user, key in zip(["7", "7.0"], keys, strict=True)
        ]
        journal.append([entries])
        assert journal.erase("7") == 2
        assert [Entry._make(row).key for page in journal.entry_pages() for row in page] == [None, keys[1]]


def test_a_journal_adds_the_kinds_of_event_that_a_log_lacks(tmp_path):
    moment = pd.Timestamp("2026-06-01 12:00:01")
    log = pd.DataFrame({"session": ["s", "s"], "item": ["B", "A"], "time": moment})
    with closing(Journal.open(tmp_path / "journal")) as journal:
        journal.append(
            [[Entry(kind, moment.value // 1_000, 1, "s", None, "A") for kind in ("click", "cart")]]
        )
    both = read_clicks(nextpick.with_journal(log, tmp_path / "journal"))[0]
    assert both[["item", "event"]].to_numpy().tolist() == [["B", "click"], ["A", "click"], ["A", "cart"]]
