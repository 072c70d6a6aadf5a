"""The commands that write lists. Each imports what it needs when it is called, which keeps `--help` quick."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nextpick.core.environment import starting_up

_RANGE = re.compile(r"(-?\d+(?:\.\d+)?)?\.\.(-?\d+(?:\.\d+)?)?")


def _conditions(
    _context: click.Context, _option: click.Parameter, typed: tuple[str, ...]
) -> dict[str, Any] | None:
    conditions: dict[str, Any] = {}
    for name, equals, value in (text.partition("=") for text in typed):
        if not (name and equals and value):
            raise click.BadParameter("it takes COLUMN=VALUE, COLUMN=A+B, COLUMN=true or COLUMN=5..20")
        ends = _RANGE.fullmatch(value)
        if name in conditions and (ends or isinstance(conditions[name], dict)):
            raise click.BadParameter(f"{name} can have one range, or several values")
        if ends:
            conditions[name] = {
                end: float(text) for end, text in zip(("min", "max"), ends.groups(), strict=True) if text
            }
        else:
            values = [{"true": True, "false": False}.get(part.lower(), part) for part in value.split("+")]
            earlier = conditions.get(name)
            conditions[name] = [*earlier, *values] if isinstance(earlier, list) else values
    return conditions or None


def _with(*decorators: Callable) -> Callable:
    def decorate(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_MODEL = click.argument("model", metavar="MODEL")
_EVERY_LIST = _with(
    click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path),
        help="A .csv or .parquet file. [default: CSV on standard output]",
    ),
    click.option("-k", type=click.IntRange(min=1), help="Items in each list."),
    click.option("--allow", multiple=True, help="Show only these items. Repeat it for each."),
    click.option("--deny", multiple=True, help="Never show this item. Repeat it for each."),
    click.option(
        "--where",
        multiple=True,
        callback=_conditions,
        help="Such as category=Tea+Toys, in_stock=true or price=5..20.",
    ),
    click.option(
        "--max-per-category", type=click.IntRange(min=1), help="The most items of one category in a list."
    ),
)
_OF_VISITORS = _with(
    click.option("--user", help="Whose list it is."),
    click.option("-i", "--input", "source", help="A log of sessions, or a list of users. Each gets a list."),
    click.option(
        "--params", default="", help="columns.*, reading.* and sessions.gap_minutes. [default: the model's]"
    ),
    click.option("--reasons", is_flag=True, default=None, help="Add each item's reason."),
)
_OF_SESSIONS = _with(
    click.option(
        "--event",
        "events",
        multiple=True,
        help="click, cart, purchase or undo. Repeat it for each item of the session.",
    ),
    click.option(
        "--goal",
        type=click.Choice(["click", "cart", "purchase"]),
        help="The event to rank for. [default: click]",
    ),
)
_EXCLUDE_HISTORY = click.option(
    "--exclude-history", is_flag=True, default=None, help="Show only what is new to the user."
)


@_MODEL
@click.argument("ids", nargs=-1)
@_OF_VISITORS
@click.option("--users", help="A table with a user column. Each user gets their home page.")
@click.option("--all-users", is_flag=True, help="Each user that the model knows gets their home page.")
@_OF_SESSIONS
@click.option("--exclude-seen/--include-seen", default=None, help="[default: exclude]")
@_EXCLUDE_HISTORY
@_EVERY_LIST
def recommend(**options: Any) -> None:
    """Recommend for one session, some users, or a file of either.

    MODEL is a model's folder or an MLflow address. IDS are one session's items, oldest first,
    for PIA-GNN, and users for LARC. With --user and no IDS, the list is that user's home page.
    Lists hold 20 items for PIA-GNN and 10 for LARC.
    """
    _write(**options)


@_MODEL
@click.argument("ids", nargs=-1)
@_OF_VISITORS
@_EXCLUDE_HISTORY
@_EVERY_LIST
def complete(**options: Any) -> None:
    """List the 10 items that go best with the basket IDS, or with each basket of a file."""
    _write(job="complete", **options)


@_MODEL
@click.argument("shared_items", metavar="ITEMS...", nargs=-1, required=True)
@click.option(
    "--session", "ids", multiple=True, help="An item of the session, oldest first. Repeat it for each."
)
@_OF_VISITORS
@_OF_SESSIONS
@_EVERY_LIST
def rerank(**options: Any) -> None:
    """Put ITEMS, such as search results, in the order that suits a session or a user."""
    _write(job="rerank", **options)


@_MODEL
@click.argument("item")
@_EVERY_LIST
def similar(model: str, item: str, output: Path | None, **options: Any) -> None:
    """List the 10 items that are most like ITEM."""
    from nextpick.serving.loading import load
    from nextpick.serving.output import write_lists

    write_lists(iter([load(model).similar_items(item, **_given(options))]), output)


LIST_COMMANDS = {command.__name__: command for command in (recommend, complete, rerank, similar)}


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def _write(
    model: str,
    ids: tuple[str, ...],
    user: str | None,
    source: str | None,
    params: str,
    output: Path | None,
    users: str | None = None,
    all_users: bool = False,
    events: tuple[str, ...] = (),
    **options: Any,
) -> None:
    ways = sum(map(bool, (ids or user or events, source, users, all_users)))
    if ways > 1:
        raise click.UsageError("Give either --input, --users, --all-users, or IDS and --user.")
    if ways == 0 and options.get("job") != "rerank":
        raise click.UsageError("Give some IDS, a --user, or a file with --input.")
    request, file = _given(options) | ({"events": [events]} if events else {}), source or users
    with starting_up():
        from nextpick.serving.families import family_of
        from nextpick.serving.loading import load
        from nextpick.serving.output import write_lists

        if not (file or all_users):
            write_lists(iter([family_of(load(model)).lists_for_ids(ids, user, request)]), output)
            return
    from nextpick.core.dotlist import parse_params
    from nextpick.project.sources import opened, refuse_overwriting
    from nextpick.serving import batch

    if output and file:
        refuse_overwriting(file, output)
    family, typed = family_of(load(model)), parse_params(params)
    if source:
        write_lists(batch.lists_for_file(family, opened(source), typed, request), output)
    else:
        write_lists(batch.lists_for_users(family, opened(users) if users else None, typed, request), output)
