"""`nextpick serve` as a process, with real clients."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import nextpick
from tests.commands import kill, server


def test_acknowledged_feedback_survives_concurrent_clients_and_kill_9(larc_folder, tmp_path):
    model = nextpick.load(larc_folder)
    model.save(tmp_path / "larc")
    ratings = [
        {"user": f"new{n % 5}", "item": item, "rating": n % 4 + 2, "request_id": str(n)}
        for n, item in enumerate(model.items.ids[:60])
    ]
    with (
        server("nextpick", "serve", "larc", cwd=tmp_path) as (address, process),
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        with ThreadPoolExecutor(8) as pool:
            receipts = list(
                pool.map(lambda rating: client.post("/feedback", json=rating).json(), ratings * 2)
            )
        before = client.get("/interests?user=new0").json()
        kill(process)
    assert sum(not receipt["duplicate"] for receipt in receipts) == 60
    assert sqlite3.connect(tmp_path / "larc_feedback.sqlite").execute(
        "SELECT count(*) FROM feedback"
    ).fetchone() == (60,)
    with (
        server("nextpick", "serve", "larc", cwd=tmp_path) as (address, _),
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        assert client.post("/feedback", json=ratings[0]).json() == {"duplicate": True}
        assert client.get("/interests?user=new0").json() == pytest.approx(before)
        assert before != model.interests("new0").to_dict()
