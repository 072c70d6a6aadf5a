"""One pipeline's run in MLflow."""

import contextlib
import io
import time
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from kedro.io import DataCatalog
from pydantic_core import to_jsonable_python

from nextpick.serving.mlflow_store import import_mlflow


class TrackedRun:
    def __init__(self, name: str, parameters: dict[str, Any], catalog: DataCatalog) -> None:
        self._mlflow = import_mlflow()
        self._name, self._title, self._catalog = name, name, catalog
        self._lines: dict[str, str] = {}
        with _store_lock():
            self._client = self._mlflow.MlflowClient()
            known = self._client.get_experiment_by_name(name)
            if known and known.lifecycle_stage == "deleted":
                self._client.restore_experiment(known.experiment_id)
            kind = {"mlflow.experimentKind": "custom_model_development"}
            self._experiment = (
                known.experiment_id if known else self._client.create_experiment(name, tags=kind)
            )
        self._id = self._client.create_run(self._experiment).info.run_id
        self._log_parameters(self._id, to_jsonable_python(parameters))

    def record(self, role: str, data: Any) -> None:
        """Log the dataset that plays `role` in the pipeline."""
        match role:
            case "provenance":
                self._title = f"{self._name}, on simulated data" if data.simulated else self._name
                self._log_parameters(
                    self._id,
                    {"input": data.model_dump(include={"source", "format", "fingerprint", "simulated"})},
                )
            case "curves":
                self._log_curves(self._id, data)
            case "trial":
                self._log_trial(data)
            case "entry":
                run = self._nested_run(data.model, {"settings": data.settings})
                self._log_metrics(run, {0: data.metrics})
                self._client.set_terminated(run)
            case "metrics":
                self._log_metrics(self._id, {0: data})
            case "model":
                self._log_parameters(self._id, {"settings": data.settings.model_dump()})
                self._lines["Model"] = f"{_shown(self._path(role))}  ({self._log_model(data)})"
            case "report" | "table":
                self._client.log_artifact(self._id, str(self._path(role)))
                self._lines[role.capitalize()] = _shown(self._path(role))
            case "parameters":
                self._client.log_artifact(self._id, str(self._path(role)))
                self._lines["Reuse"] = f"copy {_shown(self._path(role))} into conf/local/"
            case "headline":
                self._lines["Result"] = data

    def summary(self) -> str:
        page = f"/#/experiments/{self._experiment}/runs/{self._id}?workflowType=machine_learning"
        store = self._mlflow.get_tracking_uri()
        server = (
            store.rstrip("/")
            if store.startswith("http")
            else "run `mlflow ui`, then open http://127.0.0.1:5000"
        )
        lines = self._lines | {"MLflow": server + page}
        shown = [
            label for label in ("Result", "Model", "Table", "Report", "Reuse", "MLflow") if label in lines
        ]
        return "\n".join([self._title, *(f"  {label:8}{lines[label]}" for label in shown)])

    def end(self, status: str, reason: str) -> None:
        if reason:
            self._client.set_tag(self._id, "error", reason[:2000])
        self._client.set_terminated(self._id, status)

    def _path(self, role: str) -> Path:
        return self._catalog[f"{self._name}_{role}"].path  # type: ignore[attr-defined]

    def _log_parameters(self, run: str, nested: dict[str, Any]) -> None:
        flat = pd.json_normalize(nested).iloc[0].dropna()
        self._client.log_batch(
            run, params=[self._mlflow.entities.Param(key, str(value)) for key, value in flat.items()]
        )

    def _log_metrics(self, run: str, by_step: dict[int, dict[str, Any]]) -> None:
        now = int(time.time() * 1000)
        points = [
            self._mlflow.entities.Metric(key, float(value), now, step)
            for step, row in by_step.items()
            for key, value in row.items()
            if isinstance(value, int | float)
        ]
        self._client.log_batch(run, metrics=points)

    def _log_curves(self, run: str, curves: pd.DataFrame) -> None:
        self._log_metrics(run, curves.set_index("epoch").add_prefix("curve/").to_dict("index"))

    def _nested_run(self, name: str, parameters: dict[str, Any], **tags: str) -> str:
        tags["mlflow.parentRunId"] = self._id
        run = self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        self._log_parameters(run, parameters)
        return run

    def _log_trial(self, trial: Any) -> None:
        run = self._nested_run(f"trial {trial.number}", {"piagnn": trial.settings}, outcome=trial.outcome)
        if len(trial.curves):
            self._log_curves(run, trial.curves)
        self._client.set_terminated(
            run, {"complete": "FINISHED", "failed": "FAILED"}.get(trial.outcome, "KILLED")
        )

    def _log_model(self, model: Any) -> str:
        from nextpick.serving.mlflow_model import log_model

        self._mlflow.start_run(self._id)
        try:
            # MLflow announces each registration, which the closing lines already do.
            with _store_lock(), contextlib.redirect_stderr(io.StringIO()):
                return log_model(model.kind, self._path("model"))
        finally:
            self._mlflow.end_run("RUNNING")


def _store_lock() -> FileLock:
    """MLflow's creation of its tables, an experiment or a registered model is not safe in two processes."""
    return FileLock("mlflow.db.lock")


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
