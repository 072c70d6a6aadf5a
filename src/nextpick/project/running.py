"""Kedro's `run` command, made to work in any folder and to take `--pipeline` without a warning."""

import copy
import inspect
import os
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.project import configure_project, pipelines, settings
from kedro.io import DatasetError

from nextpick.core.dotlist import parse_params
from nextpick.core.environment import project_folder
from nextpick.core.errors import NextpickError
from nextpick.project.sources import dataset_problem

_PARTS = ("node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs")


def _run(**options: Any) -> None:
    configure_project("nextpick")
    from nextpick.project.hooks import RunHooks

    names = _pipeline_names(options)
    nodes = [node for name in names for node in pipelines[name].nodes]
    is_async = options["is_async"] or options["runner_params"].get("is_async")
    if is_async and any(inspect.isgeneratorfunction(node.func) for node in nodes):
        raise NextpickError(f"{names[0]} saves its results as they come, so it cannot run with --async.")
    assert kedro_run.callback is not None
    try:
        kedro_run.callback(**options | {"pipeline": None, "pipelines": names})
    except DatasetError as error:
        raise dataset_problem(error) from error
    finally:
        # Kedro calls no hook on Ctrl-C, or when another hook fails.
        for hook in settings.HOOKS:
            if isinstance(hook, RunHooks):
                hook.abandon()


def _pipeline_names(options: dict[str, Any]) -> list[str]:
    from nextpick.project.parameters import checked_parameters
    from nextpick.project.pipeline_choice import checked_pipelines

    loader = settings.CONFIG_LOADER_CLASS(
        options["conf_source"] or project_folder() / settings.CONF_SOURCE,
        env=options["env"] or os.environ.get("KEDRO_ENV"),
        runtime_params=options["params"],
        **settings.CONFIG_LOADER_ARGS,
    )
    parameters = checked_parameters(loader, pipelines.values()).model_dump()
    named = [*options["pipelines"], *(options["pipeline"].split(",") if options["pipeline"] else [])]
    parts = [part for option in _PARTS for part in options[option]]
    return checked_pipelines(pipelines, named, parameters, options["params"], parts)


def _with_own_parser(option: click.Parameter) -> click.Parameter:
    if option.name != "params":
        return option
    option = copy.copy(option)
    # `--config` gives a dict.
    option.callback = lambda context, _, value: value if isinstance(value, dict) else parse_params(value)
    return option


run_command = click.Command(
    "run",
    params=[_with_own_parser(option) for option in kedro_run.params],
    callback=_run,
    help="""Run a pipeline, or with none named, both piagnn and larc on simulated data.

    \b
    --pipeline=piagnn --params clicks=PATH,items=PATH
    --pipeline=larc --params ratings=PATH,items=PATH
    --pipeline=piagnn_update --params clicks=PATH
    --pipeline=piagnn_tune --params clicks=PATH,tune_minutes=30
    --pipeline=piagnn_comparison --params clicks=PATH,models=pop+narm+piagnn
    --pipeline=larc_comparison --params ratings=PATH,models=ease+larc

    PATH may also be a URL or catalog:NAME. Other parameters include out, recipe, model, epochs, seed,
    columns.item and reading.date_order. The options below are Kedro's.""",
)
