"""Kedro's `run` command, made to work in any folder and to take `--pipeline` without a warning."""

import os
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.project import configure_project


def _run(pipeline: str | None, pipelines: list[str], **options: Any) -> None:
    configure_project("nextpick")
    from nextpick.project.pipeline_choice import checked_pipelines
    from nextpick.settings import ConfigLoader

    source, env = options["conf_source"] or "conf", options["env"] or os.environ.get("KEDRO_ENV")
    parameters = ConfigLoader(source, env=env, runtime_params=options["params"])["parameters"]
    named = [*pipelines, *(pipeline.split(",") if pipeline else [])]
    assert kedro_run.callback is not None
    kedro_run.callback(
        pipeline=None, pipelines=checked_pipelines(named, parameters, options["params"]), **options
    )


run_command = click.Command(
    "run",
    params=kedro_run.params,
    callback=_run,
    help="""Run a pipeline, or with none named, both piagnn and larc on simulated data.

    \b
    --pipeline=piagnn --params clicks=PATH,items=PATH
    --pipeline=larc --params ratings=PATH,items=PATH
    --pipeline=piagnn_update --params clicks=PATH
    --pipeline=piagnn_tune --params clicks=PATH,tune_minutes=30
    --pipeline=piagnn_comparison --params clicks=PATH,models=pop+narm+piagnn
    --pipeline=larc_comparison --params ratings=PATH,models=ease+larc

    Other parameters include out, recipe, model, epochs, seed, columns.item and reading.date_order.
    The options below are Kedro's.""",
)
