"""The bodies that the reference prefills. Each works as it is, so it names items of the model."""

from typing import Any

from nextpick.serving.live import Live


def add_examples(reference: dict[str, Any], live: Live) -> None:
    """No real user is named, and what the examples store changes no real item."""
    user, is_rated = "example-user", live.family.takes_ratings
    newcomer: Any = user if is_rated else []
    popular = live.model.recommend([newcomer], k=3)["item"].tolist() or ["example-item"]
    first = popular[0]
    bodies: dict[str, Any] = {
        "/similar": {"item": first, "k": 5},
        "/items": {"items": [{"item": first, "example_column": "example"}]},
    }
    if is_rated:
        bodies |= {
            "/recommend": {"user": user, "k": 5},
            "/explain": {"user": user, "item": first},
            "/feedback": {"user": user, "item": first, "rating": live.model.rating_scale[1]},
        }
    else:
        bodies |= {
            "/recommend": {"session": [first], "k": 5, "reasons": True},
            "/complete": {"basket": [first], "k": 5},
            "/rerank": {"session": [first], "items": popular},
            "/explain": {"session": [first], "item": popular[-1]},
            "/events": {"events": [{"session_id": "example-session", "item": first, "event": "click"}]},
        }
    for path, body in bodies.items():
        for operation in reference["paths"][path].values():
            if "requestBody" in operation:
                operation["requestBody"]["content"]["application/json"]["example"] = body
