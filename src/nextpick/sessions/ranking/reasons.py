"""Why an item is in a list, in words that a customer could read.

A reason is given only if it is true, and if the item's score falls when that evidence is taken away.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import CLICK
from nextpick.sessions.ranking.bags import Bags, admitted
from nextpick.sessions.ranking.blend import TREND, Blend
from nextpick.sessions.ranking.evidence import actions, fresh, habits, step_columns
from nextpick.sessions.ranking.evidence.batch import Batch
from nextpick.sessions.ranking.evidence.groups import Candidates
from nextpick.sessions.ranking.jobs import HOME_JOBS, TRENDING
from nextpick.sessions.ranking.path import Ranker

_ALL = slice(None)
_OWN_STEPS, _USER_STEPS = (
    slice(step_columns.LENGTH),
    slice(step_columns.USER_CLICKS, step_columns.USER_SESSIONS),
)
_LEAST_DROP, _NEAR_ENOUGH = 1e-3, 0.25  # a more telling reason wins with a quarter of the strongest's effect
_OFTEN = 2
_TRENDING_SHARE = 0.2  # of the catalogue


class _Reason(NamedTuple):
    columns: dict[str, slice]  # by group
    holds: np.ndarray  # [requests, n]
    text: np.ndarray | str  # {} stands for the origin's name
    origins: np.ndarray | None = None
    over: str | None = None  # the sets that must often hold both items


def reasons_for(
    ranker: Ranker, batch: Batch, job: str, listed: np.ndarray, never_show: Sequence[str]
) -> np.ndarray:
    """A phrase for each of the [requests, k] listed items, which is empty where no evidence raised it."""
    if job == TRENDING:
        is_popular = Candidates(batch, listed, listed).of_items(ranker.memory.shares) > 0
        if ranker.is_live(job):
            is_popular |= batch.observed.has_seen(listed)
        return np.where(is_popular, "trending", "").astype(object)
    k, plan = listed.shape[1], ranker.plan(job)
    # The other candidates show what an item looks like without each kind of evidence.
    batch = replace(batch, allowed=np.ones_like(batch.allowed))
    items = np.hstack([listed, ranker.candidates(batch, job, plan)[0].items])
    found = ranker.given(batch, job, np.where(admitted(items, batch.allowed, batch.barred), items, UNKNOWN))
    parts = dict(zip(plan.evidence, found.parts(plan.evidence), strict=True))
    real = (found.items != UNKNOWN)[..., None]
    least = {
        name: np.nan_to_num(np.where(real, part, np.inf).min(axis=1, keepdims=True), posinf=0)
        for name, part in parts.items()
    }

    def scores(without: dict[str, slice]) -> np.ndarray:
        changed = {name: part[:, :k].astype(np.float32) for name, part in parts.items()}
        for name in without.keys() & parts.keys():
            changed[name][..., without[name]] = least[name][..., without[name]]
        return ranker.raw_scores(np.concatenate(list(changed.values()), axis=2), job)

    reasons, full = _reasons(ranker, found, job), scores({})
    unnameable = np.array([*map(batch.observed.item_code, never_show), UNKNOWN])

    def is_true(reason: _Reason) -> np.ndarray:
        holds = reason.holds[:, :k]
        if reason.origins is not None:
            holds = holds & ~np.isin(reason.origins[:, :k], unnameable)
            if reason.over:
                holds[holds] = (
                    ranker.memory.shared_sets(reason.over, reason.origins[:, :k][holds], listed[holds])
                    >= _OFTEN
                )
        return holds

    drops = np.stack([(full - scores(reason.columns)) * is_true(reason) for reason in reasons])
    # Trending comes last, and is left out of the comparison, as it takes the whole first score away.
    is_strong = drops >= np.maximum(_NEAR_ENOUGH * drops[:-1].max(axis=0), _LEAST_DROP)
    texts = np.full(listed.shape, "", object)
    for row, place in zip(*np.nonzero(is_strong.any(axis=0)), strict=True):
        reason = reasons[is_strong[:, row, place].argmax()]
        texts[row, place] = str(reason.text if isinstance(reason.text, str) else reason.text[row, place])
        if reason.origins is not None:
            texts[row, place] = texts[row, place].format(_name(batch, reason.origins[row, place]))
    if ranker.is_live(job):
        _add_fresh_reasons(texts, ranker, found, job, unnameable)
    return texts


def _add_fresh_reasons(
    texts: np.ndarray, ranker: Ranker, found: Candidates, job: str, unnameable: np.ndarray
) -> None:
    """For the items that owe most of their chance to observed events."""
    batch, k = found.batch, texts.shape[1]
    trained = ranker.log_odds(found, job, ranker.trained_scores(found, job))
    blend, own = Blend.of(found, trained), batch.fresh.own
    is_lifted = blend.movable & (ranker.scores(found, job) > trained + np.log(2))
    verb = (
        "bought"
        if ranker.state.main_kind != CLICK or (batch.as_sets and ranker.memory.has_sales)
        else "viewed"
    )
    for row, place in zip(*np.nonzero(is_lifted[:, :k]), strict=True):
        origins = own.items[own.offsets[row] : own.offsets[row + 1]]
        if blend.links[row, place, fresh.FOLLOWED] > _OFTEN - 0.5 and not np.isin(origins, unnameable).any():
            name = "these" if batch.as_sets and len(origins) > 1 else _name(batch, origins[0])
            texts[row, place] = f"often {verb} {'with' if batch.as_sets else 'after'} {name}"
        elif blend.entries[row, place, TREND] > _OFTEN - 0.5 and not texts[row, place]:
            texts[row, place] = "trending"


def _name(batch: Batch, item: int) -> str:
    titles = batch.observed.catalogue.titles or []
    return (item < len(titles) and titles[item]) or batch.observed.item_id(item)


def _reasons(ranker: Ranker, found: Candidates, job: str) -> list[_Reason]:
    """The most telling first."""
    batch, memory, own, earlier = found.batch, ranker.memory, found.actions, found.habits
    groups, has_sales = (
        set(ranker.plan(job).evidence),
        bool((ranker.state.log.kinds[memory.baskets][:1] != CLICK).any()),
    )
    of_rule = dict.fromkeys(["cart_rule", "purchase_rule"], _ALL)
    own_text = np.select(
        [own[..., actions.IS_OPEN] > 0, own[..., actions.PURCHASES] > 0],
        ["in your cart", "you bought this"],
        "you viewed this",
    )
    reasons = [
        _Reason(
            {"actions": slice(actions.LAST_WAS_CART), "steps": _OWN_STEPS, "network": _ALL, **of_rule},
            own[..., actions.NEWNESS] > 0,
            own_text,
        ),
        _Reason(
            {"habits": slice(habits.ALL_SESSIONS), "steps": _USER_STEPS, "home_rule": _ALL},
            earlier[..., habits.SESSIONS] > 0,
            np.where(earlier[..., habits.PURCHASES] > 0, "you bought this before", "you viewed this before"),
        ),
    ]
    with_text = f"often {'bought' if has_sales else 'viewed'} with {{}}"
    for bags, links, text, columns in (
        ("session", "cosine_baskets", with_text, ["together", "ease", "basket_rule"]),
        ("session", "cosine_sessions", "often viewed with {}", ["nearby"]),
        (
            "history",
            "cosine_users",
            "popular with people who chose {}",
            ["taste", "kindred", "refills", "taste_rule"],
        ),
    ):
        if groups.intersection(columns):
            origins = found.strengths(bags, links)[2]
            reasons.append(
                _Reason(
                    dict.fromkeys(columns, _ALL), origins != UNKNOWN, text, origins, links.partition("_")[2]
                )
            )
    if "steps" in groups:
        last = np.broadcast_to(
            np.pad(batch.session.padded(), [(0, 0), (0, 1)], constant_values=UNKNOWN)[:, :1],
            found.items.shape,
        )
        followed = (found.steps[..., step_columns.FOLLOWED] >= _OFTEN) & (last != found.items)
        verb = "viewed" if ranker.state.main_kind == CLICK else "bought"
        reasons.append(
            _Reason(
                {"steps": slice(step_columns.FOLLOWED, step_columns.USER_CLICKS)},
                followed,
                f"often {verb} after {{}}",
                last,
            )
        )
    origins = _most_alike(ranker, batch.history if job in HOME_JOBS else batch.session, found.inside)
    verb = "chose" if job == "basket" or ranker.state.main_kind != CLICK else "viewed"
    alike = {"network": _ALL, "standing": slice(1), "titles": _ALL, **of_rule}
    reasons.append(_Reason(alike, origins != UNKNOWN, f"like {{}}, which you {verb}", origins))
    shares = found.of_items(memory.shares)
    is_trending = (shares > 0) & (
        shares >= memory.shares[memory.trending[int(_TRENDING_SHARE * memory.item_count)]]
    )
    popular = dict.fromkeys(["trends", ranker.plan(job).evidence[0]], _ALL) | {"demand": slice(4)}
    return [*reasons, _Reason(popular, is_trending, "trending")]


def _most_alike(ranker: Ranker, bags: Bags, items: np.ndarray) -> np.ndarray:
    """For each item, the other item of its bag that is most like it. A bag holds a repeated click once."""
    origins, best = np.full(items.shape, UNKNOWN), np.zeros(items.shape)
    for sources in bags.padded().T[: ranker.state.settings.window]:
        likeness = ranker.first.likeness(sources, items)
        closer = (
            (likeness > best)
            & (items != sources[:, None])
            & (items != UNKNOWN)
            & (sources != UNKNOWN)[:, None]
        )
        origins, best = np.where(closer, sources[:, None], origins), np.where(closer, likeness, best)
    return origins
