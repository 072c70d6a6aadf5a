"""A table of the lists that a shop shows today: for each item's page, for each user, or for everyone."""

from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.formats.cells import Cells, encoded_text, matches, role_text
from nextpick.formats.lists import WRITTEN_LIST, list_text, split_lists
from nextpick.formats.names import has_word, names_items, proposed, rank, words
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, FirstLog, Reading
from nextpick.formats.sample import Sample
from nextpick.formats.sources import Source, workspace_for
from nextpick.formats.table import Table
from nextpick.formats.tables import Schema, read_tables

LONGEST_LIST = 100  # later places are dropped, as no measure reaches them
_LISTED = (
    r"recommend\w*|recs?|recos?|related|similar|suggest\w*|shown|target|linked|upsells?|cross ?sells?|also"
)
_PAGE = "source|page|seed|anchor|viewed"
_PLACE, _SCORE = "rank|ranking|position|pos|slot|place|order|priority", "score|weight|similarity"
_ABOUT = f"{_PLACE}|{_SCORE}|titles?|names?|reasons?|type|categor(y|ies)|price|url|at|date|time"
_HEADINGS = FirstLog(columns={"shown": ["recommended", "recommendations", "related", "target", "rank"]})
_SCHEMA = Schema(roles=(), required=(), published_names=(), usual_name="lists", layout=lambda first_row: None)
_ADVICE = "Name the columns item or user, recommended, and rank."

Roles = dict[str, list[int]]


def read_shown_lists(source: Source, reading: Reading = USUAL_READING) -> pd.DataFrame:
    """One row for each listed item: `page` or `user` or neither, `item`, and its `place`, counted from 0.

    The table may have a row for each listed item, a column for each place, or a whole list in one cell.
    """
    parts: list[pd.DataFrame] = []

    def consume(table: Table, roles: Roles) -> None:
        rows = 0
        for batch in table.batches:
            parts.extend(_rows(batch, table.names, roles, reading))
            rows += len(batch)
        table.broken.refuse_many(rows)

    # The other options describe the log, which is another file.
    own = Reading(encoding=reading.encoding, decimal=reading.decimal, first_log=_HEADINGS)
    with workspace_for(source, USUAL_COLUMNS, own) as workspace:
        read_tables(source, _SCHEMA, workspace, _roles, consume)
        if not sum(map(len, parts)):
            raise NextpickError("It lists no items.")
        listed = pd.concat(parts, ignore_index=True)
        if (listed["page"].notna() & listed["user"].notna()).any():
            raise NextpickError(
                "A row names both an item's page and a user. Give each list only one of them."
            )
        general = listed[listed["page"].isna() & listed["user"].isna()].drop_duplicates()
        if general["item"].duplicated().any():
            raise NextpickError(f"It has several lists, and does not say whose each is. {_ADVICE}")
        return _placed(listed)


def _roles(table: Table, sample: Sample) -> Roles:
    names = sample.names

    def named(pattern: str, among: list[int]) -> list[int]:
        return [at for at in among if has_word(names[at], pattern)]

    if not table.has_header:
        raise NextpickError(f"It has no header, so its columns could be read either way. {_ADVICE}")
    everything = list(range(len(names)))
    ids = [at for at in everything if at not in named(_ABOUT, everything)]
    users = list(proposed(names, "user", ids))[:1]
    ids = [at for at in ids if at not in users]
    listed, pages = named(_LISTED, ids), named(_PAGE, ids)
    items = [
        at
        for at in ids
        if at not in listed + pages and (rank(names[at], "item") is not None or names_items(names[at]))
    ]
    pages = [at for at in pages if at not in listed]
    listed, pages = (listed, pages or items) if listed else (items, pages)
    numbers = [words(names[at])[-1] for at in listed]
    if len(listed) > 1 and all(map(str.isdigit, numbers)):
        listed = [at for _, at in sorted(zip(map(int, numbers), listed, strict=True))]
    elif len(listed) != 1:
        raise NextpickError(
            f"Could not tell which column holds the listed items. {table.names_seen} {_ADVICE}"
        )
    if len(pages) > 1:
        raise NextpickError(f"Either '{names[pages[0]]}' or '{names[pages[1]]}' could be the page. {_ADVICE}")
    _refuse_unnamed_owner(sample, [at for at in ids if at not in listed] if not pages + users else [])
    numeric = [at for at in everything if sample.is_numbers(at)]
    places, scores = named(_PLACE, numeric)[:1], named(_SCORE, numeric)[:1]
    return {"item": listed, "page": pages, "user": users, "place": places, "score": [] if places else scores}


def _refuse_unnamed_owner(sample: Sample, others: list[int]) -> None:
    """Many lists must not run together as one list for everyone."""
    for at in (at for at in others if sample.distinct(at) > 1):
        raise NextpickError(f"Could not tell whether '{sample.names[at]}' holds items or users. {_ADVICE}")


def _rows(batch: pa.RecordBatch, names: list[str], roles: Roles, reading: Reading) -> list[pd.DataFrame]:
    def cells(role: str) -> Cells:
        if not roles[role]:
            return Cells.of(role, pa.nulls(len(batch)))
        at = roles[role][0]
        return Cells.join(names[at], [role_text(role, names[at], [batch.column(at)])])

    owners = pd.DataFrame({role: cells(role).ids().astype("str") for role in ("page", "user")})
    order = cells("place" if roles["place"] else "score")
    values, unreadable = order.numbers(reading.decimal)
    is_blank = Cells(order.name, order.values, np.arange(len(values))).missing()
    order.refuse(unreadable & ~is_blank, "which is not a number.")
    owners["order"] = np.where(is_blank, np.inf, values if roles["place"] else -values)[order.codes]
    parts, is_row_a_list = [], len(roles["item"]) == 1 and not owners.duplicated(["page", "user"]).any()
    for at in roles["item"]:
        rows, items = _items(names[at], batch.column(at), is_row_a_list)
        parts.append(owners.take(rows).assign(item=items.astype("str")).dropna(subset="item"))
    return parts


def _items(name: str, column: pa.Array, is_row_a_list: bool) -> tuple[np.ndarray, pd.Categorical]:
    """Each listed item, and its row. Where a list has several rows, a comma is part of an id."""
    is_nested = pa.types.is_nested(column.type)
    cells = Cells.join(name, [list_text(column) if is_nested else encoded_text(column)])
    if not (is_nested or is_row_a_list or matches(cells.values, WRITTEN_LIST).any()):
        return np.arange(len(column)), cells.ids()
    lists = split_lists(cells)
    lists = [lists[code] for code in cells.codes]
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return rows, Cells.of(name, pa.array(chain.from_iterable(lists), pa.string())).ids()


def _placed(listed: pd.DataFrame) -> pd.DataFrame:
    listed = listed.sort_values("order", kind="stable").drop_duplicates(["page", "user", "item"])
    places = listed.groupby(["page", "user"], dropna=False).cumcount()
    listed = listed.drop(columns="order").assign(place=places)[places < LONGEST_LIST]
    return listed.sort_values(["page", "user", "place"], ignore_index=True)
