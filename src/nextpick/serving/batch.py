"""Lists for the command line, a chunk at a time so that memory does not grow with the input."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.options import Options
from nextpick.core.progress import progress_bar
from nextpick.formats.options import Columns, Reading
from nextpick.sessions.settings import SessionRules

_CHUNK_ROWS = 200_000


class _InputOptions(Options):
    columns: Columns = Columns()
    reading: Reading = Reading()
    sessions: SessionRules = SessionRules()


def lists_for_ids(
    model: Any, ids: Sequence[str], user: str | None, request: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    if model.kind == "larc":
        if user:
            raise NextpickError("--user is for PIA-GNN. For LARC, give the users as IDS.")
        yield model.recommend(ids, **request)
    else:
        yield model.recommend([ids], users=[user], **request)


def lists_for_file(model: Any, source: str, params: str, request: dict[str, Any]) -> Iterator[pd.DataFrame]:
    parts = [part.partition("=") for part in params.split(",") if part]
    if not all(equals for _, equals, _ in parts):
        raise NextpickError("--params takes name=value,name=value. Join several values with +.")
    given: dict[str, dict[str, str]] = {}
    for name, _, value in parts:
        group, _, key = name.strip().partition(".")
        given.setdefault(group, {})[key] = value.strip()
    options, size = _InputOptions.parse(given), max(_CHUNK_ROWS // request.get("k", 20), 1)
    read = _users if model.kind == "larc" else _sessions
    count, recommend = read(model, source, options, request)
    with progress_bar("Recommending", count, "lists") as bar:
        for start in range(0, max(count, 1), size):
            yield recommend(slice(start, start + size))
            bar.update(min(size, count - start))


def _users(model: Any, source: str, options: _InputOptions, request: dict[str, Any]) -> tuple[int, Any]:
    from nextpick.formats.requests import read_users

    users = read_users(source, options.columns, options.reading)
    return len(users), lambda chunk: model.recommend(users[chunk], **request)


def _sessions(model: Any, source: str, options: _InputOptions, request: dict[str, Any]) -> tuple[int, Any]:
    """In a log with no session ids, each user's latest session is the one to continue."""
    from nextpick.formats.clicks import read_clicks
    from nextpick.sessions.data.cleaning import ordered_sessions
    from nextpick.sessions.data.log import session_starts

    clicks = read_clicks(source, options.columns, options.reading)[0]
    rows, numbers = ordered_sessions(clicks, options.sessions.gap_minutes)
    clicks, starts = clicks.take(rows), session_starts(numbers)
    key = "session" if "session" in clicks else "user"
    names = clicks[key].iloc[starts[:-1]].reset_index(drop=True).astype("str").drop_duplicates(keep="last")
    items = np.asarray(clicks["item"], object)
    users = clicks["user"].groupby(numbers).first() if "user" in clicks else None

    def recommend(chunk: slice) -> pd.DataFrame:
        chosen = names.iloc[chunk]
        sessions = [items[starts[number] : starts[number + 1]].tolist() for number in chosen.index]
        lists = model.recommend(sessions, users=None if users is None else users[chosen.index], **request)
        lists["session"] = chosen.array.take(lists["session"].to_numpy())
        return lists.rename(columns={"session": key})

    return len(names), recommend
