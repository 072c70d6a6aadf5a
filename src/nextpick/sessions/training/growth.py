"""Taking a period's items, users and sessions into a model, before any gradient step."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from nextpick.core.catalogue import Catalogue
from nextpick.sessions.data.archive import trimmed
from nextpick.sessions.data.kinds import UNDO
from nextpick.sessions.data.log import SessionLog, trainable
from nextpick.sessions.forgetting import with_pseudonyms
from nextpick.sessions.network.content import TitleFeatures
from nextpick.sessions.state import State
from nextpick.sessions.training.pairs import TrainingPairs

Period = tuple[pd.DataFrame, pd.DataFrame]  # its events, and its pairs
_LONGEST_PAUSE = 30 * 60e6  # after which the same id is taken to name another session


def ids_in(column: pd.Series) -> list[str]:
    """The distinct ids in order of first appearance, which does not depend on how a file was read."""
    return column.dropna().drop_duplicates().tolist()


def with_period(state: State, period: Period, item_table: pd.DataFrame | None) -> tuple[State, TrainingPairs]:
    """A copy that knows the period but has not trained on it, and the pairs to train on."""
    events, pairs = period
    catalogue = _catalogue(state, events, item_table)
    titles = _titles(state, catalogue)
    users = state.users.extended(
        ids_in(events["user"]) if state.settings.personalised and "user" in events else []
    )
    later = SessionLog.encode(events, catalogue.ids, users)
    if "time" not in events:
        later.times[:] = state.log.times.max(initial=0)
    whole = state.log.then(later)
    archive, stands = state.archive, np.ones(len(whole.items), bool)
    if (later.kinds == UNDO).any():
        (kept, stands), (archived, left) = (
            np.split(part, [len(archive.items)]) for part in archive.then(whole).standing()
        )
        archive, whole = (
            replace(archive, quantities=archived).only(kept).in_time_order(),
            replace(whole, quantities=left),
        )
    learned = later.only(stands[len(state.log.items) :] & trainable(events))
    before = np.pad(state.clicks, (0, len(catalogue) - len(state.clicks)))
    clicks = before + np.bincount(learned.items, minlength=len(catalogue))

    weights = state.weights.grown(
        len(catalogue), len(users), len(catalogue.categories.names), titles, state.seed
    )
    is_new = (clicks > 0) & (before == 0)
    _start_among_neighbours(weights.items, is_new, learned)
    weights.randomise(np.flatnonzero(is_new), np.random.default_rng([state.seed, len(state.log.items)]))
    observed = state.observed.after_training(catalogue, int(later.times.max()) if len(events) else None)
    grown = replace(
        state, catalogue=catalogue, clicks=clicks, titles=titles, users=users, weights=weights,
        archive=archive, log=whole.only(stands), ledger=state.ledger.extended(events), links={},
        observed=observed, pseudonyms=with_pseudonyms(state, events),
    )  # fmt: skip
    targets = len(state.log.items) + pairs["target"].to_numpy()
    return grown, TrainingPairs(grown, len(state.log), np.cumsum(stands)[targets[stands[targets]]] - 1)


def within_memory(state: State) -> State:
    archive, log = trimmed(
        state.archive, state.log.in_time_order().rejoined(_LONGEST_PAUSE), state.settings.remembered_clicks
    )
    return replace(state, archive=archive, log=log)


def _catalogue(state: State, events: pd.DataFrame, item_table: pd.DataFrame | None) -> Catalogue:
    ids, catalogue = ids_in(events["item"]), state.observed.catalogue
    if arrived := [item for item in ids if item in state.later_titles and catalogue.ids.code(item) < 0]:
        titled = pd.DataFrame({"item": arrived, "title": [state.later_titles[item] for item in arrived]})
        catalogue = catalogue.extended(table=titled)
    return catalogue.extended(ids, item_table)


def _titles(state: State, catalogue: Catalogue) -> TitleFeatures:
    settings, earlier = state.settings, state.catalogue.titles or []
    titles = catalogue.titles if settings.titles and catalogue.titles else []
    changed = np.flatnonzero(
        np.array(titles, object) != np.array((earlier + [""] * len(titles))[: len(titles)], object)
    )
    if len(changed) == 0:
        return state.titles.grown(len(catalogue))
    return state.titles.of_titles(titles, changed, settings.text_encoder)


def _start_among_neighbours(vectors: np.ndarray, is_new: np.ndarray, period: SessionLog) -> None:
    """A new item starts at the mean of the known items clicked just before and after it."""
    adjacent = np.flatnonzero(np.diff(period.session_of_click) == 0)
    item = np.concatenate([period.items[adjacent], period.items[adjacent + 1]])
    neighbour = np.roll(item, len(adjacent))
    useful = is_new[item] & ~is_new[neighbour]
    item, neighbour = item[useful], neighbour[useful]
    shares = (1 / np.bincount(item)[item]).astype(np.float32)
    vectors += sparse.csr_array((shares, (item, neighbour)), (len(vectors), len(vectors))) @ vectors
