"""Training a network from nothing, and teaching a trained one a later period."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from nextpick.core.digest import run_key
from nextpick.core.vocabulary import Vocabulary
from nextpick.sessions.data.catalogue import Catalogue, ids_in
from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.state import State, group, joined
from nextpick.sessions.training.checkpoint import Checkpoint
from nextpick.sessions.training.team import join_team
from nextpick.sessions.training.trainer import Trainer, seeded
from nextpick.sessions.training.validation import best_epoch, choose_rule_settings, validate

Period = tuple[pd.DataFrame, pd.DataFrame]  # its clicks, and its pairs
_CURVE_PAIRS = 10_000
_UPDATE_RATE = 0.3
_FEWEST_UPDATE_STEPS = 20


def train(
    training: Period,
    validation: Period,
    item_table: pd.DataFrame | None,
    settings: PIAGNNSettings,
    seed: int,
    checkpoint_folder: Path | None = None,
    after_epoch: Callable[[pd.DataFrame], None] = lambda curves: None,
) -> tuple[State, pd.DataFrame]:
    """The model of the epoch that does best on validation, and the learning curves."""
    team = join_team(settings.device)
    settings = settings.sized_for(len(training[1]), training[0]["item"].nunique())
    with seeded(seed):
        blank = State(settings, seed, Catalogue(), Vocabulary(), Weights(settings), SessionLog.empty())
        state = _with_period(blank, training[0], item_table)
    pairs = state.log.prefixes(training[1]["target"].to_numpy())
    checks = state.unseen_pairs(*validation)
    checks = checks[:: math.ceil(len(checks) / _CURVE_PAIRS) or 1]
    if settings.is_rule:
        return choose_rule_settings(_trimmed(state), checks)
    trainer = Trainer(state, team, settings.epochs, len(pairs), settings.batch_size)
    key = run_key(
        settings, seed, team.size, state.catalogue.categories, *state.log.arrays().values(), pairs.stop,
        checks.items, checks.first, checks.stop, checks.users,
    )  # fmt: skip
    checkpoint = Checkpoint(checkpoint_folder if team.rank == 0 else None, key)

    curves: list[dict[str, float]] = []
    best: dict[str, np.ndarray] = {}
    if stored := team.broadcast(checkpoint.read()):
        curves, best = stored.details["curves"], group(stored.arrays, "best")
        trainer.restore(group(stored.arrays, "trainer"))
    for epoch in range(len(curves), settings.epochs):
        started = time.perf_counter()
        with seeded(seed, 0, epoch) as rng:
            order = _shuffled(np.arange(len(pairs)), settings.recency, rng)
            loss = trainer.run_epoch(pairs, order, epoch, rng, f"Epoch {epoch + 1}/{settings.epochs}")
        curves.append({"epoch": epoch + 1, "training_loss": loss, "seconds": time.perf_counter() - started})
        arrays = state.weights.arrays()
        curves[-1] |= team.broadcast(
            validate(replace(state, weights=Weights.from_arrays(settings, arrays)), checks)
        )
        if best_epoch(pd.DataFrame(curves)) == epoch + 1:
            best = {name: array.copy() for name, array in arrays.items()}
        checkpoint.write(curves, joined({"trainer": trainer.arrays(), "best": best}))
        after_epoch(pd.DataFrame(curves))
    return _trimmed(replace(state, weights=Weights.from_arrays(settings, best))), pd.DataFrame(curves)


def learn_period(
    state: State, period: Period, item_table: pd.DataFrame | None = None, epochs: int | None = None
) -> State:
    """A copy that has learned a later period, with its new items and users.

    Each pass mixes the new pairs with as many remembered ones, so that the rest is not forgotten.
    """
    settings, known_clicks = state.settings, len(state.log.items)
    epochs = epochs or settings.update_epochs
    with seeded(state.seed, known_clicks):
        state = _with_period(state, period[0], item_table)
    old = np.setdiff1d(np.arange(known_clicks), state.log.starts, assume_unique=True)
    pairs = state.log.prefixes(np.concatenate([old, known_clicks + period[1]["target"].to_numpy()]))
    new = np.arange(len(old), len(pairs))
    if len(new) and not settings.is_rule:
        replayed = min(len(old), max(len(new), _FEWEST_UPDATE_STEPS * settings.batch_size))
        # The paper's schedule ends near zero, so an update goes on at its middle rate.
        rate = 0.1 if settings.schedule == "steps" else _UPDATE_RATE
        trainer = Trainer(
            state,
            join_team(settings.device),
            epochs,
            len(new) + replayed,
            settings.batch_size,
            rate,
        )
        for epoch in range(epochs):
            with seeded(state.seed, known_clicks, epoch) as rng:
                chosen = np.concatenate([np.sort(rng.choice(len(old), replayed, replace=False)), new])
                order = _shuffled(chosen, settings.recency, rng)
                trainer.run_epoch(pairs, order, epoch, rng, f"Update {epoch + 1}/{epochs}")
    return _trimmed(replace(state, weights=state.weights.cpu()))


def _with_period(state: State, clicks: pd.DataFrame, item_table: pd.DataFrame | None) -> State:
    """A copy that knows the period's items, users and sessions, but has not trained on them."""
    if item_table is not None and not state.settings.categories:
        item_table = item_table.assign(categories=[[]] * len(item_table))
    catalogue = state.catalogue.extended(clicks["item"], item_table)
    has_users = state.settings.personalised and "user" in clicks
    users = state.users.extended(ids_in(clicks["user"]) if has_users else [])
    period = SessionLog.encode(clicks, catalogue.ids, users)
    weights = state.weights.grown(len(catalogue), len(users), len(catalogue.category_names))
    is_new = catalogue.clicks > 0
    is_new[: len(state.catalogue)] &= state.catalogue.clicks == 0
    _start_among_neighbours(weights.items, is_new, period)
    weights.randomise(torch.from_numpy(np.flatnonzero(is_new)))
    return replace(state, catalogue=catalogue, users=users, weights=weights, log=state.log.then(period))


def _start_among_neighbours(vectors: torch.Tensor, is_new: np.ndarray, period: SessionLog) -> None:
    """A new item starts at the mean of the known items clicked just before and after it."""
    adjacent = np.flatnonzero(np.diff(period.session_of_click) == 0)
    item = np.concatenate([period.items[adjacent], period.items[adjacent + 1]])
    neighbour = np.roll(item, len(adjacent))
    useful = is_new[item] & ~is_new[neighbour]
    item, neighbour = item[useful], neighbour[useful]
    shares = torch.from_numpy(1 / np.bincount(item)[item]).float()
    vectors.index_add_(0, torch.from_numpy(item), vectors[torch.from_numpy(neighbour)] * shares[:, None])


def _shuffled(oldest_first: np.ndarray, recency: float, rng: np.random.Generator) -> np.ndarray:
    """A random order in which newer pairs tend to come later, so that training ends near the present."""
    return oldest_first[
        np.argsort(rng.random(len(oldest_first)) + np.linspace(0, recency, len(oldest_first)))
    ]


def _trimmed(state: State) -> State:
    return replace(state, log=state.log.newest(state.settings.remembered_clicks))
