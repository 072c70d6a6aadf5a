"""The routes of a model of clicks or orders."""

from collections.abc import Sequence
from typing import Any

from nextpick.core.events import Visit
from nextpick.journal.records import Entry, content_key_of, key_of, now
from nextpick.serving import schemas
from nextpick.serving.answers import list_of
from nextpick.serving.front import Routes
from nextpick.serving.service import Service
from nextpick.sessions.data.kinds import KINDS, basket_of


def add_session_routes(routes: Routes, service: Service) -> None:
    def entries_of(events: Sequence[Any], asker: schemas.OfVisitor | None = None) -> list[Entry]:
        """Events that come with a request for a list belong to its `asker`."""
        entries, received = [], now()
        for place, event in enumerate(events):
            session, user = (asker or event).session_id, (asker or event).user
            kind = event.event or KINDS[service.model.state.main_kind]
            key = None
            if event.event_id:
                key = key_of("event", event.event_id)
            elif event.time is not None:
                key = content_key_of(session, event.item, kind, event.time)
            # A client's clock that runs ahead must not make everyone else's events look old.
            time = received + place if event.time is None else min(event.time, received + place)
            entries.append(Entry(kind, time, received, session, user, event.item, None, event.list_id, key))
        return entries

    async def visit_of(request: schemas.OfVisitor) -> Visit:
        if request.new_events:
            await service.record(entries_of(request.new_events, request))
        await service.catch_up()
        visit = service.model.visit(request.session_id) if request.session_id else Visit([], [], None)
        return Visit(visit.items, visit.events, request.user or visit.user)

    def answer(job: str, request: schemas.OfVisitor, user: str | None, ids: list[str], **more: Any) -> Any:
        arm, keywords = (
            service.arm_for(user, request.session_id),
            request.keywords() | more | {"users": [user]},
        )
        listed = list_of(arm.live.model, job, [ids], keywords)
        return service.shown(listed, job, arm, user, request.session_id, request.preview)

    async def answer_session(job: str, request: schemas.OfSession, **more: Any) -> Any:
        visit = await visit_of(request)
        is_stored = request.session is None and request.events is None and visit.items
        items, kinds = (visit.items, visit.events) if is_stored else (request.session or [], request.events)
        return answer(job, request, visit.user, items, events=None if kinds is None else [kinds], **more)

    @routes.json("POST", "/recommend", schemas.Recommendations)
    async def recommend(request: schemas.SessionRequest) -> Any:
        """What one session is likely to click, cart or buy next. With no session, the user's home page."""
        return await answer_session("recommend", request)

    @routes.json("POST", "/complete", schemas.Recommendations)
    async def complete(request: schemas.BasketRequest) -> Any:
        """What goes with a set of items, or with a stored session's cart."""
        visit = await visit_of(request)
        basket = basket_of(visit.items, visit.events) if request.basket is None else request.basket
        return answer("complete", request, visit.user, basket)

    @routes.json("POST", "/rerank", schemas.Recommendations)
    async def rerank(request: schemas.RerankRequest) -> Any:
        """The given items, in the order that suits the session."""
        return await answer_session("rerank", request, items=[request.items])

    @routes.json("POST", "/explain", schemas.Reasons)
    async def explain(request: schemas.SessionPick) -> Any:
        """Each click's interest weight for recommending the item."""
        await service.catch_up()
        visit = service.model.visit(request.session_id) if request.session_id else Visit([], [], None)
        user, session = (
            request.user or visit.user,
            visit.items if request.session is None else request.session,
        )
        model = service.arm_for(user, request.session_id).live.model
        return {"reasons": model.explain(session, request.item, user).to_dict("records")}

    @routes.json("POST", "/events", schemas.EventReceipt)
    async def events(request: schemas.Events) -> Any:
        """Store what visitors did. It is on disk before the answer is sent, and shapes the next list."""
        stored = await service.record(entries_of(request.events))
        return {"accepted": stored, "duplicates": len(request.events) - stored}

    @routes.router.get("/sessions/{session_id:path}", response_model_exclude_none=True)
    async def session(session_id: schemas.Id) -> schemas.StoredSession:
        """A session's events so far, oldest first. One that is unknown, or long gone, has none."""
        await service.catch_up()
        visit = service.model.visit(session_id)
        events = [
            schemas.StoredEvent(**service.champion.described(item), event=kind)
            for item, kind in zip(visit.items, visit.events, strict=True)
        ]
        return schemas.StoredSession(events=events, user=visit.user)
