"""Names propose, and values decide."""

import json

import numpy as np
import pandas as pd
import pytest

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.inspection import inspect
from nextpick.formats.options import Columns, Reading
from tests.formats.logs import ITEMS, LOG, ORDER_TIME, ROWS, SESSIONS, START, USERS, epoch

S, U, I, T, LINE = (LOG[name] for name in LOG)  # noqa: E741
NUMBER = U.str[1:].astype(int)
ROW = LOG.index + 5000
SIGNUP = pd.Timestamp("2019-01-01") + pd.to_timedelta(NUMBER * 9, unit="D")
RELEASE = pd.Timestamp("2001-01-01") + pd.to_timedelta(I.str[1:].astype(int) * 99, unit="D")
FIRST_LINE = LINE == 1

LAYOUTS = {
    "line counter as item id": {
        "order_id": S,
        "order_item_id": LINE,
        "product_id": I,
        "order_purchase_timestamp": T,
    },
    "counter in tens": {"Sales Order No": S, "Item": LINE * 10, "Article Code": I, "Posting Date": T},
    "counter with gaps": {"Order No": S, "Item": LINE + (LINE > 2), "SKU": I, "Date": T},
    "counter with a blank": {"order": S, "Item #": LINE.where(LOG.index != 4), "SKU": I, "Date": T},
    "id before its noun": {"idvisit": S, "idvisitor": U, "server_time": T, "id_product": I},
    "hashed ids": {"session_id_hash": S, "product_sku_hash": I, "server_timestamp_epoch_ms": epoch(T, "ms")},
    "compact clock": {"user": U, "item": I, "date": T.dt.strftime("%Y%m%d"), "time": T.dt.strftime("%H%M%S")},
    "day numbers and telephones": {
        "user": U,
        "item": I,
        "a": NUMBER + 1_500_000_000,
        "b": epoch(T) / 86400 + 25569,
    },
    "counter from zero": {"basket": S, "item_no": LINE - 1, "ean": I, "sold_on": T},
    "id of the line": {"order_id": S, "item_id": ROW, "sku": I, "created_at": T},
    "only a product's name": {"Order #": S, "Item #": LINE, "Item Name": I, "Order Date": T},
    "order called Order": {"Order": "#" + S.astype(str), "Customer": U, "Product": I, "Date": T},
    "order called id": {"id": S, "Email": U, "Variant SKU": I, "Qty": 1, "Placed": ORDER_TIME},
    "order's details on its first line": {
        "Name": "#" + S.astype(str),
        "Email": U.where(FIRST_LINE),
        "Created at": T.where(FIRST_LINE),
        "Lineitem sku": I,
    },
    "snowplow": {"domain_sessionid": S, "domain_userid": U, "collector_tstamp": T, "ti_sku": I},
    "camel case": {"visitorId": U, "clickedProductId": I, "eventTimeMs": epoch(T, "ms")},
    "run together": {"fullvisitorid": U, "productsku": I, "hittime": epoch(T)},
    "dates under an unknown name": {"user": U, "item": I, "Zeitpunkt": T.dt.strftime("%d.%m.%Y %H:%M:%S")},
    "epoch under an unknown name": {"user": U, "item": I, "x7": epoch(T)},
    "date and clock under unknown names": {"user": U, "item": I, "Fecha": T.dt.date, "Hora": T.dt.time},
    "compact date and clock": {"user": U, "item": I, "dt": T.dt.strftime("%Y%m%d"), "time": T.dt.time},
    "other people's dates": {"user": U, "signup_date": SIGNUP, "release_date": RELEASE, "item": I, "seen": T},
    "unnamed dates of users and items": {
        "session": S,
        "user": U,
        "item": I,
        "a": SIGNUP,
        "b": RELEASE,
        "c": T,
    },
    "day beside the moment": {"user": U, "item": I, "date": T.dt.date, "hit_ts": epoch(T, "us")},
    "dwell beside the moment": {"user": U, "item": I, "time": 300 // LINE, "logged": T},
    "shipping date": {"order_no": S, "sku": I, "ship_date": T + pd.Timedelta(days=9), "purchase_date": T},
    "two clocks that agree": {"user": U, "item": I, "client_ts": T, "server_ts": T + pd.Timedelta(seconds=1)},
    "version number": {"user": U, "item": I, "app": "10.2.14", "time": T},
    "counts and flags": {"is_member": True, "n_items": 3, "cookie_id": U, "page_product_id": I, "when": T},
    "sparse login": {"customer_id": U.where(S % 7 == 0), "anonymous_id": "a" + U, "item": I, "time": T},
    "login of zeros": {"user_id": (NUMBER + 500).where(S % 7 == 0, 0), "device_id": U, "item": I, "time": T},
    "transaction number for each row": {"transaction_id": ROW, "customer_id": U, "sku": I, "date": T},
    "order number on a few rows": {"user": U, "item": I, "time": T, "order_id": S.where(LINE == 4)},
    "session number of each visitor": {"visit_number": (S - 1000) // USERS, "visitor": U, "sku": I, "ts": T},
    "session ids that collide": {
        "session": S.replace({1001: 1000, 1005: 1004}),
        "user": U,
        "item": I,
        "ts": T,
    },
    "product's type": {"user": U, "item": I, "time": T, "type": np.where(LINE > 1, "shoes", "bag")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("step", [1, -1])
def test_layouts_need_no_options(write, layout, step):
    found = inspect(write(pd.DataFrame(LAYOUTS[layout])[::step].to_csv(index=False)))
    assert (found["rows"], found["sessions"], found["items"]) == (ROWS, SESSIONS, ITEMS)
    assert found["first"] == START.isoformat()
    assert found["users"] in (0, USERS)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"order_id": S, "order_item_id": LINE, "price": 3},
            r"'order_item_id' counts the lines.*columns\.item",
        ),
        ({"user": U, "from_item_id": I, "to_item_id": I[::-1].array}, "'from_item_id' or 'to_item_id'"),
        ({"user": U, "item": I, "eins": T, "zwei": T + pd.Timedelta(days=9)}, "'eins' or 'zwei'"),
        ({"user": U, "item": I, "date": T.dt.strftime("%y%m%d")}, "'date'.*1970"),
        ({"session": S, "item": I, "time": 300 // LINE}, r"'time'.*1970.*columns\.time=none"),
        ({"user": U, "item": I, "ts": pd.to_datetime(epoch(T), unit="ms")}, "'ts'.*1970"),
        ({"user": U, "item": I, "ts": epoch(T).map("{:.5E}".format)}, "'ts'.*lost digits"),
        ({"user": U, "item": I, "stamp": T.dt.strftime("%a %b %d %X EST %Y")}, "'stamp'.*not a date"),
        ({"user": U, "item": I, "Tag": T.dt.strftime("%d. März %Y")}, "'Tag'.*not a date"),
        ({"visit_num": (S - 988) // USERS, "item": I}, r"'visit_num' counts.*columns\.user"),
        ({"user": [1, 2], "item": ["[1, 2]", "[3, 4]"]}, "'item' holds lists"),
        ({"session": [1, 2], "product_ids": ["1,2", "3,4,5"]}, "'product_ids' holds lists"),
        ({"user": [1, 2], "history": ["N1 N2", "N3"], "item": ["N4", "N5"]}, "'history' holds lists"),
    ],
)
def test_what_has_no_sure_reading_stops_and_is_named(columns, message):
    with pytest.raises(NextpickError, match=message):
        read_clicks(pd.DataFrame(columns))


def test_unused_dates_are_named():
    found = inspect(pd.DataFrame({"session": S, "item": I, "birth_date": SIGNUP}))
    assert found["first"] is None
    assert any("'birth_date'" in note for note in found["notes"])


def test_seconds_since_a_sessions_start_only_order_its_clicks():
    table, _ = read_clicks(pd.DataFrame({"session": S, "item": I, "time": LINE * 40}))
    assert "time" not in table
    assert table["order"].tolist() == (LINE * 40).tolist()


@pytest.mark.parametrize("nobody", ["0", "0.0", "-1", "undefined", "(not set)", "999999"])
def test_a_placeholder_is_no_user(nobody):
    users = (NUMBER + 1).astype(str).where(S % 5 > 1, nobody)
    table, _ = read_clicks(pd.DataFrame({"session": S, "user": users, "item": I}))
    assert table["user"].isna().tolist() == (S % 5 <= 1).tolist()


def test_zero_is_a_user_like_any_other_where_it_behaves_like_one():
    assert inspect(pd.DataFrame({"user": NUMBER, "item": I, "time": T}))["users"] == USERS


@pytest.mark.parametrize("nothing", [0, -1, "undefined"])
def test_a_placeholder_is_no_session(nothing):
    found = inspect(pd.DataFrame({"session": S.astype(object).where(S % 3 > 0, nothing), "item": I}))
    assert (found["sessions"], found["removed"]) == (40, {"rows with no session": (S % 3 == 0).sum()})


def test_a_login_halfway_through_keeps_the_session_whole():
    table, _ = read_clicks(pd.DataFrame({"session": S, "user": U.where(LINE > 1), "item": I}))
    assert table["session"].tolist() == S.astype(str).tolist()


def test_cookie_divides_shared_sessions_and_login_stays_the_user():
    frame = pd.DataFrame({"session": S // 2, "user_id": U.where(NUMBER < 3), "cookie_id": "c" + U, "item": I})
    found = inspect(frame)
    assert (found["sessions"], found["users"]) == (SESSIONS, 3)


def nested_records(shape):
    rows = LOG.assign(time=epoch(T), session=S.astype(str))
    return [shape(lines.iloc[0], lines) for _, lines in rows.groupby("session")]


NESTED = {
    "orders with lines and taxes": lambda first, lines: {
        "id": first.session,
        "created_at": int(first.time),
        "customer": {"id": first.user, "created_at": "2019-01-01"},
        "tax_lines": [{"title": "VAT"}, {"title": "City"}],
        "line_items": [{"id": int(row), "sku": item, "quantity": 1} for row, item in lines["item"].items()],
    },
    "hits within hits": lambda first, lines: {
        "visitId": first.session,
        "hits": [
            {"time": int(row.time), "product": [{"productSKU": row.item}]} for row in lines.itertuples()
        ],
    },
    "keys and values": lambda first, lines: {
        "params": [
            {"key": "session_id", "value": {"s": first.session}},
            {"key": "ts", "value": {"n": int(first.time)}},
        ],
        "products": [{"id": item} for item in lines["item"]],
    },
    "lists side by side": lambda first, lines: {
        "session": first.session,
        "items": lines["item"].tolist(),
        "timestamps": lines["time"].tolist(),
    },
    "a list for each session": lambda first, lines: {
        "date": int(first.time),
        "item_ids": lines["item"].tolist(),
    },
}


@pytest.mark.parametrize("shape", NESTED)
def test_nested_records_in_every_container(write, tmp_path, shape):
    records = nested_records(NESTED[shape])
    pd.DataFrame(records).to_parquet(tmp_path / "log.parquet")
    for source in (
        write("\n".join(map(json.dumps, records)), "log.jsonl"),
        write(json.dumps(records, indent=1), "log.json"),
        write(json.dumps({"count": len(records), "data": records}), "wrapped.json"),
        tmp_path / "log.parquet",
        pd.DataFrame(records),
    ):
        found = inspect(source)
        assert (found["rows"], found["sessions"], found["items"]) == (ROWS, SESSIONS, ITEMS)
        assert found["first"] == START.isoformat()


def test_purchase_that_lists_its_products_beside_views_of_one(write):
    records = [
        {"event": "Product Viewed", "userId": "u", "properties": {"product_id": "a", "price": 3}},
        {
            "event": "Order Completed",
            "userId": "u",
            "properties": {"products": [{"product_id": "a", "price": 4}, {"product_id": "b"}]},
        },
    ]
    table, _ = read_clicks(write("\n".join(map(json.dumps, records)), "log.jsonl"))
    assert table[["item", "event"]].to_numpy().tolist() == [
        ["a", "click"],
        ["a", "purchase"],
        ["b", "purchase"],
    ]
    assert table["price"].tolist()[:2] == [3, 4]


def later(first, second, columns=None, **reading):
    """`second`, read with what a model stores of `first`."""
    stored = json.loads(
        json.dumps(read_clicks(first, Columns(**columns or {}), Reading(**reading))[1].options)
    )
    return read_clicks(second, Columns(**stored["columns"]), Reading(**stored["reading"]))[0]


def test_one_days_file_is_read_as_the_first_log_was():
    first = pd.DataFrame(
        {
            "Besuch": (S - 1000) // USERS,
            "customer": (NUMBER + 1).where(S % 5 > 1, 0),
            "Ware": I,
            "date": T.dt.strftime("%d/%m/%Y %X"),
            "action": np.where(LINE > 1, "3", "7"),
        }
    )
    day = pd.DataFrame(
        {"Besuch": [9, 10], "customer": [4, 0], "Ware": "P1", "date": "02/04/2024", "action": "3"}
    )
    table = later(first, day, {"session": "Besuch", "item": "Ware"}, kinds={"cart": "3", "click": "7"})
    assert table["session"].tolist() == ["4/9", "/10"]
    assert table["user"].isna().tolist() == [False, True]
    assert (table["time"] == pd.Timestamp("2024-04-02")).all()
    assert table["event"].tolist() == ["cart", "cart"]


def test_a_real_user_zero_and_an_unused_column_stay_so():
    first = pd.DataFrame({"user": NUMBER, "item": I, "time": T, "order_id": S.where(LINE == 4)})
    table = later(first, first.assign(user=NUMBER.where(NUMBER > 8, 0), order_id=S))
    assert (len(table), list(table)) == (ROWS, ["user", "item", "time"])


def test_plain_names_work_for_a_model_first_read_with_others(write):
    first = write("s P1 5000 view\ns P2 6000 buy\n", encoding="cp1252")
    options = {"separator": "space", "time_unit": "ms", "events": "view", "encoding": "cp1252"}
    plain = pd.DataFrame({"time": [1710428966], "user": "u", "item": "Café", "session": "t"})
    for source in (plain, write(plain.to_csv(index=False), "later.csv")):
        table = later(first, source, {"session": 1, "item": 2, "time": 3, "event": 4}, **options)
        assert table.iloc[0].tolist() == ["t", "u", "Café", pd.Timestamp("2024-03-14 15:09:26")]
