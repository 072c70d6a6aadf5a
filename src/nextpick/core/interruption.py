"""Ctrl-C and SIGTERM, as an exception that unwinds the stack and so removes scratch files."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = signal.SIGINT, signal.SIGTERM
_received: list[int] = []


def stop_signal() -> int | None:
    """DuckDB and numba turn an interruption into errors of their own, so the exception cannot tell."""
    return _received[0] if _received else None


@contextmanager
def interruptible() -> Iterator[None]:
    def stop(number: int, _: Any) -> None:
        _received.append(number)
        raise KeyboardInterrupt

    try:
        with _handled_by(stop):
            yield
    finally:
        _received.clear()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that arrives within this block takes effect after it."""
    waiting: list[int] = []
    try:
        with _handled_by(lambda number, _: waiting.append(number)):
            yield
    finally:
        if waiting:
            signal.raise_signal(waiting[0])


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, restored in earlier.items():
            signal.signal(number, restored)
