"""The one place where a route calls a model for a list."""

from typing import Any

_SHOWN = ("item", "title", "rank", "score", "reason")


def list_of(model: Any, job: str, asker: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """`job` names the model's method, and `asker` is its first argument, for one list."""
    columns = model.columns_of(job, asker, **keywords)
    names = [name for name in _SHOWN if name in columns]
    rows = zip(*(columns[name] for name in names), strict=True)
    answer: dict[str, Any] = {
        "items": [dict(zip(names, row, strict=True)) for row in rows],
        "fallback": False,
    }
    return answer | {name: columns[name][0] for name in ("fallback", "unknown_clicks") if columns.get(name)}
