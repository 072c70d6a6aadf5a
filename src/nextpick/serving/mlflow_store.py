"""Reaching MLflow's store, and giving up on it in seconds."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from filelock import FileLock

from nextpick.core.environment import opt_out_of_telemetry
from nextpick.core.errors import NextpickError

Answer = TypeVar("Answer")
ANSWER_SECONDS, TRANSFER_SECONDS = 10, 900
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # the URL may hold a password
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


class StoreError(NextpickError):
    """MLflow's store refused a call, or did not answer it."""


class Store:
    """The store that the user has set, or else `mlflow.db` in `project`, where `mlflow ui` looks."""

    def __init__(self, project: Path) -> None:
        opt_out_of_telemetry()
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        import mlflow

        for name in ("mlflow", "urllib3"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.project, self.is_own = project, not mlflow.is_tracking_uri_set()
        self.uri = (
            f"sqlite:///{quote(str(project / 'mlflow.db'))}" if self.is_own else mlflow.get_tracking_uri()
        )
        self._is_file = self.uri.startswith("sqlite:")
        self.ask(self._reach_database)
        with self.locked():
            self.client = self.ask(lambda: mlflow.MlflowClient(self.uri), TRANSFER_SECONDS)
            self.ask(lambda: self.client.search_registered_models(max_results=1))
            self.follow_the_project()

    def ask(self, call: Callable[[], Answer], seconds: float | None = None) -> Answer:
        """MLflow retries for minutes, and a database driver may wait for ever, so a thread makes the call."""
        seconds, answer = seconds or (TRANSFER_SECONDS if self._is_file else ANSWER_SECONDS), Future[Answer]()

        def work() -> None:
            try:
                answer.set_result(call())
            except Exception as error:
                answer.set_exception(error)

        try:
            threading.Thread(target=work, daemon=True).start()
        except RuntimeError:
            work()  # Python starts no thread while it exits
        try:
            return answer.result(seconds)
        except Exception as error:
            cause = _innermost(error) if answer.done() else f"no answer in {seconds:g} s"
            raise StoreError(f"MLflow's store at {self.uri} failed: {cause}") from None

    def locked(self) -> FileLock:
        """Two processes must not create MLflow's tables, an experiment or a registered model at once."""
        return FileLock(self.project / "mlflow.db.lock", is_singleton=True)

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """MLflow looks up a logged model in its global store, whichever one a call names."""
        import mlflow

        if self.is_own:
            mlflow.set_tracking_uri(self.uri)
        try:
            yield
        finally:
            if self.is_own:
                mlflow.set_tracking_uri(None)  # type: ignore[arg-type]

    def follow_the_project(self) -> None:
        """MLflow stores the absolute path of every artifact, unescaped, and has no call that changes one."""
        if not self.is_own:
            return
        with closing(sqlite3.connect(self.project / "mlflow.db", timeout=60)) as database, database:
            for number, old in database.execute(
                "SELECT experiment_id, artifact_location FROM experiments"
            ).fetchall():
                here = self.project / "mlruns" / str(number)
                is_usual = old.startswith(("/", "file:")) and old.endswith(f"/mlruns/{number}")
                is_elsewhere = Path(unquote(old.removeprefix("file://"))).exists() and not here.exists()
                if is_usual and not is_elsewhere and old != here.as_uri():
                    for table, column in _LOCATIONS:
                        database.execute(
                            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                            f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                            {"old": old, "new": here.as_uri()},
                        )

    def _reach_database(self) -> None:
        """Creating MLflow's tables takes long and must not be cut short, so the time limit goes on this."""
        if self.uri.startswith(("postgresql", "mysql", "mssql", "sqlite")):
            import sqlalchemy

            url = sqlalchemy.make_url(self.uri)
            if self._is_file and url.database:
                Path(url.database).parent.mkdir(parents=True, exist_ok=True)
            sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect().close()


def _innermost(error: Any) -> str:
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
