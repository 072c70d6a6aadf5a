"""`nextpick serve` as processes, with real clients."""

import json
import os
import re
import shutil
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

import nextpick
from tests.commands import ROOT, command, kill, server
from tests.postgres import new_database


@contextmanager
def serving(*words, cwd, runner=("nextpick",), **variables):
    """Its client makes a new connection for each request, so that every worker gets some."""
    with (
        server(*runner, "serve", *words, cwd=cwd, **variables) as (address, process),
        httpx.Client(
            base_url=address, trust_env=False, timeout=60, limits=httpx.Limits(max_keepalive_connections=0)
        ) as client,
    ):
        yield client, process


def click(client, session, number):
    event = {"session_id": session, "item": f"P{number % 300:04}", "event_id": f"{session}-{number}"}
    return client.post("/events", json={"events": [event]}).raise_for_status().json()["accepted"]


def length(client, session):
    return len(client.get(f"/sessions/{session}").json()["events"])


def test_acknowledged_events_survive_kill_9_and_sigterm_stops_workers_cleanly(piagnn_folder, tmp_path):
    shutil.copytree(piagnn_folder, tmp_path / "piagnn")
    acknowledged = dict.fromkeys("abcd", 0)

    def click_until_it_dies(session):
        with suppress(httpx.TransportError):
            while True:
                acknowledged[session] += click(client, session, acknowledged[session])

    with (
        serving("piagnn", "--request-log", "none", cwd=tmp_path) as (client, process),
        ThreadPoolExecutor(4) as pool,
    ):
        visitors = pool.map(click_until_it_dies, acknowledged)
        deadline = time.monotonic() + 30
        while min(acknowledged.values()) < 10 and time.monotonic() < deadline:
            time.sleep(0.01)
        kill(process)
        list(visitors)

    with serving("piagnn", "--workers", 2, "--request-log", "log", cwd=tmp_path) as (client, process):
        for session, count in acknowledged.items():
            assert 10 <= count <= length(client, session) <= count + 1
            click(client, session, count)  # the request that got no answer
            assert length(client, session) == count + 1

        def visit(session):
            return [(click(client, session, number), length(client, session)) for number in range(15)]

        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(visit, "wxyz")) == [[(1, number + 1) for number in range(15)]] * 4
        counted = 'nextpick_requests_total{method="POST",route="/events",status="200"} 64.0'
        assert all(counted in client.get("/metrics").text for _ in range(5))
        list_id = client.post("/recommend", json={"session_id": "w"}).json()["list_id"]
        process.terminate()
        assert process.wait(60) == 0
    with closing(
        sqlite3.connect(shutil.copy(tmp_path / "piagnn_feedback.sqlite", tmp_path / "copy"))
    ) as copy:
        assert copy.execute("SELECT list_id FROM nextpick_lists").fetchall() == [(list_id,)]
    assert [json.loads(line)["route"] for line in (tmp_path / "log").open()].count("/events") == 64


def test_two_servers_share_a_postgresql_journal(piagnn_folder, postgres, serve, tmp_path):
    address, folder = new_database(postgres), shutil.copytree(piagnn_folder, tmp_path / "piagnn")
    here = serve(folder, journal=address)
    with serving(folder, "--request-log", "none", cwd=tmp_path, NEXTPICK_JOURNAL=address) as (there, _):

        def visit(session):
            for number in range(10):
                first, second = (here, there)[:: (-1) ** number]
                assert (click(first, session, number), length(second, session)) == (1, number + 1)
                assert click(second, session, number) == 0

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(visit, "abc"))
        here.put("/items", json=[{"item": "P0003", "title": "Shared"}])
        here.post("/events", json={"events": [{"session_id": "a", "item": "P0003", "user": "ann"}]})
        first, second = (
            client.post("/recommend", json={"session_id": "a"}).json() for client in (here, there)
        )
        assert first["items"] == second["items"]
        assert there.get("/sessions/a").json()["events"][-1]["title"] == "Shared"
        assert there.delete("/users/ann").json()["events"] == 11
        assert (length(here, "a"), length(here, "b")) == (0, 10)


def test_a_read_only_install_with_no_home_serves_and_compiles_nothing(serve, larc_folder, tmp_path):
    """As in the Dockerfile, the kernels were compiled beside the code by someone who could write there."""
    serve(larc_folder)
    site = tmp_path / "site"
    shutil.copytree(Path(nextpick.__file__).parent, site / "nextpick")
    shutil.copytree(larc_folder, site / "larc")
    # Root, without its capabilities, is bound by permissions, and can still reach an interpreter in its home.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    variables = {"PYTHONPATH": str(site), "HOME": str(site / "none"), "XDG_CACHE_HOME": str(site / "none")}
    command("chmod", "-R", "a-w", site, cwd=tmp_path)
    try:
        runner = "sh", "-c", 'exec "$@" > ../printed', "sh", *powerless, sys.executable, "-m", "nextpick"
        with serving(
            "larc",
            "--feedback",
            "../kept.sqlite",
            cwd=site,
            runner=runner,
            NUMBA_DEBUG_CACHE="1",
            PYTHONUNBUFFERED="1",
            **variables,
        ) as (client, process):
            item = client.post("/recommend", json={"user": "new"}).json()["items"][0]["item"]
            assert client.post("/feedback", json={"user": "new", "item": item, "rating": 5}).is_success
            assert not client.post("/recommend", json={"user": "new"}).json()["fallback"]
            assert "nextpick forget" in client.delete("/users/new").json()["remaining"][0]
            process.terminate()
            assert process.wait(60) == 0
    finally:
        command("chmod", "-R", "u+w", site, cwd=tmp_path)
    printed = (tmp_path / "printed").read_text()
    assert (bool(re.search(r"data loaded from .*nextpick-kernels", printed)), "data saved" in printed) == (
        True,
        False,
    )


def test_the_dockerfile_copies_what_the_wheel_needs_and_runs_a_valid_command():
    from nextpick.cli import cli

    lines = (ROOT / "Dockerfile").read_text().splitlines()
    copied = [name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]]
    assert {f"!{name}" for name in copied} <= set((ROOT / ".dockerignore").read_text().split())
    assert {"pyproject.toml", "README.md", "src", "conf/base", "conf/logging.yml"} <= set(copied)
    name, *words = json.loads(lines[-1].removeprefix("CMD"))
    assert cli.commands[name].make_context(name, words).params["host"] == "0.0.0.0"


@pytest.mark.parametrize("journal", ["missing/journal.sqlite", "mysql://127.0.0.1/shop"])
def test_a_journal_that_cannot_be_kept_is_named(serve, larc_folder, journal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(nextpick.NextpickError, match=journal):
        serve(larc_folder, journal=journal)
