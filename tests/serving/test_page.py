"""The page, in a real browser. The tests share one tab and one server, and each chooses what is served."""

import re
import socket
import threading
from contextlib import closing

import pandas as pd
import pytest
import uvicorn
from playwright.sync_api import expect

import nextpick
from nextpick.journal.records import Entry, ShownList
from nextpick.journal.store import Journal
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.serving.app import create_app
from nextpick.serving.service import Service
from tests.commands import ROOT

MARKUP = '<img src=x onerror="document.title=1">'
STORED = ROOT / "tests/stored"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 640}
expect.set_options(timeout=30_000)


class Site:
    def __init__(self, page, listener):
        self.page, self.address = page, f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self.requests, self.errors = [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda said: "Security Policy" in said.text and self.errors.append(said.text))

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)

    def open(self, model, path="", token=None, has_journal=True, **options):
        self.service = Service(model, self.journal if has_journal else None, **options)
        self.app = create_app(self.service, token)
        self.page.goto(self.address + path)
        return self.page

    def stored(self):
        """The journal's entries, and its lists by id. The service stops, so that it writes all of them."""
        self.service.close()
        with closing(Journal.existing(self.journal)) as journal:
            entries = [Entry(*row) for rows in journal.entry_pages() for row in rows]
            lists = [ShownList(*row[:-1]) for rows in journal.list_pages() for row in rows]
        return entries, {shown.list_id: shown for shown in lists}


