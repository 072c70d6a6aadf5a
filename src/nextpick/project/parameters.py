"""Every parameter of a run. Those that depend on the pipeline are checked in `pipeline_choice`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from kedro.pipeline import Pipeline
from pydantic import Field, PositiveFloat, PositiveInt

from nextpick.core.dotlist import refuse_empty_paths
from nextpick.core.errors import NextpickError
from nextpick.core.options import Options
from nextpick.formats.options import Columns, Reading
from nextpick.project.configuration import ConfigLoader, is_local_path
from nextpick.sessions.settings import BacktestRules, Protocol, SessionRules


class MLflowNames(Options):
    experiment: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    run_name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    model_name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,199}$")] | None = None


class Parameters(Options):
    """Mirrors conf/base/parameters.yml, which holds the defaults."""

    clicks: str | None
    ratings: str | None
    items: str | None
    shown_lists: str | None
    journal: str | None
    columns: Columns
    reading: Reading
    protocol: Protocol
    recipe: Literal["default", "paper"]
    epochs: PositiveInt | None
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    out: str
    model: str | None
    models: str | list[str] | None
    saved_model: str | None
    tune_minutes: PositiveFloat
    mlflow: MLflowNames
    sessions: SessionRules
    backtest: BacktestRules
    piagnn: dict[str, Any]
    larc: dict[str, Any]


def checked_parameters(loader: ConfigLoader, pipelines: Iterable[Pipeline]) -> Parameters:
    """A name of the user's own is a typo unless one of their nodes, or their catalog, takes it."""
    given = loader["parameters"]
    refuse_empty_paths(given)
    others = {name for name in given if name not in Parameters.model_fields}
    if others:
        inputs = {name for pipeline in pipelines for name in pipeline.inputs()}
        taken = parameter_names(inputs) | loader.interpolated_parameters()
        others = {name for name in others if name in taken or name.startswith("_") or "parameters" in inputs}
    parameters = Parameters.parse({name: value for name, value in given.items() if name not in others})
    if not is_local_path(parameters.out):
        raise NextpickError(
            "out must be a local folder. To store an output elsewhere, put a URL in its catalog entry."
        )
    return parameters


def parameter_names(inputs: Iterable[str]) -> set[str]:
    """The top-level parameters among a node's or a pipeline's inputs."""
    return {name.removeprefix("params:").partition(".")[0] for name in inputs if name.startswith("params:")}
