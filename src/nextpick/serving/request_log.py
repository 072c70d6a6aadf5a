"""One line of JSON for each request. It holds the route's pattern, so no id of a user or a session."""

import os
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from nextpick.core.errors import NextpickError

_MOST_WAITING = 100_000
_LINES_IN_A_WRITE = 20  # a pipe keeps 4,096 bytes together, so that workers' lines do not mix


class RequestLog:
    """A thread does the writing, so a slow disk or an unread pipe loses lines and stalls no request."""

    def __init__(self, destination: str) -> None:
        """`destination` is a file to append to, or "-" for standard output."""
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            self._file = (
                os.dup(1) if destination == "-" else os.open(Path(destination).expanduser(), flags, 0o644)
            )
        except OSError as error:
            raise NextpickError(f"Cannot write the request log to {destination}: {error.strerror}.") from None
        self._waiting: deque[tuple] = deque(maxlen=_MOST_WAITING)
        self._stop = threading.Event()
        self._writer = threading.Thread(target=self._write, name="request log", daemon=True)
        self._writer.start()

    def add(self, method: str, route: str, status: int, seconds: float, model_id: str) -> None:
        self._waiting.append((time.time(), method, route, status, seconds, model_id))

    def close(self) -> None:
        self._stop.set()
        self._writer.join(1)

    def _write(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._stop.wait(0.1)
            while count := min(len(self._waiting), _LINES_IN_A_WRITE):
                with suppress(OSError):
                    os.write(
                        self._file, "".join(_line(*self._waiting.popleft()) for _ in range(count)).encode()
                    )
        os.close(self._file)


def _line(when: float, method: str, route: str, status: int, seconds: float, model_id: str) -> str:
    moment = datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
    return (
        f'{{"time": "{moment}", "method": "{method}", "route": "{route}", "status": {status}, '
        f'"ms": {1000 * seconds:.2f}, "model_id": "{model_id}"}}\n'
    )
