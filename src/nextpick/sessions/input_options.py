"""How a log is read and cut into sessions. It needs no torch, so the commands of both families share it."""

from collections.abc import Mapping
from typing import Any, Self

from nextpick.core.options import Options
from nextpick.formats.options import Columns, Reading
from nextpick.sessions.settings import SessionRules


class InputOptions(Options):
    columns: Columns = Columns()
    reading: Reading = Reading()
    sessions: SessionRules = SessionRules()

    @classmethod
    def given(cls, *groups: Mapping[str, Any] | None) -> Self:
        return cls.parse({name: group or {} for name, group in zip(cls.model_fields, groups, strict=True)})

    def over(self, stored: Mapping[str, Mapping[str, Any]], null_clears: bool = False) -> Self:
        """These options, and for all that they leave open, the `stored` ones of a model's first log.

        An option given as null is left open, unless it `null_clears` the stored one.
        """
        typed = self.model_dump(exclude_unset=True, exclude_none=not null_clears)
        return self.parse({name: {**stored.get(name, {}), **typed.get(name, {})} for name, _ in self})
