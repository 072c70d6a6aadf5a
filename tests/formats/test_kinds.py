import numpy as np
import pandas as pd
import pytest

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.events import usual_kind
from nextpick.formats.inspection import inspect

WORDS = {
    "click": "view, pv, view_item, Product Viewed, productView, ViewContent, select_item, detail, "
    "clicks, PAGEVIEW",
    "cart": "cart, addtocart, add_to_cart, Product Added, AddToCart, add-to-basket, Added to Bag, carts",
    "purchase": "buy, purchase, transaction, Order Completed, orders, checkout_completed, Placed Order, sale",
    "undo": "remove_from_cart, removeFromCart, removefromcart, Product Removed, refund, "
    "Order Cancelled, RETURN",
    "ignored": "wishlist, add_to_wishlist, fav, view_cart, Cart Viewed, view_item_list, begin_checkout, "
    "InitiateCheckout, add_payment_info, impression, search, Product Reviewed",
}


@pytest.mark.parametrize("kind", WORDS)
def test_usual_words(kind):
    assert {word: usual_kind(word) for word in WORDS[kind].split(", ")} == dict.fromkeys(
        WORDS[kind].split(", "), kind
    )


def log(events, **others):
    return pd.DataFrame({"session": 1, "item": range(10, 10 + len(events)), "event": events, **others})


def test_an_odd_word_changes_nothing_but_its_own_rows():
    found = inspect(log(["view", "view", "cart", "wishlist", "frobnicate", "view", "buy"]))
    assert found["events"] == {"click": 3, "cart": 1, "purchase": 1, "ignored": 2}
    assert (found["rows"], found["removed"]) == (5, {"events of other types": 2})


def test_an_option_maps_the_rest():
    events = log(["Blick", "Blick", "Blick", "buy", "Merk Zettel"])
    with pytest.raises(NextpickError, match=r"'blick'.*reading\.kinds\.click=blick"):
        inspect(events)
    found = inspect(events, reading={"kinds": {"click": "blick", "cart": "merk_zettel+buy"}})
    assert found["events"] == {"click": 3, "cart": 2}
    assert inspect(log([0, 0, 2]), reading={"kinds": {"click": 0, "purchase": [2]}})["events"] == {
        "click": 2,
        "purchase": 1,
    }


def test_kinds_are_found_under_any_name_and_a_log_of_likes_is_learned():
    assert inspect(log(["view", "buy"]).rename(columns={"event": "was"}))["events"] == {
        "click": 1,
        "purchase": 1,
    }
    assert inspect(log(["like", "like"]))["events"] == {"click": 2}


def test_order_lines_are_purchases_until_undone(write):
    table, _ = read_clicks(
        write(
            "Invoice;SKU;Order Status;Qty;Unit Price (EUR)\n1;a;Completed;2;1.234,50 €\n2;b;Completed;-1;\n"
            "3;c;Cancelled;1;2,5\n3;d;;1;EUR 3\nC4;e;;1;n/a\n5;f;Partially refunded;1;4\n6;g;Failed;1;4\n"
        )
    )
    assert table["event"].tolist() == ["purchase", "undo", "undo", "undo", "undo", "purchase"]
    assert table["quantity"].tolist() == [2, -1, 1, 1, 1, 1]
    np.testing.assert_array_equal(table["price"], [1234.5, np.nan, 2.5, 3, np.nan, 4])


@pytest.mark.parametrize(
    ("name", "values"),
    [("is_return", [False, True]), ("type", ["item", "refund"]), ("Transaction Type", ["Charge", "Refund"])],
)
def test_other_marks_of_a_return(name, values):
    assert inspect(pd.DataFrame({"order_id": [1, 2], "sku": "a", name: values}))["events"] == {
        "purchase": 1,
        "undo": 1,
    }


def test_rows_with_no_mark_are_clicks_where_only_purchases_are_marked():
    assert inspect(log([None, None, "buy"]))["events"] == {"click": 2, "purchase": 1}


def test_a_date_of_cancellation_undoes_an_order():
    orders = pd.DataFrame(
        {"order_id": [1, 2], "sku": "a", "status": "paid", "Cancelled at": [None, "2024-01-02"]}
    )
    found = inspect(orders)
    assert (found["events"], found["first"]) == ({"purchase": 1, "undo": 1}, None)


def test_a_purchase_needs_no_session_or_place_of_its_own():
    minutes = np.array([0, 1, 2, 3, 500, 501])
    events = ["view", "view", "view", "buy", "buy", "buy"]
    table, _ = read_clicks(
        log(
            events, user=[*"uuvuu", None], time=1_700_000_000 + 60 * minutes, step=[1, 2, 1, None, None, None]
        ).assign(session=["s", "s", "t", None, None, None])
    )
    assert table["event"].tolist() == ["click"] * 3 + ["purchase"] * 3
    assert table["session"].cat.codes.tolist() == [0, 0, 1, 0, 2, 3]
    assert table["order"].tolist() == [1, 2, 1, 3, 3, 3]
