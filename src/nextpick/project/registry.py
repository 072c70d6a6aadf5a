"""Models in MLflow. Every model is logged with its run, and only a current one gets a registered version."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from nextpick.core.model_file import FILE_NAME
from nextpick.core.recommender import Recommender
from nextpick.serving.mlflow_store import Store

CHAMPION = "champion"
_UPLOAD_SECONDS, _SLOWEST_BYTES_A_SECOND = 60, 500_000
_USUAL_FOLDERS = "data/06_models/"
Tags = dict[str, str]


class _Standing(NamedTuple):
    """The greater one has the better claim to a registered name."""

    is_real: bool
    is_not_baseline: bool

    @classmethod
    def of(cls, tags: Tags) -> "_Standing":
        return cls(tags["simulated"].lower() != "true", tags["model"].startswith(("PIA-GNN", "LARC")))


@dataclass(frozen=True)
class LoggedModel:
    logged_id: str
    location: str
    run_id: str | None
    tags: Tags


def model_tags(model: Recommender, folder: Path, project: Path) -> Tags:
    return {
        "model": model.settings.model,
        "model_id": model.model_id,
        "trained_until": str(model.trained_until),
        "simulated": str(model.identity.simulated).lower(),
        "folder": _within(project, folder),
    }


def experiment_id(store: Store, name: str) -> str:
    client = store.client
    with store.locked():
        known = store.ask(lambda: client.get_experiment_by_name(name))
        if known and known.lifecycle_stage != "deleted":
            return known.experiment_id
        if known:
            # A deleted experiment keeps its name, and only an active one can be renamed.
            number = known.experiment_id
            store.ask(lambda: client.restore_experiment(number))
            store.ask(lambda: client.rename_experiment(number, f"{name} (deleted {number})"))
            store.ask(lambda: client.delete_experiment(number))
        kind = {"mlflow.experimentKind": "custom_model_development"}
        created = store.ask(lambda: client.create_experiment(name, tags=kind))
        store.follow_the_project()
        return created


def log_model(store: Store, model: Recommender, tags: Tags, experiment: str, run: str | None) -> LoggedModel:
    from mlflow.entities import LoggedModelOutput

    from nextpick.serving.mlflow_model import write_pyfunc

    client = store.client
    logged = store.ask(lambda: client.create_logged_model(experiment, "model", run, tags))
    with TemporaryDirectory(prefix="nextpick-") as scratch:
        file, folder = Path(scratch) / FILE_NAME, Path(scratch) / "model"
        model.save(scratch)
        write_pyfunc(model.kind, file, folder, logged.model_id, run)
        seconds = _UPLOAD_SECONDS + file.stat().st_size / _SLOWEST_BYTES_A_SECOND
        store.ask(lambda: client.log_model_artifacts(logged.model_id, str(folder)), seconds)
    store.ask(lambda: client.finalize_logged_model(logged.model_id, "READY"))
    if run:
        store.ask(lambda: client.log_outputs(run, [LoggedModelOutput(logged.model_id, 0)]))
    return LoggedModel(logged.model_id, logged.artifact_location, run, tags)


def register(store: Store, name: str, model: LoggedModel, by_hand: bool = False) -> str:
    """Make `model` the latest version and the champion if it may be. Returns its address, or why not."""
    client, tags = store.client, model.tags
    with store.locked(), store.as_default():
        holder = _holder(store, name)
        if holder and (reason := _refusal(tags, _tags_of(store, holder, tags["folder"]), by_hand)):
            return f"not registered, as models:/{name} holds {reason}"
        if not holder or holder.tags.get("model_id") != tags["model_id"]:
            about = f"{tags['model']} on {tags.get('data', 'data that is not recorded')}"
            holder = store.ask(
                lambda: client.create_model_version(
                    name, model.location, model.run_id, tags, description=about, model_id=model.logged_id
                )
            )
        store.ask(lambda: client.set_registered_model_alias(name, CHAMPION, holder.version))
    return f"models:/{name}/{holder.version}"


def _holder(store: Store, name: str) -> Any:
    """The latest version, or None once the name is registered."""
    client = store.client
    known = store.ask(lambda: client.search_registered_models(f"name = '{name}'"))
    if not known:
        store.ask(lambda: client.create_registered_model(name))
    versions = store.ask(lambda: client.search_model_versions(f"name = '{name}'", 1, ["version_number DESC"]))
    return versions[0] if versions else None


def _refusal(new: Tags, holder: Tags, by_hand: bool) -> str | None:
    own, other, is_same_folder = _Standing.of(new), _Standing.of(holder), new["folder"] == holder["folder"]
    if own.is_real > other.is_real or (is_same_folder and (own >= other or by_hand)):
        return None
    if own > other and new["folder"].startswith(_USUAL_FOLDERS):
        return (
            None  # a baseline that was tried first, elsewhere, must not keep the name from the usual folder
        )
    if not is_same_folder:
        return f"the model of {holder['folder']}; give this one its own mlflow.model_name"
    return f"{holder['model']}, from real data" if other.is_real else holder["model"]


def _tags_of(store: Store, version: Any, claimant: str) -> Tags:
    """A version that 0.1.0 registered has no tags, and its run's parameters say the same.

    Any run could register one, so the usual folder may take the name back.
    """
    if "folder" in version.tags:
        return version.tags
    given = store.ask(lambda: store.client.get_run(version.run_id)).data.params if version.run_id else {}
    folder = _within(store.project, Path(given.get("out", "")) / "06_models" / version.name)
    return {
        "model": given.get("settings.model", "PIA-GNN"),
        "simulated": given.get("input.simulated", "false"),
        "folder": claimant if claimant.startswith(_USUAL_FOLDERS) else folder,
    }


def _within(project: Path, folder: Path) -> str:
    """Relative where it can be, so that it stays the same when the project moves."""
    folder = (project / folder).resolve()
    return (
        folder.relative_to(project.resolve()) if folder.is_relative_to(project.resolve()) else folder
    ).as_posix()
