"""Ratings received over HTTP. SQLite is the record, and the model in memory follows it."""

import logging
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING

from nextpick.core.errors import NextpickError

if TYPE_CHECKING:
    from nextpick.ratings.model import LARC

logger = logging.getLogger(__name__)

_SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS feedback (
    number INTEGER PRIMARY KEY,
    user TEXT NOT NULL,
    item TEXT NOT NULL,
    rating REAL NOT NULL,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    request_id TEXT UNIQUE
);
CREATE INDEX IF NOT EXISTS feedback_by_pair ON feedback (user, item);
"""


class ReusedRequestError(NextpickError):
    """One request id came with two different ratings."""


class FeedbackLog:
    def __init__(self, path: Path, model: "LARC") -> None:
        self.model, self._applied = model, 0
        try:
            self._database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._database.executescript(_SETUP)
        except sqlite3.Error as error:
            raise NextpickError(
                f"Cannot keep feedback in {path}: {error}. Choose a file with --feedback."
            ) from error
        self.catch_up(starting=True)

    def record(self, user: str, item: str, rating: float, request_id: str | None) -> bool:
        """Store a rating durably, then apply it. False if it only repeats one that is already stored."""
        self.model.check_rating(item, rating)
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            sent = database.execute(
                "SELECT user, item, rating FROM feedback WHERE request_id = ?", [request_id]
            ).fetchone()
            if sent and sent != (user, item, rating):
                raise ReusedRequestError(f"request_id {request_id!r} was already used for another rating.")
            latest = "SELECT rating FROM feedback WHERE user = ? AND item = ? ORDER BY number DESC LIMIT 1"
            is_retry = bool(sent) or (
                request_id is None and database.execute(latest, [user, item]).fetchone() == (rating,)
            )
            if not is_retry:
                database.execute(
                    "INSERT INTO feedback (user, item, rating, request_id) VALUES (?, ?, ?, ?)",
                    [user, item, rating, request_id],
                )
        self.catch_up()
        return not is_retry

    def catch_up(self, starting: bool = False) -> None:
        """Apply the rows that the model has not seen: all at the start, and later other servers' too."""
        query = "SELECT number, user, item, rating FROM feedback WHERE number > ? ORDER BY number"
        rows = self._database.execute(query, [self._applied]).fetchall()
        if not rows:
            return
        # A retrained model may hold some of these already: those up to the one that it agrees with.
        learned = {
            (user, item): number
            for number, user, item, rating in rows
            if starting and self._holds(user, item, rating)
        }
        refused = 0
        for number, user, item, rating in rows:
            try:
                if number > learned.get((user, item), 0):
                    self.model.observe(user, item, rating)
            except NextpickError:
                refused += 1
        self._applied = rows[-1][0]
        if refused:
            logger.warning(
                "%d stored ratings do not fit this model's items or scale. They stay stored.", refused
            )

    def _holds(self, user: str, item: str, rating: float) -> bool:
        held = self.model.ratings(user).get(item)
        return held is not None and abs(held - rating) < 1e-4
