"""What happens around the nodes of a run: the lock on its outputs, MLflow, and the closing lines.

A pipeline named P takes part by naming datasets `P_provenance`, `P_curves` (a table with an `epoch`
column), `P_metrics`, `P_model`, `P_report`, `P_table`, `P_parameters` and `P_headline` (its result in a
sentence). Each value saved to `P_trial` or `P_entry` becomes a nested run.
"""

import atexit
import logging
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline

from nextpick.core.errors import NextpickError
from nextpick.core.processes import process_rank
from nextpick.pipelines import checkpoint_folder
from nextpick.project.tracking import TrackedRun

logger = logging.getLogger(__name__)


class RunHooks:
    def __init__(self) -> None:
        self._runs: dict[str, TrackedRun] = {}
        self._lock: FileLock | None = None
        # Kedro calls no hook on Ctrl-C.
        atexit.register(self._close, "KILLED")

    @hook_impl
    def before_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        self._close("KILLED")
        if process_rank():
            # Under torchrun, only the first process writes anything.
            for name in pipeline.all_outputs():
                catalog[name] = MemoryDataset(copy_mode="assign")
            return
        parameters = catalog.load("parameters")
        self._out = Path(parameters["out"])
        self._lock = _locked(self._out)
        names = {tag for node in pipeline.nodes for tag in node.tags} & set(pipelines)
        self._runs = {name: TrackedRun(name, parameters, catalog) for name in sorted(names, reverse=True)}

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        if self._runs:
            logger.info("%s", node.name.replace("_", " ").replace(".", ": "))

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        name, _, role = dataset_name.rpartition("_")
        if name in self._runs:
            self._runs[name].record(role, data)

    @hook_impl
    def after_pipeline_run(self) -> None:
        summaries = [run.summary() for run in self._runs.values()]
        for name in self._runs:
            # Kept until now, so that a crash in a later node costs no training.
            shutil.rmtree(checkpoint_folder(self._out, name), ignore_errors=True)
        self._close("FINISHED")
        for summary in summaries:
            print(f"\n{summary}")

    @hook_impl
    def on_pipeline_error(self, error: Exception) -> None:
        self._close("FAILED", str(error))

    def _close(self, status: str, reason: str = "") -> None:
        while self._runs:
            self._runs.popitem()[1].end(status, reason)
        if self._lock:
            self._lock.release()


def _locked(out: Path) -> FileLock:
    """Nodes pass tables through `out`, so two runs that shared it would read each other's."""
    lock = FileLock(out / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.warning(
            "Waiting for another run that writes to %s. Give this one its own `out` to start now.", out
        )
        lock.acquire()
    except OSError as error:
        raise NextpickError(f"Cannot write to out={out}: {error.strerror}.") from error
    return lock
