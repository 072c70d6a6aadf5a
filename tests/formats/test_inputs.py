"""A log with its item table, and the account of both."""

import logging
import subprocess
import sys

import pandas as pd
import pytest

from nextpick.core.errors import NextpickError
from nextpick.formats.inputs import read_click_input
from nextpick.formats.inspection import describe, inspect
from nextpick.formats.options import Columns, Reading
from nextpick.formats.sources import NamedFrame
from tests.formats.logs import ITEMS, LOG, ROWS

IDS = [f"P{number}" for number in range(ITEMS)]
TABLE = pd.DataFrame({"item": IDS, "title": IDS})
NUMBERED = LOG.assign(item=LOG["item"].str[1:].astype(int) + 1)


def read(log, items, columns=None, reading=None):
    return read_click_input(log, items, Columns(**columns or {}), Reading(**reading or {}))


@pytest.mark.parametrize("key", ["id", "Variant SKU", "handle", "Artikelnummer"])
def test_the_column_that_matches_is_joined(key):
    found = inspect(LOG, items=pd.DataFrame({"product_id": range(ITEMS), key: IDS, "name": "Tea"}))
    assert (found["item_table"]["columns"]["item"], found["titled_items"]) == (key, ITEMS)


def test_two_columns_that_match_differently_stop_unless_one_has_the_logs_name():
    table = pd.DataFrame({"id": range(1, 16), "book_id": range(15, 0, -1), "title": IDS})
    with pytest.raises(NextpickError, match=r"'book_id' or 'id'.*columns\.item_key="):
        read(NUMBERED, table)
    assert read(NUMBERED, table, {"item_key": "id"})[1]["item"][0] == "1"
    assert read(NUMBERED.rename(columns={"item": "book_id"}), table)[1]["item"][0] == "15"


def test_another_catalogue_stops_the_run_though_a_few_ids_match():
    table = pd.DataFrame({"item": range(14, 500), "title": "Film", "stock": [*range(1, 19)] * 27})
    with pytest.raises(NextpickError, match=r"^films: The item table holds only 2 of the log's 15"):
        read(NUMBERED, NamedFrame("films", table))


def test_an_update_may_cover_little_of_the_table_or_describe_only_new_items():
    stored = read(LOG, TABLE)[2].options
    assert read(LOG[:2], TABLE, **stored)[2].found["titled_items"] == 2
    assert read(LOG, TABLE[:1], **stored)[2].found["titled_items"] == 1


def test_the_item_table_is_in_the_fingerprint_and_its_dropped_rows_are_counted():
    tables = [None, TABLE, TABLE.assign(title="x"), TABLE.assign(price=1), TABLE.assign(price=2)]
    assert len({read(LOG, table)[2].fingerprint for table in tables}) == len(tables)
    provenance = read(LOG, pd.concat([TABLE, pd.DataFrame({"title": ["No id"]})]))[2]
    assert provenance.found["item_table"]["removed"] == {"rows with no item": 1}
    assert "DataFrame: Left out rows with no item: 1." in provenance.notes


def test_every_read_starts_with_the_short_form_which_inspect_extends(caplog):
    with caplog.at_level(logging.INFO, "nextpick"):
        logging.getLogger("nextpick.formats.inputs").addHandler(caplog.handler)
        found = read(NamedFrame("catalog:log", pd.concat([LOG, LOG[:3]])), TABLE)[2].found
        logging.getLogger("nextpick.formats.inputs").removeHandler(caplog.handler)
    assert caplog.messages[0].splitlines() == [
        f"Read catalog:log: {ROWS} rows, 60 sessions, 12 users, 15 items.",
        "  Columns      session = 'session', user = 'user', item = 'item', time = 'time'",
        f"  Events       click: {ROWS}",
        "  Period       2024-03-01T08:00:00 to 2024-03-18T13:02:00 UTC",
        "  Left out     copies of an earlier row: 3",
        "  Item table   DataFrame holds 15 of the 15 items, in its column 'item'",
    ]
    assert describe(found).startswith(caplog.messages[0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "nothing to inspect"),
        ({"clicks": LOG, "ratings": LOG}, "one at a time"),
        ({"clicks": "catalog:log"}, r"catalog\.load\('log'\)"),
        ({"clicks": LOG, "columns": {"itemm": "x"}}, "did you mean 'item'"),
    ],
)
def test_bad_requests(given, message):
    with pytest.raises(NextpickError, match=message):
        inspect(**given)


def test_inspecting_loads_no_model_code(write):
    code = (
        "import sys; from nextpick.formats.inspection import inspect; inspect(sys.argv[1]); "
        "assert not {'torch', 'numba', 'kedro'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write(LOG.to_csv())], check=True)
