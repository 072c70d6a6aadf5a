"""Who a row belongs to: ids that stand for nobody, logins beside cookies, and session ids that are shared."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.cells import MISSING, Cells, are_among, flags, matches, one_array
from nextpick.formats.options import FirstLog
from nextpick.formats.ordering import USUAL_GAP_MINUTES
from nextpick.formats.rows import Rows

_NOT_SET = ["undefined", "(not set)", "(none)", "null", "none", "[object object]"]
_NOBODY = [
    *_NOT_SET,
    *("guest", "anonymous", "anon", "unknown", "nil", "n/a", "not set", "not_set", "-", "?", "false"),
    "00000000-0000-0000-0000-000000000000",
]
_MAY_BE_NOBODY = r"^(0+|-1|-?9{3,})(\.0+)?$"
_MAY_BE_NO_SESSION = r"^(0+|-1)(\.0+)?$"


def forget_placeholders(rows: Rows, first_log: FirstLog | None) -> None:
    """Strangers who share a placeholder must not share a history."""
    for role in (role for role in ("user", "visitor", "session", "item") if role in rows.cells):
        cells = rows.cells[role]
        words = pa.array(_NOT_SET if role == "item" else _NOBODY)
        is_nobody = ~flags(pc.ascii_is_decimal(cells.values))
        texts = pc.ascii_lower(cells.values.filter(is_nobody))
        is_nobody[is_nobody] = are_among(texts, words) | matches(texts, r"^(guest|anonymous|no-?reply)@")
        suspect = _MAY_BE_NO_SESSION if role == "session" else _MAY_BE_NOBODY
        if role != "item" and matches(cells.values, suspect).any():
            known, verdicts = first_log.placeholders if first_log else {}, {}
            for code, judged in _judged_codes(cells, is_session=role == "session").items():
                key = f"{cells.name}={code}"
                verdicts[code] = rows.learned.setdefault("placeholders", {})[key] = known.get(key, judged)
            whole = pc.replace_substring_regex(cells.values, r"\.0+$", "")
            is_nobody |= flags(pc.is_in(whole, pa.array([c for c in verdicts if verdicts[c]], pa.string())))
        if is_nobody.any():
            rows.cells[role] = cells.blanked(is_nobody)
            if named := set(cells.values.filter(is_nobody).to_pylist()) - set(MISSING.to_pylist()):
                listed = " and ".join(f"'{value}'" for value in sorted(named))
                rows.notes.append(f"Took {listed} in '{cells.name}' to mean no {role}.")


def _judged_codes(cells: Cells, is_session: bool) -> dict[str, bool]:
    """For each id such as 0 or -1, whether it stands for many people. In other logs, 0 is just the first."""
    ids, codes = cells.distinct_ids()
    counts = np.bincount(codes[codes >= 0])
    is_code = matches(ids, _MAY_BE_NO_SESSION if is_session else _MAY_BE_NOBODY)
    others, some = pd.Series(counts[~is_code]), ids.filter(~is_code)[:100_000].to_pandas()
    numbers = pd.to_numeric(some, errors="coerce").dropna().to_numpy(float)

    def is_nobody(code: str, count: int) -> bool:
        if len(others) < 3:
            return code == "-1"
        if code == "-1" and not (numbers < 0).any():
            return True
        if len(numbers) < len(some) / 2:  # the real ids are not numbers
            return not is_session or count > 2 * others.median()
        spacing = np.ptp(numbers) / len(numbers)
        is_apart = np.abs(numbers - float(code)).min() > 20 * spacing
        if is_apart or is_session:  # a session that is only long may be a robot's
            return is_apart and count > 2 * others.median()
        busiest = others.max()
        stands_out = count >= 1.5 * busiest and count - busiest >= 3 * (busiest - others.median())
        return count >= 20 and (stands_out or count >= 2.5 * busiest)

    suspects = zip(ids.filter(is_code).to_pylist(), counts[is_code], strict=True)
    return {code: bool(is_nobody(code, count)) for code, count in suspects}


def prefer_fuller_id(rows: Rows) -> None:
    """Without session ids, a row with no user is lost. So a full cookie beats a sparse login."""
    if "visitor" not in rows.cells:
        return
    user, visitor = rows.cells["user"], rows.cells["visitor"]
    if "visitor" not in rows.settled and visitor.missing().sum() >= user.missing().sum():
        rows.drop("visitor")
    elif "session" not in rows.cells or user.missing().all():
        rows.drop("user", f"Many rows have no '{user.name}', so '{visitor.name}' is the user.")
        rows.reassign("visitor", "user")


def own_sessions(rows: Rows, first_log: FirstLog | None, ids: dict[str, pd.Categorical]) -> pd.Categorical:
    """The sessions, with any id that several people share divided among them as USER/SESSION."""
    session, person = ids["session"], ids.get("visitor", ids.get("user"))
    if person is None:
        return session
    known = (person.codes >= 0) & (session.codes >= 0)
    someone = np.full(len(session.categories) + 1, -1, np.int32)
    someone[session.codes[known]] = person.codes[known]
    is_shared = np.zeros(len(someone), bool)
    is_shared[session.codes[known & (someone[session.codes] != person.codes)]] = True
    if first_log and first_log.columns.get("session") == rows.columns["session"]:
        per_user = first_log.sessions_per_user
    else:
        per_user = bool(is_shared[session.codes].mean() >= 0.5)  # such as 1, 2, 3 for each of them
    rows.learned["sessions_per_user"] = per_user
    # Where most rows have no login, a rare session with two is one browser changing accounts.
    is_rare_switch = known.mean() < 0.5 and is_shared.sum() < len(is_shared) / 100
    if not per_user and (is_rare_switch or not is_shared.any()):
        return session
    which = "each session is" if per_user else f"{is_shared.sum():,} of them are divided and"
    rows.notes.append(f"Users share session ids, so {which} named USER/SESSION.")
    # A row from before a login belongs with the one person who used that session.
    owner = np.where((person.codes < 0) & ~is_shared[session.codes], someone[session.codes], person.codes)
    is_named = (is_shared | per_user)[session.codes] & (session.codes >= 0)
    pair = np.where(is_named, owner.astype(np.int64) + 2, 0) << 32 | (session.codes.astype(np.int64) + 1)
    codes, pairs = pd.factorize(pair)
    prefixes = pd.Index(["", "/"], dtype="str").append(person.categories + "/")
    names = prefixes[pairs >> 32] + pd.Index([""], dtype="str").append(session.categories)[pairs & 0xFFFFFFFF]
    return Cells("session", one_array(names), codes).ids()


def with_nearest_sessions(ids: dict[str, pd.Categorical], times: np.ndarray | None) -> pd.Categorical:
    """A session for each row that has none, as a purchase that a server logged may not.

    It joins the session that its user was just in, or else is one of its own.
    """
    session, person = ids["session"], ids.get("visitor", ids.get("user"))
    if (session.codes >= 0).all():
        return session
    moments = np.arange(len(session)) if times is None else times.view(np.int64)
    people = np.full(len(session), -1) if person is None else person.codes
    rows = pd.DataFrame({"person": people, "moment": moments, "code": session.codes})
    lacking = rows[rows["code"] < 0].drop(columns="code").reset_index().sort_values("moment", kind="stable")
    placed = rows[(rows["code"] >= 0) & (people >= 0) & rows["person"].isin(lacking["person"])]
    near = pd.merge_asof(
        lacking,
        placed.sort_values("moment", kind="stable"),
        on="moment",
        by="person",
        tolerance=None if times is None else int(USUAL_GAP_MINUTES * 60e6),
    )
    alone = near["code"].isna().to_numpy()
    whose = "" if person is None else np.append(person.categories.to_numpy(object), "")[near["person"][alone]]
    names = (whose + ("/" + near["moment"][alone].astype("str"))).astype("str")
    near.loc[alone, "code"] = len(session.categories) + np.arange(alone.sum())
    codes = session.codes.astype(np.int64)
    codes[near["index"]] = near["code"]
    texts = pa.concat_arrays([one_array(session.categories), one_array(names)])
    renumbered, used = pd.factorize(codes)
    return Cells("session", texts.take(used), renumbered).ids()
