"""Opening a saved model of any kind."""

import re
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
    """Open a saved model. This never runs code from the file.

    Args:
        source: The model's folder, or an MLflow address such as `models:/piagnn@champion`.

    Returns:
        A PIAGNN or a LARC.

    >>> larc.save("film_model")
    >>> nextpick.load("film_model").kind
    'larc'
    """
    stored = _download(str(source)) if is_mlflow_address(source) else ModelFile.read(str(source))
    if stored.kind not in _CLASSES:
        raise NextpickError(f"{source} holds a {stored.kind!r}, which this nextpick cannot recommend with.")
    return getattr(import_module("nextpick"), _CLASSES[stored.kind]).from_file(stored)


def is_mlflow_address(source: str | PathLike[str]) -> bool:
    return str(source).startswith(("models:/", "runs:/"))


def model_path(source: str) -> Path:
    """The file behind a model's folder, or `source` itself if it names the file."""
    path = Path(source).expanduser()
    return path if path.is_file() else path / FILE_NAME


def usual_journal(source: str) -> Path:
    """Beside the model's folder and not in it, so that it outlives a retrained model."""
    if is_mlflow_address(source):
        kind = _download(source).kind
        return Path(f"{kind}_feedback.sqlite").absolute()
    if not model_path(source).is_file():
        raise NextpickError(f"No model in {source}: {FILE_NAME} is missing.")
    folder = Path(source).expanduser().resolve()
    folder = folder.parent if folder.is_file() else folder
    return folder.with_name(f"{folder.name}_feedback.sqlite")


def registered_version(address: str) -> str:
    """The version that an MLflow address such as `models:/piagnn@champion` names now."""
    from nextpick.serving.mlflow_store import Store

    if not (moving := re.fullmatch(r"models:/([^/@]+)(?:@(.+)|/latest)", address)):
        return address
    (name, alias), store = moving.groups(), Store(project_folder())
    if alias:
        return str(store.ask(lambda: store.client.get_model_version_by_alias(name, alias)).version)
    versions = store.ask(lambda: store.client.get_registered_model(name)).latest_versions
    return str(max((int(found.version) for found in versions), default=0))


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
