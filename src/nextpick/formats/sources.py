"""From a source to its files: choosing each one's reader, and putting its failures in plain words."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TypeAlias

import duckdb
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError, NoRowsError
from nextpick.core.forgotten import Forgotten
from nextpick.core.redaction import redacted
from nextpick.formats import histories, netflix, typed
from nextpick.formats.delimited import read_delimited
from nextpick.formats.files import (
    JSON,
    PARQUET,
    SPREADSHEETS,
    encoding_of,
    files_at,
    inner_name,
    text_blocks,
    uncompressed,
)
from nextpick.formats.json_records import read_json
from nextpick.formats.options import Columns, Reading
from nextpick.formats.remote import Remote, download
from nextpick.formats.table import Table, Workspace, quiet

__all__ = ["Amended", "NamedFrame", "Remote", "Source"]


@dataclass(frozen=True, eq=False)
class NamedFrame:
    """A DataFrame that messages and reports call by a name."""

    name: str
    frame: pd.DataFrame = field(repr=False)


@dataclass(frozen=True, eq=False)
class Amended:
    """A log, with the rows of a journal after it, and without those of forgotten users."""

    log: "Source"
    journal: str | Path | None = field(default=None, repr=False)
    forgotten: Forgotten = field(default_factory=Forgotten, repr=False)

    def parts(self) -> tuple["Source", str | Path | None, Forgotten]:
        return self.log, self.journal, self.forgotten


def without_forgotten(log: "Source", forgotten: Forgotten) -> "Source":
    if not forgotten:
        return log
    log, journal, already = (log if isinstance(log, Amended) else Amended(log)).parts()
    return Amended(log, journal, already | forgotten)


def with_journal(log: "Source", journal: str | Path) -> Amended:
    """A source for `fit` that holds a log's rows and then those of the service's journal.

    Args:
        log: The clicks or ratings, as `fit` takes them.
        journal: The path of the journal's SQLite file, or its PostgreSQL URL.

    >>> both = nextpick.with_journal("ratings.csv", "data/06_models/larc_feedback.sqlite")
    >>> both.log
    'ratings.csv'
    """
    return Amended(log, journal)


Source: TypeAlias = str | Path | pd.DataFrame | Remote | NamedFrame | Amended
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)
_URL = re.compile(r"[\w+.:-]{2,}://")
_DATABASE_URL = re.compile(r"(postgres(ql)?|mysql|mariadb|mssql|oracle|sqlite|duckdb|snowflake)(\+\w+)?://")


def _as_remote(source: Source) -> Source:
    return Remote(source) if isinstance(source, str) and _URL.match(source) else source


def source_name(source: Source) -> str:
    match _as_remote(source):
        case NamedFrame(name):
            return name
        case Remote(url):
            return redacted(url)
        case str() | Path() as path:
            return redacted(Path(path).resolve().name)
    return "DataFrame"


def frame_in(source: Source) -> pd.DataFrame | None:
    frame = source.frame if isinstance(source, NamedFrame) else source
    return frame if isinstance(frame, pd.DataFrame) else None


def files_in(source: Source, workspace: Workspace) -> list[Path]:
    """The source's files, on this machine. A DataFrame has none."""
    match _as_remote(source):
        case Remote(url) if _DATABASE_URL.match(url):
            raise _database_refusal(redacted(url))
        case Remote() as remote:
            workspace.downloaded = workspace.downloaded or download(remote, workspace.new_folder())
            return files_at(workspace.downloaded, workspace)
        case str() as entry if entry.startswith("catalog:"):
            raise NextpickError(
                "Only a Kedro run can read a catalog entry. In Python, pass the DataFrame that "
                f"catalog.load({entry.removeprefix('catalog:')!r}) gives."
            )
        case Path() as path if re.match(r"\w{2,}:/", str(path)) and not path.exists():
            raise NextpickError("Give a URL as text. A Path loses one of its slashes.")
        case str() | Path() as path:
            return files_at(Path(path).expanduser(), workspace)
    return []


def _database_refusal(connection: str) -> NextpickError:
    return NextpickError(f"It is a database. {database_advice(connection)}")


