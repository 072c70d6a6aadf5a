"""A column of any type as text, and that text as ids or numbers.

Each distinct value of a batch is stored and parsed once, which is what lets 100 million rows fit.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.errors import NextpickError

LARGEST_EXACT_FLOAT = 2.0**53
_LARGEST_EXACT_FLOAT32 = 2.0**24
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
MISSING = pa.array(
    ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "<NA>", r"\N"]
)


def _encoded(array: pa.Array, is_often_unique: bool) -> pa.DictionaryArray:
    some = array[:20_000]
    # Looking for repeats among times that hardly have any would be most of the work.
    if is_often_unique and len(pc.unique(some)) > 0.95 * len(some):
        return pa.DictionaryArray.from_arrays(np.arange(len(array), dtype=np.int32), array, safe=False)
    return pc.dictionary_encode(array, null_encoding="encode")


def encoded_text(array: pa.Array, is_often_unique: bool = False) -> pa.DictionaryArray:
    """The values as trimmed text, with "" where there is none."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if pa.types.is_duration(array.type):
        array = pc.divide(
            array.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6
        )
    is_extension = isinstance(array, pa.ExtensionArray)  # such as Parquet's UUIDs
    encoded = _encoded(array.storage if is_extension else array, is_often_unique)
    values = encoded.dictionary
    if is_extension:
        values = pa.array(map(str, array.type.wrap_array(values).to_pylist()), pa.string())
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us"), safe=False)
    text = values.cast(pa.string())
    if pa.types.is_floating(values.type):
        exact = pc.less(pc.abs(values.cast(pa.float64())), LARGEST_EXACT_FLOAT)
        whole = pc.and_(exact, pc.equal(pc.floor(values), values))
        text = pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), text)
    text = pc.utf8_trim(text.fill_null(""), " \t\r\n\u00a0\u200b\ufeff")
    return pa.DictionaryArray.from_arrays(encoded.indices, text)


