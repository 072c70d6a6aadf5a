"""Did the lists help? Events are attributed to lists, and the two arms of a trial are compared."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.intervals import Estimate, estimate
from nextpick.journal.records import DAY, SECOND, Entry, ShownList
from nextpick.journal.store import Journal

_NUMBERS = {"time", "received", "number", "is_challenger"}
_KINDS = ("click", "cart", "purchase", "rating")

# An event that names its list belongs to it. Any other belongs to the latest list of the day before it that
# showed the item to the same session or user.
_BY_VISITOR = f"""
WITH shown AS (
    SELECT *, coalesce('u' || person, 's' || session) AS visitor FROM lists WHERE visitor IS NOT NULL
), acts AS (
    SELECT number, kind, received, session, item, list_id,
        left(sha256(regexp_replace("user", '^(-?[0-9]+)[.]0+$', '\\1')), 32) AS person
    FROM entries WHERE kind IN {_KINDS}
), offers AS (
    SELECT list_id, time, session, person, unnest(from_json(items, '["VARCHAR"]')) AS item FROM shown
), matches AS (
    SELECT number, kind, received, offers.list_id, offers.time FROM (FROM acts WHERE list_id IS NULL) AS acts
    ASOF JOIN offers ON acts.session = offers.session AND acts.item = offers.item AND received > offers.time
    UNION ALL
    SELECT number, kind, received, offers.list_id, offers.time FROM (FROM acts WHERE list_id IS NULL) AS acts
    ASOF JOIN offers ON acts.person = offers.person AND acts.item = offers.item AND received > offers.time
), attributed AS (
    SELECT kind, list_id FROM acts WHERE list_id IS NOT NULL
    UNION ALL
    SELECT kind, arg_max(list_id, time) FROM matches WHERE received - time <= {DAY} GROUP BY number, kind
), by_list AS (
    SELECT list_id, {", ".join(f"bool_or(kind = '{kind}') AS {kind}" for kind in _KINDS)}
    FROM attributed GROUP BY list_id
)
SELECT is_challenger, count(*) AS lists, min(time) AS first, max(time) AS last,
    list(DISTINCT model_id) AS models, {", ".join(f"count(*) FILTER ({kind}) AS {kind}" for kind in _KINDS)}
FROM shown LEFT JOIN by_list USING (list_id)
WHERE trial IS NOT DISTINCT FROM $trial AND time >= $since AND route = coalesce($route, route)
GROUP BY is_challenger, visitor ORDER BY first
"""


@dataclass(frozen=True)
class ArmOutcome:
    """`rates` are the shares of lists that led to an event of each kind."""

    models: list[str]
    visitors: int
    lists: int
    rates: dict[str, Estimate]


@dataclass(frozen=True)
class Outcomes:
    trial: str | None
    period: tuple[datetime, datetime]
    arms: dict[str, ArmOutcome]

    @property
    def differences(self) -> dict[str, Estimate]:
        """The challenger's rates less the champion's."""
        if len(self.arms) < 2:
            return {}
        champion, challenger = self.arms.values()
        return {kind: rate.less(champion.rates[kind]) for kind, rate in challenger.rates.items()}


def read_outcomes(address: str | Path, since: datetime | None = None, route: str | None = None) -> Outcomes:
    """Of the latest trial in the journal, or of all its lists if it holds no trial."""
    start = round(since.replace(tzinfo=UTC).timestamp() * SECOND) if since else 0
    with (
        closing(Journal.existing(address)) as journal,
        TemporaryDirectory(prefix="nextpick-") as scratch,
        duckdb.connect(f"{scratch}/outcomes.duckdb", config={"autoinstall_known_extensions": False}) as work,
    ):
        _copy(work, "lists", (*ShownList._fields, "number"), journal.list_pages())
        _copy(work, "entries", Entry._fields, journal.entry_pages())
        latest = "SELECT arg_max(trial, time) FROM lists WHERE trial IS NOT NULL AND time >= ?"
        [(trial,)] = work.execute(latest, [start]).fetchall()
        visitors = work.execute(_BY_VISITOR, {"trial": trial, "since": start, "route": route}).df()
        has_ratings = work.execute("SELECT 1 FROM entries WHERE kind = 'rating' LIMIT 1").fetchall()
    if visitors.empty:
        raise NextpickError(f"{journal.name} holds no such list that was shown to a user or a session_id.")
    kinds = ["rating"] if has_ratings else ["click", "purchase"]
    kinds = [kind for kind in _KINDS if kind in kinds or visitors[kind].any()]
    arms = {
        "challenger" if is_challenger else "champion": _arm(rows, kinds)
        for is_challenger, rows in visitors.groupby("is_challenger")
    }
    first, last = (
        datetime.fromtimestamp(t / SECOND, UTC) for t in (visitors["first"].min(), visitors["last"].max())
    )
    return Outcomes(trial, (first, last), arms)


def described(outcomes: Outcomes) -> str:
    first, last = (f"{moment:%Y-%m-%d %H:%M}" for moment in outcomes.period)
    lines = [f"Lists shown from {first} to {last} UTC."]
    lines += [f"The challenger is {outcomes.trial} of visitors."] if outcomes.trial else []
    table = {
        name: {
            "Model": ", ".join(arm.models[-2:]),
            "Visitors": f"{arm.visitors:,}",
            "Lists": f"{arm.lists:,}",
        }
        | {f"{kind.capitalize()} rate": _share(rate) for kind, rate in arm.rates.items()}
        for name, arm in outcomes.arms.items()
    }
    lines += ["", pd.DataFrame(table).to_string(), ""]
    lines += [_verdict(kind, difference) for kind, difference in outcomes.differences.items()]
    lines += ["A rate is the share of lists that led to such an event. Intervals are 95%, over visitors."]
    return "\n".join(lines)


def _copy(
    work: duckdb.DuckDBPyConnection, name: str, fields: Sequence[str], pages: Iterable[list[tuple]]
) -> None:
    types = {"rating": pa.float64()} | dict.fromkeys(_NUMBERS, pa.int64())
    schema = pa.schema([(field, types.get(field, pa.string())) for field in fields])
    work.from_arrow(schema.empty_table()).create(name)
    for page in pages:
        work.from_arrow(pa.table(list(map(list, zip(*page, strict=True))), schema=schema)).insert_into(name)


def _arm(visitors: pd.DataFrame, kinds: list[str]) -> ArmOutcome:
    rates = {kind: estimate(visitors[kind], weights=visitors["lists"]) for kind in kinds}
    return ArmOutcome(
        list(visitors["models"].explode().unique()), len(visitors), int(visitors["lists"].sum()), rates
    )


def _share(rate: Estimate) -> str:
    low, high = rate.share_interval
    return f"{rate.mean:.2%} ({low:.2%} to {high:.2%})"


def _verdict(kind: str, difference: Estimate) -> str:
    if math.isinf(difference.error):
        return f"{kind.capitalize()} rate: there are too few visitors to tell."
    if difference.error == 0:
        return f"{kind.capitalize()} rate: there are too few such events to tell."
    better = "challenger" if difference.mean > 0 else "champion"
    verdict = "no clear difference" if difference.is_tie else f"the {better} is better"
    mean, low, high = (
        f"{100 * figure:+.2f}" for figure in (difference.mean, difference.low, difference.high)
    )
    return f"{kind.capitalize()} rate: {verdict}. The challenger's lead is {mean} points ({low} to {high})."