def database_advice(connection: str) -> str:
    return (
        "Describe the query in conf/base/catalog.yml:\n\n"
        "  my_table:\n"
        "    type: pandas.SQLQueryDataset\n"
        "    sql: SELECT * FROM TABLE_NAME\n"
        "    credentials: my_database\n\n"
        "and the connection in conf/local/credentials.yml:\n\n"
        "  my_database:\n"
        f"    con: {connection}\n\n"
        "Then give clicks=catalog:my_table, or the same for ratings or items."
    )


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Begin the message of any failure with the name of what was being read."""
    try:
        yield
    except NextpickError as error:
        kind = NoRowsError if isinstance(error, NoRowsError) else NextpickError
        raise kind(str(error) if name in str(error).split(": ")[0] else f"{name}: {error}") from None
    except UnicodeError as error:
        raise NextpickError(
            f"{name}: It is not {getattr(error, 'encoding', 'plain')} text throughout. Save it as UTF-8."
        ) from error
    except duckdb.Error as error:
        # After the cause, DuckDB suggests options of its own, which users cannot set.
        cause = re.split(r"Possible (?:fixes|Solution)|\n\s*\n|Try |Did you mean", str(error))[0]
        cause = re.sub(r'^[\w ]+ Error: | (in|while reading) file "[^"]*"', "", cause)
        cause = cause.replace('"maximum_object_size"', "The limit on a record")
        raise NextpickError(
            f"{name}: Could not read it. {'; '.join(cause.strip().splitlines())[:400]}"
        ) from error
    except _DAMAGE as error:
        raise NextpickError(f"{name}: Could not read it ({str(error)[:200]}).") from error


@contextmanager
def workspace_for(source: Source, columns: Columns, reading: Reading) -> Iterator[Workspace]:
    if not isinstance(source, Source) or (isinstance(source, str) and not source.strip()):
        raise NextpickError(f"Expected a path or a pandas DataFrame, got {redacted(repr(source))[:60]}.")
    with (
        TemporaryDirectory(prefix="nextpick-") as scratch,
        duckdb.connect(config={"temp_directory": scratch, "autoinstall_known_extensions": False}) as database,
        explaining(source_name(source)),
    ):
        yield Workspace(columns, reading, Path(scratch), quiet(database))


@contextmanager
def open_table(file: Path, following: Iterator[Path], workspace: Workspace) -> Iterator[Table]:
    """The table in `file`. Netflix's ratings continue through the `following` files, which they use up."""
    name, path = inner_name(file), uncompressed(file, workspace)
    with ExitStack() as cleanup:
        if path != file:
            cleanup.callback(path.unlink)
        with path.open("rb") as content:
            signature = content.read(16)
        if signature.startswith(b"SQLite format 3") or signature[8:12] == b"DUCK":
            engine = "sqlite" if signature.startswith(b"SQLite") else "duckdb"
            raise _database_refusal(f"{engine}:///{file.name if workspace.downloaded else file.resolve()}")
        if name.endswith(PARQUET) or signature.startswith(b"PAR1\x15"):
            yield typed.read_parquet(path)
        elif name.endswith(SPREADSHEETS):
            yield typed.read_spreadsheet(path, workspace)
        else:
            encoding, decoded = encoding_of(path, workspace.reading.encoding)
            stream = cleanup.enter_context(path.open(encoding=encoding, errors="surrogateescape"))
            table = _text_table(file, stream, following, workspace)
            table.encoding, table.decoded = encoding, decoded
            yield table


def _text_table(file: Path, stream: IO[str], following: Iterator[Path], workspace: Workspace) -> Table:
    name, opening = inner_name(file), stream.read(histories.OPENING_CHARACTERS)
    stream.seek(0)
    stream.read(opening.startswith("\ufeff"))
    first = opening.lstrip("\ufeff \t\n").partition("\n")[0]
    if first and (name.endswith(JSON) or re.match(r'\[?\s*\{\s*"|[\[{]$', first)):
        return read_json(stream, workspace)
    if netflix.MOVIE_LINE.fullmatch(first):
        return netflix.read_netflix_ratings([file, *following])
    if name.startswith("movie_titles") and netflix.TITLE_LINE.fullmatch(first):
        return netflix.read_netflix_titles(
            chain.from_iterable(text.split("\n") for text in text_blocks(stream))
        )
    if histories.opens_histories(opening):
        return histories.read_histories(text_blocks(stream))
    return read_delimited(text_blocks(stream), workspace)
