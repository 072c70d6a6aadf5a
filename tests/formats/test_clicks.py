import json
import uuid

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import as_id
from nextpick.formats.clicks import read_clicks
from nextpick.formats.options import Columns, Reading

EVENTS = pd.DataFrame({"user": 1, "item": ["a", "b", "c"], "event": ["view", "addtocart", "View"]})


def items_of(source, **reading):
    return read_clicks(source, reading=Reading(**reading))[0]["item"].tolist()


@given(st.lists(st.integers(0, 2**64) | st.sampled_from([7.0, 7.5, "7", "007", " A 1 ", 1e15]), min_size=1))
def test_ids_are_those_that_a_model_will_be_asked_about(ids):
    assert items_of(pd.DataFrame({"session": 1, "item": pd.Series(ids, dtype=object)})) == list(
        map(as_id, ids)
    )


def test_long_ids_keep_their_digits(write):
    ids = [2**63 + 1, 2**53 + 1, 2**70 + 1]
    csv = write("session,item\n" + "".join(f"1,{item}\n" for item in ids) + "1,\n")
    jsonl = write("\n".join(json.dumps({"session": 1, "item": item}) for item in ids[:2]), "log.jsonl")
    assert items_of(csv) == list(map(str, ids))
    assert items_of(jsonl) == list(map(str, ids[:2]))


def test_ids_that_already_lost_digits_are_refused(write):
    for source in (write("session,item\n1,1.23457E+15\n"), pd.DataFrame({"session": [1], "item": [2.0**60]})):
        with pytest.raises(NextpickError, match="lost digits"):
            read_clicks(source)


@pytest.mark.parametrize("column", ["item", "time"])
def test_float32_that_lost_digits_is_refused(column):
    with pytest.raises(NextpickError, match=f"{column} column is float32"):
        read_clicks(pd.DataFrame({"session": [1], "item": 1, column: pd.array([1.7e9], "float32")}))


def test_unused_columns_may_hold_anything():
    frame = pd.DataFrame({"session": 1, "item": [7, 8], "time": 1710428966, "picture": b"\xff\0"})
    assert items_of(frame.assign(band=pd.cut([1, 2], 2), extra=[{}, {"a": [1]}])) == ["7", "8"]


def test_uuids_are_written_the_usual_way():
    item = uuid.UUID(int=7)
    assert items_of(pd.DataFrame({"session": 1, "item": [item, None]})) == [str(item)]


def test_list_of_details_does_not_multiply_a_click(write):
    text = '{"session": 1, "item": 7, "ads": [{"a": 1}, {"a": 2}]}\n{"session": 1, "item": 8, "ads": []}'
    assert items_of(write(text, "log.jsonl")) == ["7", "8"]


def test_every_dropped_row_is_counted(write):
    table, provenance = read_clicks(
        write("session,user,item,ts\n1,NA,a,5\n,,,\n1,u,,6\nNULL,u,b,7\n2,u,c,\n2,u,d,8\n")
    )
    assert table["item"].cat.categories.tolist() == ["a", "d"]
    assert table["user"].isna().tolist() == [True, False]
    assert provenance.rows == 6
    assert provenance.removed == {
        "empty rows": 1,
        "rows with no item": 1,
        "rows with no session": 1,
        "rows with no time": 1,
    }


def test_nothing_left_says_why(write):
    with pytest.raises(NextpickError, match="rows with no item: 2"):
        read_clicks(write("session,item\n1,\n2,\n"))


def test_missing_column_message_and_its_fix(write):
    path = write("Bericht\nBesuch;Artikel;Preis\n1;a;2,5\n1;b;3,5\n")
    with pytest.raises(NextpickError, match=r"no item column.*'Besuch', 'Artikel', 'Preis'.*columns\.item="):
        read_clicks(path)
    with pytest.raises(NextpickError, match=r"columns\.item names 'Ware'.*'Artikel'"):
        read_clicks(path, Columns(session="Besuch", item="Ware"))
    table, _ = read_clicks(path, Columns(session="besuch", item="Artikel"))
    assert table.to_dict("list") == {"session": ["1", "1"], "item": ["a", "b"]}


def test_columns_by_number_without_a_header(write):
    table, _ = read_clicks(write("a 1\nb 2\n"), Columns(item=1, session=2), Reading(separator="space"))
    assert table.to_dict("list") == {"session": ["1", "2"], "item": ["a", "b"]}


