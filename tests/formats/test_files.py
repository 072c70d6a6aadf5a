"""One log, saved in every way, is one table."""

import bz2
import gzip
import lzma
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook

from nextpick.core.errors import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.formats.options import Columns, Reading

HEADER = "session_id,item_id,timestamp"
LINES = ["2,007,2024-03-14 10:00:01", "2,Zoë,2024-03-14 10:00:00", "1,7,2024-03-15 23:59:59"]
CSV = "\n".join([HEADER, *LINES]) + "\n"
ROWS = [
    ["2", "007", datetime(2024, 3, 14, 10, 0, 1)],
    ["2", "Zoë", datetime(2024, 3, 14, 10, 0, 0)],
    ["1", "7", datetime(2024, 3, 15, 23, 59, 59)],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER.split(","))


def rows_of(source, **reading):
    table, provenance = read_clicks(source, reading=Reading(**reading))
    assert provenance.rows - sum(provenance.removed.values()) == len(table)
    return table.to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.rstrip(),
        *(CSV.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\r\n", 2),
        CSV.replace("\n", ",\n"),
        CSV.replace("\n", "\n\n,,\n"),
        CSV.replace(HEADER, "Session ID,ITEM-ID, Time Stamp "),
        CSV.replace(HEADER, "session_id:token,item_id:token,timestamp:float").replace(",", "\t"),
        CSV.replace("\n2,", "\n2.0,"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CSV.splitlines()),
        CSV.replace("item_id", '"Item\nID"'),
        "\ufeff" + CSV,
        "sep=,\n" + CSV,
        "Clicks, March\nExported by the shop\n\n" + CSV + "Total\n",
        CSV.replace(LINES[2], f"{HEADER}\n{LINES[2]}"),
    ],
)
def test_text_as_people_save_it(write, text):
    assert rows_of(write(text)) == ROWS


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_whole_and_cut_short(tmp_path, suffix, compress):
    path = tmp_path / f"log.csv.{suffix}"
    path.write_bytes(compress(CSV.encode()))
    assert rows_of(path) == ROWS
    path.write_bytes(compress(CSV.encode())[:-12])
    with pytest.raises(NextpickError, match="Could not read"):
        read_clicks(path)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("log.parquet", FRAME.to_parquet),
        ("log.xlsx", lambda path: FRAME.to_excel(path, index=False)),
        ("log.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso")),
        ("log.json", lambda path: FRAME.to_json(path, orient="records", date_format="iso")),
        ("log.zip", lambda path: FRAME.to_csv(path, index=False)),
    ],
)
def test_every_format_has_the_fingerprint_of_its_frame(tmp_path, name, save):
    save(tmp_path / name)
    assert rows_of(tmp_path / name) == ROWS
    assert read_clicks(tmp_path / name)[1].fingerprint == read_clicks(FRAME)[1].fingerprint


@pytest.mark.parametrize(
    "changed", [FRAME[::-1], FRAME.replace("7", "8"), FRAME.assign(timestamp="2024-01-01")]
)
def test_other_data_has_another_fingerprint(changed):
    assert read_clicks(changed)[1].fingerprint != read_clicks(FRAME)[1].fingerprint


def test_folder_is_read_in_natural_order_whatever_each_files_columns(write, tmp_path):
    write("timestamp;item;session\n2024-03-15 23:59:59;7;1\n", "day10.csv")
    write("\n".join([HEADER, *LINES[:2]]), "day2.csv")
    write(HEADER, "day3.csv")
    write("About this export", "notes.txt")
    write("x", ".hidden.csv")
    assert rows_of(tmp_path) == ROWS


def test_folder_with_a_stray_table_names_it(write, tmp_path):
    write(CSV, "a.csv")
    write("item,price\n1,2\n", "prices.csv")
    with pytest.raises(NextpickError, match=r"prices\.csv: Found no session or user column"):
        read_clicks(tmp_path)


def test_zip_member_cannot_leave_the_scratch_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr(f"../../..{tmp_path}/escaped.csv", CSV)
    assert rows_of(tmp_path / "log.zip") == ROWS
    assert not (tmp_path / "escaped.csv").exists()


def test_names_are_never_sql_or_wildcards(write):
    write(CSV.replace("007", "other"), "a1'; --.csv")
    path = write(CSV.replace("item_id", "x'); DROP TABLE t --"), "a[1]'; --.csv")
    table, _ = read_clicks(path, Columns(item="x'); DROP TABLE t --"))
    assert table.to_numpy().tolist() == ROWS


