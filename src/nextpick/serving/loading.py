"""Opening a saved model of any kind."""

import tempfile
from pathlib import Path
from typing import Any

import nextpick
from nextpick.core.errors import NextpickError
from nextpick.core.model_file import FILE_NAME, ModelFile
from nextpick.serving.mlflow_store import import_mlflow

_CLASSES = {"piagnn": "PIAGNN", "larc": "LARC"}


def load(source: str | Path) -> Any:
    """The PIAGNN or LARC model in a folder, or at an MLflow address such as `models:/piagnn/latest`."""
    stored = _download(str(source)) if is_mlflow_address(source) else ModelFile.read(source)
    if stored.kind not in _CLASSES:
        raise NextpickError(f"{source} holds a {stored.kind!r}, which this nextpick cannot recommend with.")
    return getattr(nextpick, _CLASSES[stored.kind]).from_file(stored)


def is_mlflow_address(source: str | Path) -> bool:
    return str(source).startswith(("models:/", "runs:/"))


def _download(address: str) -> ModelFile:
    """Only the model file is read: the code that MLflow keeps beside it never runs."""
    mlflow = import_mlflow()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = mlflow.artifacts.download_artifacts(address, dst_path=scratch)
        except mlflow.MlflowException as error:
            raise NextpickError(f"MLflow cannot find {address}: {error.message}") from error
        return ModelFile.read(Path(folder) / "artifacts" / FILE_NAME)