def role_text(role: str, name: str, arrays: list[pa.Array]) -> pa.DictionaryArray:
    """One batch of a role's column as text. Only time may come in several `arrays`."""
    if any(pa.types.is_nested(array.type) for array in arrays):
        raise NextpickError(f"Column '{name}' holds lists or records. Give each {role} a row of its own.")
    if (
        role != "price"
        and arrays[0].type == pa.float32()
        and (pc.max(arrays[0]).as_py() or 0) > _LARGEST_EXACT_FLOAT32
    ):
        raise NextpickError(
            f"The {role} column is float32, which has lost digits. Store it as int64 or text."
        )
    if len(arrays) == 1:
        return encoded_text(arrays[0], is_often_unique=role == "time")
    texts = (encoded_text(array).dictionary_decode() for array in arrays)
    date, *rest = (pc.if_else(pc.is_in(text, MISSING), None, text) for text in texts)
    # A date that is typed as a timestamp carries a clock of its own, usually midnight.
    date = pc.replace_substring_regex(date, r"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?Z?$", "")
    date = pc.replace_substring_regex(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    rest = [pc.replace_substring_regex(part, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3") for part in rest]
    return encoded_text(pc.binary_join_element_wise(date, *rest, " "))


def readable(array: pa.Array) -> pa.Array:
    """The array, or an empty one in place of values that have no text, such as pictures or intervals."""
    values = array.dictionary if pa.types.is_dictionary(array.type) else array
    if isinstance(values, pa.ExtensionArray) and pa.types.is_nested(values.storage.type):
        return pa.nulls(len(array))
    if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        try:
            return array.cast(pa.string())
        except pa.ArrowInvalid:
            return pa.nulls(len(array))
    return array


def one_array(texts: pd.Series | pd.Index) -> pa.Array:
    return pa.chunked_array(pa.array(texts)).combine_chunks().cast(pa.large_string())


def flags(verdicts: pa.Array) -> np.ndarray:
    return verdicts.fill_null(False).to_numpy(zero_copy_only=False)


def are_among(values: pa.Array, texts: pa.Array) -> np.ndarray:
    """Only values of a fitting length are looked up, which for times and long ids is none."""
    longest = max(len(text.encode()) for text in texts.to_pylist())
    held = flags(pc.less_equal(pc.binary_length(values), longest)).copy()
    held[held] = flags(pc.is_in(values.filter(held), texts))
    return held


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(values, pattern))


@dataclass(frozen=True)
class Cells:
    """Row i holds `values[codes[i]]`. Values may repeat, and every one of them is held by some row."""

    name: str
    values: pa.Array
    codes: np.ndarray
    removals: tuple[np.ndarray, ...] = ()

    @classmethod
    def join(cls, name: str, batches: list[pa.DictionaryArray]) -> Self:
        codes = np.empty(sum(map(len, batches)), np.int32)
        row = first_code = 0
        for batch in batches:
            np.add(batch.indices.to_numpy(), first_code, out=codes[row : row + len(batch)])
            row, first_code = row + len(batch), first_code + len(batch.dictionary)
        values = pa.concat_arrays([batch.dictionary.cast(pa.large_string()) for batch in batches])
        return cls(name, values, codes)

    @classmethod
    def of(cls, name: str, array: pa.Array) -> Self:
        return cls.join(name, [encoded_text(array)])

    def row_counts(self) -> np.ndarray:
        """How many rows hold each of `values`."""
        return np.bincount(self.codes, minlength=len(self.values))

    def blanked(self, unwanted_values: np.ndarray) -> Self:
        return replace(self, values=pc.if_else(unwanted_values, "", self.values))

    def among(self, texts: pa.Array) -> np.ndarray:
        held = are_among(self.values, texts)
        return held[self.codes] if held.any() else np.zeros(len(self.codes), bool)

    def missing(self) -> np.ndarray:
        return self.among(MISSING)

    def without(self, rows: np.ndarray) -> Self:
        codes = np.delete(self.codes, rows)
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        renumbered = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return type(self)(self.name, self.values.filter(used), renumbered, (*self.removals, rows))

    def _row_in_source(self, row: int) -> int:
        for removed in reversed(self.removals):
            row += int(np.searchsorted(removed - np.arange(len(removed)), row, side="right"))
        return row + 1

    def refuse(self, bad_values: np.ndarray, problem: str) -> None:
        """Stop at the first row whose value is flagged."""
        if bad_values.any():
            raise NextpickError(f"{self.first_of(bad_values)}, {problem}")

    def first_of(self, flagged_values: np.ndarray) -> str:
        rows = np.flatnonzero(flagged_values[self.codes])
        value = self.values[int(self.codes[rows[0]])].as_py()
        more = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        return f"Column '{self.name}' has {value[:80]!r} in data row {self._row_in_source(rows[0]):,}{more}"

    def ids(self) -> pd.Categorical:
        """The ids as written, except that 7.0 is 7, with categories in order of first appearance."""
        distinct, codes = self.distinct_ids()
        return pd.Categorical.from_codes(codes, pd.Index(distinct, dtype="str"), validate=False)

    def distinct_ids(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct ids, and each row's place among them, or -1."""
        is_missing = are_among(self.values, MISSING)
        values = pc.if_else(is_missing, None, self.values) if is_missing.any() else self.values
        if flags(pc.match_substring(values, ".")).any() or flags(pc.match_substring(values, "+")).any():
            self.refuse(
                matches(values, r"^\d([.,]\d+)?[eE]\+\d+$"),
                "an id that lost digits when it was stored as a decimal number. Export the column as text.",
            )
            # Among ids such as 1.5, the zero of 1.0 is part of the id.
            if not matches(values, r"^\d+\.\d*[1-9]").any():
                values = pc.replace_substring_regex(values, r"^(-?\d+)\.0+$", r"\1")
        distinct = pc.dictionary_encode(values)
        return distinct.dictionary, distinct.indices.fill_null(-1).to_numpy()[self.codes]

    def numbers(self, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Each of `values` as a number, int64 if they are all whole, and which are no number and so are 0."""
        with suppress(pa.ArrowInvalid):
            return self.values.cast(pa.int64()).to_numpy(), np.zeros(len(self.values), bool)
        text = pc.replace_substring_regex(pc.utf8_normalize(self.values, "NFKC"), "[ '\u2019]", "")
        text = pc.replace_substring(text, "\u2212", "-")
        mark, grouping = (",", ".") if (decimal or self._decimal_mark(text)) == "comma" else (".", ",")
        grouped = pc.match_substring_regex(text, rf"^[+-]?\d{{1,3}}([{grouping}]\d{{3}})+([{mark}]\d*)?$")
        text = pc.if_else(grouped, pc.replace_substring(text, grouping, ""), text)
        text = pc.replace_substring(text, mark, ".")
        bad = ~matches(text, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?$")
        text = pc.if_else(bad, "0", text)
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64()).to_numpy(), bad
        return text.cast(pa.float64()).to_numpy(), bad

    def amounts(self, decimal: str | None) -> np.ndarray:
        """Each row's price or quantity, without any currency, and NaN where it has none."""
        text = pc.replace_substring_regex(
            self.values, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"
        )  # as accounts write it
        text = pc.replace_substring_regex(text, r"\p{Sc}|^\p{L}{1,3}\.? ?|\p{L}{1,3}\.?$", "")
        numbers, bad = replace(self, values=text).numbers(decimal or _evident_mark(text) or "point")
        return np.where(bad, np.nan, numbers)[self.codes]

    def _decimal_mark(self, text: pa.Array) -> str:
        mark = _evident_mark(text)
        if mark is None:
            self.refuse(
                matches(text, _MAYBE_THOUSANDS),
                "whose comma may mark decimals or thousands. "
                "Set reading.decimal=comma or reading.decimal=point.",
            )
        return mark or "point"


def _evident_mark(text: pa.Array) -> str | None:
    if (matches(text, r"^[^,]*,\d+ ?$|\.\d{3}\.") & ~matches(text, _MAYBE_THOUSANDS)).any():
        return "comma"
    return "point" if matches(text, r"\.\d+$|,\d{3},").any() else None
