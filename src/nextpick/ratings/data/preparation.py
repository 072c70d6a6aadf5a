"""From tables of ratings and items to a cleaned log, and its split in time."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.ratings.data.facts import MAX_GENRES, ItemFacts
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.settings import LARCSettings


@dataclass(frozen=True)
class RatingData:
    users: Vocabulary
    catalogue: Catalogue
    facts: ItemFacts
    log: RatingLog  # each user's last rating of each item
    provenance: Provenance
    with_repeats: RatingLog  # and the ratings that those replaced, as a split must not look ahead


def clean_ratings(
    ratings: pd.DataFrame, items: pd.DataFrame | None, settings: LARCSettings, provenance: Provenance
) -> tuple[RatingData, Provenance]:
    """Number the ids, put each user's ratings in time order, and count the rows that cannot be used."""
    users = Vocabulary(sorted(ratings["user"].dropna().unique()))
    items = items if items is not None and len(items) else None
    catalogue = _catalogue(list(ratings["item"].dropna().unique()), items)
    facts = ItemFacts.of(catalogue, items)
    user_codes, item_codes = users.encode(ratings["user"]), catalogue.ids.encode(ratings["item"])
    values = ratings["rating"].to_numpy(np.float32)

    low = -np.inf if settings.rating_low is None else settings.rating_low
    high = np.inf if settings.rating_high is None else settings.rating_high
    removed = {}
    for rule, broken in (
        ("no item or no rating", (item_codes == UNKNOWN) | ~np.isfinite(values) | (user_codes == UNKNOWN)),
        (
            "outside larc.rating_low to larc.rating_high",
            np.isfinite(values) & ((values < low) | (values > high)),
        ),
    ):
        removed[rule] = int(broken.sum())
        user_codes[broken] = UNKNOWN
    with_repeats = RatingLog.from_rows(user_codes, item_codes, values, times_of(ratings), len(users))
    log = with_repeats.latest_only()
    removed["replaced by the user's later rating of the item"] = (
        len(ratings) - sum(removed.values()) - len(log)
    )

    provenance = provenance.after({rule: n for rule, n in removed.items() if n}, *_notes(facts, log))
    if not len(log):
        reasons = "; ".join(f"{rule}: {rows:,}" for rule, rows in provenance.removed.items())
        raise NextpickError(f"None of the {provenance.rows:,} ratings is usable ({reasons or 'no rows'}).")
    return RatingData(users, catalogue, facts, log, provenance, with_repeats), provenance


def times_of(ratings: pd.DataFrame) -> np.ndarray | None:
    return ratings["time"].to_numpy("datetime64[us]").view(np.int64) if "time" in ratings else None


def _catalogue(rated_ids: list[str], table: pd.DataFrame | None) -> Catalogue:
    """In an order that does not depend on that of the rows."""
    listed = [] if table is None else sorted(table["item"].tolist())
    return titled(Catalogue().extended([*listed, *sorted(rated_ids)], table))


def titled(catalogue: Catalogue) -> Catalogue:
    """An item with no title goes by its id."""
    if not catalogue.titles:
        return catalogue
    return replace(
        catalogue,
        titles=[title or item for title, item in zip(catalogue.titles, catalogue.ids.ids, strict=True)],
    )


def _notes(facts: ItemFacts, log: RatingLog) -> list[str]:
    notes = []
    if log.times is None:
        notes.append("The ratings have no time, so the order of the rows stands in for it.")
    if not facts.genre_names:
        notes.append("No item has a category, so the automaton has nothing to learn.")
    elif bare := int((~facts.genres.any(axis=1)).sum()):
        notes.append(f"{bare:,} of {len(facts):,} items have no category and leave the automaton unchanged.")
    if len(facts.genre_names) == MAX_GENRES:
        notes.append(f"LARC learns from only the {MAX_GENRES} most used categories.")
    return notes


def leading_counts(counts: np.ndarray, share: float) -> np.ndarray:
    """`share` of each count, rounded down. The nudge keeps 0.7 * 90 from becoming 62."""
    return (counts * share + 1e-9).astype(np.int64)


def counts_until_moment(log: RatingLog, share: float) -> np.ndarray:
    """Each user's number of ratings up to the moment by which `share` of all had been given."""
    assert log.times is not None
    moment = np.quantile(log.column(log.times), share, method="lower", overwrite_input=True)
    bounds = zip(log.starts.tolist(), log.ends.tolist(), strict=True)
    return np.array([log.times[start:end].searchsorted(moment, "right") for start, end in bounds])


def split_in_time(data: RatingData, settings: LARCSettings) -> tuple[RatingData, RatingLog]:
    """The training data, and the ratings that follow it: per user as in the paper, or after one moment.

    Training holds the ratings as they stood at the cut. A later rating of the same item is in neither part.
    """
    log = data.with_repeats
    if settings.split == "user":
        counts = leading_counts(log.counts, settings.train_share)
    elif log.times is None:
        raise NextpickError(
            "larc.split=global needs a time column. Map one with columns.time, or use 'user'."
        )
    else:
        counts = counts_until_moment(log, settings.train_share)
    earlier, later = log.cut(counts)
    train, test = earlier.latest_only(), later.latest_only(but_for=earlier)
    if not len(train) or not len(test):
        raise NextpickError(
            f"The split leaves {len(train):,} ratings to train on and {len(test):,} to test on. "
            "Change larc.split or larc.train_share, or give more ratings per user."
        )
    return replace(data, log=train, with_repeats=earlier), test


def sample_users(eligible: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """The users marked in `eligible`, or a seeded sample of `limit` of them, in order."""
    users = np.flatnonzero(eligible)
    return users if len(users) <= limit else np.sort(np.random.default_rng(seed).choice(users, limit, False))