def test_json_keys_are_never_sql(write):
    path = write('{"session": 1, "a\\"b\'": [{"c\\" d)": "x"}]}\n', "log.jsonl")
    assert read_clicks(path, Columns(item='c" d)'))[0]["item"].tolist() == ["x"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-8-sig", "utf-32"])
@pytest.mark.parametrize("given", [None, "cp1252", "utf-8", "utf-16"])
def test_each_file_has_its_own_encoding_whatever_the_option_says(write, encoding, given):
    assert rows_of(write(CSV, encoding=encoding), encoding=given) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_first_accent_far_down_the_file(write, encoding):
    found = read_clicks(write("session,item\n" + "1,plain\n" * 40_000 + "1,Café €\n", encoding=encoding))[
        1
    ].found
    assert (found["encoding"], found["decoded"]) == (encoding, "Café €")


def test_other_alphabets_take_the_option_and_it_spares_unicode(write, tmp_path):
    write("session,item\n1,Чайник\n", "a.csv", "cp1251")
    write("session,item\n2,Чайник\n", "b.csv")
    assert rows_of(tmp_path, encoding="cp1251") == [["1", "Чайник"], ["2", "Чайник"]]


def test_unknown_encoding_is_refused_before_reading():
    with pytest.raises(NextpickError, match=r"reading\.encoding: should be an encoding"):
        Reading.parse({"encoding": "klingon"}, "reading")


def test_sheets(tmp_path):
    book = Workbook()
    book.active.append(["A cover page"])
    for title in ("March", "2024"):
        sheet = book.create_sheet(title)
        for row in (["Clicks"], [], HEADER.split(","), *ROWS):
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    assert rows_of(tmp_path / "March.xlsx") == rows_of(tmp_path / "2024.xlsx", sheet=2024) == ROWS
    with pytest.raises(NextpickError, match=r"several sheets \(March, 2024\).*reading\.sheet"):
        read_clicks(tmp_path / "2024.xlsx")
    with pytest.raises(NextpickError, match="its sheets are: Sheet, March"):
        rows_of(tmp_path / "March.xlsx", sheet="April")


def test_cell_merged_down_its_rows(tmp_path):
    book = Workbook()
    for row in ([], [None, *HEADER.split(",")], *([None, *row] for row in ROWS)):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "log.xlsx")
    assert rows_of(tmp_path / "log.xlsx") == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv", CSV + "3,Large, blue,2024-03-16\n" * 3, "3 of 6 rows are broken. Line 5 has more"),
        ("a.csv", "\0\1\2\3" * 50, "not text"),
        ("a.db", "SQLite format 3\0", r"(?s)pandas\.SQLQueryDataset.*sqlite:///.*clicks=catalog:"),
        ("a.jsonl", '{"session": 1, "item": 2}\n{"session": ', "Record 2 is not"),
        ("a.jsonl", '{"session": 1, "item": [[2], [3]]}', "'item' holds lists"),
        ("a.json", "[1, 2]", "no JSON records"),
        ("a.parquet", CSV, "Could not read"),
        ("a.xlsx", CSV, "not a spreadsheet"),
        ("a.zip", CSV, "Could not read"),
        ("a.tar.gz", CSV, "Unpack"),
    ],
)
def test_bad_files_get_a_short_message(write, name, text, message):
    with pytest.raises(NextpickError, match=message) as caught:
        read_clicks(write(text, name))
    assert str(caught.value).startswith(f"{name}: ")
    assert len(str(caught.value)) < (500 if name == "a.db" else 300)


def test_sources_that_hold_nothing(tmp_path):
    for source, message in [
        (tmp_path / "gone.csv", "does not exist"),
        (tmp_path, "holds no CSV"),
        (FRAME[:0], "no rows"),
        ([1, 2], "path or a pandas DataFrame"),
        ("", "path or a pandas DataFrame"),
    ]:
        with pytest.raises(NextpickError, match=message):
            read_clicks(source)


def test_small_batches_change_nothing(write, monkeypatch):
    path = write(CSV + CSV)
    whole, provenance = read_clicks(path)
    monkeypatch.setattr("nextpick.formats.table.BATCH_ROWS", 2)
    pieced, pieced_provenance = read_clicks(path)
    assert pieced.equals(whole)
    assert pieced_provenance == provenance
