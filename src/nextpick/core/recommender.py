"""What a fitted model of either family offers, so that the service and the pipelines need not ask which."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.identity import Identity
from nextpick.core.vocabulary import Vocabulary


class Recommender(Protocol):
    """A class that names this as its base inherits the properties that have a body."""

    kind: str
    settings: Any  # the family's own Options

    @property
    def identity(self) -> Identity: ...

    @property
    def catalogue(self) -> Catalogue: ...

    @property
    def input_summary(self) -> dict[str, Any] | None: ...

    @property
    def model_id(self) -> str:
        return self.identity.model_id

    @property
    def trained_until(self) -> str | None:
        return self.identity.trained_until

    @property
    def items(self) -> Vocabulary:
        return self.catalogue.ids

    @property
    def titles(self) -> list[str] | None:
        return self.catalogue.titles

    def columns_of(self, job: str, *arguments: Any, **keywords: Any) -> dict[str, list[Any]]:
        """The table that the method named `job` gives, as plain lists."""
        table = getattr(self, job)(*arguments, **keywords)
        return dict(zip(table.columns.tolist(), table.to_numpy().T.tolist(), strict=True))

    def similar_items(
        self,
        item: Any,
        k: int = 10,
        *,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        where: Mapping[str, Any] | None = None,
        max_per_category: int | None = None,
    ) -> pd.DataFrame: ...

    def never_show(self, items: Iterable[Any]) -> None: ...

    def save(self, folder: str | Path) -> None: ...
