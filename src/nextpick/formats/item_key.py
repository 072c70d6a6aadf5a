"""The column on which an item table joins its log: the one that holds the log's ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.errors import NextpickError
from nextpick.formats.cells import Cells, flags, one_array
from nextpick.formats.names import BY_LABEL, has_word, leaf, names_an_id, plain, proposed, two_readings

LEAST_MATCH = 0.2
_OF_SOMETHING_ELSE = (
    "category|categories|genre|brand|user|customer|seller|store|shop|vendor|author|group|type"
)


@dataclass(frozen=True)
class Logged:
    """A log's item column, and what the log calls it."""

    items: pd.Series
    name: str = ""
    learned: Sequence[str] = ()  # in an update, the items that the model has
    takes_any: bool = False  # whether the table may hold new items alone, however many

    @cached_property
    def rows(self) -> np.ndarray:
        return np.bincount(self.items.array.codes)

    def share_in(self, ids: pa.Array) -> float:
        """The share of the log's items, or of its rows if that is more, that are among these."""
        held = flags(pc.is_in(one_array(self.items.cat.categories), ids))
        return float(max(held.mean(), self.rows[held].sum() / self.rows.sum()))


def named_keys(names: list[str], logged: Logged | None) -> list[int]:
    """The columns whose names propose them, best first."""
    as_in_log = [at for at, name in enumerate(names) if logged and plain(name) == plain(leaf(logged.name))]
    ranks = proposed(names, "item")
    bare = [at for at, name in enumerate(names) if plain(leaf(name)) == "id"]
    by_name = [at for at in ranks if ranks[at] < BY_LABEL]
    return list(dict.fromkeys([*as_in_log, *by_name, *bare, *ranks]))


def matching_key(columns: dict[int, Cells], names: list[str], logged: Logged) -> int | None:
    """Ids that run 1, 2, 3 match any such column by chance, so names still count among good matches."""
    named = [at for at in named_keys(names, logged) if at in columns]
    others = [
        at
        for at, cells in columns.items()
        if at not in named and not has_word(names[at], _OF_SOMETHING_ELSE) and _could_be_key(cells)
    ]
    for candidates in (named, others):
        shares = {at: logged.share_in(_as_ids(columns[at])) for at in candidates}
        if good := [at for at in candidates if shares[at] >= 0.5]:
            best, *rivals = good
            is_as_in_log = plain(names[best]) == plain(leaf(logged.name))
            for rival in rivals:
                is_better = shares[rival] > shares[best] + 0.05
                is_level = shares[rival] >= shares[best] and not is_as_in_log and _is_unique(columns[rival])
                if (is_better or is_level) and _differ(columns[best], columns[rival]):
                    raise two_readings("id that the log uses", names[best], names[rival], "item_key")
            return best
    return max(named, key=lambda at: logged.share_in(_as_ids(columns[at])), default=None)


def _as_ids(cells: Cells) -> pa.Array:
    return pc.replace_substring_regex(cells.values, r"^(-?\d+)\.0+$", r"\1")


def _is_unique(cells: Cells) -> bool:
    return len(pc.unique(cells.values)) >= 0.9 * len(cells.codes)


def _could_be_key(cells: Cells) -> bool:
    is_row_number = plain(cells.name) in ("", "index", "unnamed0", "row", "rank", "position")
    is_text = not pc.all(pc.match_substring_regex(cells.values[:100], r"^[\d.,-]{0,5}$")).as_py()
    is_measure = has_word(cells.name, "price|cost|stock|count|quantity|weight|year")
    return not is_row_number and (
        names_an_id(cells.name) or is_text or (_is_unique(cells) and not is_measure)
    )


def _differ(first: Cells, second: Cells) -> bool:
    return bool(
        flags(pc.not_equal(*(_as_ids(cells).take(cells.codes) for cells in (first, second)))).mean() > 0.1
    )


def refuse_poor_match(ids: pd.Series, key: str, logged: Logged, is_update: bool) -> None:
    """Another catalogue's items would fill the lists."""
    share = logged.share_in(one_array(ids))
    known = logged.items.cat.categories
    # An update may describe only the items that have changed, or a few that are new.
    is_partial = (ids.isin(known) | ids.isin(logged.learned)).mean() >= 0.5 or len(ids) < LEAST_MATCH * len(
        logged.learned
    )
    if share >= LEAST_MATCH or logged.takes_any or (is_update and is_partial):
        return
    strangers = known[~known.isin(ids)]
    held = f"only {len(known) - len(strangers):,}" if len(strangers) < len(known) else "none"
    raise NextpickError(
        f"The item table holds {held} of the log's {len(known):,} items. "
        f"The log has ids such as {strangers[0]!r}, "
        f"and the table's '{key}' has ids such as {ids.iloc[0]!r}. "
        "Give the table that belongs to this log, or name its column of ids with columns.item_key=NAME."
    )
