"""Small tables for people to read: the first rows of a log, and one user's list."""

import numpy as np
import pandas as pd

from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.model import LARC

_USERS, _ROWS_EACH, _PICKS = 20, 5, 10


def ratings_table(
    data: RatingData, log: RatingLog, users: np.ndarray, most: int | None = None
) -> pd.DataFrame:
    """These users' ratings in `log`, or the first `most` of each, under the ids of `data`."""
    log = log.only(users)
    log = log if most is None else log.cut(np.minimum(log.counts, most))[0]
    columns = {
        "user": data.users.decode(users[log.owners]),
        "item": data.catalogue.ids.decode(log.column(log.items)),
        "rating": log.column(log.ratings),
    }
    times = {} if log.times is None else {"time": log.column(log.times).view("datetime64[us]")}
    return pd.DataFrame(columns | times)


def first_rows(data: RatingData, log: RatingLog) -> pd.DataFrame:
    return ratings_table(data, log, np.flatnonzero(log.counts)[:_USERS], _ROWS_EACH)


def example_list(model: LARC, test: RatingLog, user: int | None) -> pd.DataFrame:
    """What a user is offered after their training ratings, and any rating that they gave it later."""
    names = [] if user is None else [model.fitted.audience.users.ids[user]]
    picks = model.recommend(names, _PICKS)
    later = {} if user is None else dict(zip(*test.of(user), strict=True))
    reasons = (model.explain(names[0], item) for item in picks["item"])
    return pd.DataFrame(
        {
            "rank": picks["rank"],
            "item": picks.get("title", picks["item"]),
            "interests": [
                ", ".join(f"{row.genre} {row.interest:.0%}" for row in reason.itertuples())
                for reason in reasons
            ],
            "predicted_rating": model.predict(picks["user"], picks["item"]),
            "later_rating": [float(later.get(code, np.nan)) for code in model.items.encode(picks["item"])],
        }
    )
