"""Lists for a file, a chunk at a time so that memory does not grow with the input."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.progress import progress_bar
from nextpick.formats.requests import read_users
from nextpick.formats.sources import Source
from nextpick.serving.families import Askers, Family, Request
from nextpick.sessions.input_options import InputOptions

_CHUNK_ROWS = 200_000


def lists_for_file(
    family: Family, source: Source, typed: Mapping[str, Any], request: Request
) -> Iterator[pd.DataFrame]:
    return _in_chunks(family, _askers(family, source, typed, request), request)


def lists_for_users(
    family: Family, source: Source | None, typed: Mapping[str, Any], request: Request
) -> Iterator[pd.DataFrame]:
    """For the users in a file, or with no `source` for all that the model knows."""
    how = InputOptions.parse(typed)
    users = family.all_users() if source is None else read_users(source, how.columns, how.reading)
    return _in_chunks(family, family.askers_among(users, request), request)


def _in_chunks(family: Family, askers: Askers, request: Request) -> Iterator[pd.DataFrame]:
    count, recommend = askers
    size = max(_CHUNK_ROWS // request.get("k", family.default_k), 1)
    with progress_bar("Recommending", count, "lists") as bar:
        for start in range(0, max(count, 1), size):
            yield recommend(slice(start, start + size))
            bar.update(min(size, count - start))


def _askers(family: Family, source: Source, typed: Mapping[str, Any], request: Request) -> Askers:
    """The file is read as the model's own input was, or else as one with the usual names."""
    given = InputOptions.parse(typed)
    how = given.over(family.input_options, null_clears=True)
    try:
        return family.askers_in(source, how.columns, how.reading, how.sessions.gap_minutes, request)
    except NextpickError:
        if how.columns == given.columns:
            raise
        return family.askers_in(source, given.columns, given.reading, how.sessions.gap_minutes, request)
