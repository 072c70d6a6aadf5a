"""Writing a file so that a crash or a full disk leaves the previous one whole."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextpick.core.errors import NextpickError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`. It takes the place of `path` only if the block succeeds."""
    if len(path.parts) > 1 and re.fullmatch(r"[a-z][a-z0-9+]+:", path.parts[0]):
        raise NextpickError(
            f"Cannot write to a {path.parts[0]}// address. Give a local path, then copy it there."
        )
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise NextpickError(f"Could not write {path}: {error.strerror or error}") from error


def copy_atomically(source: Path, destination: Path) -> None:
    with replacing(destination) as scratch:
        shutil.copyfile(source, scratch)
