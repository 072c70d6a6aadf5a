"""The `nextpick` command. Kedro loads the same group, so `kedro run` is the `run` below.

Each command imports what it needs when it is called, which keeps `--help` quick.
"""

import traceback
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from nextpick.core.environment import choose_kedro_logging, opt_out_of_telemetry
from nextpick.core.errors import first_problem
from nextpick.core.interruption import interruptible, stop_signal
from nextpick.core.redaction import redacted
from nextpick.project import service_commands
from nextpick.project.list_commands import LIST_COMMANDS

opt_out_of_telemetry()


class _Command(click.Command):
    """Shows a problem that the user can fix as one line, even where Kedro has wrapped it."""

    is_interruptible = True

    def invoke(self, ctx: click.Context) -> Any:
        with interruptible() if self.is_interruptible else nullcontext():
            try:
                return super().invoke(ctx)
            except (Exception, KeyboardInterrupt) as error:
                if number := stop_signal():
                    click.echo("\nStopped.", err=True)
                    raise SystemExit(128 + number) from None
                raise _for_the_terminal(error) from error.__cause__


class _Server(_Command):
    is_interruptible = False  # it handles the signals itself


def _for_the_terminal(error: BaseException) -> BaseException:
    if problem := first_problem(error):
        shown = click.ClickException(str(problem))
        shown.exit_code = problem.exit_code  # type: ignore[misc]
        return shown
    trace = "".join(traceback.format_exception(error))
    return error if redacted(trace) == trace else click.ClickException(redacted(trace))


@click.group(name="nextpick", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nextpick")
def cli() -> None:
    """Turn a click log or a table of ratings into a working recommender."""


@cli.command(cls=_Command, add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def run(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Run a pipeline, with the options of `kedro run`."""
    choose_kedro_logging()
    from nextpick.project.running import run_command

    with run_command.make_context("run", list(arguments), parent=context.parent) as inner:
        run_command.invoke(inner)


@cli.command(cls=_Command)
@click.option("--params", default="", help="clicks, ratings, items, columns.* and reading.*, as in `run`.")
def inspect(params: str) -> None:
    """Show what a run would read from the input. It trains nothing."""
    from nextpick.core.dotlist import parse_params
    from nextpick.project.sources import describe_input

    click.echo(describe_input(parse_params(params)))


_FOLDER = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@cli.command(cls=_Command)
@_FOLDER
@click.option("--id", "model_id", help="Any model that FOLDER keeps. [default: the one held back last]")
def promote(folder: Path, model_id: str | None) -> None:
    """Make a held-back model the current one in FOLDER."""
    from nextpick.project import switching

    click.echo(switching.promote(folder, model_id))


@cli.command(cls=_Command)
@_FOLDER
def rollback(folder: Path) -> None:
    """Return to the model that was current in FOLDER before this one."""
    from nextpick.project import switching

    click.echo(switching.rollback(folder))


for _name, _callback in LIST_COMMANDS.items():
    cli.command(_name, cls=_Command)(_callback)
cli.command(cls=_Server)(service_commands.serve)
cli.command(cls=_Command)(service_commands.forget)
cli.command(cls=_Command)(service_commands.outcomes)


@cli.command(cls=_Command)
@click.argument("name", required=False)
@click.option(
    "--to", "folder", default="data/01_raw", show_default=True, help="Where the data set's folder goes."
)
def fetch(name: str | None, folder: str) -> None:
    """Download a public data set and print its path. With no NAME, list them."""
    from nextpick.formats.fetch import DATA_SETS, ELSEWHERE
    from nextpick.formats.fetch import fetch as download

    if name:
        click.echo(download(name, folder))
        return
    for known, data_set in DATA_SETS.items():
        click.echo(f"{known:16}{data_set.description}")
    click.echo(f"Ask for one of these to be told where it is: {', '.join(ELSEWHERE)}")
