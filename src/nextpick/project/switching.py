"""`nextpick promote` and `nextpick rollback`."""

import os
from pathlib import Path

from nextpick.core.environment import shown
from nextpick.core.errors import NextpickError
from nextpick.project import registry
from nextpick.project.releases import Releases
from nextpick.serving.loading import load
from nextpick.serving.mlflow_store import Store, StoreError


def promote(folder: Path, model_id: str | None) -> str:
    releases = Releases(folder.expanduser().absolute())
    if model_id is None or model_id != releases.current_id():
        releases.promote(model_id)
    return _registered(releases)


def rollback(folder: Path) -> str:
    releases = Releases(folder.expanduser().absolute())
    releases.rollback()
    return _registered(releases)


def _registered(releases: Releases) -> str:
    """After a switch: MLflow's `latest` is its highest version, so the model gets a new one."""
    model, notes = load(releases.folder), releases.notes()
    line = f"The current model in {shown(releases.folder)} is now {model.settings.model} {model.model_id}"
    if not notes:
        return f"{line}."
    # A model that no run made, such as one saved from Python, goes where the latest run's went.
    note = notes.get(model.model_id) or list(notes.values())[-1] | {"tags": {}}
    project = (releases.folder / note["project"]).resolve()
    unchanged = (
        f"{line}, but MLflow still names the other one. Once it can be reached, run `nextpick promote "
    )
    unchanged += f"{shown(releases.folder)} --id {model.model_id}`."
    if not (note["has_own_store"] or os.environ.get("MLFLOW_TRACKING_URI")):
        raise NextpickError(f"{unchanged} Set MLFLOW_TRACKING_URI as it was for the run.")
    if note["has_own_store"] and not (project / "mlflow.db").exists():
        return f"{line}."
    try:
        store = Store(project)
        tags = note["tags"] | registry.model_tags(model, releases.folder, project)
        experiment = registry.experiment_id(store, note["experiment"])
        logged = registry.log_model(store, model, tags, experiment, None)
        address = registry.register(store, note["model_name"], logged, by_hand=True)
    except StoreError as error:
        raise NextpickError(f"{unchanged} {error}") from None
    return f"{line} ({address})."
