"""The routes of a model of ratings."""

from typing import Annotated, Any, cast

from pydantic import Field

from nextpick.core.forgotten import digest_of
from nextpick.journal.records import RATING, UNRATING, Entry, key_of, now
from nextpick.serving import schemas
from nextpick.serving.answers import list_of
from nextpick.serving.front import Routes
from nextpick.serving.live import LiveRatings
from nextpick.serving.service import Service


def add_rating_routes(routes: Routes, service: Service) -> None:
    async def model_of(user: str) -> Any:
        return (await service.rater(user)).live.model

    def entry(kind: str, user: str, item: str, **more: Any) -> Entry:
        time = cast(LiveRatings, service.arm_for(user).live).next_time(user)
        return Entry(kind, time, now(), user=user, item=item, person=digest_of(user), **more)

    @routes.json("POST", "/recommend", schemas.Recommendations)
    async def recommend(request: schemas.UserRequest) -> Any:
        """The best items for one user, who may be new."""
        arm = await service.rater(request.user)
        answer = list_of(arm.live.model, "recommend", [request.user], request.keywords())
        return service.shown(answer, "recommend", arm, request.user, None, request.preview)

    @routes.json("POST", "/explain", schemas.Reasons)
    async def explain(request: schemas.UserPick) -> Any:
        """The genres behind a pick."""
        return {
            "reasons": (await model_of(request.user)).explain(request.user, request.item).to_dict("records")
        }

    @routes.json("POST", "/feedback", schemas.Receipt)
    async def rate(request: schemas.Rating) -> Any:
        """Store a rating and learn from it. It is on disk before the answer is sent."""
        (await model_of(request.user)).check_rating(request.item, request.rating)
        key = request.request_id and key_of(RATING, request.request_id)
        given = entry(
            RATING, request.user, request.item, rating=request.rating, list_id=request.list_id, key=key
        )
        return {"duplicate": not await service.record([given])}

    @routes.router.get("/ratings", response_model_exclude_none=True)
    async def ratings(user: schemas.Id) -> list[schemas.RatedItem]:
        """The user's standing ratings, newest first."""
        live = (await service.rater(user)).live
        return [
            schemas.RatedItem(**live.described(item), rating=float(f"{rating:.7g}"))
            for item, rating in reversed(live.model.ratings(user).items())
        ]

    @routes.router.delete("/ratings")
    async def remove_rating(user: schemas.Id, item: schemas.Id) -> schemas.Removal:
        """Take back a rating, whether it came over HTTP or with the training data."""
        model = await model_of(user)
        is_rated = item in model.ratings(user)
        if is_rated:
            await service.record([entry(UNRATING, user, item)])
        return schemas.Removal(removed=is_rated)

    @routes.router.get("/interests")
    async def interests(user: schemas.Id) -> dict[str, float]:
        """The user's probability for each genre."""
        return (await model_of(user)).interests(user).to_dict()

    @routes.router.get("/scale")
    async def scale() -> Annotated[list[float], Field(min_length=2, max_length=2)]:
        """The lowest and the highest rating."""
        return list(service.model.rating_scale)

    @routes.router.get("/rating-steps")
    async def rating_steps() -> list[float]:
        """The values that the model's data uses, lowest first."""
        return list(service.model.rating_steps)
