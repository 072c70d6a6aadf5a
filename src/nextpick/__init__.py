"""Turn a click log or a table of ratings into a working recommender."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpick.core.errors import NextpickError
    from nextpick.project.sources import inspect
    from nextpick.ratings.model import LARC
    from nextpick.serving.loading import load
    from nextpick.sessions.model import PIAGNN

__all__ = ["LARC", "PIAGNN", "NextpickError", "inspect", "load"]

# Imported on first use, so that `nextpick --help` does not wait for torch.
_HOMES = {
    "LARC": "ratings.model",
    "PIAGNN": "sessions.model",
    "NextpickError": "core.errors",
    "inspect": "project.sources",
    "load": "serving.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextpick' has no attribute {name!r}")
    return getattr(import_module(f"nextpick.{_HOMES[name]}"), name)
