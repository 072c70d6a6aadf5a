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

from nextpick.core.errors import NextpickError

logger = logging.getLogger(__name__)

STOP_SECONDS = 20  # for the requests that are under way
_RETRY_SECONDS = 2

Ready = Callable[[str], None]  # takes the model's name
Work = Callable[[Ready], None]


def supervise(work: Work, count: int, ready: Ready) -> None:
    """Keep `count` processes at `work` until this one is stopped. One that dies is replaced."""
    workers: list[BaseProcess] = []
    with TemporaryDirectory(prefix="nextpick-metrics-") as metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics  # where each worker keeps its counts for the others
        try:
            reports = [_start(work, workers) for _ in range(count)]
            ready([_name_from(report) for report in reports].pop())
            while True:
                wait([worker.sentinel for worker in workers])
                for dead in [worker for worker in workers if not worker.is_alive()]:
                    logger.error("A worker ended with code %s. Another takes its place.", dead.exitcode)
                    workers.remove(dead)
                    try:
                        _name_from(_start(work, workers))
                    except NextpickError as error:
                        logger.error("%s", error)
                        time.sleep(_RETRY_SECONDS)
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join(2 * STOP_SECONDS)
                worker.kill()


def _start(work: Work, workers: list[BaseProcess]) -> Connection:
    context = multiprocessing.get_context("spawn")
    report, reporting = context.Pipe(duplex=False)
    worker = context.Process(target=_run, args=(work, reporting))
    worker.start()
    workers.append(worker)
    reporting.close()
    return report


def _name_from(report: Connection) -> str:
    try:
        is_ready, text = report.recv()
    except EOFError:
        raise NextpickError("A worker ended while it was starting.") from None
    if not is_ready:
        raise NextpickError(text)
    return text


def _run(work: Work, reporting: Connection) -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        work(lambda name: reporting.send((True, name)))
    except NextpickError as error:
        reporting.send((False, str(error)))


def _stop_with_parent() -> None:
    """A worker whose supervisor was killed would otherwise hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
