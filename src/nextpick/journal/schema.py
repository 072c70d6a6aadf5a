"""A journal's tables, and moving a feedback file of nextpick 0.1 or 0.2 into them."""

from collections.abc import Iterator, Sequence
from itertools import chain

from nextpick.core.errors import NextpickError
from nextpick.core.forgotten import digest_of
from nextpick.journal.database import Database, JournalError
from nextpick.journal.records import FORGETTING, RATING, Entry, key_of, microseconds_of

VERSION = 1
_ROWS_IN_A_STATEMENT = 1_000
ENTRY_COLUMNS = 'kind, time, received, session, "user", item, rating, list_id, key, person'
FEEDBACK_ROWS = 'SELECT "user", item, rating, time, request_id FROM feedback ORDER BY number'

# No index holds an id, as SQLite leaves copies of an index's keys behind when it splits a page.
_TABLES = f"""
CREATE TABLE nextpick_entries (
    number {{serial}}, kind TEXT NOT NULL, time BIGINT NOT NULL, received BIGINT NOT NULL,
    session TEXT, "user" TEXT, item TEXT, rating DOUBLE PRECISION, list_id TEXT, key TEXT, person TEXT);
CREATE UNIQUE INDEX nextpick_entries_by_key ON nextpick_entries (key) WHERE key IS NOT NULL;
CREATE INDEX nextpick_entries_by_person ON nextpick_entries (person, number) WHERE person IS NOT NULL;
CREATE INDEX nextpick_forgettings ON nextpick_entries (number) WHERE kind = '{FORGETTING}';
CREATE TABLE nextpick_items (
    item TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, number BIGINT NOT NULL,
    PRIMARY KEY (item, name));
CREATE INDEX nextpick_items_by_number ON nextpick_items (number);
CREATE TABLE nextpick_lists (
    number {{serial}}, list_id TEXT NOT NULL, time BIGINT NOT NULL, session TEXT, person TEXT,
    route TEXT NOT NULL, model_id TEXT NOT NULL, trial TEXT, is_challenger INTEGER NOT NULL,
    items TEXT NOT NULL);
INSERT INTO nextpick_journal VALUES ({VERSION})
"""


def insertions(into: str, rows: Sequence[Sequence], on_conflict: str = "") -> Iterator[tuple[str, list]]:
    """Statements of many rows each. Python gives up its interpreter lock, and waits for it, at every one."""
    for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
        chunk = rows[start : start + _ROWS_IN_A_STATEMENT]
        places = ", ".join([f"({', '.join('?' * len(chunk[0]))})"] * len(chunk))
        yield f"INSERT INTO {into} VALUES {places} {on_conflict}", list(chain.from_iterable(chunk))


def entry_insertions(entries: Sequence[Entry]) -> Iterator[tuple[str, list]]:
    rows = [entry[:-1] for entry in entries]
    return insertions(f"nextpick_entries ({ENTRY_COLUMNS})", rows, "ON CONFLICT DO NOTHING")


def is_feedback_file(database: Database) -> bool:
    columns = database.rows("SELECT name FROM pragma_table_info('feedback')") if database.is_local else []
    return ("request_id",) in columns


def set_up(database: Database) -> None:
    """It takes no lock on a journal that is already in order."""
    if "nextpick_journal" not in database.tables():
        _create(database)
    check_version(database)


def check_version(database: Database) -> None:
    if (version := database.rows("SELECT version FROM nextpick_journal")[0][0]) > VERSION:
        raise NextpickError(
            f"The journal {database.name} has version {version}, and this nextpick reads up to {VERSION}. "
            "Upgrade nextpick."
        )


def _create(database: Database) -> None:
    has_feedback = is_feedback_file(database)
    with database.transaction() as run:
        run("CREATE TABLE IF NOT EXISTS nextpick_journal (version INTEGER NOT NULL)")
        if run("SELECT version FROM nextpick_journal").fetchall():
            return  # another server has just done it
        entries = feedback_entries(run(FEEDBACK_ROWS).fetchall()) if has_feedback else []
        if has_feedback:
            run("DROP TABLE feedback")
        for statement in [*_TABLES.format(serial=database.serial).split(";"), *database.own_schema()]:
            run(statement)
        for insertion in entry_insertions(entries):
            run(*insertion)
    if has_feedback:
        database.change("VACUUM")  # the old table's pages hold users' ids


def feedback_entries(rows: list[tuple]) -> list[Entry]:
    """The old table's order decides which rating stands, even where its times are equal or go back."""
    entries, latest = [], dict[tuple[str, str], int]()
    for user, item, rating, written, request_id in rows:
        try:
            moment = microseconds_of(written)
        except (TypeError, ValueError):
            raise JournalError(f"A row of the table feedback has {written!r} as its time.") from None
        time = latest[user, item] = max(moment, latest.get((user, item), 0) + 1)
        key = None if request_id is None else key_of(RATING, request_id)
        entries.append(Entry(RATING, time, time, None, user, item, rating, None, key, digest_of(user)))
    return entries
