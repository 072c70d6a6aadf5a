"""The journal on both databases, and as the input of a fit."""

import shutil
import sqlite3
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import psycopg
import pytest

import nextpick
from nextpick.core.forgotten import digest_of
from nextpick.formats.clicks import read_clicks
from nextpick.formats.ratings import read_ratings
from nextpick.journal.records import DAY, RATING, UNRATING, Entry, ShownList, now
from nextpick.journal.store import Journal, ReusedIdError
from tests.commands import ROOT, free_port
from tests.postgres import SECRET, new_database
from tests.projects import LARC_FOLDER, PIAGNN_FOLDER, RATINGS, holds, refusal, run


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    return (
        tmp_path / "journal"
        if request.param == "sqlite"
        else new_database(request.getfixturevalue("postgres"))
    )


@pytest.fixture
def journal(address):
    with closing(Journal.open(address)) as opened:
        yield opened


def click(session, item="x", user=None, key=None, time=None):
    return Entry("click", time or now(), now(), session, user, item, key=key)


def rating(user, item, value, kind=RATING):
    return Entry(kind, now(), now(), None, user, item, value, person=digest_of(user))


def test_servers_that_start_and_write_at_once_store_each_entry_once_and_miss_none(address):
    def write(_):
        with closing(Journal.open(address)) as own:
            return sum(
                len(own.append([[click(str(n), key=str(n)), click(uuid.uuid4().hex)]])[0]) for n in range(60)
            )

    with ThreadPoolExecutor(4) as pool:
        writers, followed = [pool.submit(write, n) for n in range(4)], []
        with closing(Journal.open(address)) as follower:
            is_over = False
            while not is_over:
                is_over = all(writer.done() for writer in writers)
                followed += follower.changes(followed[-1].number if followed else 0).entries
    assert (
        sum(writer.result() for writer in writers)
        == len({entry.session for entry in followed})
        == len(followed)
        == 300
    )


def test_a_slow_commit_on_postgresql_is_not_overtaken(postgres):
    address = new_database(postgres)
    with closing(Journal.open(address)) as journal, psycopg.connect(address) as slow:
        slow.execute(
            "INSERT INTO nextpick_entries (kind, time, received, session) VALUES ('click', 1, 1, 'slow')"
        )
        (quick := threading.Thread(target=journal.append, args=([[click("quick")]],))).start()
        time.sleep(0.2)
        assert journal.changes(0).entries == []
        slow.commit()
        quick.join()
        assert [entry.session for entry in journal.changes(0).entries] == ["slow", "quick"]


def test_one_request_of_a_batch_is_refused_alone(journal):
    many = [click(str(n), "100% '?'", key=str(n)) for n in range(2_500)]
    first, reused, retry = journal.append([many, [click("new"), click("other", key="7")], many[:2]])
    assert (len(first), isinstance(reused, ReusedIdError), retry) == (2_500, True, [])
    assert [entry[:-1] for entry in journal.changes(0).entries] == [entry[:-1] for entry in many]


def test_items_keep_their_latest_values_and_old_lists_go(journal):
    journal.change_items({"a": {"stock": "1", "tags": ["x", "y"]}})
    journal.change_items({"a": {"stock": None}})
    assert {change.column: change.value for change in journal.item_changes()} == {
        "stock": None,
        "tags": ["x", "y"],
    }
    journal.add_lists(
        [ShownList(str(age), now() - age * DAY, "s", None, "r", "m", None, 0, "[]") for age in (31, 29)]
    )
    assert journal.drop_lists(now() - 30 * DAY) == 1
    assert [row[0] for page in journal.list_pages() for row in page] == ["29"]


def test_it_is_read_as_a_log_without_forgotten_users_or_its_password(journal, address):
    events = [click("s", "007", time=5), click("s", "b", "ann", time=7), click("t"), click("t", user="bob")]
    ratings = [rating("ann", "a", 1), rating("ann", "b", 2), rating("ann", "a", 4.5), rating("bob", "a", 3)]
    for entry in (*events, *ratings, rating("ann", "b", None, UNRATING)):
        journal.append([[entry]])
    journal.announce_forgetting("bob", 0)
    for erased in (0, 3):
        assert not erased or journal.erase("bob") == erased
        log, provenance = read_clicks(address)
        assert (log["item"].tolist(), log["time"].astype("int64").tolist()) == (["007", "b"], [5, 7])
        rated = read_ratings(address)[0].drop(columns="time")
        assert rated.to_numpy().tolist() == [["ann", "a", 1], ["ann", "a", 4.5]]
    assert provenance.rows - sum(provenance.removed.values()) == 2
    assert SECRET not in provenance.model_dump_json() + str(nextpick.inspect(address))


