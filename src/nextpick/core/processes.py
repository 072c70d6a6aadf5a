"""This process's place among those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_alone = ContextVar("is_alone", default=False)


def process_rank() -> int | None:
    """None outside torchrun. Only rank 0 writes outputs."""
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ and not _is_alone.get() else None


@contextmanager
def alone() -> Iterator[None]:
    """Training within this block does not wait for the other processes."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)
