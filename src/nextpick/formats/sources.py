"""From a path to tables: choosing each file's reader, and putting its failures in plain words."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import duckdb
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.redaction import redacted
from nextpick.formats import netflix, text, typed
from nextpick.formats.files import JSON, PARQUET, SPREADSHEETS, inner_name, open_text, uncompressed
from nextpick.formats.options import Columns, Reading
from nextpick.formats.table import Table, Workspace


@dataclass(frozen=True)
class Remote:
    """An fsspec URL, and the options that its file system needs, such as keys."""

    url: str = field(repr=False)
    storage_options: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class NamedFrame:
    """A DataFrame that messages and reports call by a name."""

    name: str
    frame: pd.DataFrame = field(repr=False)


Source: TypeAlias = str | Path | pd.DataFrame | Remote | NamedFrame
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)


def source_name(source: Source) -> str:
    if isinstance(source, NamedFrame):
        return source.name
    if isinstance(source, Remote):
        return redacted(source.url)
    return "DataFrame" if isinstance(source, pd.DataFrame) else Path(source).resolve().name


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Begin the message of any failure with the name of what was being read."""
    try:
        yield
    except NextpickError as error:
        raise NextpickError(str(error) if name in str(error).split(": ")[0] else f"{name}: {error}") from None
    except UnicodeError as error:
        raise NextpickError(
            f"{name}: It is not {getattr(error, 'encoding', 'plain')} text. Give its encoding, such as "
            "reading.encoding=cp1252 or reading.encoding=utf-16, or save it as UTF-8."
        ) from error
    except duckdb.Error as error:
        # After the cause, DuckDB suggests options of its own, which users cannot set.
        cause = re.split(r"Possible (?:fixes|Solution)|\n\s*\n|Try ", str(error))[0]
        cause = re.sub(r'^[\w ]+ Error: | in file "[^"]*"', "", cause)
        raise NextpickError(
            f"{name}: Could not read it. {'; '.join(cause.strip().splitlines())[:400]}"
        ) from error
    except _DAMAGE as error:
        raise NextpickError(f"{name}: Could not read it ({str(error)[:200]}).") from error


@contextmanager
def workspace_for(source: Source, columns: Columns, reading: Reading) -> Iterator[Workspace]:
    if not isinstance(source, Source) or (isinstance(source, str) and not source.strip()):
        raise NextpickError(f"Expected a path or a pandas DataFrame, got {repr(source)[:60]}.")
    with (
        TemporaryDirectory(prefix="nextpick-") as scratch,
        duckdb.connect(config={"temp_directory": scratch, "autoinstall_known_extensions": False}) as database,
        explaining(source_name(source)),
    ):
        # In a notebook without ipywidgets the bar is off, and DuckDB refuses to set it even to that.
        if database.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            database.execute("SET enable_progress_bar = false")
        yield Workspace(columns, reading, Path(scratch), database)


def local_path(source: str | Path | Remote, workspace: Workspace) -> Path:
    if isinstance(source, Remote):
        import fsspec

        system, path = fsspec.url_to_fs(source.url, **source.storage_options)
        copy = workspace.scratch / "remote" / Path(path).name
        if not copy.exists():
            copy.parent.mkdir()
            system.get(path, str(copy), recursive=True)
        return copy
    return Path(source).expanduser()


def open_table(file: Path, following: Iterator[Path], workspace: Workspace) -> Table:
    """The table in `file`. Netflix's ratings continue through the `following` files, which they use up."""
    name = inner_name(file)
    if name.endswith(PARQUET):
        return typed.read_parquet(uncompressed(file, workspace))
    if name.endswith(SPREADSHEETS):
        return typed.read_spreadsheet(uncompressed(file, workspace), workspace)
    with open_text(file, workspace.reading.encoding) as stream:
        lines = text.first_lines(stream)
        first = next((line for line in lines if line.strip()), "")
        if first and (name.endswith(JSON) or first.startswith('{"')):
            return text.read_json(lines, stream, workspace)
        if netflix.MOVIE_LINE.fullmatch(first):
            return netflix.read_netflix_ratings([file, *following])
        if name.startswith("movie_titles") and netflix.TITLE_LINE.fullmatch(first):
            return netflix.read_netflix_titles(chain(lines, stream))
        return text.read_delimited(lines, stream, workspace)
