"""Reaching MLflow's store."""

import logging
from pathlib import Path
from types import ModuleType

from nextpick.core.environment import opt_out_of_telemetry


def import_mlflow() -> ModuleType:
    """MLflow, pointed at `mlflow.db` in this folder, where `mlflow ui` looks, unless a store is set."""
    opt_out_of_telemetry()
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    if not mlflow.is_tracking_uri_set():
        mlflow.set_tracking_uri(f"sqlite:///{Path.cwd() / 'mlflow.db'}")
    return mlflow
