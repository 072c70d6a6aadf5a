"""The HTTP interface.

Handlers are coroutines that never wait, so they run one at a time and the model needs no lock.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import pandas as pd
from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from nextpick.core.errors import NextpickError
from nextpick.core.recommender import Recommender
from nextpick.serving import schemas
from nextpick.serving.feedback import FeedbackLog, ReusedRequestError
from nextpick.serving.guard import Guard

if TYPE_CHECKING:
    from nextpick.sessions.model import PIAGNN

_STATIC = Path(__file__).parent / "static"
_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'"
}


def create_app(model: Recommender, token: str | None = None, feedback: FeedbackLog | None = None) -> FastAPI:
    """The service for a PIAGNN, or for a LARC with its `feedback`."""
    app = FastAPI(title="nextpick", redoc_url=None, strict_content_type=False)
    app.add_middleware(Guard, token=token)
    # The guard checks the token. This only gives the docs page a field for it.
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(
        _rating_routes(feedback) if feedback else _session_routes(cast("PIAGNN", model)),
        dependencies=documented,
    )
    app.include_router(_catalogue_routes(model), dependencies=documented)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "model": model.kind, "name": model.settings.model}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "page.html", headers=_PAGE_POLICY)

    @app.get("/page.js", include_in_schema=False)
    async def script() -> FileResponse:
        return FileResponse(_STATIC / "page.js")

    @app.exception_handler(NextpickError)
    async def refuse(_: Request, error: NextpickError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, ReusedRequestError) else 422)

    @app.exception_handler(RequestValidationError)
    async def name_the_fields(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = [
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:3]
        ]
        return JSONResponse({"detail": ascii("; ".join(problems))[1:-1]}, 422)

    @app.exception_handler(sqlite3.Error)
    async def ask_to_retry(_: Request, error: sqlite3.Error) -> JSONResponse:
        return JSONResponse({"detail": f"The feedback store failed ({error}). Send the request again."}, 503)

    return app


def _session_routes(model: "PIAGNN") -> APIRouter:
    routes = APIRouter()

    @_lists_at(routes, "/recommend")
    async def recommend(request: schemas.SessionRequest) -> dict[str, Any]:
        """What one session is likely to click, cart or buy next. With no session, the user's home page."""
        return _answer(model.recommend([request.session], **_keywords(request)))

    @_lists_at(routes, "/complete")
    async def complete(request: schemas.BasketRequest) -> dict[str, Any]:
        """What goes with a set of items."""
        return _answer(model.complete([request.basket], **_keywords(request)))

    @_lists_at(routes, "/rerank")
    async def rerank(request: schemas.RerankRequest) -> dict[str, Any]:
        """The given items, in the order that suits the session."""
        return _answer(model.rerank([request.session], **_keywords(request)))

    @routes.post("/explain")
    async def explain(request: schemas.SessionPick) -> schemas.Reasons:
        """Each click's interest weight for recommending the item."""
        return schemas.Reasons(
            reasons=model.explain(request.session, request.item, request.user).to_dict("records")
        )

    return routes


def _rating_routes(feedback: FeedbackLog) -> APIRouter:
    model = feedback.model

    async def catch_up() -> None:
        feedback.catch_up()

    routes = APIRouter(dependencies=[Depends(catch_up)])

    @_lists_at(routes, "/recommend")
    async def recommend(request: schemas.UserRequest) -> dict[str, Any]:
        """The best items for one user, who may be new."""
        return _answer(model.recommend([request.user], **request.model_dump(exclude={"user"})))

    @routes.post("/explain")
    async def explain(request: schemas.UserPick) -> schemas.Reasons:
        """The genres behind a pick."""
        return schemas.Reasons(reasons=model.explain(request.user, request.item).to_dict("records"))

    @routes.post("/feedback")
    async def rate(request: schemas.Rating) -> schemas.Receipt:
        """Store a rating and learn from it. It is on disk before the answer is sent."""
        return schemas.Receipt(
            duplicate=not feedback.record(request.user, request.item, request.rating, request.request_id)
        )

    @routes.get("/interests")
    async def interests(user: schemas.Id) -> dict[str, float]:
        """The user's probability for each genre."""
        return model.interests(user).to_dict()

    @routes.get("/scale")
    async def scale() -> tuple[float, float]:
        """The lowest and the highest rating."""
        return model.rating_scale

    return routes


def _catalogue_routes(model: Recommender) -> APIRouter:
    routes = APIRouter()
    catalogue = pd.DataFrame({"item": model.items.ids, **({"title": model.titles} if model.titles else {})})
    searched = catalogue["item"] + " " + catalogue.get("title", "")

    @routes.get("/items", response_model=list[schemas.Item], response_model_exclude_none=True)
    async def items(search: Annotated[str, Query(max_length=200)] = "") -> Any:
        """Up to 20 items whose id or title holds the text."""
        return catalogue[searched.str.contains(search, case=False, regex=False)].head(20).to_dict("records")

    @_lists_at(routes, "/similar")
    async def similar(request: schemas.SimilarRequest) -> dict[str, Any]:
        """The items that are most like this one."""
        return _answer(model.similar_items(**request.model_dump()))

    return routes


def _lists_at(routes: APIRouter, path: str) -> Callable:
    return routes.post(path, response_model=schemas.Recommendations, response_model_exclude_none=True)


def _keywords(request: BaseModel) -> dict[str, Any]:
    """A request is for one list, and the model's methods take a batch."""
    fields = request.model_dump(exclude={"session", "basket"}, exclude_none=True)
    batched = {name: [fields[name]] for name in ("events", "items") if name in fields}
    return {"users": [fields.pop("user", None)]} | fields | batched


def _answer(lists: pd.DataFrame) -> dict[str, Any]:
    names = lists.columns.tolist()
    rows = [dict(zip(names, row, strict=True)) for row in lists.to_numpy().tolist()]
    first = rows[0] if rows else {}
    return {
        "items": rows,
        "fallback": first.get("fallback", False),
        "unknown_clicks": first.get("unknown_clicks"),
    }
