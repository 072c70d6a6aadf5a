"""Removing a user from the models of a folder, and the folder's record that keeps them out of later ones."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import reduce
from operator import or_
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from nextpick.core.atomic import copy_atomically, replacing
from nextpick.core.errors import NextpickError
from nextpick.core.forgotten import Forgotten
from nextpick.core.model_file import FILE_NAME, ModelFile
from nextpick.core.vocabulary import as_id
from nextpick.journal.database import is_postgresql
from nextpick.journal.records import microseconds_of, now
from nextpick.journal.store import Journal
from nextpick.serving.loading import is_mlflow_address, load, model_path, usual_journal

RECORD = "forgotten.json"
SHELVES = "earlier", "held_back"
LISTS_WRITTEN_SECONDS = 0.3  # by then, every server has written the lists that it had shown


def folder_lock(folder: Path) -> FileLock:
    """Whoever changes a model's folder holds this."""
    return FileLock(folder / ".lock")


def recorded(folder: Path) -> Forgotten:
    try:
        return Forgotten(
            {str(name): int(when) for name, when in json.loads((folder / RECORD).read_bytes()).items()}
        )
    except (FileNotFoundError, NotADirectoryError):
        return Forgotten()
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise NextpickError(
            f"Cannot read {folder / RECORD}, which keeps forgotten users out ({error}). Restore it."
        ) from None


def forgotten_in(folder: Path) -> Forgotten:
    """The folder's record, with any users that its current model was told to forget in Python."""
    record = recorded(folder)
    with suppress(NextpickError):
        return record | Forgotten(ModelFile.read(folder).details.get("forgotten", {}))
    return record


def bring_up_to(model: Any, forgotten: Forgotten) -> bool:
    """Remove those whom the model has not yet forgotten, and say whether there were any."""
    known = model.forgotten.times
    news = {name: when for name, when in forgotten.times.items() if name not in known or when > known[name]}
    if news:
        model.forget_all(Forgotten(news))
    return bool(news)


def forget_users(source: str, users: Iterable[str], address: str | None) -> str:
    """`nextpick forget`. It gives what to tell the person who ran it."""
    users, until = [as_id(user) for user in users], microseconds_of(load(source).trained_until)
    if not all(users):
        raise NextpickError("A user's id is empty.")
    place = address or usual_journal(source)
    has_journal = is_postgresql(place) or Path(place).expanduser().exists()
    if address and not has_journal:
        raise NextpickError(f"There is no journal at {address}.")
    if has_journal:
        with closing(Journal.open(place)) as journal:
            forgotten = reduce(or_, [journal.announce_forgetting(user, until) for user in users])
            time.sleep(LISTS_WRITTEN_SECONDS)
            lines = [f"Erased {sum(map(journal.erase, users)):,} events and ratings from {journal.name}."]
    else:
        forgotten = reduce(or_, [Forgotten.of(user, max(now(), until)) for user in users])
        lines = [
            f"There is no journal at {place}. If the service keeps one elsewhere, name it with --journal."
        ]
    done, problems = forget_in(source, forgotten)
    lines += [f"Rewrote the current and kept models, {done} in all.", *problems]
    if problems:
        raise NextpickError("\n".join(lines))
    return "\n".join([*lines, "Earlier runs' tables and MLflow's copies remain. See docs/operations.md."])


def forget_in(source: str, forgotten: Forgotten) -> tuple[int, list[str]]:
    """The number of model files that are now free of these users, and a sentence on each one that is not."""
    if is_mlflow_address(source):
        return 0, [f"{source} is in MLflow, which is left as it is."]
    current = model_path(source)
    folder, done, problems = current.parent, 0, []
    try:
        with folder_lock(folder):
            record = recorded(folder) | forgotten
            with replacing(folder / RECORD) as scratch:
                scratch.write_text(json.dumps(record.times, indent=2), encoding="utf-8")
            for file in [
                current,
                *(file for shelf in SHELVES for file in folder.glob(f"{shelf}/*/{FILE_NAME}")),
            ]:
                try:
                    _rewrite(file, record)
                    done += 1
                except NextpickError as error:
                    problems.append(str(error))
    except (OSError, NextpickError) as error:
        problems.append(
            f"The models in {folder} could not be changed ({error}). Run `nextpick forget` on them."
        )
    return done, problems


def _rewrite(file: Path, forgotten: Forgotten) -> None:
    model, before = load(file), file.stat()
    if not bring_up_to(model, forgotten):
        return
    if file.name == FILE_NAME:
        model.save(file.parent)
    else:
        with TemporaryDirectory() as scratch:
            model.save(scratch)
            copy_atomically(Path(scratch) / FILE_NAME, file)
    # A server takes the file's time as the limit of what the model has learned.
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns + 1000))
