"""Opening a saved model of any kind."""

import tempfile
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from nextpick.core.environment import project_folder
from nextpick.core.errors import NextpickError
from nextpick.core.model_file import FILE_NAME, ModelFile

_CLASSES = {"piagnn": "PIAGNN", "larc": "LARC"}


def load(source: str | PathLike[str]) -> Any:
    """The PIAGNN or LARC model in a folder, or at an MLflow address such as `models:/piagnn@champion`."""
    stored = _download(str(source)) if is_mlflow_address(source) else ModelFile.read(str(source))
    if stored.kind not in _CLASSES:
        raise NextpickError(f"{source} holds a {stored.kind!r}, which this nextpick cannot recommend with.")
    return getattr(import_module("nextpick"), _CLASSES[stored.kind]).from_file(stored)


def is_mlflow_address(source: str | PathLike[str]) -> bool:
    return str(source).startswith(("models:/", "runs:/"))


def _download(address: str) -> ModelFile:
    """Only the model file is read: the code that MLflow keeps beside it never runs."""
    from nextpick.serving.mlflow_store import TRANSFER_SECONDS, Store

    store = Store(project_folder())
    from mlflow.artifacts import download_artifacts

    with tempfile.TemporaryDirectory() as scratch, store.as_default():
        try:
            folder = store.ask(lambda: download_artifacts(address, dst_path=scratch), TRANSFER_SECONDS)
        except NextpickError as error:
            raise NextpickError(f"Cannot fetch {address} ({error})") from None
        return ModelFile.read(Path(folder) / "artifacts" / FILE_NAME)
