"""Why an item suits a user, in terms of their automaton."""

import numpy as np
import pandas as pd

from nextpick.ratings.fitted import Fitted
from nextpick.ratings.query import UserState


def genre_reasons(fitted: Fitted, user: UserState, item: int, steered: bool) -> pd.DataFrame:
    """A row for each of the item's genres. Only one that the user's own likes have raised is a reason."""
    facts = fitted.facts
    genres = np.flatnonzero(facts.genres[item])
    genres = genres[np.argsort(-user.profile[genres], kind="stable")]
    interest, rated = user.profile[genres], facts.genres[user.items][:, genres].astype(int)
    is_like = user.ratings >= fitted.scale.like_threshold
    lift = interest / fitted.audience.automaton.start[genres]
    liked, disliked = is_like @ rated, ~is_like @ rated
    support = interest * (steered & (lift > 1) & (liked > 0) & (liked >= disliked))
    columns = {
        "genre": pd.array([facts.genre_names[genre] for genre in genres], dtype="str"),
        "interest": interest,
        "lift": lift,
        "weight": support / (support.sum() or 1),
        "liked": liked,
        "disliked": disliked,
    }
    return pd.DataFrame(columns)
