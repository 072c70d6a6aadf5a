"""The page on which to try a model, and the reference of the routes. Neither loads anything from outside."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

_OWN = Path(__file__).parent / "static"
_SWAGGER_UI = Path(str(files("fastapi_offline"))) / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PARTS = [
    *_OWN.glob("*.js"),
    *_OWN.glob("*.css"),
    _SWAGGER_UI / "swagger-ui-bundle.js",
    _SWAGGER_UI / "swagger-ui.css",
]
_FILES = {"/": _OWN / "page.html", "/docs": _OWN / "docs.html"} | {f"/static/{p.name}": p for p in _PARTS}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or a browser could mix the scripts of two versions
}


def is_public(path: str) -> bool:
    """Whether the path needs no token. None of these holds anyone's data."""
    return path in _FILES or path == "/openapi.json"


def page_routes() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    for path, file in _FILES.items():
        routes.add_api_route(path, _sender(file))
    return routes


def _sender(file: Path) -> Callable[[], Awaitable[FileResponse]]:
    async def send() -> FileResponse:
        return FileResponse(file, headers=_HEADERS, media_type=_TYPES[file.suffix])

    return send
