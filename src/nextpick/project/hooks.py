"""What happens around the nodes of a run.

A pipeline named P takes part by tagging its nodes with P and having a dataset `P_provenance`. These are then
logged: `P_curves` (a table with an `epoch` column), `P_metrics`, `P_report`, `P_table`, `P_parameters` and
`P_headline` (its result in a sentence). Each value saved to `P_trial` or `P_entry` becomes a nested MLflow
run. `P_decision` comes from `gate_node`, and is carried out last.
"""

import atexit
import inspect
import logging
import threading
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog, MemoryDataset, SharedMemoryDataCatalog
from kedro.pipeline import Node, Pipeline

from nextpick.core.dotlist import SOURCES
from nextpick.core.errors import NextpickError
from nextpick.core.interruption import stop_signal
from nextpick.core.processes import process_rank
from nextpick.core.provenance import Provenance
from nextpick.pipelines import epoch_listeners
from nextpick.pipelines.releasing import Current, family_of
from nextpick.project.drafts import Drafts
from nextpick.project.lineage import made_with_now
from nextpick.project.parameters import Parameters, parameter_names
from nextpick.project.pipeline_run import PipelineRun, releases_of
from nextpick.project.sources import entry_name, local_files, require_entry
from nextpick.project.tracking import TrackedRun
from nextpick.project.viz import DatasetStatistics
from nextpick.project.wiring import amended_logs
from nextpick.reporting.page import current_run
from nextpick.serving.mlflow_store import Store

logger = logging.getLogger(__name__)


class HeldBackError(NextpickError):
    exit_code = 3


class RunHooks:
    def __init__(self) -> None:
        self._open: list[PipelineRun] = []
        self._finished: list[PipelineRun] = []
        self._lock: FileLock | None = None
        self._saving = threading.Lock()  # for ThreadRunner
        atexit.register(self.abandon)

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        self.abandon()
        self._pipeline, self._finished = pipeline, []
        self._node: Node | None = None
        self._saved: set[str] = set()
        self._statistics = DatasetStatistics(Path(run_params["project_path"]))
        given = catalog.load("parameters")
        parameters = Parameters.parse({name: given[name] for name in Parameters.model_fields})
        self._out, wholes = Path(parameters.out), _own_pipelines(pipeline)
        _refuse_what_cannot_run(wholes, pipeline, catalog, parameters, run_params["only_missing_outputs"])
        self._journal, self._folders = parameters.journal, dict[str, Path]()
        for family in ("piagnn", "larc"):
            releases = releases_of(family, catalog, self._out)
            self._folders[family] = releases.folder
            catalog[f"current_{family}"] = MemoryDataset(
                Current(releases.folder, releases.leads_of), "assign"
            )
        if process_rank():
            # Under torchrun, only the first process writes anything.
            for name in pipeline.all_outputs():
                catalog[name] = MemoryDataset(copy_mode="assign")
        elif wholes:
            try:
                self._begin(wholes, catalog, parameters, run_params)
            except Exception as error:
                self.on_pipeline_error(error)
                raise

    def _begin(
        self,
        wholes: dict[str, Pipeline],
        catalog: DataCatalog,
        parameters: Parameters,
        run_params: dict[str, Any],
    ) -> None:
        project, run = Path(run_params["project_path"]), self._pipeline
        self._lock = _locked(self._out)
        sources = [getattr(parameters, name) for name in SOURCES]
        prepared = {}
        for name, whole in wholes.items():
            releases = releases_of(family_of(name), catalog, self._out)
            taken = parameter_names(run.only_nodes_with_tags(name).inputs())
            drafts = Drafts(
                name, whole, catalog, self._out, made_with_now(parameters, project, releases.folder, taken)
            )
            drafts.refuse_overwriting([file for source in sources if source for file in local_files(source)])
            drafts.prepare(run, run_params["only_missing_outputs"], run_params["load_versions"] or ())
            prepared[name] = drafts, releases
        try:
            store = Store(project)
        except NextpickError as error:
            raise NextpickError(
                f"{error}. Nothing was run. Check MLFLOW_TRACKING_URI, or unset it."
            ) from None
        for name, whole in wholes.items():
            tracked = TrackedRun(name, parameters, store)
            self._open.append(PipelineRun(name, whole, catalog, *prepared[name], tracked))
            if f"{name}_curves" in run.all_outputs():
                epoch_listeners.append(partial(tracked.record, "curves"))

    @hook_impl
    def before_dataset_loaded(self, node: Node) -> None:
        self._node = node

    @hook_impl
    def after_dataset_loaded(self, data: Any, node: Node) -> None:
        self._describe_runs(data, node)

    def _describe_runs(self, data: Any, node: Node) -> None:
        for run in self._open:
            if isinstance(data, Provenance) and run.name in node.tags:
                run.describe(data)

    @hook_impl
    def before_node_run(self, node: Node, inputs: dict[str, Any]) -> dict[str, Any]:
        self._node = node
        current_run.set(next((run.tracked.for_reports for run in self._open if run.name in node.tags), None))
        if self._open:
            logger.info("%s", node.name.replace("_", " ").replace(".", ": "))
        return amended_logs(node, inputs, self._journal, self._folders)

    @hook_impl
    def before_dataset_saved(self, dataset_name: str) -> None:
        with self._saving:
            for run in self._open:
                run.drafts.before_saving(dataset_name)

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any, node: Node) -> None:
        self._saved.add(dataset_name)
        self._describe_runs(data, node)
        with self._saving:
            for run in self._open:
                run.drafts.after_saving(dataset_name, node)
                run.record(dataset_name, data)

    @hook_impl(tryfirst=True)
    def after_pipeline_run(self) -> None:
        """First, so that the user's own hooks find every file in its place."""
        self._node = None
        try:
            for run in list(self._open):
                self._finish(run)
        except Exception as error:
            self.on_pipeline_error(error)
            raise
        self.abandon()

    @hook_impl(specname="after_pipeline_run", trylast=True)
    def after_all_hooks(self) -> None:
        if self._finished:
            apart = {name for run in self._finished if run.is_apart for name in run.whole.all_outputs()}
            self._statistics.merge((self._saved | self._pipeline.inputs()) - apart)
        if any(run.is_held_back and run.name.endswith("_update") for run in self._finished):
            raise HeldBackError("The update was held back, so the current model is unchanged.")

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        """A pipeline that had ended before another one failed has succeeded."""
        if stop_signal():
            return self.abandon()
        failed = [run.name for run in self._open if self._node and run.name in self._node.tags]
        for run in list(self._open):
            if not failed or run.name in failed:
                self._stop(run, "FAILED", str(error))
            elif self._pipeline.only_nodes_with_tags(
                run.name
            ).all_outputs() <= self._saved and not self._feeds_others(run):
                self._finish(run)
            else:
                self._stop(run, "KILLED", f"Stopped, because {failed[0]} failed.")
        return self.abandon()

    def abandon(self) -> None:
        """End whatever is still open as killed."""
        for run in list(self._open):
            self._stop(run, "KILLED", "")
        epoch_listeners.clear()
        current_run.set(None)
        if self._lock:
            self._lock.release()

    def _feeds_others(self, run: PipelineRun) -> bool:
        """A node of the user's that follows the pipeline may be a check, and has yet to pass."""
        own = self._pipeline.only_nodes_with_tags(run.name).nodes
        return len(self._pipeline.from_nodes(*(node.name for node in own)).nodes) > len(own)

    def _finish(self, run: PipelineRun) -> None:
        run.finish(self._out, is_whole=run.whole.all_outputs() <= self._saved)
        self._open.remove(run)
        self._finished.append(run)

    def _stop(self, run: PipelineRun, status: str, reason: str) -> None:
        self._open.remove(run)
        run.stop(status, reason)


