"""A running service's state: its models, and the journal that they follow.

The models are read and changed only on the event loop, between awaits, so they need no lock.
"""

import asyncio
import gc
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import to_json

from nextpick.core.errors import NextpickError
from nextpick.core.forgotten import digest_of
from nextpick.core.recommender import Recommender
from nextpick.journal.database import PATIENCE, JournalError
from nextpick.journal.records import DAY, Cell, Entry, ShownList, microseconds_of, now
from nextpick.journal.store import PAGE, Journal
from nextpick.serving.arm import Arm
from nextpick.serving.forgetting import LISTS_WRITTEN_SECONDS, forget_in
from nextpick.serving.live import Live, LiveRatings
from nextpick.serving.metrics import Metrics
from nextpick.serving.recorder import Recorder

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Model = str | Path | Recommender
_LOCAL_READ_SECONDS, _REMOTE_READ_SECONDS = 0.05, 1.0


class Service:
    def __init__(
        self,
        model: Model,
        journal: str | Path | None = None,
        challenger: Model | None = None,
        share: float = 0.5,
        keep_lists_days: float = 30,
    ) -> None:
        """With no `journal`, it takes no events. The `challenger` gets this `share` of the visitors."""
        self.metrics, self._share = Metrics(), share
        self.journal = None if journal is None else Journal.open(journal)
        self.arms = [Arm("champion", model, self.journal)]
        self._trial = None
        if challenger is not None:
            self.arms.append(other := Arm("challenger", challenger, self.journal))
            if other.live.model.kind != self.model.kind:
                raise NextpickError(f"The challenger must be a {self.model.kind} model, as the champion is.")
            self._trial = (
                f"{other.live.model.settings.model} in {Path(other.source or 'memory').name}, for {share:.0%}"
            )
        self._recorder = (
            Recorder(self.journal, round(keep_lists_days * DAY), self.metrics) if self.journal else None
        )
        self._readers = ThreadPoolExecutor(8, "journal reader")
        self._unreadable_until = 0.0
        self._random = random.Random()  # for the ids of lists, as uuid4 makes a system call for each

    @property
    def champion(self) -> Live:
        return self.arms[0].live

    @property
    def model(self) -> Any:
        """The champion's. Ask again after each await, as a new one may have taken its place."""
        return self.arms[0].live.model

    @property
    def journal_state(self) -> str:
        if self.journal is None:
            return "off"
        return "failing" if time.monotonic() < self._unreadable_until + PATIENCE else "ok"

    def arm_for(self, user: str | None, session: str | None = None) -> Arm:
        """It depends on the id alone, so it is the same on every server and after a restart."""
        if len(self.arms) == 1 or not (visitor := user or session):
            return self.arms[0]
        return self.arms[int(digest_of(visitor)[:8], 16) < self._share * 16**8]

    async def catch_up(self) -> None:
        """Apply what any server has stored. While the journal fails, lists come from what is in memory."""
        while self.journal:
            after = min(arm.live.applied for arm in self.arms)
            if not (changes := await self._read(self.journal.changes, after)):
                return
            for arm in self.arms:
                arm.live.follow(changes)
            if len(changes.entries) < PAGE:
                return

    async def rater(self, user: str) -> Arm:
        """The user's arm, once it has all their ratings."""
        await self.catch_up()
        arm, person, asked_for = self.arm_for(user), digest_of(user), None
        while self.journal and isinstance(arm.live, LiveRatings) and asked_for is not arm.live:
            asked_for = arm.live
            entries = await self._read(self.journal.entries_of, person, asked_for.applied_of.get(person, 0))
            asked_for.follow_user(person, entries or [])
        return arm

    async def record(self, entries: Sequence[Entry]) -> int:
        """Store the entries durably, and say how many were new. The next `catch_up` applies them."""
        if self._recorder is None:
            raise _no_journal()
        if forgotten := self.model.forgotten:
            entries = [
                entry for entry in entries if not (entry.user and forgotten.covers(entry.user, entry.time))
            ]
        stored = await self._recorder.append(entries)
        self._unreadable_until = 0.0
        for entry in stored:
            self.metrics.entries(entry.kind).inc()
        return len(stored)

    async def change_items(self, rows: Mapping[str, Mapping[str, Cell]]) -> None:
        if self.journal is None:
            raise _no_journal()
        await asyncio.to_thread(self.journal.change_items, rows)
        await self.catch_up()

    def shown(
        self,
        answer: dict[str, Any],
        route: str,
        arm: Arm,
        user: str | None,
        session: str | None,
        preview: bool,
    ) -> dict[str, Any]:
        """The answer with its ids, once the list is on its way to the journal. A preview is not stored."""
        list_id, model_id = f"{self._random.getrandbits(128):032x}", arm.live.model.model_id
        if self._recorder and not preview:
            items, person = (
                to_json([row["item"] for row in answer["items"]]).decode(),
                user and digest_of(user),
            )
            whose = model_id, self._trial, int(arm is not self.arms[0])
            self._recorder.add_list(ShownList(list_id, now(), session, person, route, *whose, items))
        self.metrics.lists(route, arm.name, "true" if answer["fallback"] else "false").inc()
        return answer | {"list_id": list_id, "model_id": model_id}

    async def forget(self, user: str) -> dict[str, Any]:
        if self.journal is None:
            raise _no_journal()
        until = max(microseconds_of(arm.live.model.trained_until) for arm in self.arms)
        forgotten = await asyncio.to_thread(self.journal.announce_forgetting, user, until)
        await self.catch_up()
        await asyncio.sleep(LISTS_WRITTEN_SECONDS)  # for the lists that any server has yet to write
        erased = await asyncio.to_thread(self.journal.erase, user)
        outcomes = [
            await asyncio.to_thread(forget_in, arm.source, forgotten) for arm in self.arms if arm.source
        ]
        return {
            "events": erased,
            "models": sum(done for done, _ in outcomes),
            "remaining": [problem for _, problems in outcomes for problem in problems],
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Within this, the service follows the journal and its models' sources even when no request comes."""
        tasks = [asyncio.create_task(self._watch(arm)) for arm in self.arms]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            self.close()

    def close(self) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)
        if self.journal and self._recorder:
            self._recorder.close()
            self.journal.close()

    async def renew(self, arm: Arm) -> None:
        """If the source has changed, its model takes over. Until it is ready, the old one answers."""
        try:
            if (successor := await asyncio.to_thread(arm.successor)) is None:
                return
            while self.journal and successor.applied < arm.live.applied:
                changes = await asyncio.to_thread(self.journal.changes, successor.applied)
                successor.follow(changes)
                if not changes.entries:
                    break
        except Exception as error:
            if isinstance(error, JournalError):
                arm.look_again()
            if arm.problem != str(error):
                self.metrics.loads(arm.name, "refused").inc()
                logger.error("Model %s goes on serving. %s", arm.live.model.model_id, error)
            arm.problem = str(error)
            return
        arm.live, arm.problem = successor, None
        if gc.get_freeze_count():  # the old model was frozen at the start, and would never be freed
            gc.unfreeze()
            gc.collect()
            gc.freeze()
        self.metrics.loads(arm.name, "serving").inc()
        logger.info("The %s is now model %s.", arm.name, successor.model.model_id)

    async def _watch(self, arm: Arm) -> None:
        while True:
            await asyncio.sleep(arm.seconds_between_looks)
            try:
                await self.catch_up()
            except Exception:
                logger.exception("An entry of the journal could not be applied.")
            await self.renew(arm)

    async def _read(self, read: Callable[..., Result], *arguments: Any) -> Result | None:
        """None if the journal fails. It is then left alone for a while, so that lists do not wait for it."""
        if time.monotonic() < self._unreadable_until:
            return None
        try:
            if self.journal and self.journal.is_local:
                return read(*arguments, _LOCAL_READ_SECONDS)
            async with asyncio.timeout(_REMOTE_READ_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._readers, read, *arguments)
        except (JournalError, TimeoutError) as error:
            self._unreadable_until = time.monotonic() + PATIENCE
            self.metrics.failures("read").inc()
            logger.warning("Lists may lack new events. %s", str(error) or "The journal does not answer.")
            return None


def _no_journal() -> JournalError:
    return JournalError("This server has no journal. Start it with --journal, at a place where it may write.")
