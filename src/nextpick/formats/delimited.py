"""Delimited text, with every value kept as text. Arrow parses it, once any odd lines are mended."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nextpick.formats import table
from nextpick.formats.cells import matches
from nextpick.formats.files import LONGEST_LINE
from nextpick.formats.names import HEADER_SEARCH_ROWS, filled, find_start
from nextpick.formats.table import Broken, Table, Workspace, skipped_above_table

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_MOVIELENS_SEPARATOR, _IN_ITS_PLACE = "::", "\x1f"
_UNDECODED = re.compile("[\udc80-\udcff]")
_BATCH_BYTES = 1 << 26


def read_delimited(blocks: Iterator[str], workspace: Workspace) -> Table:
    *lines, rest = (next(blocks, "").removesuffix("\n") + "\n").split("\n", HEADER_SEARCH_ROWS)
    chosen = _SEPARATORS.get(workspace.reading.separator or "")
    if chosen and workspace.reading.first_log and not all(chosen in line for line in lines[:1] + lines[-1:]):
        chosen = None  # it was the first log's, and this file is written another way
    roughly_split = [re.split(re.escape(chosen) if chosen else "::|[,;\t|]", line) for line in lines]
    start, has_header = find_start(roughly_split, workspace.expected_names)
    if has_header:
        _join_wrapped_header(lines, start)
    content = [_UNDECODED.sub("?", line) for line in lines[start:] if line.strip(',;|" \t')]
    if not content:
        return Table("CSV", [], [])
    # A header shows the separator more surely than rows that hold decimal commas or lists.
    separator = chosen or _separator(content[:1] if has_header else content, workspace)
    kind = {"\t": "TSV", _MOVIELENS_SEPARATOR: "MovieLens"}.get(separator, "CSV")
    rows = [next(_splittings(line, separator)) for line in content]
    usual_width = sorted(map(len, rows))[len(rows) // 2]
    names = rows[0] if has_header else max((row for row in rows if len(row) <= usual_width), key=filled)
    if not any(filled(row[len(names) :]) for row in rows):  # rows end with a separator, unlike the header
        names = names + [""] * (usual_width - len(names))
    skipped = start + has_header
    parser = _Parser(separator, len(names), skipped)
    batches = parser.batches(chain(["".join(f"{line}\n" for line in lines[skipped:]) + rest], blocks))
    return Table(
        kind, [name.strip() for name in names], batches, has_header, skipped_above_table(start), parser.broken
    )


def _join_wrapped_header(lines: list[str], start: int) -> None:
    """A spreadsheet's heading may hold line breaks. Blank lines take their place, to keep the numbering."""
    for end in range(start + 1, min(start + 5, len(lines)) + 1):
        joined = " ".join(lines[start:end])
        if joined.count('"') % 2 == 0:
            lines[start:end] = [joined] + [""] * (end - start - 1)
            return
        if not re.search(r'(^|[,;\t|])"[^"]*$', joined):
            return


def _separator(lines: list[str], workspace: Workspace) -> str:
    if re.match(r"\w+::", lines[0]):
        return _MOVIELENS_SEPARATOR
    if sum("\t" in line for line in lines) > 0.9 * len(
        lines
    ):  # unlike commas, tabs are not typed into values
        return "\t"
    sample = workspace.new_folder() / "sample"
    sample.write_text("".join(f"{line[:100_000]}\n" for line in lines), encoding="utf-8")
    query = """SELECT Delimiter FROM sniff_csv(?, all_varchar=true, quote='"', ignore_errors=true)"""
    return workspace.database.execute(query, [str(sample)]).fetchall()[0][0]


def _splittings(line: str, separator: str) -> Iterator[list[str]]:
    """The ways to split one line, from the strictest reading of its quotes to taking them as plain text."""
    if '"' in line and separator not in (_MOVIELENS_SEPARATOR, _IN_ITS_PLACE):
        for escape in (None, "\\"):
            with suppress(csv.Error):
                yield next(
                    csv.reader(
                        [line], delimiter=separator, escapechar=escape, skipinitialspace=True, strict=True
                    )
                )
        if line.count('"') < 200:  # the search below takes time in the square of this
            mark = re.escape(separator)
            fields = re.findall(rf' *"(.*?)" *{mark}|([^{mark}]*){mark}', line + separator)
            yield [quoted.replace('""', '"') or bare for quoted, bare in fields]
    yield line.split() if separator == " " else line.split(separator)


