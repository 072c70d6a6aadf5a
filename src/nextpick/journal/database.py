"""All that differs between SQLite and PostgreSQL. The SQL is plain, as a toolkit slows each commit."""

import re
import shutil
import sqlite3
import tempfile
import time
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nextpick.core.errors import NextpickError
from nextpick.core.redaction import redacted

PATIENCE = 2.0  # the seconds that a statement waits for another's lock
_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://")

Run = Callable[..., Any]  # takes SQL and its values, and gives a cursor


class JournalError(NextpickError):
    """The journal's database refused a statement, or could not be reached."""


def is_postgresql(address: object) -> bool:
    return isinstance(address, str) and bool(_POSTGRESQL.match(address))


def database_at(address: str | Path, create: bool) -> "Database":
    if is_postgresql(address):
        return PostgreSQL(str(address))
    if "://" in str(address):
        raise NextpickError(f"A journal is a file's path or a postgresql:// URL, got {address}.")
    return SQLite(Path(address).expanduser(), create)


class Database(ABC):
    """Any thread may call it. A statement outside a transaction is committed before it returns."""

    name: str
    is_local: bool  # whether a read is too quick to be worth a thread
    serial: str  # the type of a key that counts up
    _failure: type[Exception]

    def __init__(self) -> None:
        self._idle: deque[Any] = deque()

    def rows(self, sql: str, values: Sequence[Any] = (), patience: float = PATIENCE) -> list[tuple]:
        with self._connection() as connection:
            return self._run(connection, sql, values, patience).fetchall()

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        """The number of rows changed."""
        with self._connection() as connection:
            return self._run(connection, sql, values).rowcount

    @contextmanager
    def transaction(self) -> Iterator[Run]:
        """It has the journal to itself."""
        with self._connection() as connection:
            self._begin(connection)
            yield lambda sql, values=(): self._run(connection, sql, values)
            self._run(connection, "COMMIT")

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def own_schema(self) -> list[str]:
        """Statements that follow those which both databases share."""

    @abstractmethod
    def drop_old_versions(self) -> None:
        """Let go of what changed rows held before."""

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _begin(self, connection: Any) -> None: ...

    @abstractmethod
    def _run(
        self, connection: Any, sql: str, values: Sequence[Any] = (), patience: float = PATIENCE
    ) -> Any: ...

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        connection = None
        try:
            connection = self._idle_or_new()
            yield connection
        except BaseException as error:
            if connection:
                connection.close()  # which also rolls back
            if not isinstance(error, self._failure):
                raise
            if not self.is_local:
                self.close()  # a restart of the database has broken the others too
            raise JournalError(f"The journal {self.name} failed: {self._cause(error)}.") from None
        self._idle.append(connection)

    def _idle_or_new(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _cause(self, error: Exception) -> str:
        return str(error).strip().partition("\n")[0].rstrip(".")


class SQLite(Database):
    is_local, serial, _failure = True, "INTEGER PRIMARY KEY AUTOINCREMENT", sqlite3.Error

    def __init__(self, path: Path, create: bool) -> None:
        super().__init__()
        self.name, self._uri = str(path), f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        if create:
            self.rows("PRAGMA journal_mode = WAL")

    def scratch_copy(self) -> "SQLite":
        """It has the same name, and its file goes when it does. This one is closed."""
        folder = Path(tempfile.mkdtemp(prefix="nextpick-"))
        self.change("VACUUM INTO ?", [str(folder / "copy")])
        self.close()
        copy = SQLite(folder / "copy", create=False)
        copy.name = self.name
        weakref.finalize(copy, shutil.rmtree, folder, ignore_errors=True)
        return copy

    def tables(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def own_schema(self) -> list[str]:
        return [
            """CREATE VIEW feedback AS
            SELECT number, "user", item, rating,
                strftime('%Y-%m-%dT%H:%M:%fZ', time / 1e6, 'unixepoch') AS time
            FROM nextpick_entries AS given WHERE kind = 'rating' AND NOT EXISTS (
                SELECT 1 FROM nextpick_entries
                WHERE person = given.person AND number > given.number
                    AND item = given.item AND kind = 'unrating')""",
            """CREATE TRIGGER feedback_deletion INSTEAD OF DELETE ON feedback
            BEGIN DELETE FROM nextpick_entries WHERE number = OLD.number; END""",
        ]

    def drop_old_versions(self) -> None:
        deadline = time.monotonic() + 2 * PATIENCE
        while self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise JournalError(f"Another program keeps the journal {self.name} busy.")
            time.sleep(0.002)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )
        for setting in ("synchronous = FULL", "secure_delete = ON"):
            self._run(connection, f"PRAGMA {setting}")
        return connection

    def _begin(self, connection: sqlite3.Connection) -> None:
        self._run(connection, "BEGIN IMMEDIATE")

    def _run(
        self, connection: sqlite3.Connection, sql: str, values: Sequence[Any] = (), patience: float = PATIENCE
    ) -> sqlite3.Cursor:
        """SQLite's own wait sleeps for whole milliseconds, which is longer than another worker's commit."""
        waited, pause = 0.0, 0.0001
        while True:
            try:
                return connection.execute(sql, values)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or waited >= patience:
                    raise
            time.sleep(pause)
            waited, pause = waited + pause, min(1.2 * pause, 0.02)


class PostgreSQL(Database):
    is_local, serial = False, "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    _LOCK = "pg_advisory_xact_lock(7954894511892620139)"  # an arbitrary number

    def __init__(self, url: str) -> None:
        import psycopg

        super().__init__()
        self.name, self._url = redacted(url), _POSTGRESQL.sub("postgresql://", url, 1)
        self._driver, self._failure = psycopg, psycopg.Error

    def tables(self) -> set[str]:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = ANY (current_schemas(false))"
        return {name for (name,) in self.rows(query)}

    def own_schema(self) -> list[str]:
        # A sequence alone would let entry 8 be committed after 9, and a server that had read 9 would miss it.
        return [
            f"""CREATE OR REPLACE FUNCTION nextpick_take_turn() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM {self._LOCK}; RETURN NULL; END'""",
            """CREATE TRIGGER in_commit_order BEFORE INSERT ON nextpick_entries
            FOR EACH STATEMENT EXECUTE FUNCTION nextpick_take_turn()""",
        ]

    def drop_old_versions(self) -> None:
        """Autovacuum does this, and the database's own logs and backups are its administrator's."""

    def _connect(self) -> Any:
        connection = self._driver.connect(
            self._url, autocommit=True, connect_timeout=3, tcp_user_timeout=10_000
        )
        connection.execute(f"SET lock_timeout = {PATIENCE * 1000:.0f}; SET synchronous_commit = on")
        return connection

    def _begin(self, connection: Any) -> None:
        connection.execute(f"BEGIN; SELECT {self._LOCK}")

    def _run(self, connection: Any, sql: str, values: Sequence[Any] = (), patience: float = PATIENCE) -> Any:
        return connection.execute(sql.replace("?", "%s"), values or None)

    def _cause(self, error: Exception) -> str:
        # The driver quotes the part of a malformed URL that it stumbles on, which may be the password.
        if getattr(error, "sqlstate", None) is None and not str(error).startswith(
            ("connection", "consuming", "the connection", "server closed")
        ):
            return "its address is malformed or unknown. Percent-encode any symbol in the password"
        return super()._cause(error)
