"""What `catalog:NAME` and a URL stand for. Kedro is imported only when one of them needs it."""

import glob
import os
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from nextpick.core.environment import choose_kedro_logging, project_folder
from nextpick.core.errors import NextpickError, first_problem
from nextpick.formats import inspection
from nextpick.formats.sources import NamedFrame, Remote, with_journal
from nextpick.sessions.input_options import InputOptions

_CATALOG = "catalog:"


def inspect(
    clicks: Any = None,
    ratings: Any = None,
    items: Any = None,
    columns: Mapping[str, Any] | None = None,
    reading: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """What a run would read. Nothing is trained.

    Args:
        clicks, ratings, items: Each a DataFrame, a path, a URL or `catalog:NAME`.
        columns, reading: As for `PIAGNN.fit`.

    Returns:
        The columns taken, the counts, the period and the rows left out, as plain data.

    >>> nextpick.inspect(clicks=clicks)["rows"] == len(clicks)
    True
    """
    return inspection.inspect(opened(clicks), opened(ratings), opened(items), columns, reading)


class _Inspected(InputOptions):
    clicks: str | None = None
    ratings: str | None = None
    items: str | None = None
    journal: str | None = None


def describe_input(parameters: Mapping[str, Any]) -> str:
    given = _Inspected.parse(parameters)
    clicks, ratings, items = map(opened, (given.clicks, given.ratings, given.items))
    if given.journal:
        clicks, ratings = (
            None if log is None else with_journal(log, given.journal) for log in (clicks, ratings)
        )
    found = inspection.inspect(
        clicks, ratings, items, given.columns, given.reading, gap_minutes=given.sessions.gap_minutes
    )
    return inspection.describe(found)


def opened(source: Any) -> Any:
    """`source` as the readers take it, outside a run."""
    if name := entry_name(source):
        catalog = _context().catalog
        require_entry(name, catalog)
        return named_frame(name, _loaded(name, catalog))
    if (project_folder() / "conf").is_dir():
        return with_credentials(source, lambda: _context().config_loader["credentials"])
    return source


def entry_name(source: Any) -> str | None:
    if not (isinstance(source, str) and source.startswith(_CATALOG)):
        return None
    if not (name := source.removeprefix(_CATALOG).strip()):
        raise NextpickError("catalog: needs the name of an entry, as in catalog:events.")
    return name


def require_entry(name: str, catalog: Any) -> None:
    if name not in catalog:
        raise NextpickError(f"The catalog has no entry {name!r}. Add it to conf/base/catalog.yml.")


def named_frame(name: str, loaded: Any) -> NamedFrame:
    if not isinstance(loaded, pd.DataFrame):
        raise NextpickError(
            f"catalog:{name} must load a pandas DataFrame, and it loads {type(loaded).__name__}."
        )
    return NamedFrame(_CATALOG + name, loaded)


def with_credentials(source: Any, credentials: Callable[[], Mapping[str, Any]]) -> Any:
    """A URL takes the entry of credentials.yml that is named after its protocol, such as `s3`."""
    if not (isinstance(source, str) and "://" in source):
        return source
    return Remote(source, dict(credentials().get(source.partition("://")[0]) or {}))


def local_files(source: str | Path) -> list[Path]:
    """The files behind a path, a folder or a pattern. A remote source has none."""
    text = str(source).removeprefix("file://")
    path = Path(text).expanduser()
    found = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return sorted(file for match in found for file in (match, *match.rglob("*")) if file.is_file())


def refuse_overwriting(source: str, output: Path) -> None:
    if name := entry_name(source):
        entry = _context().catalog.config_resolver.resolve_pattern(name)
        source = entry.get("filepath", source)
    if output.exists() and any(output.samefile(file) for file in local_files(source)):
        raise NextpickError(f"{output} is the input, and the lists would replace it. Give another --output.")


def _loaded(name: str, catalog: Any) -> Any:
    from kedro.io import DatasetError

    try:
        return catalog.load(name)
    except DatasetError as error:
        raise dataset_problem(error) from None


def dataset_problem(error: BaseException) -> NextpickError:
    return first_problem(error) or NextpickError(" ".join(str(error).split())[:600])


def _context() -> Any:
    """Kedro's own context and not the project's, which imports every pipeline."""
    choose_kedro_logging()
    from kedro.framework.context import KedroContext
    from kedro.framework.hooks import _create_hook_manager

    settings, project = import_module("nextpick.settings"), project_folder()
    loader = settings.CONFIG_LOADER_CLASS(
        project / "conf", env=os.environ.get("KEDRO_ENV"), **settings.CONFIG_LOADER_ARGS
    )
    loader.anchor(project)
    return KedroContext(project, loader, loader.env, "nextpick", _create_hook_manager())
