"""Opening files whatever their compression and encoding, within limits on their size."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import chardet
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.formats.table import Workspace

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
LONGEST_LINE = 4_000_000
MOST_EXPANSION, ALWAYS_EXPANDED_BYTES = 200, 250_000_000
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path, _mode: pa.input_stream(str(path), compression="zstd"),
}
_WESTERN = "cp1252"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _WESTERN]


def inner_name(path: Path) -> str:
    """The file's name in lower case, without the suffix of its compression."""
    return (path.stem if path.suffix.lower() in _OPENERS else path.name).lower()


def open_bytes(path: Path) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def encoding_of(path: Path, legacy: str | None) -> tuple[str, str | None]:
    """The file's encoding, and a value that shows it. `legacy` replaces Windows-1252, never Unicode."""
    sample = _up_to_first_accent(path)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise NextpickError("It is not text, Parquet or a spreadsheet.")
    stands_in = legacy if legacy and not legacy.lower().startswith("utf") else _WESTERN
    encoding = {"ascii": "utf-8", "utf-8-sig": "utf-8", _WESTERN: stands_in}.get(found, found)
    text = sample.decode(encoding, errors="ignore").removeprefix("\ufeff")
    value = re.search(r'[^\n\r\t,;:|"]{0,30}[^\0-\x7f][^\n\r\t,;:|"]{0,30}', text)
    return encoding, value and value[0].strip()


def _up_to_first_accent(path: Path) -> bytes:
    """The part of a file that tells encodings apart, which may lie far below its start."""
    with path.open("rb") as stream:
        first = block = stream.read(1 << 16)
        while block and block.isascii():
            block = stream.read(1 << 16)
        if not block:
            return first[:4096]
        block += stream.read(400)
    accent = next(at for at, byte in enumerate(block) if byte > 127) // 4 * 4
    return block[max(accent - 400, 0) : accent + 400]


def text_blocks(stream: IO[str]) -> Iterator[str]:
    """The text in pieces of whole lines."""
    while block := stream.read(LONGEST_LINE):
        rest = stream.readline(LONGEST_LINE + 1)
        if len(block) - block.rfind("\n") + len(rest) > LONGEST_LINE + 2:
            raise line_too_long()
        yield block + rest


def line_too_long() -> NextpickError:
    return NextpickError(f"It has a line of over {LONGEST_LINE:,} characters, which is the limit.")


def uncompressed(path: Path, workspace: Workspace) -> Path:
    """The file's content at a path."""
    if path.suffix.lower() not in _OPENERS:
        return path
    copy = workspace.new_folder() / path.stem
    _count_packed(path, workspace)
    with open_bytes(path) as source, copy.open("wb") as target:
        while piece := source.read(1 << 22):
            _count_expanded(target.write(piece), workspace)
    return copy


def check_zip(path: Path, workspace: Workspace) -> None:
    """Refuse a zip, which a workbook is too, that says it holds more than the limit."""
    _count_packed(path, workspace)
    with zipfile.ZipFile(path) as archive:
        _count_expanded(sum(member.file_size for member in archive.infolist()), workspace)


def _count_packed(path: Path, workspace: Workspace) -> None:
    # An archive inside another earns no further room.
    if not any(path.is_relative_to(folder) for folder in workspace.unzipped.values()):
        workspace.packed_bytes += path.stat().st_size


def _count_expanded(size: int, workspace: Workspace) -> None:
    workspace.expanded_bytes += size
    if workspace.expanded_bytes > max(ALWAYS_EXPANDED_BYTES, MOST_EXPANSION * workspace.packed_bytes):
        raise NextpickError(
            f"It expands to over {MOST_EXPANSION} times its size and over "
            f"{ALWAYS_EXPANDED_BYTES / 1e6:.0f} MB, which is the limit. If it is a real table, unpack it."
        )


def _unzipped(path: Path, workspace: Workspace) -> Path:
    if path not in workspace.unzipped:
        check_zip(path, workspace)
        workspace.unzipped[path] = workspace.new_folder()
        with zipfile.ZipFile(path) as archive:
            try:
                archive.extractall(workspace.unzipped[path])
            except RuntimeError as error:
                raise NextpickError("Unzip it first: it has a password or an unusual compression.") from error
    return workspace.unzipped[path]


def is_visible(parts: tuple[str, ...]) -> bool:
    """Whether a path within a folder is data, rather than a marker, a lock or a checksum."""
    return not any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)


def files_at(path: Path, workspace: Workspace) -> list[Path]:
    """The file itself, or every visible file of a folder or a zip, with part2 before part10."""
    if not path.exists():
        raise NextpickError(f"{path} does not exist.")
    if path.is_file():
        if inner_name(path).endswith((".tar", ".tgz", ".7z", ".rar")):
            raise NextpickError("Unpack this archive first, and give the folder or one of its files.")
        if path.suffix.lower() != ".zip":
            return [path]
        path = _unzipped(path, workspace)
    visible = [
        file for file in path.rglob("*") if file.is_file() and is_visible(file.relative_to(path).parts)
    ]
    return sorted(visible, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
