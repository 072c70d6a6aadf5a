"""A place for numba's compiled kernels where neither the install nor a home folder can be written."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from numba.core.caching import InTreeCacheLocator


class ScratchLocator(InTreeCacheLocator):
    """numba's last choice: a private folder for this process, with copies of the install's own kernels.

    numba will not read a cache that it cannot write. The folder is never shared, as its files are code.
    """

    def __init__(self, function: Callable, file: str) -> None:
        super().__init__(function, file)
        self._cache_path = _copy_of(Path(file).parent / "__pycache__")


@cache
def _copy_of(installed: Path) -> str:
    folder = tempfile.mkdtemp(prefix="nextpick-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for file in installed.glob("*.nb[ic]"):
        with suppress(OSError):  # that kernel is then compiled again
            shutil.copyfile(file, Path(folder) / file.name)
    return folder