def test_frame_index_counts_as_a_column_and_the_frame_is_untouched():
    frame = pd.DataFrame({"session": [4, 4], "item": pd.Categorical([9, 8])}).set_index("session")
    before = frame.copy()
    assert read_clicks(frame)[0].to_dict("list") == {"session": ["4", "4"], "item": ["9", "8"]}
    assert frame.equals(before)


def test_order_number_of_purchases_is_not_taken_for_the_session():
    frame = pd.DataFrame({"user": 1, "item": [1, 2, 3], "order_id": [None, None, 77]})
    assert read_clicks(frame)[0].shape == (3, 2)
    assert len(read_clicks(frame, Columns(session="order_id"))[0]) == 1
    assert read_clicks(frame, Columns(session="none"))[0].shape == (3, 2)


def test_sessions_numbered_for_each_user_stay_apart():
    table, _ = read_clicks(pd.DataFrame({"user": list("aabcc"), "session": [1, 2, 1, 1, 2], "item": 1}))
    assert table["session"].tolist() == ["a/1", "a/2", "b/1", "c/1", "c/2"]


def test_event_types():
    assert read_clicks(EVENTS)[0]["event"].tolist() == ["click", "cart", "click"]
    assert items_of(EVENTS, events="addtocart") == ["b"]
    assert items_of(EVENTS, events="all") == items_of(EVENTS, events="view+addtocart") == ["a", "b", "c"]
    assert items_of(EVENTS.replace("addtocart", "like")) == ["a", "c"]
    with pytest.raises(NextpickError, match=r"'buy', but 'event' holds: addtocart, view"):
        items_of(EVENTS, events="buy")
    with pytest.raises(NextpickError, match=r"columns\.event"):
        items_of(EVENTS.drop(columns="event"), events="view")


def test_otto_events_are_unnested_in_order(write):
    events = [
        {"aid": aid, "ts": 1_700_000_000_000 - aid, "type": kind}
        for aid, kind in [(5, "clicks"), (5, "carts"), (3, "clicks")]
    ]
    text = "\n".join(json.dumps({"session": session, "events": events}) for session in (8, 2))
    table, provenance = read_clicks(write(text, "train.jsonl"))
    assert (table["session"].tolist(), table["item"].tolist()) == (list("888222"), list("553553"))
    assert (table["event"].tolist(), provenance.removed) == (["click", "cart", "click"] * 2, {})


def test_yoochoose_has_no_header(write):
    table, provenance = read_clicks(
        write("9,2015-01-02T03:04:05.678Z,555,S\n9,2015-01-02T03:05:00.000Z,556,0\n")
    )
    assert table.iloc[0].tolist() == ["9", "555", pd.Timestamp("2015-01-02 03:04:05.678")]
    assert (len(table), provenance.format) == (2, "Yoochoose")


def test_diginetica_has_a_date_and_an_order(write):
    text = "sessionId;userId;itemId;timeframe;eventdate\n3;NA;10;900;2017-01-02\n3;44;11;80;2017-01-02\n"
    table, _ = read_clicks(write(text))
    assert table.iloc[1].tolist() == ["3", "44", "11", pd.Timestamp("2017-01-02"), 80]
    assert table["order"].dtype == "int64"


@pytest.mark.parametrize(
    ("folder", "rows", "distinct"),
    [
        ("diginetica-raw", 12_391, {}),
        ("yoochoose-raw", 1000, {}),
        ("eshop", 165_474, {"session": 24_026, "item": 217}),
        ("online-retail", 541_909, {"session": 25_900, "user": 4372}),
        ("retailrocket-raw", 100, {}),
        ("otto", 862, {}),
    ],
)
def test_public_logs_need_no_options(real_data, folder, rows, distinct):
    table, provenance = read_clicks(real_data / folder)
    assert provenance.rows == rows == len(table) + provenance.removed.get("copies of an earlier row", 0)
    assert {name: table[name].nunique() for name in distinct} == distinct
    assert table["time"].dt.year.between(2008, 2022).all()


def test_guests_are_nobody_and_numbered_names_are_recognised():
    export = pd.DataFrame(
        {"Visit No": [1, 2, 3], "Customer No": ["Guest", "7", "ANONYMOUS"], "Article Nr": "a"}
    )
    clicks, provenance = read_clicks(export)
    assert clicks["user"].isna().tolist() == [True, False, True]
    assert "Took 'ANONYMOUS' and 'Guest' in 'Customer No' to mean no user." in provenance.notes
