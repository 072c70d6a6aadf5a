"""What a stored dataset was made with: the parameters of every node before it, and the state of the input."""

import hashlib
import json
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from nextpick.core.atomic import replacing
from nextpick.core.dotlist import SOURCES
from nextpick.core.model_file import FILE_NAME
from nextpick.core.redaction import redacted
from nextpick.journal.store import holds_journal
from nextpick.project.configuration import is_local_path
from nextpick.project.parameters import Parameters
from nextpick.project.sources import local_files
from nextpick.serving.forgetting import RECORD

MadeWith = dict[str, Any]
_CONTENTS = " contents"


def made_with_now(
    parameters: Parameters, project: Path, current: Path, read_now: Collection[str]
) -> MadeWith:
    """This run's side of the comparison. A name that it lacks agrees with any value.

    `read_now` are the parameters that the run's nodes take, and `current` is the model's folder.
    """
    wanted = parameters.model_dump(mode="json", exclude={"out", "mlflow", "journal"})
    for name in (*SOURCES, "saved_model"):
        source = wanted[name] or (str(current) if name == "saved_model" else None)
        if not source:
            continue
        if is_local_path(source):
            path = Path(source).expanduser().absolute()
            wanted[name] = wanted[name] and str(
                path.relative_to(project) if path.is_relative_to(project) else path
            )
            source = path / FILE_NAME if name == "saved_model" and path.is_dir() else path
        else:
            wanted[name] = redacted(source)
        files, is_log = local_files(source), name in ("clicks", "ratings")
        if files and not (is_log and (parameters.journal or holds_journal(files[0]))):
            files += local_files(current / RECORD) if is_log else []
            states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
            wanted[name + _CONTENTS] = hashlib.sha256(repr(states).encode()).hexdigest()[:16]
        elif name in read_now:
            # Only reading a journal, a database or a bucket shows whether it has changed.
            wanted[name + _CONTENTS] = uuid.uuid4().hex[:16]
    if not any(wanted[name] or name in read_now for name in SOURCES):
        # A run that starts after the reading need not name the input again.
        return {name: value for name, value in wanted.items() if name not in (*SOURCES, "columns", "reading")}
    return wanted


def part_for(names: Collection[str], wanted: MadeWith) -> MadeWith:
    return {name: value for name, value in wanted.items() if name.removesuffix(_CONTENTS) in names}


def difference(stored: MadeWith, wanted: MadeWith) -> str | None:
    """In words that follow a dataset's name, or None if they agree."""
    for name in sorted(stored.keys() & wanted.keys()):
        then, now = stored[name], wanted[name]
        if then == now:
            continue
        if name.endswith(_CONTENTS):
            return f"was made before the last change to {name.removesuffix(_CONTENTS)}"
        if isinstance(then, dict) and isinstance(now, dict):
            key = next(
                key for key in then | now if (key in then, then.get(key)) != (key in now, now.get(key))
            )
            name, then, now = f"{name}.{key}", then.get(key), now.get(key)
        return f"was made with {_setting(name, then)}, and this run has {_setting(name, now)}"
    return None


def _setting(name: str, value: Any) -> str:
    return f"no {name}=" if value is None else f"{name}={value}"


class Ledger(dict[str, MadeWith]):
    """By dataset, in a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with suppress(OSError, ValueError):
            self.update(json.loads(path.read_bytes()))

    def write(self) -> None:
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(self, indent=2), encoding="utf-8")
