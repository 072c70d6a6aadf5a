"""One pipeline's part in a run: its drafts, its release, its record in MLflow and its closing lines."""

import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DataCatalog, DatasetError
from kedro.pipeline import Pipeline

from nextpick.core.environment import shown
from nextpick.core.interruption import uninterrupted
from nextpick.core.provenance import Provenance
from nextpick.core.recommender import Recommender
from nextpick.core.redaction import redacted
from nextpick.datasets import ModelDataset
from nextpick.pipelines import checkpoint_folder
from nextpick.pipelines.releasing import Decision, family_of
from nextpick.project.drafts import Drafts
from nextpick.project.releases import Releases
from nextpick.project.tracking import TrackedRun

_LABELS = ("Result", "Model", "Table", "Report", "Reuse", "Drafts", "MLflow")
_OVERTAKEN = "the current model changed while this run was under way"


class _Deferred(AbstractDataset[Any, Any]):
    """Stands in for a model's dataset, so that nothing replaces the model before the run has succeeded."""

    def __init__(self, final: AbstractDataset) -> None:
        self._final, self._model = final, None

    def load(self) -> Any:
        return self._model or self._final.load()

    def save(self, data: Any) -> None:
        self._model = data

    def _exists(self) -> bool:
        return self._final.exists()

    def _describe(self) -> dict[str, Any]:
        return {"dataset": self._final}


def releases_of(family: str, catalog: DataCatalog, out: Path) -> Releases:
    dataset = catalog.get(f"{family}_model")
    own = dataset.local_path if isinstance(dataset, ModelDataset) else None
    return Releases(own or out / "06_models" / family)


class PipelineRun:
    def __init__(
        self,
        name: str,
        whole: Pipeline,
        catalog: DataCatalog,
        drafts: Drafts,
        releases: Releases,
        tracked: TrackedRun,
    ) -> None:
        self.name, self.whole, self.drafts, self.tracked = name, whole, drafts, tracked
        self.is_held_back = self.is_apart = self._has_ended = False
        self._catalog, self._releases, self._title = catalog, releases, name
        self._saved: dict[str, Any] = {}
        self._lines: dict[str, str] = {}
        self._copies: list[AbstractDataset] = []
        if f"{name}_decision" in whole.all_outputs():
            finals = [catalog[key] for key in {f"{name}_model", f"{family_of(name)}_model"}]
            self._copies = [dataset for dataset in finals if not _is_plain_folder(dataset)]
            catalog[f"{name}_model"] = _Deferred(catalog[f"{name}_model"])

    def describe(self, provenance: Provenance) -> None:
        self._title = f"{self.name}, on simulated data" if provenance.simulated else self.name
        self.tracked.describe(provenance)

    def record(self, dataset: str, data: Any) -> None:
        name, _, role = dataset.rpartition("_")
        if name != self.name:
            return
        self._saved[role] = data if role in ("decision", "headline") else None
        self.tracked.record(role, data)

    def finish(self, out: Path, is_whole: bool) -> None:
        decision: Decision | None = self._saved.get("decision")
        if decision:
            self.describe(decision.provenance)
            self.tracked.log_model(decision.candidate, self._releases.folder)
        # From here on, the folder, MLflow and the closing lines must come to agree.
        with uninterrupted():
            self.is_apart = not self.drafts.publish()
            if decision:
                self._announce(decision.candidate, self._release(decision))
            if is_whole and not self.is_held_back:
                # Kept until now, so that a crash in a later node costs no training.
                shutil.rmtree(checkpoint_folder(out, self.name), ignore_errors=True)
            self._end("FINISHED")
            print(f"\n{self._summary()}", flush=True)

    def stop(self, status: str, reason: str) -> None:
        with uninterrupted():
            if "trial" in self._saved:
                self.drafts.publish()  # a search's best settings so far are a result
            self._end(status, reason)

    def _end(self, status: str, reason: str = "") -> None:
        if not self._has_ended:
            self._has_ended = True
            self.tracked.end(status, reason)

    def _release(self, decision: Decision) -> str | None:
        """Returns why the model is held back, if it is."""
        model, objection = decision.candidate, decision.verdict.objection
        # As text, because JSON has no infinity.
        leads = {measure: [str(part) for part in lead] for measure, lead in decision.verdict.leads.items()}
        note = self.tracked.note(model.kind, self._releases.folder) | {"leads": leads}
        if not objection:
            if self._releases.current_id() == decision.compared_with:
                for dataset in self._copies:
                    dataset.save(model)
                if self._releases.accept(model, note, decision.compared_with):
                    return None
            metrics = f"{self.name}_metrics"
            with suppress(DatasetError):  # a versioned one cannot be saved twice
                self._catalog.save(metrics, self._catalog.load(metrics) | {"promoted": False})
        self.is_held_back = True
        self._releases.hold(model, note)
        return objection or _OVERTAKEN

    def _announce(self, model: Recommender, objection: str | None) -> None:
        folder, address = shown(self._releases.folder), self.tracked.log_release(model.kind, objection)
        command = f"nextpick promote {shlex.quote(folder)}"
        if objection:
            self._lines["Model"] = f"Held back, because {objection}. To use it anyway: {command}"
        else:
            address = address or f"not in MLflow; add it with `{command} --id {model.model_id}`"
            self._lines["Model"] = f"{folder}  ({address})"

    def _summary(self) -> str:
        lines = self._lines | {"MLflow": self.tracked.link()}
        if "headline" in self._saved:
            lines["Result"] = self._saved["headline"]
        for role in self._saved.keys() & {"report", "table"}:
            lines[role.capitalize()] = self._location(role)
        if "parameters" in self._saved:
            lines["Reuse"] = f"copy {self._location('parameters')} into conf/local/"
        if self.is_apart:
            lines["Drafts"] = (
                f"This partial run's files are in {shown(self.drafts.folder)}, "
                "as the stored ones came from other data or settings."
            )
        return "\n".join(
            [self._title, *(f"  {label:8}{lines[label]}" for label in _LABELS if label in lines)]
        )

    def _location(self, role: str) -> str:
        dataset: Any = self._catalog[f"{self.name}_{role}"]
        if not hasattr(dataset, "_get_load_path"):
            return f"catalog:{self.name}_{role}"
        path, protocol = dataset._get_load_path(), getattr(dataset, "_protocol", "file")
        return shown(Path(path)) if protocol == "file" else redacted(f"{protocol}://{path}")


def _is_plain_folder(dataset: AbstractDataset) -> bool:
    """Then the release itself writes it."""
    return isinstance(dataset, ModelDataset) and dataset.local_path is not None and not dataset.is_versioned
