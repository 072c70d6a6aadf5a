"""Where a table came from and what was done to it, for the report."""

from typing import Any, Self

from pydantic import BaseModel


class Provenance(BaseModel):
    """`rows` less the sum of `removed` is the number of rows left in the table."""

    source: str
    format: str
    fingerprint: str
    rows: int
    removed: dict[str, int] = {}
    notes: list[str] = []
    simulated: bool = False
    options: dict[str, dict[str, Any]] = {}  # the `columns` and `reading` that read another file of its kind
    found: dict[str, Any] = {}  # what `nextpick.inspect` gives for this input

    def after(self, removed: dict[str, int], *notes: str) -> Self:
        """A copy that also records these rules, each with the rows that it removed."""
        totals = self.removed | {rule: self.removed.get(rule, 0) + int(n) for rule, n in removed.items()}
        return self.model_copy(update={"removed": totals, "notes": [*self.notes, *notes]})
