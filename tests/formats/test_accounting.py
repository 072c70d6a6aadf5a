"""No row vanishes, and one bad row stops nothing."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.inspection import inspect
from nextpick.formats.items import read_items
from tests.formats.logs import LOG, ROWS

GOOD = [f"{1 + row // 3},P{row % 7},{1_700_000_000 + row},Song {row}" for row in range(120)]
FAULTS = [
    '9,P1,1700009999,"Unfinished',
    '9,P2,1700009998,Mix 12"',
    '9,P3,1700009997,"A" side',
    "9,P4,1700009996,one,too many",
    "9,P5,yesterday,Song",
    "9,P6,0,Song",
    "9,,1700009995,Song",
    "9,P1",
    ",,,",
    "session,item,time,name",
    GOOD[0],
]


def read_text(text, reader=read_clicks):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.txt"
        path.write_bytes(text.encode())
        return reader(path)


@given(
    st.lists(st.tuples(st.integers(0, len(GOOD)), st.sampled_from(FAULTS)), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([300, 10**6]),
)
def test_rows_kept_and_rows_counted_are_the_rows_in_the_file(faults, separator, block):
    lines = list(GOOD)
    for place, fault in faults:
        lines.insert(place, fault)
    with patch("nextpick.formats.files.LONGEST_LINE", block):
        table, provenance = read_text("\n".join(["session,item,time,name", *lines]).replace(",", separator))
    assert len(table) + sum(provenance.removed.values()) == provenance.rows == len(lines)
    assert len(table) == len(GOOD) + len({fault for _, fault in faults} & set(FAULTS[:3]))


@given(st.lists(st.text('ab ,;"\n\\é', max_size=12), min_size=1, max_size=20), st.sampled_from([100, 10**6]))
def test_titles_that_a_csv_writer_wrote_come_back(titles, block):
    text = io.StringIO()
    csv.writer(text).writerows(
        [["item", "title", "price"], *([n, title, 5] for n, title in enumerate(titles))]
    )
    with patch("nextpick.formats.files.LONGEST_LINE", block):
        assert read_text(text.getvalue(), read_items)[0]["title"].tolist() == [
            title.strip() for title in titles
        ]


def test_a_few_broken_rows_are_shown_and_many_stop_the_run(write):
    text = LOG.to_csv(index=False)
    found = inspect(write(text + "1,u,P1,soon,1\n1,u,P,1,2,3\n"))
    assert found["removed"] == {"broken rows": 1, "rows with an unreadable time": 1}
    assert all(any(shown in note for note in found["notes"]) for shown in ("'soon'", f"Line {ROWS + 3} "))
    for line, message in (
        ("1,u,P1,soon,1\n", "'soon'.*39 more"),
        ("1,u,P,1,2,3\n", "40 of 220 rows are broken"),
    ):
        with pytest.raises(NextpickError, match=message):
            inspect(write(text + line * 40))


def test_broken_json_lines_and_bytes_are_counted(write):
    lines = LOG.to_json(orient="records", lines=True, date_format="iso")
    assert inspect(write(lines + '[1]\n{"session": 1, "it', "log.jsonl"))["removed"] == {"broken rows": 2}
    path = write("session,item\n" + "1,Café\n" * 99)
    path.write_bytes(path.read_bytes() + b"1,Caf\xe9\n")
    assert inspect(path)["removed"] == {"broken rows": 1}


def test_only_exact_copies_at_a_fine_time_are_one_event(tmp_path):
    twice = pd.concat([LOG, LOG])
    assert inspect(twice)["removed"] == {"copies of an earlier row": ROWS}
    assert len(read_clicks(twice, keep_doubled=True)[0]) == 2 * ROWS
    days = twice["time"].dt.floor("D")
    for other in (twice.assign(line=range(2 * ROWS)), twice.assign(time=days), twice.drop(columns="time")):
        assert inspect(other)["rows"] == 2 * ROWS
    assert inspect(twice.assign(time=days.dt.tz_localize("America/New_York")))["rows"] == 2 * ROWS
    LOG[:100].to_csv(tmp_path / "a.csv", index=False)
    LOG[50:].iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    assert inspect(tmp_path)["rows"] == ROWS


def test_every_table_of_a_folder_is_read_or_named(write, tmp_path):
    for number, name in enumerate(["events.csv", "events (1).csv", "march.tsv", "old/export.txt", "part-0"]):
        write(f"session,item\n{number},a\n", name)
    write("item,price\na,2\n", "prices.csv")
    found = inspect(tmp_path)
    assert found["sessions"] == 5
    assert "Passed over 1 of another kind: prices.csv." in found["notes"]
    write("Sitzung,Ware\n1,a\n", "events_may.csv")
    with pytest.raises(NextpickError, match=r"events_may\.csv: Found no item"):
        inspect(tmp_path)


def test_hive_folders_give_their_columns(tmp_path):
    days = LOG.assign(
        date=LOG["time"].dt.strftime("%Y-%m-%d"), event=LOG["line"].map({1: "add to cart"}).fillna("view")
    )
    days.drop(columns="time").to_parquet(tmp_path, partition_cols=["date", "event"])
    found = inspect(tmp_path)
    assert (found["first"], found["events"]) == ("2024-03-01T00:00:00", {"click": ROWS - 60, "cart": 60})


def test_limits_are_refused_before_memory_is_spent(write, tmp_path, monkeypatch):
    for name, text in (("a.csv", "session,item\n1,"), ("a.jsonl", '{"a": 1}\n{"a": 2}\n{"a": "')):
        with pytest.raises(NextpickError, match="line of over 4,000,000"):
            inspect(write(text + "x" * 4_000_001, name))
    monkeypatch.setattr("nextpick.formats.files.ALWAYS_EXPANDED_BYTES", 10**6)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"x" * 10**7))
    for name in ("a.zip", "a.xlsx"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", b"x" * 10**7)
    for name in ("a.gz", "a.zip", "a.xlsx"):
        with pytest.raises(NextpickError, match="expands to over 200 times"):
            inspect(tmp_path / name)


def test_hundreds_of_optional_keys(write):
    records = [{"session": row // 2, "item": row % 5 + 10, "extra": {f"key{row}": 1}} for row in range(1200)]
    assert inspect(write("\n".join(map(json.dumps, records)), "log.jsonl"))["rows"] == 1200
