"""Writing to a journal and following it, in the same way on either database."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from nextpick.core.errors import NextpickError
from nextpick.core.forgotten import Forgotten, digest_of
from nextpick.core.vocabulary import spellings
from nextpick.journal import schema
from nextpick.journal.database import PATIENCE, Database, JournalError, SQLite, database_at
from nextpick.journal.records import (
    ERASED,
    FORGETTING,
    FROM_CONTENT,
    ITEMS,
    RATING,
    UNRATING,
    Cell,
    Changes,
    Entry,
    ItemChange,
    ShownList,
    content_key_of,
    now,
)

PAGE = 20_000  # the most rows that one read gives
_IN_A_STATEMENT = 1_000
_ENTRIES = f"SELECT {schema.ENTRY_COLUMNS}, number FROM nextpick_entries"
_LIST_COLUMNS = ", ".join(ShownList._fields)


class ReusedIdError(NextpickError):
    """One `event_id` or `request_id` came with two different contents."""


class Journal:
    """Any thread, and any number of processes, may use one journal at a time."""

    def __init__(self, database: Database, is_writer: bool) -> None:
        self._database, self._is_writer = database, is_writer
        self.name, self.is_local = database.name, database.is_local

    @classmethod
    def open(cls, address: str | Path) -> Self:
        """The journal in a SQLite file or at a PostgreSQL URL. It is created or upgraded if need be."""
        database = database_at(address, create=True)
        schema.set_up(database)
        return cls(database, is_writer=True)

    @classmethod
    def existing(cls, address: str | Path) -> Self:
        """A journal to read, which is left as it is. A released feedback file is upgraded in a copy."""
        database = database_at(address, create=False)
        if isinstance(database, SQLite) and schema.is_feedback_file(database):
            schema.set_up(database := database.scratch_copy())
        if "nextpick_journal" not in database.tables():
            database.close()
            raise NextpickError(f"{database.name} holds no journal. `nextpick serve` writes one.")
        schema.check_version(database)
        return cls(database, is_writer=False)

    def close(self) -> None:
        """Afterwards a SQLite file is complete without its -wal file."""
        if self._is_writer:
            self._is_writer = False
            with suppress(JournalError):  # another server is still at work, and will do it when it stops
                self._database.drop_old_versions()
        self._database.close()

    def append(self, requests: Sequence[Sequence[Entry]]) -> list[list[Entry] | ReusedIdError]:
        """Commit several requests at once. For each, the entries that were new, or why none is kept."""
        requests = [[self._after_latest(entry) for entry in entries] for entries in requests]
        # A request of several entries is checked first, so that it is stored whole or not at all.
        known = self._with_keys([e.key for entries in requests if len(entries) > 1 for e in entries if e.key])
        fresh = [_unstored(entries, known) for entries in requests]
        batch = [entry for entries in fresh if isinstance(entries, list) for entry in entries]
        if self._insert(schema.entry_insertions(batch)) < len(batch):
            # Some were retries, perhaps of what another server has stored since the keys were read.
            stored = self._with_keys([entry.key for entry in batch if entry.key])
            theirs: dict[str | None, Entry] = {
                entry.key: stored[entry.key]
                for entry in batch
                if entry.key and stored[entry.key].received != entry.received
            }
            fresh = [_unstored(part, dict(theirs)) if isinstance(part, list) else part for part in fresh]
        return fresh

    def change_items(self, rows: Mapping[str, Mapping[str, Cell]]) -> None:
        """Only each cell's latest value is kept, so a stock level that changes all day takes one row."""
        cells = [(item, name, json.dumps(value)) for item, row in rows.items() for name, value in row.items()]
        replacing = "ON CONFLICT (item, name) DO UPDATE SET value = excluded.value, number = excluded.number"
        with self._database.transaction() as run:
            announcement = "INSERT INTO nextpick_entries (kind, time, received) VALUES (?, ?, ?)"
            [(number,)] = run(f"{announcement} RETURNING number", [ITEMS, now(), now()]).fetchall()
            for insertion in schema.insertions("nextpick_items", [(*c, number) for c in cells], replacing):
                run(*insertion)

    def add_lists(self, lists: Sequence[ShownList]) -> None:
        self._insert(schema.insertions(f"nextpick_lists ({_LIST_COLUMNS})", lists))

    def drop_lists(self, before: int) -> int:
        """Drop some of the oldest lists, few enough not to hold up an event, and say how many."""
        oldest = f"SELECT number, time FROM nextpick_lists ORDER BY number LIMIT {_IN_A_STATEMENT}"
        if not (expired := [number for number, time in self._database.rows(oldest) if time < before]):
            return 0
        deletion = "DELETE FROM nextpick_lists WHERE number <= ? AND time < ?"
        return self._database.change(deletion, [expired[-1], before])

    def last_number(self) -> int:
        return self._database.rows("SELECT max(number) FROM nextpick_entries")[0][0] or 0

    def changes(self, after: int, patience: float = PATIENCE) -> Changes:
        """The next PAGE entries, and the item changes if any is among them."""
        query = f"{_ENTRIES} WHERE number > ? ORDER BY number LIMIT {PAGE}"
        entries = list(map(Entry._make, self._database.rows(query, [after], patience)))
        has_items = any(entry.kind == ITEMS for entry in entries)
        return Changes(entries, self.item_changes(after) if has_items else [])

    def item_changes(self, after: int = 0) -> list[ItemChange]:
        query = "SELECT item, name, value, number FROM nextpick_items WHERE number > ? ORDER BY number"
        rows = self._database.rows(query, [after])
        return [ItemChange(item, name, json.loads(value), number) for item, name, value, number in rows]

    def entries_of(self, person: str, after: int, patience: float = PATIENCE) -> list[Entry]:
        """A user's ratings, their removals, and when the user was forgotten."""
        query = f"{_ENTRIES} WHERE person = ? AND number > ? ORDER BY number"
        return list(map(Entry._make, self._database.rows(query, [person, after], patience)))

    def forgotten(self) -> Forgotten:
        query = f"SELECT person, time FROM nextpick_entries WHERE kind = '{FORGETTING}' ORDER BY number"
        return Forgotten(dict(self._database.rows(query)))

    def entry_pages(self) -> Iterator[list[tuple]]:
        """Every entry, as plain tuples."""
        return self._pages(_ENTRIES)

    def list_pages(self) -> Iterator[list[tuple]]:
        """Every list, as its fields and then its number."""
        return self._pages(f"SELECT {_LIST_COLUMNS}, number FROM nextpick_lists")

    def announce_forgetting(self, user: str, until: int) -> Forgotten:
        """Every server drops the user when it reads this. `erase` comes next.

        It covers all that they did up to now, or up to `until` where a log's clock ran ahead.
        """
        latest = max((entry.time for entry in self.entries_of(digest_of(user), 0)), default=0)
        when = max(now(), until, latest)
        self.append([[Entry(FORGETTING, when, when, person=digest_of(user))]])
        return Forgotten.of(user, when)

    def erase(self, user: str) -> int:
        """Blank the user's entries and lists, and those from before they logged in. Gives the entries' count.

        Deleting would make SQLite move other users' rows, and leave copies that a later erasure would miss.
        """
        count = sum(map(self._erase, spellings(user)))
        self._database.drop_old_versions()
        return count

    def _erase(self, user: str) -> int:
        whose = {"user": user, "person": digest_of(user)}
        sessions = """SELECT session FROM nextpick_entries WHERE "user" = ? AND session IS NOT NULL
            UNION SELECT session FROM nextpick_lists WHERE person = ? AND session IS NOT NULL"""
        blanks = {
            "nextpick_entries": (
                "user",
                f"kind = '{ERASED}', session = NULL, \"user\" = NULL, item = NULL, rating = NULL, "
                f"list_id = NULL, person = NULL, "
                f"key = CASE WHEN substr(key, 1, 1) = '{FROM_CONTENT}' THEN NULL ELSE key END",
            ),
            "nextpick_lists": ("person", "session = NULL, person = NULL, items = '[]'"),
        }
        count = 0
        # The anonymous rows go first, so that a retry after a crash can still tell which they are.
        for is_named in (False, True):
            for table, (column, blank) in blanks.items():
                condition = (
                    f'"{column}" = ?' if is_named else f'"{column}" IS NULL AND session IN ({sessions})'
                )
                values = [whose[column]] if is_named else list(whose.values())
                found = self._database.rows(f"SELECT number FROM {table} WHERE {condition}", values)
                for places, numbers in _in_chunks([number for (number,) in found]):
                    self._database.change(f"UPDATE {table} SET {blank} WHERE number IN ({places})", numbers)
                count += len(found) * (table == "nextpick_entries")
        return count

    def _insert(self, insertions: Iterable[tuple[str, list]]) -> int:
        if len(statements := list(insertions)) < 2:
            return sum(self._database.change(*statement) for statement in statements)
        with self._database.transaction() as run:
            return sum(run(*statement).rowcount for statement in statements)

    def _with_keys(self, keys: list[str]) -> dict[str | None, Entry]:
        found = (
            Entry._make(row)
            for places, chunk in _in_chunks(keys)
            for row in self._database.rows(f"{_ENTRIES} WHERE key IN ({places})", chunk)
        )
        return {entry.key: entry for entry in found}

    def _after_latest(self, entry: Entry) -> Entry:
        """A rating is newer than the one that it replaces, whatever the servers' clocks say.

        With no key of its own, one that only repeats the latest gets that one's, and so counts as a retry.
        """
        if entry.kind not in (RATING, UNRATING):
            return entry
        query = f"{_ENTRIES} WHERE person = ? AND (item = ? OR item IS NULL) ORDER BY number DESC LIMIT 1"
        found = self._database.rows(query, [entry.person, entry.item])
        latest = Entry._make(found[0]) if found else Entry("", 0, 0)
        if not entry.key and _content(latest) == _content(entry):
            return latest
        key = entry.key or content_key_of(*_content(entry), latest.number)
        return entry._replace(time=max(entry.time, latest.time + 1), key=key)

    def _pages(self, select: str) -> Iterator[list[tuple]]:
        """A page at a time, as one long read would make SQLite's -wal file grow until it ended."""
        after, query = 0, f"{select} WHERE number > ? ORDER BY number LIMIT {PAGE}"
        while page := self._database.rows(query, [after]):
            yield page
            after = page[-1][-1]


