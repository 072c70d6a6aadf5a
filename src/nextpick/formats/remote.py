"""Copying what an fsspec URL names to this machine."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from nextpick.core.errors import NextpickError
from nextpick.formats.files import is_visible


@dataclass(frozen=True)
class Remote:
    """An fsspec URL, and the options that its file system needs, such as keys."""

    url: str = field(repr=False)
    storage_options: dict[str, Any] = field(default_factory=dict, repr=False)


def download(remote: Remote, folder: Path) -> Path:
    """The path of a copy of the file, of the folder, or of the files that a pattern matches."""
    try:
        return _download(remote, folder)
    except FileNotFoundError:
        problem = "It does not exist, or could not be reached."
    except PermissionError:
        problem = "Access was refused. Check the credentials."
    except ImportError as error:
        problem = f"A package is missing. {error}"
    except Exception as error:
        # Each file system has errors of its own, and their text may repeat a password or a signature.
        problem = f"Could not fetch it ({type(error).__name__}). Check the address and the credentials."
    raise NextpickError(problem)


def _download(remote: Remote, folder: Path) -> Path:
    import fsspec

    # A cached file system would list a folder as it was at the last read.
    system, path = fsspec.url_to_fs(remote.url, **{"skip_instance_cache": True} | remote.storage_options)
    if path.startswith(("http://", "https://")):
        name = PurePosixPath(unquote(path.partition("?")[0].partition("://")[2].partition("/")[2])).name
        copy = folder / (name.strip(".") or "download")
        system.get_file(path, str(copy))
        return copy
    root = PurePosixPath(path.partition("*")[0].rpartition("/")[0] if "*" in path else path)
    files = [file for file in system.glob(path) if system.isfile(file)] if "*" in path else system.find(path)
    if not files:
        raise FileNotFoundError
    # The folders above the root come too, for those whose names hold a column's value.
    top = folder.joinpath(
        *(part for part in root.parent.parts if "=" in part), root.name.strip(".") or "files"
    )
    for file in files:
        parts = PurePosixPath(file).relative_to(root).parts
        if is_visible(parts) and not file.endswith("/"):  # which also rules out ".."
            top.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
            system.get_file(file, str(top.joinpath(*parts)))
    if not top.exists():
        top.mkdir(parents=True)
    return top
