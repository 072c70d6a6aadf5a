"""Sharing a batch among threads, for work that releases the interpreter's lock."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numba

Result = TypeVar("Result")
_FEWEST_ROWS = 32  # for one thread, as fewer take less time than starting it
_this_thread = threading.local()


def thread_count() -> int:
    """One for each core, or fewer if NUMBA_NUM_THREADS or OMP_NUM_THREADS says so."""
    cores, limit = numba.config.NUMBA_NUM_THREADS, os.environ.get("OMP_NUM_THREADS", "")  # type: ignore[attr-defined]
    return min(cores, int(limit) or cores) if limit.isdecimal() else cores


def in_threads(work: Callable[[slice], Result], rows: int) -> list[Result]:
    """The results of `work` on consecutive slices that cover `rows`. Work that is shared is not split again.

    These are Python's threads. On macOS, numba's own abort the process when two callers use them at once.
    """
    parts = rows // _FEWEST_ROWS
    if parts < 2 or hasattr(_this_thread, "is_helper") or (parts := min(parts, thread_count())) < 2:
        return [work(slice(0, rows))]
    edges = [rows * part // parts for part in range(parts + 1)]
    with ThreadPoolExecutor(parts, initializer=setattr, initargs=(_this_thread, "is_helper", True)) as pool:
        return list(pool.map(work, (slice(*ends) for ends in pairwise(edges))))
