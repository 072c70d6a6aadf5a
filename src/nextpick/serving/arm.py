"""One of a service's models, and the source that it is renewed from."""

from collections.abc import Hashable
from pathlib import Path

from nextpick.core.errors import NextpickError
from nextpick.core.recommender import Recommender
from nextpick.journal.records import now
from nextpick.journal.store import Journal
from nextpick.serving.forgetting import bring_up_to, recorded
from nextpick.serving.live import Live, live
from nextpick.serving.loading import is_mlflow_address, load, model_path, registered_version

_FOLDER_SECONDS, _MLFLOW_SECONDS = 0.5, 20


class Arm:
    def __init__(self, name: str, source: str | Path | Recommender, journal: Journal | None) -> None:
        """`source` is what `nextpick.load` takes, or a model, which is then never renewed."""
        self.name, self._journal = name, journal
        self.source = str(source) if isinstance(source, str | Path) else None
        self.problem: str | None = None  # why the source's latest model is not the one in use
        self._seen = self.state()
        self.live = self._load() if isinstance(source, str | Path) else live(source, now(), journal)

    @property
    def seconds_between_looks(self) -> float:
        return _MLFLOW_SECONDS if self.source and is_mlflow_address(self.source) else _FOLDER_SECONDS

    def state(self) -> Hashable:
        """Something that changes when the source's model does. It is None while that cannot be reached."""
        if self.source is None:
            return None
        try:
            if is_mlflow_address(self.source):
                return registered_version(self.source)
            file = model_path(self.source).stat()
        except (OSError, NextpickError):
            return None
        return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns

    def successor(self) -> Live | None:
        """The source's model, ready to serve, if it has changed. This takes a while."""
        state = self.state()
        if state in (None, self._seen):
            return None
        self._seen = state
        successor = self._load()
        if successor.model.kind != self.live.model.kind:
            raise NextpickError(
                f"{self.source} now holds a {successor.model.kind} model. Restart to serve it."
            )
        return successor

    def look_again(self) -> None:
        """After a failure that was not the model's own."""
        self._seen = None

    def _load(self) -> Live:
        source = str(self.source)
        model, saved_at = load(source), now()
        if not is_mlflow_address(source):
            saved_at = model_path(source).stat().st_mtime_ns // 1000
            bring_up_to(model, recorded(model_path(source).parent))
        return live(model, saved_at, self._journal)
