"""One pipeline's run in MLflow. Once the run has begun, a failure of the store stops nothing."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.core.recommender import Recommender
from nextpick.core.redaction import redacted
from nextpick.project import registry
from nextpick.project.parameters import Parameters
from nextpick.reporting.page import Run
from nextpick.serving.mlflow_store import Store, StoreError

logger = logging.getLogger(__name__)

_FILES = {"report": "report.html", "table": "comparison.csv", "parameters": "parameters_tuned.yml"}


class TrackedRun:
    def __init__(self, name: str, parameters: Parameters, store: Store) -> None:
        self._name, self._parameters, self._store, self._client = name, parameters, store, store.client
        self._tags = {"pipeline": name, "recipe": parameters.recipe}
        self._backlog: list[Callable[[], Any]] = []
        self._failure: str | None = None
        self._model: registry.LoggedModel | None = None
        self._has_given_up, self._logged_epochs = False, 0
        self._experiment = self._chosen_experiment()
        title = parameters.mlflow.run_name or name
        created = store.ask(
            lambda: self._client.create_run(self._experiment.experiment_id, None, self._tags, title)
        )
        self._id = created.info.run_id
        self.for_reports = Run(name, self._id, parameters.seed, parameters.recipe)
        self._log_parameters(self._id, parameters.model_dump(mode="json", exclude_unset=True))

    def describe(self, provenance: Provenance) -> None:
        from mlflow.entities import Dataset, DatasetInput

        if "data" in self._tags:
            return
        source, shown = redacted(provenance.source), {"source", "format", "fingerprint", "simulated"}
        self._tags |= {
            "data": source,
            "fingerprint": provenance.fingerprint,
            "simulated": str(provenance.simulated).lower(),
        }
        self._log_tags(self._tags | self._run_name(self._name))
        self._log_parameters(self._id, {"input": provenance.model_dump(include=shown)})
        data_set = Dataset(source[-200:], provenance.fingerprint[:32], "code", '{"tags": {}}')
        self._send(lambda: self._client.log_inputs(self._id, [DatasetInput(data_set)]))

    def record(self, role: str, data: Any) -> None:
        """Log the dataset that plays `role` in the pipeline."""
        match role:
            case "curves":
                self._log_metrics(self._id, _by_epoch(data.iloc[self._logged_epochs :]))
                self._logged_epochs = len(data)
            case "trial":
                status = {"complete": "FINISHED", "failed": "FAILED"}.get(data.outcome, "KILLED")
                settings, tags = {"piagnn": data.settings}, {"outcome": data.outcome}
                self._log_nested(f"trial {data.number}", settings, _by_epoch(data.curves), status, tags)
            case "entry":
                self._log_nested(data.model, {"settings": data.settings}, {0: data.metrics}, "FINISHED", {})
            case "metrics":
                self._log_metrics(self._id, {0: data})
            case "report" | "table" | "parameters":
                text = data.to_csv(index=False) if role == "table" else data
                self._send(lambda: self._client.log_text(self._id, text, _FILES[role]))

    def note(self, family: str, folder: Path) -> dict[str, Any]:
        """What `promote` and `rollback` need to find this run's store and registered name."""
        return {
            "experiment": self._experiment.name,
            "model_name": self._parameters.mlflow.model_name or family,
            "project": os.path.relpath(self._store.project.resolve(), folder.resolve()),
            "has_own_store": self._store.is_own,
            "tags": self._tags | {"run_id": self._id},
        }

    def log_model(self, model: Recommender, folder: Path) -> None:
        tags = self._tags | registry.model_tags(model, folder, self._store.project)
        self._log_parameters(self._id, {"settings": model.settings.model_dump()})
        self._log_tags(tags | self._run_name(model.settings.model))
        if self._catch_up():
            with self._surviving():
                self._model = registry.log_model(
                    self._store, model, tags, self._experiment.experiment_id, self._id
                )

    def log_release(self, family: str, objection: str | None) -> str | None:
        """Returns the model's registered address, or why it has none. None if the store failed."""
        self._log_tags({"promoted": "false", "held_back": objection} if objection else {"promoted": "true"})
        if self._model and not (objection or self._failure):
            with self._surviving():
                return registry.register(
                    self._store, self._parameters.mlflow.model_name or family, self._model
                )
        return None

    def end(self, status: str, reason: str = "") -> None:
        if reason:
            self._log_tags({"error": reason[:2000]})
        if self._catch_up():
            self._send(lambda: self._client.set_terminated(self._id, status))

    def link(self) -> str:
        if self._failure:
            return f"The run is not fully recorded. {self._failure}"
        page = (
            f"/#/experiments/{self._experiment.experiment_id}/runs/{self._id}?workflowType=machine_learning"
        )
        if self._store.uri.startswith("http"):
            return redacted(self._store.uri.rstrip("/")).replace("***@", "") + page
        return f"run `mlflow ui`, then open http://127.0.0.1:5000{page}"

    def _chosen_experiment(self) -> Any:
        """`mlflow.set_experiment` leaves its choice in the environment."""
        name = self._parameters.mlflow.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        number = None if self._parameters.mlflow.experiment else os.environ.get("MLFLOW_EXPERIMENT_ID")
        number = number or registry.experiment_id(self._store, name or self._name)
        return self._store.ask(lambda: self._client.get_experiment(number))

    def _run_name(self, subject: str) -> dict[str, str]:
        subject += " update" if self._name.endswith("_update") and subject != self._name else ""
        recipe = "" if self._parameters.recipe == "default" else f" ({self._parameters.recipe} recipe)"
        usual = f"{subject}{recipe} on {self._tags.get('data', 'stored tables')}"
        return {"mlflow.runName": self._parameters.mlflow.run_name or usual[:200]}

    def _log_tags(self, tags: dict[str, str]) -> None:
        from mlflow.entities import RunTag

        entries = [RunTag(key, redacted(value)) for key, value in tags.items()]
        self._send(lambda: self._client.log_batch(self._id, tags=entries))

    def _log_parameters(self, run: str, nested: dict[str, Any]) -> None:
        self._send(lambda: self._client.log_batch(run, params=_parameters(nested)))

    def _log_metrics(self, run: str, by_step: dict[int, dict[str, Any]]) -> None:
        points = _points(by_step)
        self._send(lambda: self._client.log_batch(run, metrics=points))

    def _log_nested(
        self,
        name: str,
        parameters: dict[str, Any],
        by_step: dict[int, Any],
        status: str,
        tags: dict[str, str],
    ) -> None:
        def log() -> None:
            marks = self._tags | tags | {"mlflow.parentRunId": self._id}
            run = self._client.create_run(self._experiment.experiment_id, None, marks, name).info.run_id
            self._client.log_batch(run, _points(by_step), _parameters(parameters))
            self._client.set_terminated(run, status)

        self._send(log)

    def _send(self, call: Callable[[], Any]) -> None:
        """After one failure, calls wait for the end of the run, so that training never waits twice."""
        if not self._failure:
            with self._surviving():
                self._store.ask(call)
                return
        self._backlog.append(call)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self._failure = str(error)
            logger.warning("The run goes on without MLflow. %s", error)

    def _catch_up(self) -> bool:
        """One more try, in case the store is back."""
        waiting, self._backlog = self._backlog, []
        if waiting and not self._has_given_up:
            self._failure = None
            for call in waiting:
                self._send(call)
            self._has_given_up = bool(self._failure)
        return not self._failure


def _by_epoch(curves: pd.DataFrame) -> dict[int, Any]:
    return curves.set_index("epoch").add_prefix("curve/").to_dict("index") if len(curves) else {}


def _parameters(nested: dict[str, Any]) -> list[Any]:
    from mlflow.entities import Param

    flat = pd.json_normalize(nested).iloc[0].dropna()
    return [Param(key, redacted(str(value))) for key, value in flat.items()]


def _points(by_step: dict[int, dict[str, Any]]) -> list[Any]:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    return [
        Metric(key, float(value), now, step)
        for step, row in by_step.items()
        for key, value in row.items()
        if isinstance(value, int | float)
    ]
