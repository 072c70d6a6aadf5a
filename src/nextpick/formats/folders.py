"""Which of a folder's files are read, and the columns that their folders' names give."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from nextpick.formats.files import JSON, PARQUET, SPREADSHEETS, files_at, inner_name
from nextpick.formats.table import Workspace

_TABLES = (".csv", ".tsv", ".tab", ".psv", ".dat", ".inter", *SPREADSHEETS, *PARQUET, *JSON)
_PERHAPS_TABLES = re.compile(r"(?!readme|licen[cs]e)([^.]*|.*\.(txt|log|data))")


def choose_files(
    files: list[Path], published: Sequence[str], usual: str, workspace: Workspace
) -> dict[Path, bool]:
    """The files to read, each with whether it must be a table of the wanted kind, or only may be.

    A `published` data set's other files are known to be of other kinds. Beside a file with a `usual` name,
    such as events.csv, so may any be that is not named like it.
    """
    files = [member for file in files for member in (_members(file, workspace) if len(files) > 1 else [file])]
    if len(files) == 1 and files[0].suffix.lower() == ".zip":
        return choose_files(files_at(files[0], workspace), published, usual, workspace)
    if len(files) == 1:
        return {files[0]: True}
    for pattern in published:
        if matches := [file for file in files if re.fullmatch(pattern, inner_name(file))]:
            return dict.fromkeys(matches, True)
    tables = {file for file in files if inner_name(file).endswith(_TABLES)}
    perhaps = {file for file in files if _PERHAPS_TABLES.fullmatch(inner_name(file))}
    certain = tables or perhaps
    if any(re.fullmatch(rf"({usual})[\W\d_]*\.\w+", inner_name(file)) for file in tables):
        certain = {file for file in tables if re.match(rf"({usual})(?![a-z])", inner_name(file))}
    return {file: file in certain for file in files if file in tables or file in perhaps}


def _members(file: Path, workspace: Workspace) -> list[Path]:
    return files_at(file, workspace) if file.suffix.lower() == ".zip" else [file]


def partitions(file: Path) -> dict[str, str]:
    """Hive's columns: a file under `date=2024-03-14/` has that date in every row."""
    pairs = (re.fullmatch(r"(\w+)=(.*)", folder) for folder in file.parent.parts)
    return {pair[1]: unquote(pair[2]).replace("__HIVE_DEFAULT_PARTITION__", "") for pair in pairs if pair}
