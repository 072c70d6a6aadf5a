"""The page on which to try a model, and the reference of the routes."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

_STATIC = Path(__file__).parent / "static"
_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'"
}
DOCS_URL: str | None = "/docs"  # where FastAPI puts its own reference page


def is_public(path: str) -> bool:
    """Whether the path needs no token. None of these holds anyone's data."""
    return path in ("/", "/page.js", "/docs", "/openapi.json")


def page_routes() -> APIRouter:
    routes = APIRouter()

    @routes.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "page.html", headers=_PAGE_POLICY)

    @routes.get("/page.js", include_in_schema=False)
    async def script() -> FileResponse:
        return FileResponse(_STATIC / "page.js")

    return routes
