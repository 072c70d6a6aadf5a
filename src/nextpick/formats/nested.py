"""Opening the records and lists inside a table's columns, whether it came as JSON, Parquet or a DataFrame."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.cells import encoded_text, flags
from nextpick.formats.names import leaf, names_items, plain
from nextpick.formats.table import Table, Workspace

Columns = dict[str, pa.Array]
Step = Callable[[Columns], Columns]
# The names of the columns that could be what each row must have, such as its item.
Wanted = Callable[[list[str]], list[str]]
SEQUENCE_NUMBER = "(row of the list)"
_MOST_KEYS = 200


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def open_nested(table: Table, wanted: Wanted, as_sequences: bool, workspace: Workspace) -> None:
    """Give each field a column, and each element of the list that holds the wanted column a row.

    The first rows decide the steps, and every batch then takes the same ones.
    """
    first = table.peek()
    if first is None or not any(pa.types.is_nested(column.type) for column in first):
        return
    names, steps = table.names, []
    columns = dict(zip(names, first.columns, strict=True))
    while step := _next_step(columns, wanted, as_sequences):
        steps.append(step)
        columns = step(columns)

    def opened(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            columns = dict(zip(names, batch.columns, strict=True))
            for step in steps:
                columns = step(columns)
            if SEQUENCE_NUMBER in columns:
                columns[SEQUENCE_NUMBER] = pc.add(columns[SEQUENCE_NUMBER], workspace.sequences)
                workspace.sequences = columns[SEQUENCE_NUMBER][-1].as_py()
            yield pa.record_batch(columns)

    table.names, table.batches = list(columns), opened(iter(table.batches))


def _next_step(columns: Columns, wanted: Wanted, as_sequences: bool) -> Step | None:
    for name, column in columns.items():
        if pa.types.is_struct(column.type):
            return partial(_with_fields, name)
        if as_sequences and (keys := _keys(column)):
            return partial(_with_keys, name, keys)
    lists = [name for name, column in columns.items() if is_list(column.type)]
    single = wanted([name for name in columns if name not in lists])
    for name in (name for name in lists if pa.types.is_struct(columns[name].type.value_type)):
        inner = wanted(_paths(name, columns[name].type))
        if inner and not single:
            return partial(_with_rows, [name])
        # A purchase lists its products, where a view has just one.
        if inner and as_sequences and _never_both(columns[single[0]], columns[name]):
            return partial(_with_rows_filling, name, inner[0], single[0])
    sequences = [name for name in lists if not pa.types.is_nested(columns[name].type.value_type)]
    if as_sequences and not single and (items := wanted(sequences) or list(filter(names_items, sequences))):
        lengths = _lengths(columns[items[0]])
        alongside = [name for name in sequences if (_lengths(columns[name]) == lengths).all()]
        return partial(_with_sequences, items[0], alongside)
    return None


def _paths(name: str, kind: pa.DataType) -> list[str]:
    if is_list(kind):
        if not pa.types.is_nested(kind.value_type) and names_items(leaf(name)):
            return [f"{name}.item"]
        return _paths(name, kind.value_type)
    if pa.types.is_struct(kind):
        return [path for field in kind for path in _paths(f"{name}.{field.name}", field.type)]
    return [name]


def _lengths(column: pa.Array) -> np.ndarray:
    return pc.list_value_length(column).fill_null(0).to_numpy()


def _never_both(single: pa.Array, listed: pa.Array) -> bool:
    has_list = _lengths(listed) > 0
    return bool(has_list.any() and not flags(single.is_valid())[has_list].any())


def _replaced(columns: Columns, name: str, new: Columns) -> Columns:
    return {
        key: value for old in columns for key, value in (new if old == name else {old: columns[old]}).items()
    }


def _with_fields(name: str, columns: Columns) -> Columns:
    fields = zip(columns[name].type, columns[name].flatten(), strict=True)
    return _replaced(columns, name, {f"{name}.{field.name}": values for field, values in fields})


def _pairs(column: pa.Array) -> pa.Array | None:
    """A map, or a list of records that each hold a key and its value, as such a list."""
    if pa.types.is_map(column.type):
        return column.cast(
            pa.list_(pa.struct([("key", column.type.key_type), ("value", column.type.item_type)]))
        )
    if is_list(column.type) and pa.types.is_struct(column.type.value_type):
        fields = {field.name for field in column.type.value_type}
        if fields in ({"key", "value"}, {"name", "value"}):
            return column
    return None


def _key_texts(entries: pa.StructArray) -> pa.Array:
    return entries.field(1 - entries.type.get_field_index("value")).cast(pa.string())


def _keys(column: pa.Array) -> list[str]:
    pairs = _pairs(column)
    return (
        [] if pairs is None else pc.unique(_key_texts(pairs.flatten())).drop_null()[:_MOST_KEYS].to_pylist()
    )


def _with_keys(name: str, keys: list[str], columns: Columns) -> Columns:
    pairs = _pairs(columns[name])
    assert pairs is not None
    entries = pairs.flatten()
    rows, entry_keys = np.repeat(np.arange(len(pairs)), _lengths(pairs)), _key_texts(entries)
    values = entries.field("value")
    if pa.types.is_struct(values.type):  # one field for each type of value, of which one is set
        single = [part for part in values.flatten() if not pa.types.is_nested(part.type)]
        values = pc.coalesce(*(part.cast(pa.string()) for part in single), pa.nulls(len(values), pa.string()))
    new = {}
    for key in keys:
        entry, held = np.full(len(pairs), -1), np.flatnonzero(flags(pc.equal(entry_keys, key)))
        entry[rows[held]] = held
        new[f"{name}.{key}"] = values.take(pa.array(entry, mask=entry < 0))
    return _replaced(columns, name, new)


def _with_rows(names: list[str], columns: Columns) -> Columns:
    """A row for each element of the first of these lists. An empty list still has a row, to be counted."""
    counts = np.maximum(_lengths(columns[names[0]]), 1)
    rows = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]

    def spread(name: str) -> pa.Array:
        if name not in names:
            return columns[name].take(rows)
        lengths = _lengths(columns[name])
        entry = pa.array((np.cumsum(lengths) - lengths)[rows] + place, mask=place >= lengths[rows])
        return columns[name].flatten().take(entry)

    return {name: spread(name) for name in columns}


def _with_rows_filling(name: str, inner_item: str, outer_item: str, columns: Columns) -> Columns:
    """The list's fields also fill the gaps in the columns of the same names."""
    columns = _with_fields(name, _with_rows([name], columns))
    outer = {plain(leaf(key)): key for key in columns if not key.startswith(f"{name}.")}
    for key in [key for key in columns if key.startswith(f"{name}.")]:
        twin = outer_item if key == inner_item else outer.get(plain(leaf(key)))
        if twin and not any(pa.types.is_nested(columns[each].type) for each in (key, twin)):
            own, listed = (encoded_text(columns[each]).dictionary_decode() for each in (twin, key))
            columns[twin] = pc.if_else(pc.equal(own, ""), listed, own)
            del columns[key]
    return columns


def _with_sequences(name: str, alongside: list[str], columns: Columns) -> Columns:
    numbered = columns | {SEQUENCE_NUMBER: pa.array(np.arange(1, len(columns[name]) + 1))}
    columns = _with_rows([name, *alongside], numbered)
    # The lists' names are plurals, and each row now holds one value.
    return {
        (
            f"{key}.item"
            if key == name
            else f"{key}.{leaf(key).removesuffix('s')}"
            if key in alongside
            else key
        ): value
        for key, value in columns.items()
    }
