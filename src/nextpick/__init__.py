"""Turn a click log or a table of ratings into a working recommender."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpick.core.errors import NextpickError
    from nextpick.formats.sources import with_journal
    from nextpick.project.sources import inspect
    from nextpick.ratings.model import LARC
    from nextpick.serving.loading import load
    from nextpick.sessions.model import PIAGNN

__all__ = ["LARC", "PIAGNN", "NextpickError", "inspect", "load", "with_journal"]

# Imported on first use, so that `nextpick --help` does not wait for torch.
_HOMES = {
    "LARC": "ratings.model",
    "PIAGNN": "sessions.model",
    "NextpickError": "core.errors",
    "inspect": "project.sources",
    "load": "serving.loading",
    "with_journal": "formats.sources",
}

if not os.access(__path__[0], os.W_OK):
    # numba's usual places for compiled kernels, and then one that is always there.
    os.environ.setdefault(
        "NUMBA_CACHE_LOCATOR_CLASSES",
        "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator,IPythonCacheLocator,ZipCacheLocator,"
        "nextpick.core.kernel_cache.ScratchLocator",
    )


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextpick' has no attribute {name!r}")
    return getattr(import_module(f"nextpick.{_HOMES[name]}"), name)