def _own_pipelines(run: Pipeline) -> dict[str, Pipeline]:
    """The whole of each pipeline that has a node in `run`."""
    names = sorted({tag for node in run.nodes for tag in node.tags} & set(pipelines), reverse=True)
    wholes = {name: pipelines[name].only_nodes_with_tags(name) for name in names}
    return {name: whole for name, whole in wholes.items() if f"{name}_provenance" in whole.all_outputs()}


def _refuse_what_cannot_run(
    wholes: dict[str, Pipeline],
    run: Pipeline,
    catalog: DataCatalog,
    parameters: Parameters,
    only_missing: bool,
) -> None:
    if parameters.journal and not (parameters.clicks or parameters.ratings):
        raise NextpickError("journal= follows another log. To learn from it alone, give clicks= or ratings=.")
    for entry in {entry_name(getattr(parameters, name)) for name in SOURCES} & run.inputs():
        require_entry(str(entry), catalog)
    for name, whole in wholes.items():
        if isinstance(catalog, SharedMemoryDataCatalog):
            raise NextpickError(
                f"{name} cannot use ParallelRunner, as its nodes already use every core. Drop --runner."
            )
        if process_rank() is None:
            continue
        if any(inspect.isgeneratorfunction(node.func) for node in whole.nodes):
            raise NextpickError(f"{name} cannot run under torchrun. Run it with plain `nextpick run`.")
        if only_missing or run.inputs() & whole.all_outputs():
            raise NextpickError(
                "Under torchrun, a pipeline must run from its start. It resumes its training."
            )


def _locked(out: Path) -> FileLock:
    """Nodes pass tables through `out`, so two runs that shared it would read each other's."""
    try:
        lock = FileLock(out / ".lock", thread_local=False)
        lock.acquire(blocking=False)
    except Timeout:
        logger.warning(
            "Waiting for another run that writes to %s. Give this one its own `out` to start now.", out
        )
        lock.acquire()
    except OSError as error:
        raise NextpickError(f"Cannot write to out={out}: {error.strerror}.") from error
    return lock