@pytest.fixture(scope="module")
def shared_site(browser):
    with socket.create_server(("127.0.0.1", 0)) as listener, browser.new_context() as context:
        site = Site(context.new_page(), listener)
        server = uvicorn.Server(uvicorn.Config(site, lifespan="off", loop="asyncio", log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield site
        server.should_exit = True
        thread.join()


@pytest.fixture
def site(shared_site, tmp_path):
    site, page = shared_site, shared_site.page
    site.journal, site.requests, site.errors = tmp_path / "journal.sqlite", [], []
    page.set_viewport_size(DESKTOP)
    yield site
    page.context.set_offline(False)
    page.evaluate("localStorage.clear(); sessionStorage.clear()")
    site.service.close()
    assert site.errors == []
    assert [url for url in site.requests if not url.startswith((site.address, "data:"))] == []


@pytest.fixture
def shop_model(store):
    return nextpick.PIAGNN.from_file(store[0].to_file())


@pytest.fixture
def larc(larc_folder):
    return nextpick.load(larc_folder)


def titles(page, shelf):
    return page.locator(f"#{shelf} .title")


def expect_list(page, shelf, make, *arguments, **options):
    """The test and the server share a model, so the test waits its turn to ask for the expected list."""
    titles(page, shelf).first.wait_for()
    table = make(*arguments, **options)
    expect(titles(page, shelf)).to_have_text(table["title"].tolist())
    expect(page.locator(f"#{shelf} .why")).to_have_text([why for why in table.get("reason", []) if why])
    return table


def find(page, text):
    """The first search result's card. It must be drawn anew, which is once the typing has paused."""
    page.locator("#shelves section").first.wait_for()
    page.evaluate("document.getElementById('found')?.remove()")
    page.get_by_label("Find an item").fill(text)
    page.locator("#found").wait_for()
    return page.locator("#found .card").first


def rate(page, card, rating):
    """By the keyboard, as two quick clicks in one place would be taken for a double click."""
    button = card.get_by_role("button", name=re.compile(f"^Rate .* {rating}$"))
    button.press("Enter")
    expect(button).to_have_attribute("aria-pressed", "true")


def share_of(page, genre):
    shown = page.locator("#interests li", has_text=genre).locator(".share").all_inner_texts()
    return int(shown[0].removesuffix("%")) if shown else 0


def test_each_slot_shows_the_models_list_and_events_name_their_list(site, shop_model):
    model, user, shelf = shop_model, shop_model.state.users.ids[0], {"k": 6, "reasons": True}
    page = site.open(model)
    expect_list(page, "trending", model.recommend, [[]], **shelf)
    page.get_by_label("User").fill(user)
    home = expect_list(page, "home", model.recommend, [[]], users=[user], **shelf)
    expect_list(page, "new", model.recommend, [[]], users=[user], exclude_history=True, **shelf)
    assert home["reason"].any()

    item, title = home.loc[0, ["item", "title"]]
    titles(page, "home").first.click()
    expect(page.locator("#viewed h2")).to_have_text(title)
    expect_list(page, "next", model.recommend, [[item]], users=[user], events=[["click"]], **shelf)
    expect_list(page, "similar", model.similar_items, item, 6)
    together = expect_list(page, "together", model.complete, [[item]], users=[user], **shelf)

    other = together["item"][0]
    page.locator("#together").get_by_role("button", name="Add to cart").first.click()
    expect(page.locator("#cart li")).to_have_count(1)
    page.locator("#viewed").get_by_role("button", name="Add to cart").click()
    expect(page.locator("#cart li")).to_have_count(2)
    page.reload()
    expect_list(page, "together", model.complete, [[other, item]], users=[user], **shelf)
    visit = {"sessions": [[item, other, item]], "events": [["click", "cart", "cart"]], "users": [user]}
    bought = model.recommend(**visit, goal="purchase", exclude_seen=False, **shelf)
    page.get_by_label("What to predict").select_option("purchase")
    expect(titles(page, "next")).to_have_text(bought["title"].tolist())

    category = title.split()[0]
    find(page, category)
    matches = [row["item"] for row in page.request.get(f"{site.address}items?search={category}").json()]
    expect_list(page, "found", model.rerank, **visit, items=[matches], reasons=True)

    page.get_by_label(f"Remove {title}", exact=True).click()
    expect(page.locator("#cart li")).to_have_count(1)
    page.get_by_role("button", name="Buy", exact=True).press("Enter")
    expect(page.locator("#cart")).to_contain_text("It is empty")
    entries, lists = site.stored()
    assert [(entry.kind, entry.item, lists[entry.list_id].route) for entry in entries] == [
        ("click", item, "recommend"),
        ("cart", other, "complete"),
        ("cart", item, "recommend"),
        ("undo", item, "recommend"),
        ("purchase", other, "complete"),
    ]
    assert all(entry.user == user and entry.item in lists[entry.list_id].items for entry in entries)


def test_a_phone_shows_markup_as_text_and_a_double_click_is_one_click(site, shop_model):
    title = MARKUP + "W" * 80
    shop_model.observe_items(pd.DataFrame({"item": ["P0003", "P0004"], "title": [title, "For P0003"]}))
    site.page.set_viewport_size(PHONE)
    page = site.open(shop_model)
    first, held = find(page, "p0003").locator(".title"), []
    # The first is held, so that both clicks land on the result.
    page.route("**/events", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/events"):
        first.dblclick()
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.locator("#viewed h2")).to_have_text(title)
    expect(page.locator("#viewed h2")).to_be_in_viewport()
    expect(page.locator("#visit li span")).to_have_text([title])
    assert (page.locator("img").count(), page.title()) == (0, "nextpick")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_role("link", name="Your cart").click()
    expect(page.locator("#cart")).to_be_in_viewport()
    assert [entry.item for entry in site.stored()[0]] == ["P0003"]


@pytest.mark.parametrize(
    "options", [{"token": "sécret"}, {"challenger": STORED / "format_1/piagnn_pop"}], ids=["token", "trial"]
)
def test_a_visit_to_a_real_shops_server_leaves_no_trace(site, shop_model, options):
    page = site.open(shop_model, **options)
    if "token" in options:
        page.get_by_label("Token").fill(options["token"])
    titles(page, "trending").first.click()
    page.locator("#next").get_by_role("button", name="Add to cart").first.press("Enter")
    expect(page.locator("#cart li")).to_have_count(1)
    expect(page.get_by_label("Record what I do")).not_to_be_checked()
    assert site.stored() == ([], {})


@pytest.mark.parametrize("stored", ["format_1/piagnn_pop", "format_2/piagnn_orders"])
def test_other_models_fill_the_shop_even_with_no_journal(site, stored):
    page = site.open(nextpick.load(STORED / stored), has_journal=False)
    titles(page, "trending").first.click()
    for shelf in ("next", "together", "similar"):
        expect(titles(page, shelf)).to_have_count(6)
    expect(page.get_by_label("Record what I do")).to_be_disabled()


def test_the_user_outlasts_a_reload_and_the_tab(site, larc):
    page = site.open(larc)
    guest = page.get_by_label("User").input_value()
    page.reload()
    expect(page.get_by_label("User")).to_have_value(guest)
    page.get_by_label("User").fill("ann")
    rate(page, find(page, "7"), 4)
    page.evaluate("sessionStorage.clear()")  # as closing the tab does
    page.reload()
    expect(page.get_by_label("User")).to_have_value("ann")
    expect(page.locator("#ratings b")).to_have_text(["4"])
    rate(page, find(page, "8"), 2)
    assert (larc.ratings("ann"), larc.ratings(guest)) == ({"7": 4, "8": 2}, {})


def test_a_double_click_rates_one_film(site, larc):
    first, page = larc.recommend(["stranger"])["item"][0], site.open(larc)
    button = page.locator("#picks .rating button").nth(4)
    button.click()
    expect(page.locator("#ratings li")).to_have_count(1)
    box = button.bounding_box()  # another film's, now
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    find(page, "7")
    entries, lists = site.stored()
    assert [(entry.item, entry.rating, entry.list_id in lists) for entry in entries] == [(first, 5, True)]


def test_a_rating_can_be_seen_changed_and_removed(site, larc):
    page = site.open(larc)
    card = find(page, "horror film")
    title, usual = card.locator(".title").inner_text(), share_of(page, "Horror")
    rate(page, card, 5)
    expect(page.locator("#ratings b")).to_have_text(["5"])
    expect(page.locator("#picks .why", has_text="Horror").first).to_contain_text("Because you liked")
    liked = share_of(page, "Horror")
    rate(page, card, 1)
    expect(page.locator("#ratings b")).to_have_text(["1"])
    assert liked > usual >= share_of(page, "Horror")

    titles(page, "ratings").click()
    expect_list(page, "similar", larc.similar_items, larc.items.ids[larc.titles.index(title)], 6)
    page.get_by_label(f"Remove {title}").click()
    expect(page.locator("#ratings")).to_contain_text("You have rated nothing")
    assert share_of(page, "Horror") == usual


def test_no_genre_is_a_reason_unless_the_user_likes_it(site, larc):
    horror = [item for item, title in zip(larc.items.ids, larc.titles, strict=True) if "horror" in title]
    larc.never_show(set(larc.items.ids) - set(horror))
    larc.replay(["ann"] * 3, horror[:3], [1] * 3)
    page = site.open(larc)
    expect(page.locator("#picks")).to_contain_text("These are popular items")
    expect(page.locator(".why")).to_have_count(0)
    page.get_by_label("User").fill("ann")
    expect(page.locator("#ratings li")).to_have_count(3)
    expect_list(page, "picks", larc.recommend, ["ann"])
    expect(page.locator(".why")).to_have_count(0)


@pytest.mark.parametrize("step", [0.5, 1])
def test_the_buttons_are_the_datas_own_steps(site, step):
    ratings, films = simulated_ratings(n_users=60, n_items=120, per_user=30)
    ratings["rating"] = (2 * ratings["rating"] - ratings.index % 2) * step
    site.page.set_viewport_size(PHONE)
    page = site.open(model := nextpick.LARC(model="ease").fit(ratings, films))
    card = find(page, "7")
    expect(card.locator(".rating button")).to_have_text([f"{n * step:g}" for n in range(1, 11)])
    rate(page, card, 7 * step)
    assert model.ratings(page.get_by_label("User").input_value()) == {"7": 7 * step}
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    expect(page.locator("#help")).to_contain_text("This is EASE")
    expect(page.locator("#interests")).to_have_count(0)


def test_search_finds_what_people_type_with_few_requests(site, larc):
    named = {"50": "Star Wars", "1": "Godfather, The (1972)", "2": "Misérables, Les", "3": "Red  Mug 50"}
    larc.observe_items(pd.DataFrame({"item": list(named), "title": list(named.values())}))
    page = site.open(larc)
    expect(titles(page, "picks")).to_have_count(10)
    before = len(site.requests)
    page.get_by_label("Find an item").press_sequentially("The Godfather", delay=10)
    expect(titles(page, "found")).to_have_text([named["1"]])
    assert len(site.requests) - before <= 9  # three for each pause
    for text, item in {"50": "50", "Miserables": "2", "red mug": "3"}.items():
        expect(find(page, text).locator(".title")).to_have_text(named[item])
    find(page, "zebra")
    expect(page.locator("#found")).to_contain_text("No matches")


def test_a_failure_is_in_sight_and_leaves_no_data(site, larc):
    site.page.set_viewport_size(PHONE)
    page = site.open(larc, token="secret")

    def expect_problem(words):
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
        expect(page.locator("main")).to_have_text("")

    expect_problem("needs its token")
    page.get_by_label("User").fill("1")
    page.get_by_label("Token").fill("secret")
    expect(page.locator("#ratings li")).to_have_count(len(larc.ratings("1")))
    expect(page.locator("#picks .rating button").last).to_be_disabled()
    page.get_by_label("Record what I do").check()
    expect(page.locator("#picks .rating button").last).to_be_enabled()

    page.context.set_offline(True)
    page.locator("#picks .rating button").last.press("Enter")
    expect_problem("cannot be reached")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(titles(page, "picks")).to_have_count(10)
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_label("Token").fill("wrong")
    expect_problem("token is wrong")


def test_the_reference_is_served_by_us_and_its_request_gives_a_list(site, shop_model):
    page = site.open(shop_model, "docs")
    page.locator(".opblock-summary-path", has_text="/recommend").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/recommend") as answered:
        page.get_by_role("button", name="Execute").click()
    assert len(answered.value.json()["items"]) == 5
