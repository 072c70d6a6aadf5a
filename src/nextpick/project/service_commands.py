"""The commands around the HTTP service. Each imports what it needs when it is called."""

import os
from datetime import datetime
from typing import Any

import click

_MODEL = click.argument("model", metavar="MODEL")
_JOURNAL = click.option(
    "--journal",
    "--feedback",
    envvar="NEXTPICK_JOURNAL",
    show_envvar=True,
    metavar="FILE_OR_URL",
    help="A SQLite file, or a postgresql:// URL. [default: MODEL_feedback.sqlite]",
)


@_MODEL
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token."
)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--token", envvar="NEXTPICK_TOKEN", show_envvar=True, help="Clients send it as `Authorization: Bearer`."
)
@_JOURNAL
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(1, 256), help="One for each core."
)
@click.option("--challenger", metavar="MODEL", help="Another model, for a share of the visitors.")
@click.option(
    "--challenger-share",
    default=0.5,
    show_default=True,
    type=click.FloatRange(0, 1),
    help="The share of visitors who get the challenger.",
)
@click.option(
    "--keep-lists",
    default=30.0,
    show_default=True,
    type=click.FloatRange(0, 36_500),
    metavar="DAYS",
    help="How long the journal keeps the lists that were shown.",
)
@click.option(
    "--request-log",
    default="-",
    metavar="FILE",
    help="A file to append to, or none. [default: standard output]",
)
def serve(**options: Any) -> None:
    """Serve MODEL over HTTP, with a page to try it on."""
    # One list is too little work to share, and idle threads spin on the cores that other workers need.
    # numpy reads these as it is imported.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    from nextpick.serving import server

    server.serve(server.Serving(**options))


@_MODEL
@click.argument("users", metavar="USER...", nargs=-1, required=True)
@_JOURNAL
def forget(model: str, users: tuple[str, ...], journal: str | None) -> None:
    """Remove users from the journal, and from the current and kept models in MODEL's folder."""
    from nextpick.serving.forgetting import forget_users

    click.echo(forget_users(model, users, journal))


@_MODEL
@_JOURNAL
@click.option("--since", type=click.DateTime(), help="Leave out earlier lists. The time is in UTC.")
@click.option(
    "--route", type=click.Choice(["recommend", "complete", "rerank", "similar"]), help="Only its lists."
)
def outcomes(model: str, journal: str | None, since: datetime | None, route: str | None) -> None:
    """Show how often MODEL's lists, and its challenger's, led to a click or a purchase."""
    from nextpick.serving.loading import usual_journal
    from nextpick.serving.outcomes import described, read_outcomes

    click.echo(described(read_outcomes(journal or usual_journal(model), since, route)))
