"""The HTTP interface, and the routes that both families share."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from nextpick.core.errors import NextpickError
from nextpick.core.recommender import Recommender
from nextpick.serving import page, schemas
from nextpick.serving.answers import list_of
from nextpick.serving.examples import add_examples
from nextpick.serving.front import Front, Routes, invalid, problem, refused
from nextpick.serving.item_changes import cells_by_item
from nextpick.serving.rating_routes import add_rating_routes
from nextpick.serving.request_log import RequestLog
from nextpick.serving.search import search_routes
from nextpick.serving.service import Service
from nextpick.serving.session_routes import add_session_routes

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": meaning}
    for status, meaning in {
        401: "The token is missing or wrong.",
        403: "With no token set, the request names another host or comes from another site's page.",
        404: "There is no such route.",
        409: "An id of a request or an event was used before, for something else.",
        413: "The request is too large.",
        422: "The request is not valid.",
        503: "The journal cannot be written. Send the request again.",
    }.items()
}


def create_app(
    served: Service | Recommender, token: str | None = None, log: RequestLog | None = None
) -> Front:
    """The ASGI application. A bare model is served with no journal."""
    service = served if isinstance(served, Service) else Service(served)
    routes = Routes()
    (add_rating_routes if service.champion.family.takes_ratings else add_session_routes)(routes, service)
    _add_shared_routes(routes, service)

    app = FastAPI(
        title="nextpick",
        version=version("nextpick"),
        docs_url=None,
        redoc_url=None,
        lifespan=lambda _: service.running(),
    )
    # The front checks the token. This only gives the reference a field for it.
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []
    for router in (routes.router, search_routes(service)):
        app.include_router(router, dependencies=documented, responses=_PROBLEMS)
    app.include_router(page.page_routes())

    @app.get("/health")
    async def health() -> schemas.Health:
        """Which model answers, and what it can do. It never waits for the journal."""
        live, arms = service.champion, service.arms
        return schemas.Health(
            model=live.model.kind,
            name=live.model.settings.model,
            model_id=live.model.model_id,
            trained_until=live.model.trained_until,
            slots=live.slots,
            calls=live.calls,
            journal=service.journal_state,
            challenger=arms[1].live.model.model_id if len(arms) > 1 else None,
            refused_model=any(arm.problem for arm in arms),
        )

    @app.exception_handler(NextpickError)
    async def refuse(_: Request, error: NextpickError) -> Response:
        return refused(error)

    @app.exception_handler(RequestValidationError)
    async def name_the_fields(_: Request, error: RequestValidationError) -> Response:
        return invalid(error.errors())

    @app.exception_handler(405)
    async def name_the_methods(request: Request, _: Exception) -> Response:
        """The router would name only those of the path's first route."""
        pattern = getattr(request.scope.get("route"), "path_format", request.url.path)
        allowed = ", ".join(FastAPI.openapi(app)["paths"].get(pattern, ["get"])).upper()
        answer = problem(405, f"This path takes {allowed}.")
        answer.headers["Allow"] = allowed
        return answer

    def reference() -> dict[str, Any]:
        described = FastAPI.openapi(app)
        add_examples(described, service.champion)
        return described

    app.openapi = reference  # type: ignore[method-assign]
    return Front(app, routes, service, token, log)


def _add_shared_routes(routes: Routes, service: Service) -> None:
    @routes.json("POST", "/similar", schemas.Recommendations)
    async def similar(request: schemas.SimilarRequest) -> Any:
        """The items that are most like this one."""
        await service.catch_up()
        user, session = request.user, request.session_id
        if session and not (user or service.champion.family.takes_ratings):
            user = service.model.visit(session).user
        arm = service.arm_for(user, session)
        answer = list_of(arm.live.model, "similar_items", request.item, request.keywords())
        return service.shown(answer, "similar", arm, user, session, request.preview)

    @routes.json("PUT", "/items", schemas.ItemReceipt)
    async def change_items(request: schemas.ItemRows) -> Any:
        """Add or change rows of the item table. A column that a row lacks stays as it was."""
        if rows := cells_by_item(request.items, service.champion.item_columns):
            await service.change_items(rows)
        return {"changed": len(rows)}

    @routes.router.delete("/users/{user:path}")
    async def forget(user: schemas.Id) -> schemas.Forgetting:
        """Remove a user from the journal, from memory, and from the current and kept models."""
        return schemas.Forgetting(**await service.forget(user))

    @routes.router.get("/metrics", responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """Counts and latencies, in Prometheus's text format."""
        models = {arm.name: arm.live.model for arm in service.arms}
        return Response(service.metrics.text(models), media_type=CONTENT_TYPE_LATEST)
