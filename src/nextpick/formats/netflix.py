"""The Netflix Prize's own formats: ratings grouped under "movie:" lines, and titles with bare commas."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nextpick.formats.files import LONGEST_LINE, line_too_long, open_bytes
from nextpick.formats.table import Broken, Table

MOVIE_LINE = re.compile(r"\d+:[,\s]*")
TITLE_LINE = re.compile(r"(\d+),(\d{4}|NULL|),(.*)\n?")
_BLOCK_BYTES = 1 << 25
_FIELDS = ["user", "rating", "date"]


def read_netflix_ratings(files: list[Path]) -> Table:
    broken = Broken()
    return Table("Netflix Prize", ["movie", *_FIELDS], _rating_batches(files, broken), broken=broken)


def _blocks(files: list[Path]) -> Iterator[bytearray]:
    """Whole lines in large pieces, so that 17,770 small files cost no more than one large one."""
    block = bytearray()
    for file in files:
        with open_bytes(file) as stream:
            while piece := stream.read(_BLOCK_BYTES):
                block += piece.removeprefix(b"\xef\xbb\xbf")
                if len(block) - block.rfind(b"\n") > LONGEST_LINE:
                    raise line_too_long()
                if len(block) >= _BLOCK_BYTES and (cut := block.rfind(b"\n") + 1):
                    yield block[:cut]
                    block = block[cut:]
        block += b"\n"
    yield block


def _rating_batches(files: list[Path], broken: Broken) -> Iterator[pa.RecordBatch]:
    def skip(row: pyarrow.csv.InvalidRow) -> str:
        broken.add(f"{row.text[:80]!r} is not a user, a rating and a date.")
        return "skip"

    movie = None
    for block in (block for block in _blocks(files) if not block.isspace()):
        lines = pyarrow.csv.read_csv(
            pa.BufferReader(re.sub(rb":,*", b":,,", block)),
            pyarrow.csv.ReadOptions(column_names=_FIELDS),
            pyarrow.csv.ParseOptions(invalid_row_handler=skip),
            convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(_FIELDS, pa.string())),
        ).combine_chunks()
        names_movie = pc.ends_with(lines["user"], ":")
        movies = pc.fill_null_forward(pc.if_else(names_movie, pc.utf8_rtrim(lines["user"], ":"), None))
        movies = movies if movie is None else movies.fill_null(movie)
        movie = movies[-1]
        yield from lines.add_column(0, "movie", movies).filter(pc.invert(names_movie)).to_batches()


def read_netflix_titles(lines: Iterable[str]) -> Table:
    rows = [[*line.strip().split(",", 2), "", ""][:3] for line in lines if line.strip()]
    movies, years, titles = zip(*rows, strict=True)
    # A spreadsheet that saves the file again pads its rows with commas, or quotes the titles.
    unquoted = [re.sub(r'^"(.*,.*)"$', r"\1", title.rstrip(",")) for title in titles]
    batch = pa.record_batch({"movie": movies, "year": years, "title": unquoted})
    return Table("Netflix Prize", batch.schema.names, [batch])
