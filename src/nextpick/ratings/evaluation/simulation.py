"""How profiles follow a user: on simulated users whose true interests shift, and on one logged history."""

import numpy as np
from pydantic import BaseModel

from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.model import LARC
from nextpick.ratings.settings import RECIPES

USERS, GENRES, FAVOURITES = 300, 18, 3
BEFORE, AFTER = 100, 200  # ratings on each side of the shift
FOLLOWS_INTEREST, LIKES_FAVOURITE, LIKES_OTHER = 0.8, 0.9, 0.3
TYPICAL_HISTORY = 150


class Tracking(BaseModel):
    """How one kind of profile followed the simulated users.

    `distances` holds the mean total variation distance from the true interests after each rating. `recovery`
    is the median number of ratings after the shift until the profile is nearer the new interests than the
    old, or None if most users' never is.
    """

    key: str
    name: str
    distances: list[float]
    recovery: float | None


class UserHistory(BaseModel):
    """One user's probability of each genre after each of their ratings. Their id is left out."""

    number: int
    interests: dict[str, list[float]]


class Simulation(BaseModel):
    users: int
    shift_at: int
    trackings: list[Tracking]
    history: UserHistory | None

    @property
    def metrics(self) -> dict[str, float]:
        metrics = {}
        for tracking in self.trackings:
            metrics[f"simulated_{tracking.key}_distance"] = float(
                np.mean(tracking.distances[self.shift_at :])
            )
            if tracking.recovery is not None:
                metrics[f"simulated_{tracking.key}_recovery"] = tracking.recovery
        return metrics


def simulate(model: LARC) -> Simulation:
    """Empty for a baseline, as no automaton steers it."""
    if model.baseline:
        return Simulation(users=0, shift_at=BEFORE, trackings=[], history=None)
    automaton = model.fitted.audience.automaton
    trackings = track_shift(automaton.a, automaton.b, automaton.anchored, model.seed)
    return Simulation(users=USERS, shift_at=BEFORE, trackings=trackings, history=_typical_history(model))


def track_shift(a: float, b: float, anchored: bool, seed: int) -> list[Tracking]:
    """Users rate one-genre items, mostly of their favourite genres, which all change after BEFORE ratings."""
    rng = np.random.default_rng(seed)
    favourites = rng.permuted(np.tile(np.arange(GENRES), (USERS, 1)), axis=1)
    old, new = np.zeros((2, USERS, GENRES))
    for interests, genres in ((old, favourites[:, :FAVOURITES]), (new, favourites[:, -FAVOURITES:])):
        np.put_along_axis(interests, genres, rng.dirichlet(np.full(FAVOURITES, 4), USERS), axis=1)
    truth = np.repeat(np.stack([old, new], axis=1), [BEFORE, AFTER], axis=1)  # (users, ratings, genres)
    chosen = rng.multinomial(1, FOLLOWS_INTEREST * truth + (1 - FOLLOWS_INTEREST) / GENRES)
    liked = rng.random(truth.shape[:2]) < np.where((chosen * truth).any(axis=2), LIKES_FAVOURITE, LIKES_OTHER)

    def automata(a: float, b: float, anchored: bool) -> np.ndarray:
        genres, no_decades = np.eye(GENRES, dtype=np.uint8), np.zeros((GENRES, 0), np.uint8)
        rules = Automaton(genres, no_decades, a, b, 1.0, np.full(GENRES, 1 / GENRES), anchored)
        histories = zip(chosen.argmax(axis=2).astype(np.int32), liked.astype(np.float32), strict=True)
        return np.array([rules.trajectory(*history) for history in histories])

    counts = (chosen * liked[..., None]).cumsum(axis=1) + 1 / GENRES
    running = counts / counts.sum(axis=2, keepdims=True)
    paths = {("automaton", f"Automaton, a={a:g}, b={b:g}"): automata(a, b, anchored)}
    if (a, b, anchored) != (published := (RECIPES["paper"]["a"], RECIPES["paper"]["b"], False)):
        paths["paper_rates", "The paper's a={:g}, b={:g}".format(*published)] = automata(*published)
    paths["running_count", "Running count of likes"] = running
    paths["frozen", "Count frozen at the shift"] = running[
        :, np.minimum(np.arange(BEFORE + AFTER), BEFORE - 1)
    ]
    return [_tracking(key, name, path, truth) for (key, name), path in paths.items()]


def _tracking(key: str, name: str, path: np.ndarray, truth: np.ndarray) -> Tracking:
    distances, from_old = (np.abs(path - target).sum(axis=2) / 2 for target in (truth, truth[:, :1]))
    nearer = (distances < from_old)[:, BEFORE:]
    recovery = float(np.median(np.where(nearer.any(axis=1), nearer.argmax(axis=1) + 1, np.inf)))
    means = distances.mean(axis=0).tolist()
    return Tracking(key=key, name=name, distances=means, recovery=recovery if np.isfinite(recovery) else None)


def _typical_history(model: LARC) -> UserHistory | None:
    """Replay the user whose number of ratings is nearest to what a chart shows well."""
    audience, names = model.fitted.audience, model.fitted.facts.genre_names
    if not names:
        return None
    counts = audience.fitted.counts
    user = int(np.where(counts > 0, np.abs(counts - TYPICAL_HISTORY), np.inf).argmin())
    path = audience.automaton.trajectory(*audience.fitted.of(user))
    return UserHistory(number=user, interests=dict(zip(names, path.T.tolist(), strict=True)))
