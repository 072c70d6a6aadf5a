"""Finding items by id or title."""

from functools import lru_cache
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Query

from nextpick.core.catalogue import Catalogue
from nextpick.serving import schemas
from nextpick.serving.service import Service


def search_routes(service: Service) -> APIRouter:
    routes = APIRouter()

    @lru_cache(1)
    def index(catalogue: Catalogue, _size: int) -> tuple[pd.DataFrame, pd.Series]:
        """The catalogue changes with the model, with `PUT /items`, and with events on new items."""
        table = pd.DataFrame(
            {"item": catalogue.ids.ids, **({"title": catalogue.titles} if catalogue.titles else {})}
        )
        return table, table["item"] + " " + table.get("title", "")

    @routes.get("/items", response_model=list[schemas.Item], response_model_exclude_none=True)
    async def items(search: Annotated[str, Query(max_length=200)] = "") -> Any:
        """Up to 20 items whose id or title holds the text."""
        await service.catch_up()
        table, searched = index(service.model.catalogue, len(service.model.catalogue))
        return table[searched.str.contains(search, case=False, regex=False)].head(20).to_dict("records")

    return routes
