"""`nextpick serve` as a process, with real clients and a real browser."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from playwright.sync_api import expect

import nextpick
from tests.commands import ROOT, kill, server

MARKUP = '<img src=x onerror="document.title=1">'
STORED_EASE = ROOT / "tests/stored/format_1/larc_ease"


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


def test_clicking_items_changes_the_list_and_markup_stays_text(piagnn, browser, tmp_path):
    catalogue = piagnn.state.catalogue
    marked = replace(
        catalogue, titles=[MARKUP if title == "Cameras 1" else title for title in catalogue.titles]
    )
    nextpick.PIAGNN.of(replace(piagnn.state, catalogue=marked)).save(tmp_path)
    with server("nextpick", "serve", ".", cwd=tmp_path, NEXTPICK_TOKEN="secret") as (address, _):
        page = browser.new_page()
        page.goto(address)
        page.get_by_label("Token").fill("secret")
        expect(page.locator("#fallback")).to_be_visible()
        page.get_by_label("Find an item").fill("p0003")
        page.locator("#found button").click()
        expect(page.locator("#session li")).to_have_text([MARKUP])
        expect(page.locator("#picks .why").first).to_have_text(f"Because of {MARKUP} 100%")
        titles = (
            piagnn.recommend([["P0003"]], k=10)["item"]
            .map(lambda item: marked.titles[marked.ids.code(item)])
            .tolist()
        )
        expect(page.locator("#picks button")).to_have_text(titles)
        assert (page.locator("img").count(), page.title()) == (0, "nextpick")


def test_rating_items_changes_the_interests_and_the_list(larc_folder, browser, tmp_path):
    with server("nextpick", "serve", larc_folder, "--feedback", "ratings.sqlite", cwd=tmp_path) as (
        address,
        _,
    ):
        page = browser.new_page()
        page.goto(address)
        first = page.locator("#picks li").first
        title, interests = first.locator("div").inner_text(), page.inner_text("#interests")
        first.locator("button").last.click()
        expect(page.locator("#fallback")).to_be_hidden()
        assert title not in page.locator("#picks li div").all_inner_texts()
        assert page.inner_text("#interests") != interests
        assert page.locator("#picks .why").first.inner_text().startswith("Because of")


def test_a_baselines_page_names_it_and_shows_no_interests(browser, tmp_path):
    with server("nextpick", "serve", STORED_EASE, "--feedback", "ratings.sqlite", cwd=tmp_path) as served:
        page = browser.new_page()
        page.goto(served[0])
        page.locator("#picks button").last.click()
        expect(page.locator("#fallback")).to_be_hidden()
        expect(page.locator("#help")).to_contain_text("This is EASE")
        expect(page.locator("#interests-panel")).to_be_hidden()
