"""Several server processes on one port. They are spawned, as forking is unsafe or absent on some systems."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from nextpick.core.errors import NextpickError

logger = logging.getLogger(__name__)

STOP_SECONDS = 20  # for the requests that are under way
_RETRY_SECONDS = 2
_NOT_READY = 2**31 - 1  # as its count of connections, so that no other worker waits for it
_PROCESSES = multiprocessing.get_context("spawn")


class Seat(NamedTuple):
    """A worker's place among the others."""

    connections: Any  # how many each worker has open, in shared memory
    number: int


Ready = Callable[[str], None]  # takes the model's name
Work = Callable[[Ready, Seat], None]


def supervise(work: Work, count: int, ready: Ready) -> None:
    """Keep `count` processes at `work` until this one is stopped. One that dies is replaced."""
    workers: dict[int, BaseProcess] = {}
    connections = _PROCESSES.RawArray("i", count)

    def start(number: int) -> Connection:
        connections[number] = _NOT_READY
        report, reporting = _PROCESSES.Pipe(duplex=False)
        worker = _PROCESSES.Process(target=_run, args=(work, Seat(connections, number), reporting))
        worker.start()
        workers[number] = worker
        reporting.close()
        return report

    with TemporaryDirectory(prefix="nextpick-metrics-") as metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics  # where each worker keeps its counts for the others
        try:
            reports = [start(number) for number in range(count)]
            ready([_name_from(report) for report in reports].pop())
            while True:
                wait([worker.sentinel for worker in workers.values()])
                for number in [number for number, worker in workers.items() if not worker.is_alive()]:
                    logger.error("A worker ended with code %s, and is replaced.", workers[number].exitcode)
                    try:
                        _name_from(start(number))
                    except NextpickError as error:
                        logger.error("%s", error)
                        time.sleep(_RETRY_SECONDS)
        finally:
            for worker in workers.values():
                worker.terminate()
            for worker in workers.values():
                worker.join(2 * STOP_SECONDS)
                worker.kill()


def _name_from(report: Connection) -> str:
    try:
        is_ready, text = report.recv()
    except EOFError:
        raise NextpickError("A worker ended while it was starting.") from None
    if not is_ready:
        raise NextpickError(text)
    return text


def _run(work: Work, seat: Seat, reporting: Connection) -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        work(lambda name: reporting.send((True, name)), seat)
    except NextpickError as error:
        reporting.send((False, str(error)))


def _stop_with_parent() -> None:
    """A worker whose supervisor was killed would otherwise hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
