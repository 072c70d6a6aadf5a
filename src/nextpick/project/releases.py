"""A model's folder: the current model, the last few before it, and those that were held back.

    model.npz                   the current model, which one rename replaces
    earlier/NUMBER-ID/          for `rollback`
    held_back/NUMBER-ID/        for `promote`
    releases.json               a note on each of them
    forgotten.json              digests of the users that no model here may hold

Each change adds its copies before the rename and removes them after it, so a crash loses no model.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nextpick.core.atomic import copy_atomically, replacing
from nextpick.core.environment import shown
from nextpick.core.errors import NextpickError
from nextpick.core.gate import Estimate, Leads
from nextpick.core.model_file import FILE_NAME, ModelFile
from nextpick.core.naming import slug
from nextpick.core.recommender import Recommender
from nextpick.serving.forgetting import SHELVES, bring_up_to, folder_lock, recorded

KEPT = 5
_EARLIER, _HELD_BACK = SHELVES
_UNREADABLE = "unreadable"


class Releases:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._current, self._notes = folder / FILE_NAME, folder / "releases.json"

    def current_id(self) -> str | None:
        """None if there is no model, or none that can be read."""
        try:
            return ModelFile.read(self._current).identity.model_id
        except NextpickError:
            return None

    def notes(self) -> dict[str, dict[str, Any]]:
        """By model id, oldest first. The models work without them."""
        try:
            return json.loads(self._notes.read_bytes())
        except (OSError, ValueError):
            return {}

    def leads_of(self, model_id: str) -> Leads:
        leads = self.notes().get(model_id, {}).get("leads", {})
        return {measure: Estimate(*map(float, lead)) for measure, lead in leads.items()}

    def accept(self, model: Recommender, note: dict[str, Any], in_place_of: str | None) -> bool:
        """Make `model` current, unless the one that it was compared with has been replaced since."""
        with self._changing():
            if self.current_id() != in_place_of:
                return False
            self._write_notes(self.notes() | {model.model_id: note})
            if model.model_id != in_place_of:
                self._set_aside(_EARLIER)
                self._save(model, self.folder)
            return True

    def hold(self, model: Recommender, note: dict[str, Any]) -> None:
        with self._changing():
            self._write_notes(self.notes() | {model.model_id: note})
            self._save(model, self._next(_HELD_BACK, model.model_id))

    def promote(self, model_id: str | None = None) -> None:
        """Without an id, the model that was held back last, unless another has become current since."""
        self._require_folder()
        with self._changing():
            held, earlier = self._others(_HELD_BACK), self._others(_EARLIER)
            if model_id:
                chosen = [kept for kept in held + earlier if _id(kept) == model_id]
            else:
                chosen = [kept for kept in held if _number(kept) > max(map(_number, earlier), default=0)]
            if not chosen:
                ids = ", ".join(map(_id, reversed(held + earlier)))
                missing = (
                    f"no model {model_id}" if model_id else "no held-back model newer than the current one"
                )
                hint = f" Name one of these with --id: {ids}." if ids else ""
                raise NextpickError(f"{shown(self.folder)} has {missing}.{hint}")
            self._switch(chosen[-1], current_goes_to=_EARLIER)

    def rollback(self) -> None:
        """The current model counts as held back afterwards, so `promote` undoes this."""
        self._require_folder()
        with self._changing():
            if not (earlier := self._others(_EARLIER)):
                raise NextpickError(f"{shown(self.folder)} has no earlier model to return to.")
            self._switch(earlier[-1], current_goes_to=_HELD_BACK)

    def _save(self, model: Recommender, folder: Path) -> None:
        bring_up_to(model, recorded(self.folder))  # a user may have been forgotten while it trained
        model.save(folder)

    def _require_folder(self) -> None:
        if not (self._current.exists() or self._notes.exists()):
            raise NextpickError(
                f"No model in {shown(self.folder)}. Give its folder, such as data/06_models/piagnn."
            )

    def _switch(self, kept: Path, current_goes_to: str) -> None:
        ModelFile.read(kept)  # a damaged one must not become current
        self._set_aside(current_goes_to)
        copy_atomically(kept / FILE_NAME, self._current)

    def _set_aside(self, shelf: str) -> None:
        if self._current.exists():
            copy_atomically(self._current, self._next(shelf, self.current_id() or _UNREADABLE) / FILE_NAME)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            with folder_lock(self.folder):
                yield
                self._prune()
        except OSError as error:
            raise NextpickError(f"Could not write to {shown(self.folder)}: {error.strerror}.") from error

    def _prune(self) -> None:
        kept = [folder for shelf in (_EARLIER, _HELD_BACK) for folder in self._others(shelf)[-KEPT:]]
        for folder in {*self._folders(_EARLIER), *self._folders(_HELD_BACK)} - set(kept):
            shutil.rmtree(folder, ignore_errors=True)
        ids, notes = {self.current_id(), *map(_id, kept)}, self.notes()
        if notes.keys() - ids:
            self._write_notes({model_id: note for model_id, note in notes.items() if model_id in ids})

    def _folders(self, shelf: str) -> list[Path]:
        return sorted((self.folder / shelf).glob(f"{'[0-9]' * 6}-*"))

    def _others(self, shelf: str) -> list[Path]:
        """Oldest first, with each model once, and without the current one."""
        latest = {_id(folder): folder for folder in self._folders(shelf) if (folder / FILE_NAME).exists()}
        current = self.current_id()
        return sorted(folder for model_id, folder in latest.items() if model_id != current)

    def _next(self, shelf: str, model_id: str) -> Path:
        number = max(map(_number, self._folders(_EARLIER) + self._folders(_HELD_BACK)), default=0) + 1
        return self.folder / shelf / f"{number:06}-{slug(model_id)}"

    def _write_notes(self, notes: dict[str, dict[str, Any]]) -> None:
        with replacing(self._notes) as scratch:
            scratch.write_text(json.dumps(notes, indent=2), encoding="utf-8")


def _number(folder: Path) -> int:
    return int(folder.name.partition("-")[0])


def _id(folder: Path) -> str:
    return folder.name.partition("-")[2]
