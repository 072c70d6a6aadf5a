"""The page, in a real browser."""

import pandas as pd
from playwright.sync_api import expect

import nextpick
from tests.commands import ROOT, server

MARKUP = '<img src=x onerror="document.title=1">'
STORED_EASE = ROOT / "tests/stored/format_1/larc_ease"


def test_clicking_items_changes_the_list_and_markup_stays_text(piagnn, browser, tmp_path):
    model = nextpick.PIAGNN.from_file(piagnn.to_file())
    model.observe_items(pd.DataFrame({"item": ["P0003"], "title": [MARKUP]}))
    model.save(tmp_path)
    marked = model.catalogue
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
