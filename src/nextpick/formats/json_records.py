"""JSON Lines, or one JSON document, parsed by DuckDB with every value kept as text."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.formats import table
from nextpick.formats.files import text_blocks
from nextpick.formats.table import Broken, Table, Workspace, quiet

LARGEST_DOCUMENT = 250_000_000
_MOST_KEYS, _DEEPEST = 1000, 8
_RECORDS = "read_json_objects($path, format=$format, ignore_errors=$lenient, maximum_object_size=$size)"
_TEXT = "VARCHAR"


def read_json(stream: IO[str], workspace: Workspace) -> Table:
    """Nested values stay nested. A line that is no record is counted as broken."""
    start = stream.tell()
    opening = stream.read(1 << 20).lstrip()
    stream.seek(start)
    is_lines = bool(re.search(r"^\{.*\}[ \t]*\n\s*\{", opening, re.MULTILINE)) and opening[0] != "["
    is_array = opening.startswith("[")
    path = workspace.new_folder() / "records"
    # DuckDB needs plain UTF-8, under a name with no wildcard.
    with path.open("w", encoding="utf-8", errors="surrogateescape") as copy:
        copy.writelines(text_blocks(stream) if is_lines else iter(lambda: stream.read(1 << 20), ""))
    size = 0 if is_lines or is_array else path.stat().st_size
    if size > LARGEST_DOCUMENT:
        raise NextpickError(
            f"It is one JSON object of over {LARGEST_DOCUMENT / 1e6:.0f} MB, which is the limit. "
            "Save it as JSON Lines."
        )
    parameters = {
        "path": str(path),
        "format": "newline_delimited" if is_lines else "array" if is_array else "unstructured",
        "lenient": is_lines,
        "size": max(size, 1 << 24),
    }
    shape: Any = {}
    query = f"SELECT json_structure(json) FROM {_RECORDS} GROUP BY 1 ORDER BY count(*) DESC, 1"
    for (one,) in workspace.database.execute(query, parameters).fetchall():
        if one and one.startswith("{"):
            shape = _merged(shape, json.loads(one))
    if not shape:
        raise NextpickError("It holds no JSON records.")
    shape, broken = _as_text(shape), Broken()
    if shape == _TEXT:
        raise NextpickError(f"Its records have over {_MOST_KEYS:,} different keys. Give each row a record.")
    return Table(
        "JSON Lines", list(shape), _batches(path, shape, parameters, broken, workspace), broken=broken
    )


def _batches(
    path: Path, shape: dict[str, Any], parameters: dict[str, Any], broken: Broken, workspace: Workspace
) -> Iterator[pa.RecordBatch]:
    query = f"SELECT if(starts_with(json::VARCHAR, '{{'), json_transform(json, $shape), NULL) FROM {_RECORDS}"
    # A connection of its own, as any other query would end this one.
    with quiet(workspace.database.cursor()) as cursor:
        result = cursor.sql(query, params=parameters | {"shape": json.dumps(shape)})
        done = 0
        for batch in result.to_arrow_reader(max(table.BATCH_ROWS // 10, 1)):
            records = batch.column(0)
            if records.null_count:
                first = done + records.is_null().index(True).as_py() + 1
                broken.add(f"Record {first:,} is not a whole JSON object.", records.null_count)
            done += len(records)
            yield pa.RecordBatch.from_struct_array(records.drop_null())
    path.unlink()


def _merged(known: Any, new: Any) -> Any:
    """A shape with the keys of both. Where they disagree, the one seen first, which is commoner, wins."""
    if isinstance(known, dict) and isinstance(new, dict):
        for key, value in new.items():
            known[key] = _merged(known.get(key), value)
        return known
    if isinstance(known, list) and isinstance(new, list):
        return [_merged(known[0], new[0])]
    return new if known in (None, "NULL") else known


def _as_text(shape: Any, depth: int = 0) -> Any:
    """The same shape with text for each value, or DuckDB would guess at dates and round long ids."""
    if isinstance(shape, list) and depth < _DEEPEST:
        return [_as_text(shape[0], depth + 1)]
    if isinstance(shape, dict) and depth < _DEEPEST and len(shape) <= _MOST_KEYS:
        # DuckDB cannot hold an empty key, or two that differ only in case.
        keys = {key.lower(): key for key in shape if key}
        return {key: _as_text(shape[key], depth + 1) for key in keys.values()} or _TEXT
    return _TEXT
