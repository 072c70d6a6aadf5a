"""Cells that hold several names, such as an item's categories, however they are written."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.vocabulary import as_id
from nextpick.formats.cells import Cells, encoded_text, matches
from nextpick.formats.nested import is_list

JOINT = "\x1f"  # between the names of a list, while it is held as text
WRITTEN_LIST = r"^\[.*\]$"
_NO_NAME = {"", "(no genres listed)", "unknown", "na", "n/a", "nan", "null", "none", "\\n"}
_NAME_KEYS = ("name", "title", "label", "value", "description", "slug")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def list_text(array: pa.Array) -> pa.DictionaryArray:
    """A column of lists, of names or of records, as text that `split_lists` takes apart again."""
    if is_list(array.type) and pa.types.is_string(array.type.value_type) and not array.flatten().null_count:
        joined = pc.binary_join(array.cast(pa.list_(pa.string())), JOINT)
    else:
        joined = pa.array([JOINT.join(_names_in(cell)) for cell in array.to_pylist()], pa.string())
    return encoded_text(pc.binary_join_element_wise(joined, "", JOINT))


def split_lists(cells: Cells) -> list[list[str]]:
    """The names in each of `cells.values`."""
    is_bare = ~matches(cells.values, rf"{WRITTEN_LIST}|{JOINT}|^\{{.*\}}$|^{_QUOTED}(, *{_QUOTED})*$")
    bare = cells.values.filter(is_bare)
    # Where pipes separate categories, a comma is part of a name such as "Toys, Games".
    fallback = " " if cells.name.endswith(":token_seq") else "|"
    separator = next((mark for mark in "|;," if matches(bare, re.escape(mark)).any()), fallback)
    return [
        list(dict.fromkeys(name for name in map(str.strip, names) if name.lower() not in _NO_NAME))
        for text, plain in zip(cells.values.to_pylist(), is_bare.tolist(), strict=True)
        for names in [text.split(separator) if plain else _written(text)]
    ]


def _written(text: str) -> list[str]:
    """A list as JSON, Python, numpy or PostgreSQL writes it."""
    if JOINT in text:
        return text.split(JOINT)
    with suppress(ValueError, RecursionError):
        return _names_in(json.loads(text))
    if "{" in text and ":" in text and len(text) < 100_000:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _names_in(ast.literal_eval(text))  # which builds plain values and runs nothing
    inner = (
        text.replace("[", "").replace("]", "")
        if text.startswith("[[")
        else text[1:-1]
        if text[0] in "[{"
        else text
    )
    names = re.findall(rf"{_QUOTED}(?=\s*(?:,|$)|\s+['\"])|[^,\s][^,]*", inner)
    return [re.sub(r"\\(.)", r"\1", name[1:-1]) if re.fullmatch(_QUOTED, name) else name for name in names]


def _names_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        by_key = {str(key).lower(): inner for key, inner in value.items() if inner is not None}
        named = [by_key[key] for key in _NAME_KEYS if key in by_key][:1]
        texts = [inner for inner in by_key.values() if isinstance(inner, str) and not inner.isdigit()]
        return _names_in(named or texts or list(by_key.values())[:1])
    if isinstance(value, list | tuple | set):
        return [name for element in value for name in _names_in(element)]
    return [] if value is None else [as_id(value)]
