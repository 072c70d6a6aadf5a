"""The jobs that a list can have, and what each is made from."""

from typing import NamedTuple

from nextpick.sessions.data.kinds import CART, PURCHASE
from nextpick.sessions.ranking.reranker import Plan
from nextpick.sessions.state import State


class Job(NamedTuple):
    """`rule` makes its lists until a ranker that follows `plan` has done better."""

    title: str
    k: int  # the length at which its lists are judged
    rule: Plan
    plan: Plan
    exclude_seen: bool = True
    exclude_history: bool = False


NETWORK_ALONE = Plan(["rare_own"], ["network"])
_CLICKS = Plan(
    ["rare_own", "favourites", "titles", "cold"],
    ["network", "trends", "steps", "standing", "actions", "habits", "titles"],
)
_NEW = Plan([*_CLICKS.sources, "nearby"], [*_CLICKS.evidence[:-1], "nearby", "titles"])
_OF_USER = ["trends", "demand", "standing", "habits", "taste", "kindred", "refills"]
_OF_SESSION = ["trends", "demand", "standing", "actions", "habits", "nearby", "sales", "together"]


def _acting(rule: str) -> tuple[Plan, Plan]:
    return Plan(["own"], [rule]), Plan(
        ["own", "favourites", "nearby", "selling", "together"], [rule, *_OF_SESSION]
    )


JOBS = {
    "next": Job("Next click, repeats included", 20, NETWORK_ALONE, _CLICKS, exclude_seen=False),
    "new": Job("Next click on something new", 20, NETWORK_ALONE, _NEW),
    "basket": Job(
        "Completing a basket",
        10,
        Plan(["together", "ease"], ["basket_rule"]),
        Plan(
            ["together", "ease", "favourites", "titles", "cold"],
            ["basket_rule", *_OF_USER, "together", "ease", "titles"],
        ),
    ),
    "home": Job(
        "Home page",
        10,
        Plan(["favourites", "trending"], ["home_rule"]),
        Plan(["favourites", "taste", "trending"], ["home_rule", *_OF_USER, "titles"]),
    ),
    "home_new": Job(
        "Home page, new to the user",
        10,
        Plan(["taste", "trending"], ["taste_rule"]),
        Plan(["taste", "trending"], ["taste_rule", *_OF_USER, "titles"]),
        exclude_history=True,
    ),
    "cart": Job("Next cart", 20, *_acting("cart_rule"), exclude_seen=False),
    "purchase": Job("Next purchase", 20, *_acting("purchase_rule"), exclude_seen=False),
}
HOME_JOBS, GOALS = ("home", "home_new"), {"cart": CART, "purchase": PURCHASE}
TRENDING = "trending"  # the job of a request about which nothing is known
LIVE = "live"  # the ranker that weighs observed events against the trained scores


def live_jobs(state: State) -> tuple[str, ...]:
    """The jobs that the live ranker serves. It is fitted on the first two, and the others have its rule."""
    return ("basket", TRENDING) if state.orders else ("new", TRENDING, "next")


def supported_jobs(state: State) -> list[str]:
    """The jobs that the model's log has examples of."""
    goals = [
        job for job, kind in GOALS.items() if kind != state.main_kind and (state.log.kinds == kind).any()
    ]
    has_home = len(state.users) and state.settings.home_page
    sessions = ["basket"] if state.orders else ["next", "new", *goals, *(["basket"] if goals else [])]
    return [*sessions, *(HOME_JOBS if has_home else ())]


def plan_for(job: str, state: State) -> Plan:
    """The job's plan, less the parts that would be empty for this log and would only cost time."""
    has_users, has_titles = len(state.users) > 0, state.titles.words.shape[1] > 0
    is_plain = (state.clicks > 0).all() and not (has_users or has_titles)
    useful = {
        **dict.fromkeys(["favourites", "habits", "taste", "kindred", "refills"], has_users),
        "titles": has_titles,
        "cold": bool(state.content.described().any()),
        "actions": job in GOALS or state.click_log is not state.log,
        "standing": job != "next" or not is_plain,
    }
    plan = JOBS[job].plan
    sources, evidence = (
        [name for name in names if useful.get(name, True)] for names in (plan.sources, plan.evidence)
    )
    return Plan(sources, evidence)
