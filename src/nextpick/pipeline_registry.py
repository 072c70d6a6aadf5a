"""The pipelines that `--pipeline` can name."""

import pkgutil
from importlib import import_module

from kedro.pipeline import Pipeline

import nextpick.pipelines


def register_pipelines() -> dict[str, Pipeline]:
    """Kedro's `find_pipelines` would pass over the pipelines that are single files."""
    names = [module.name for module in pkgutil.iter_modules(nextpick.pipelines.__path__)]
    modules = {name: import_module(f"nextpick.pipelines.{name}") for name in names}
    pipelines = {
        name: module.create_pipeline()
        for name, module in modules.items()
        if hasattr(module, "create_pipeline")
    }
    return {"__default__": pipelines["piagnn"] + pipelines["larc"], **pipelines}