class _Parser:
    """Each line is one row, unless a quoted value rightly runs on. So a stray quote swallows nothing."""

    def __init__(self, separator: str, width: int, lines_above: int) -> None:
        self.quoting = separator != _MOVIELENS_SEPARATOR
        self.separator = separator if self.quoting else _IN_ITS_PLACE
        self.width, self.lines_above, self.broken = width, lines_above, Broken()
        mark = f"\\x{ord(self.separator):02x}"
        bare = rf'(?: *[^{mark}" \n][^{mark}\n]*| *)' if self.separator != " " else r'[^" \n][^ \n]*'
        value = rf'(?:"(?:[^"]|"")*"|{bare})' if self.quoting else f"[^{mark}]*"
        self.whole_row = rf"^{value}(?:{mark}{value}){{{width - 1}}}$" if width <= 500 else "^$"
        quoted = r'"(?:[^"]++|"")*+'
        self.leading_values = re.compile(rf'(?:(?: *{quoted}"|[^{mark}\n"][^{mark}\n]*+|){mark})*+')
        self.last_value = re.compile(rf'(?: *{quoted}"|[^{mark}\n"][^{mark}\n]*+|)(?=\n)')
        self.open_value = re.compile(rf" *{quoted}\Z")

    def batches(self, blocks: Iterator[str]) -> Iterator[pa.RecordBatch]:
        """Large batches, as each distinct value is stored once for each."""
        pending: list[pa.RecordBatch] = []
        rows = 0
        for parsed in self._parsed_blocks(blocks):
            pending += parsed.to_batches()
            rows += parsed.num_rows
            if self.broken.count > 10_000:
                self.broken.refuse_many(rows)
            if (
                sum(map(len, pending)) >= table.BATCH_ROWS
                or sum(part.nbytes for part in pending) > _BATCH_BYTES
            ):
                yield pa.concat_batches(pending)
                pending = []
        if pending:
            yield pa.concat_batches(pending)

    def _parsed_blocks(self, blocks: Iterator[str]) -> Iterator[pa.Table]:
        unfinished = ""
        for block in chain(blocks, [None]):
            text = unfinished + (block or "")
            text = text if self.quoting else text.replace(_MOVIELENS_SEPARATOR, _IN_ITS_PLACE)
            parsed, unfinished = None, ""
            if '"' not in text or not self.quoting:
                with suppress(pa.ArrowInvalid, UnicodeEncodeError):
                    parsed = self._parsed(text, is_quoted=False)
            if parsed is None:
                mended, unfinished = self._mended(
                    text.removesuffix("\n") + "\n", more_follows=block is not None
                )
                parsed = self._parsed(mended, is_quoted=self.quoting)
            self.lines_above += text.count("\n") - unfinished.count("\n")
            yield parsed

    def _parsed(self, text: str, is_quoted: bool) -> pa.Table:
        content, names = text.encode() or b"\n", [str(position) for position in range(self.width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, quote_char=is_quoted and '"', newlines_in_values=is_quoted
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _mended(self, text: str, more_follows: bool) -> tuple[str, str]:
        """The text with every row well formed, and any end of it that opens a value for the next block."""
        lines = text.split("\n")[:-1]
        try:
            odd = ~matches(pa.array(lines, pa.string()), self.whole_row)
        except UnicodeEncodeError:
            odd = np.ones(len(lines), bool)
        if not odd.any():
            return text, ""
        starts, done = [0, *accumulate(len(line) + 1 for line in lines)], 0
        for number in np.flatnonzero(odd).tolist():
            if number < done or not lines[number]:
                continue
            done, start = number + 1, starts[number]
            if self.quoting and '"' in lines[number]:
                last = self.leading_values.match(text, start).end()  # type: ignore[union-attr]
                if more_follows and len(text) - start < LONGEST_LINE and self.open_value.match(text, last):
                    return "\n".join(lines[:number]), text[start:]
                if record := self.last_value.match(text, last):
                    spanned = text[start : record.end()].split("\n")
                    if len(spanned) > 1 and not self._are_rows(spanned):
                        done = number + len(spanned)
                        lines[number:done] = ["\n".join(spanned)] + [""] * (len(spanned) - 1)
            lines[number] = self._row(lines[number], self.lines_above + number + 1)
        return "\n".join(lines), ""

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether the lines between two quotes are rows in their own right, rather than one long value."""
        rows = [
            row for row in (line.split(self.separator) for line in lines if line) if len(row) == self.width
        ]
        if len(rows) < 2 or len(rows) < 0.8 * sum(map(bool, lines)):
            return False
        # Prose has commas too, but not the numbers of the row above in the same places.
        digits = [[bool(re.search(r"\d", cell)) and '"' not in cell for cell in row] for row in rows[:2]]
        return self.separator == "\t" or len(rows) > 3 or any(a and b for a, b in zip(*digits, strict=True))

    def _row(self, line: str, number: int) -> str:
        """The line well formed, or nothing if it is broken. A short row lacks its last values."""
        if _UNDECODED.search(line):
            self.broken.add(
                f"Line {number:,} is in another encoding. Set reading.encoding, or save it as UTF-8."
            )
            return ""
        fitting = None
        for values in _splittings(line, self.separator):
            if len(values) >= self.width and not filled(values[self.width :]):
                fitting = values[: self.width]
                break
            if len(values) < self.width and fitting is None:
                fitting = values + [""] * (self.width - len(values))
        if fitting is None:
            self.broken.add(f"Line {number:,} has more than {self.width} values: {line[:80]!r}.")
            return ""
        quoted = ('"' + value.replace('"', '""') + '"' for value in fitting)
        return self.separator.join(quoted if self.quoting else fitting)
