"""Every parameter of a run. Those that depend on the pipeline are checked in `pipeline_choice`."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from nextpick.core.options import Options
from nextpick.formats.options import Columns, Reading
from nextpick.sessions.settings import Protocol, SessionRules


class Parameters(Options):
    """Mirrors conf/base/parameters.yml, which holds the defaults."""

    clicks: str | None
    ratings: str | None
    items: str | None
    columns: Columns
    reading: Reading
    protocol: Protocol
    recipe: Literal["default", "paper"]
    epochs: PositiveInt | None
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    out: Annotated[str, Field(min_length=1)]
    model: str | None
    models: str | list[str] | None
    saved_model: str | None
    tune_minutes: PositiveFloat
    sessions: SessionRules
    piagnn: dict[str, Any]
    larc: dict[str, Any]