def test_a_failure_shows_no_password(postgres):
    closed = f"postgresql://shop:{SECRET}@127.0.0.1:{free_port()}/shop"
    for address in (postgres.replace(SECRET, SECRET + "x"), closed, closed.replace(SECRET, SECRET + "%zz")):
        with pytest.raises(nextpick.NextpickError, match="failed") as caught:
            Journal.open(address)
        assert SECRET not in str(caught.value)
    with pytest.raises(nextpick.NextpickError, match=r"(?s)holds no journal.*catalog:my_table"):
        read_clicks(postgres)


def test_ratings_with_epoch_times_or_none_are_followed_by_the_journal(tmp_path):
    with closing(Journal.open(tmp_path / "journal")) as journal:
        journal.append(
            [
                [
                    rating("1", "a", 1),
                    rating("1", "b", None, UNRATING),
                    rating("2", "a", 2),
                    rating("3", "a", 3),
                ]
            ]
        )
    export = pd.DataFrame({"user": [1, 1, 1, 2], "item": list("abca"), "rating": 5})
    dated = export.assign(timestamp=[881250949] * 3 + [now() // 10**6 + 60])
    for table, of_second in ((export, 2), (dated, 5)):
        log = read_ratings(nextpick.with_journal(table, tmp_path / "journal"))[0]
        assert len(log) == 6  # with the two that were replaced, which only the split may drop
        log = log.sort_values("time") if "time" in log else log
        log = log.drop_duplicates(["user", "item"], keep="last")
        assert sorted(log[["user", "item", "rating"]].to_numpy().tolist()) == [
            ["1", "a", 1],
            ["1", "c", 5],
            ["2", "a", of_second],
            ["3", "a", 3],
        ]


def test_clicks_that_both_the_log_and_the_journal_hold_count_once(tmp_path):
    with closing(Journal.open(tmp_path / "journal")) as journal:
        journal.append([[click("s", "a", "ann", time=1_700_000_000_000_000), click("t", "b")]])
    export = pd.DataFrame({"session": ["s"], "user": "ann", "item": "a", "time": 1_700_000_000})
    assert read_clicks(nextpick.with_journal(export, tmp_path / "journal"))[0]["session"].tolist() == [
        "s",
        "t",
    ]
    by_user = read_clicks(nextpick.with_journal(export.drop(columns="session"), tmp_path / "journal"))[0]
    assert by_user["user"].tolist() == ["ann", "t"]


def test_a_released_feedback_file_opens_whole_with_its_wal(serve, tmp_path):
    """0.2.0 wrote it, from simulated ratings, and was killed. Three of its five rows are only in the -wal."""
    file = shutil.copytree(ROOT / "tests/stored/feedback", tmp_path / "old") / "larc_feedback.sqlite"
    assert len(read_ratings(file)[0]) == 5
    with closing(
        sqlite3.connect(shutil.copytree(ROOT / "tests/stored/feedback", tmp_path / "was") / file.name)
    ) as was:
        rows = was.execute("SELECT user, item, rating, time FROM feedback").fetchall()
    file = shutil.copytree(ROOT / "tests/stored/feedback", tmp_path / "served") / file.name
    client = serve(
        shutil.copytree(ROOT / "tests/stored/format_2/larc_default", tmp_path / "larc"), journal=file
    )
    with closing(sqlite3.connect(file)) as upgraded:
        assert (upgraded.execute("SELECT user, item, rating, time FROM feedback").fetchall(), len(rows)) == (
            rows,
            5,
        )
    standing = client.get("/ratings?user=simulated-ann").json()
    assert [(row["item"], row["rating"]) for row in standing] == [("1", 1), ("10", 4)]
    retry = {"user": "simulated-ann", "item": "1", "rating": 5, "request_id": "first"}
    assert client.post("/feedback", json=retry).json() == {"duplicate": True}
    client.delete("/users/simulated-ann")
    assert holds(file.parent, "simulated-ann") == []


def test_the_pipelines_learn_from_a_journal(project, postgres):
    address = new_database(postgres)
    with closing(Journal.open(address)) as journal:
        again = pd.read_csv(project / "clicks.csv").head(300)
        journal.append([[click(f"j{row.session}", row.item, "newcomer") for row in again.itertuples()]])
        journal.append([[rating("newcomer", "1", 5)]])
    printed = run(project, f"clicks={address}", "--pipeline=piagnn_update")
    assert "newcomer" in nextpick.load(project / PIAGNN_FOLDER).state.users.ids
    again = run(project, f"{RATINGS},journal={address}")
    assert nextpick.load(project / LARC_FOLDER).ratings("newcomer") == {"1": 5}
    assert (holds(project, SECRET), SECRET in f"{printed}{again}") == ([], False)
    assert "give clicks= or ratings=" in refusal(project, f"journal={address}")
