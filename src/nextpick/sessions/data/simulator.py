"""A seeded, simulated shop: users with tastes, categories, repeat clicks, drifting popularity and orders."""

import numpy as np
import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.sessions.data.kinds import KINDS

_CATEGORIES = [
    "Audio",
    "Bags",
    "Books",
    "Cameras",
    "Coffee",
    "Games",
    "Garden",
    "Kitchen",
    "Lamps",
    "Shoes",
    "Tea",
    "Toys",
]
_DAYS = 60
_REPEAT, _RELATED, _SAME_CATEGORY = 0.15, 0.45, 0.3  # what is left goes to one of the user's tastes
_CARTED, _WITH_PARTNER, _REMOVED, _CHECKOUT, _STAPLE = 0.15, 0.6, 0.1, 0.7, 0.3


def simulate_items(items: int = 600) -> pd.DataFrame:
    """The shop's item table. Item n is in category n modulo the number of categories."""
    categories = [_CATEGORIES[number % len(_CATEGORIES)] for number in range(items)]
    return pd.DataFrame(
        {
            "item": _item_ids(items),
            "title": [
                f"{category} {number // len(_CATEGORIES) + 1}" for number, category in enumerate(categories)
            ],
            "categories": [[category] for category in categories],
            "attribute:price": pd.array([f"{price:.2f}" for price in _prices(items)], "str"),
            "attribute:in_stock": pd.array([str(number % 17 > 0).lower() for number in range(items)], "str"),
        }
    )


def simulate_clicks(
    sessions: int = 8_000, items: int = 600, seed: int = 0
) -> tuple[pd.DataFrame, Provenance]:
    """About 4.5 clicks a session, as `read_clicks` would give them. A third of the sessions are anonymous."""
    rng = np.random.default_rng(seed)
    kinds = len(_CATEGORIES)
    shelf = items // kinds
    users = rng.integers(max(sessions // 8, 1), size=sessions)
    tastes = rng.integers(kinds, size=(users.max() + 1, 2))
    day = np.sort(rng.uniform(0, _DAYS, sessions))
    lengths = rng.geometric(0.22, sessions)
    starts = np.cumsum(lengths) - lengths
    related = rng.integers(shelf, size=(items, 4)) * kinds + np.arange(items)[:, None] % kinds

    clicks = np.empty(lengths.sum(), np.int32)
    live = np.arange(sessions)
    for step in range(lengths.max()):
        live = live[lengths[live] > step]
        move = rng.random(len(live)) if step else np.ones(len(live))
        previous = clicks[starts[live] + step - 1] if step else np.zeros(len(live), np.int32)
        liked = tastes[users[live], rng.integers(2, size=len(live))]
        category = np.where(move < _REPEAT + _RELATED + _SAME_CATEGORY, previous % kinds, liked)
        # Popularity falls off with the place on the shelf, and the best place moves on as the days pass.
        place = (shelf * (rng.random(len(live)) ** 3 + 0.2 * day[live] / _DAYS)).astype(np.int64) % shelf
        chosen = np.where(
            move < _REPEAT + _RELATED,
            related[previous, rng.integers(4, size=len(live))],
            place * kinds + category,
        )
        again = clicks[starts[live] + rng.integers(max(step, 1), size=len(live))]
        clicks[starts[live] + step] = np.where(move < _REPEAT, again, chosen)

    session = np.repeat(np.arange(sessions), lengths)
    seconds = (day[session] * 86_400 + 40 * (np.arange(len(clicks)) - starts[session])).astype(
        "timedelta64[s]"
    )
    known = np.where(rng.random(sessions) < 1 / 3, -1, users)
    table = pd.DataFrame(
        {
            "session": pd.Categorical.from_codes(session, [f"s{number}" for number in range(sessions)]),
            "item": pd.Categorical.from_codes(clicks, _item_ids(items)),
            "user": pd.Categorical.from_codes(
                known[session], [f"u{number}" for number in range(len(tastes))]
            ),
            "time": np.datetime64("2025-01-01", "us") + seconds,
        }
    )
    fingerprint = f"shop-{sessions}-{items}-{seed}"
    return table, Provenance(
        source="simulated shop", format="simulated", fingerprint=fingerprint, rows=len(table), simulated=True
    )


def simulate_shop(sessions: int = 8_000, items: int = 600, seed: int = 0) -> tuple[pd.DataFrame, Provenance]:
    """The same clicks, with carts, removals, purchases and prices.

    Some clicked items go into the cart, often with a partner from the next category. Each user also has a
    staple that they buy again and again.
    """
    clicks, provenance = simulate_clicks(sessions, items, seed)
    rng = np.random.default_rng([seed, 1])

    def some(events: pd.DataFrame, share: float) -> pd.DataFrame:
        return events[rng.random(len(events)) < share]

    def following(
        events: pd.DataFrame, seconds: int, kind: str, codes: pd.Series | None = None
    ) -> pd.DataFrame:
        chosen = (
            events["item"]
            if codes is None
            else pd.Categorical.from_codes(codes % items, dtype=clicks["item"].dtype)
        )
        return events.assign(item=chosen, time=events["time"] + pd.Timedelta(seconds=seconds), event=kind)

    carts = following(some(clicks, _CARTED), 10, "cart")
    paired = some(carts, _WITH_PARTNER)
    last = clicks.drop_duplicates("session", keep="last")
    regular = some(last.dropna(subset="user"), _STAPLE)
    staples = following(regular, 25, "cart", regular["user"].cat.codes.astype(int) * 7)
    carts = pd.concat(
        [carts, following(paired, 5, "cart", paired["item"].cat.codes + 1), staples], ignore_index=True
    )
    carts = carts.drop_duplicates(["session", "item"])
    removed = some(carts, _REMOVED)
    bought = carts.drop(removed.index).drop(columns="time").merge(some(last, _CHECKOUT)[["session", "time"]])
    bought = bought.sample(frac=1, random_state=rng)
    parts = (
        clicks.assign(event="click"),
        carts,
        following(removed, 3, "undo"),
        following(bought, 60, "purchase"),
    )
    events = pd.concat(parts).sort_values(["session", "time"], kind="stable", ignore_index=True)
    events = events.assign(
        event=pd.Categorical(events["event"], KINDS), price=_prices(items)[events["item"].cat.codes]
    )
    return events, provenance.model_copy(
        update={"rows": len(events), "fingerprint": f"orders-{provenance.fingerprint}"}
    )


def _prices(items: int) -> np.ndarray:
    return 4.5 + np.arange(items) * 37 % 90


def _item_ids(items: int) -> list[str]:
    return [f"P{number:04d}" for number in range(items)]