def holds_journal(file: Path) -> bool:
    """Whether the file is a journal, or a feedback file of an earlier release."""
    with suppress(JournalError), closing(SQLite(file, create=False)) as database:
        return "nextpick_journal" in database.tables() or schema.is_feedback_file(database)
    return False


def _unstored(entries: Sequence[Entry], known: dict[str | None, Entry]) -> list[Entry] | ReusedIdError:
    """Those that are no retries. They join `known`."""
    fresh, keyed = [], dict[str | None, Entry]()
    for entry in entries:
        earlier = entry if entry.number else known.get(entry.key) or keyed.get(entry.key)
        if earlier is None:
            fresh.append(entry)
            if entry.key:
                keyed[entry.key] = entry
        elif earlier.kind != ERASED and _content(earlier) != _content(entry):
            name, what = ("request_id", "rating") if entry.kind == RATING else ("event_id", "event")
            return ReusedIdError(f"This {name} was already used for another {what}. Nothing was stored.")
    known |= keyed
    return fresh


def _content(entry: Entry) -> tuple:
    """An event's user is left out, because its visitor may have logged in before the retry."""
    return entry.kind, entry.session, entry.person, entry.item, entry.rating


def _in_chunks(values: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    for start in range(0, len(values), _IN_A_STATEMENT):
        chunk = values[start : start + _IN_A_STATEMENT]
        yield ", ".join("?" * len(chunk)), chunk
