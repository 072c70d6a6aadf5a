"""What every session gets, from the command line, a notebook or Kedro-Viz alike."""

from typing import Any, cast

from kedro.framework.context import KedroContext
from kedro.framework.project import pipelines

from nextpick.core.errors import NextpickError
from nextpick.project.configuration import ConfigLoader
from nextpick.project.parameters import checked_parameters
from nextpick.project.wiring import wire_sources


class Context(KedroContext):
    """Checks the parameters, and connects the pipelines to the sources that they name."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        loader = cast(ConfigLoader, self.config_loader)
        parameters = checked_parameters(loader, pipelines.values())
        loader.anchor(self.project_path)
        wire_sources(pipelines, parameters, lambda: loader["credentials"])

    def _get_catalog(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._get_catalog(*arguments, **options)
        except KeyError as error:
            raise NextpickError(str(error.args[0]).partition(" See https")[0]) from error
