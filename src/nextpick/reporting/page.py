"""Rendering a report. Every value is escaped, so ids and titles stay text."""

from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextpick.reporting.wording import span


class Run(NamedTuple):
    """The run that a page reports on. `id` is its id in MLflow."""

    pipeline: str
    id: str
    seed: int
    recipe: str


# Set around each node, so that no report can leave it out.
current_run: ContextVar[Run | None] = ContextVar("current_run", default=None)

_templates = Environment(
    loader=PackageLoader("nextpick.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["percent"] = lambda share: f"{share:.1%}"
_templates.filters["span"] = span
_templates.filters["points"] = lambda share: f"{100 * share:+.1f}"
_templates.filters["thousands"] = lambda count: f"{count:,}"


def render(template: str, own: dict[str, Any] | None = None, /, **values: Any) -> str:
    """A self-contained page from a template that extends page.html, which needs `provenance`.

    That template shows the date, and the run, seed and recipe of `current_run`, less what `own` replaces.
    """
    run = current_run.get()
    run = run and run._replace(**own or {})
    return _templates.get_template(template).render(written=datetime.now(UTC), run=run, **values)
