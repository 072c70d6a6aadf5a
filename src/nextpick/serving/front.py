"""What every request passes through: the guard, the limit on size, the metrics and the log.

It calls the routes that take JSON itself, as FastAPI's layers would cost a third of a list's time.
FastAPI describes those routes, and answers all the others.
"""

import codecs
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, get_type_hints

from fastapi import APIRouter
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick.core.errors import NextpickError
from nextpick.journal.database import JournalError
from nextpick.journal.store import ReusedIdError
from nextpick.serving import guard, page
from nextpick.serving.request_log import RequestLog
from nextpick.serving.service import Service

MOST_BYTES = 1_000_000
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

Handler = Callable[[Any], Awaitable[Any]]


class Routes:
    """A router, and the handlers of its routes that take JSON."""

    def __init__(self) -> None:
        self.router = APIRouter()
        self.handlers: dict[tuple[str, str], tuple[type[BaseModel], Handler]] = {}

    def json(self, method: str, path: str, answer: type[BaseModel]) -> Callable[[Handler], Handler]:
        """The handler's one argument, `request`, is the body. It gives plain data in the form of `answer`."""

        def register(handler: Handler) -> Handler:
            self.router.add_api_route(path, handler, methods=[method], response_model=answer)
            self.handlers[method, path] = get_type_hints(handler)["request"], handler
            return handler

        return register


class _TooLargeError(NextpickError):
    def __init__(self) -> None:
        super().__init__(f"A request may hold at most {MOST_BYTES:,} bytes.")


class Front:
    def __init__(
        self, app: ASGIApp, routes: Routes, service: Service, token: str | None, log: RequestLog | None
    ) -> None:
        self.app, self.service, self._handlers, self._token, self._log = (
            app,
            service,
            routes.handlers,
            token,
            log,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status, headers = time.perf_counter(), 500, dict(scope["headers"])
        method, path = scope["method"], scope["path"]
        own = self._handlers.get((method, path))

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if refusal := guard.refusal(headers, self._token, path == "/health" or page.is_public(path)):
                answer: ASGIApp = problem(*refusal)
            else:
                answer = await _answer(*own, headers, receive) if own else self.app
            await answer(scope, receive, noting_status)
        finally:
            route = path if own else getattr(scope.get("route"), "path_format", "other")
            self._note(
                method if method in _METHODS else "other", route, status, time.perf_counter() - started
            )

    def _note(self, method: str, route: str, status: int, seconds: float) -> None:
        self.service.metrics.requests(method, route, status).inc()
        self.service.metrics.seconds(route).observe(seconds)
        if self._log:
            self._log.add(method, route, status, seconds, self.service.model.model_id)


def problem(status: int, detail: str) -> Response:
    """The detail may quote the request, so it is cut short and made fit to encode."""
    body = to_json({"detail": detail[:1_000].encode(errors="backslashreplace").decode()})
    return Response(body, status, _HEADERS.get(status), "application/json")


def refused(error: NextpickError) -> Response:
    statuses = {ReusedIdError: 409, _TooLargeError: 413, JournalError: 503}
    return problem(statuses.get(type(error), 422), str(error))


def invalid(problems: Sequence[Any], *within: str) -> Response:
    places = (".".join(str(part)[:100] for part in (*within, *found["loc"])) for found in problems[:3])
    return problem(422, "; ".join(f"{place}: {p['msg']}" for place, p in zip(places, problems, strict=False)))


async def _answer(
    schema: type[BaseModel], handler: Handler, headers: dict[bytes, bytes], receive: Receive
) -> Response:
    try:
        try:
            request = schema.model_validate(await _json(headers, receive))
        except ValidationError as error:
            return invalid(error.errors(include_url=False, include_input=False), "body")
        return Response(to_json(await handler(request), inf_nan_mode="null"), media_type="application/json")
    except NextpickError as error:
        return refused(error)


async def _json(headers: dict[bytes, bytes], receive: Receive) -> Any:
    if int(headers.get(b"content-length", 0)) > MOST_BYTES:
        raise _TooLargeError
    body, has_more = bytearray(), True
    while has_more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise NextpickError("The request was cut short.")
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
        if len(body) > MOST_BYTES:
            raise _TooLargeError
    try:
        return from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise NextpickError(f"body: It is not valid JSON in UTF-8 ({error}).") from None
