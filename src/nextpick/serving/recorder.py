"""The one thread of a server that writes to the journal, so that no request holds up the others."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from nextpick.journal.database import PATIENCE, JournalError
from nextpick.journal.records import Entry, ShownList, now
from nextpick.journal.store import Journal
from nextpick.serving.metrics import Metrics

logger = logging.getLogger(__name__)

LIST_SECONDS = 0.1  # how long a list may wait to be written
_MOST_WAITING_LISTS, _LISTS_IN_A_WRITE, _PRUNING_SECONDS = 100_000, 1_000, 60

Waiting = tuple[Sequence[Entry], asyncio.Future[list[Entry]]]


class Recorder:
    """Requests that arrive during one commit share the next. Lists are written later, in batches."""

    def __init__(self, journal: Journal, keep_lists: int, metrics: Metrics) -> None:
        """`keep_lists` is in microseconds."""
        self._journal, self._keep_lists, self._metrics = journal, keep_lists, metrics
        self._requests: SimpleQueue[Waiting | None] = SimpleQueue()
        self._lists: deque[ShownList] = deque(maxlen=_MOST_WAITING_LISTS)
        self._lists_due = self._pruning_due = 0.0
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)
        self._thread.start()

    async def append(self, entries: Sequence[Entry]) -> list[Entry]:
        """It returns once the entries are on disk, with those that were no retries."""
        outcome = asyncio.get_running_loop().create_future()
        self._requests.put((entries, outcome))
        if self._journal.is_local:
            return await outcome  # SQLite gives up on a lock by itself
        try:
            async with asyncio.timeout(2 * PATIENCE):
                return await outcome
        except TimeoutError:
            raise JournalError(f"The journal {self._journal.name} does not answer.") from None

    def add_list(self, shown: ShownList) -> None:
        if self._keep_lists:
            self._lists.append(shown)

    def close(self) -> None:
        self._requests.put(None)
        self._thread.join(3 * PATIENCE)

    def _work(self) -> None:
        taken: list[Waiting | None] = []
        while None not in taken:
            taken = []
            with suppress(Empty):
                taken.append(self._requests.get(timeout=max(self._lists_due - time.monotonic(), 0)))
            taken += [self._requests.get() for _ in range(self._requests.qsize())]
            if batch := [waiting for waiting in taken if waiting and not waiting[1].cancelled()]:
                self._commit(batch)
            if time.monotonic() >= self._lists_due or None in taken:
                self._tend_lists()

    def _commit(self, batch: list[Waiting]) -> None:
        results: Sequence[list[Entry] | Exception]
        try:
            results = self._journal.append([entries for entries, _ in batch])
        except Exception as error:
            self._metrics.failures("write").inc()
            results = [error] * len(batch)
        with suppress(RuntimeError):  # the loop has closed
            batch[0][1].get_loop().call_soon_threadsafe(_settle, batch, results)

    def _tend_lists(self) -> None:
        batch: list[ShownList] = []
        try:
            for _ in range(0, len(self._lists), _LISTS_IN_A_WRITE):
                batch = [self._lists.popleft() for _ in range(min(len(self._lists), _LISTS_IN_A_WRITE))]
                self._journal.add_lists(batch)
            batch = []
            if time.monotonic() >= self._pruning_due and not self._journal.drop_lists(
                now() - self._keep_lists
            ):
                self._pruning_due = time.monotonic() + _PRUNING_SECONDS
            self._lists_due = time.monotonic() + LIST_SECONDS
        except JournalError as error:
            self._metrics.failures("lists").inc()
            self._lists.extendleft(reversed(batch))
            self._lists_due = time.monotonic() + PATIENCE
            logger.warning("%s Lists wait in memory until it can be written.", error)


def _settle(batch: list[Waiting], results: Sequence[list[Entry] | Exception]) -> None:
    for (_, outcome), result in zip(batch, results, strict=True):
        if not outcome.cancelled():
            outcome.set_exception(result) if isinstance(result, Exception) else outcome.set_result(result)
