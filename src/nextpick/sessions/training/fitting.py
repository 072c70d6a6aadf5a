"""Training a network from nothing, and teaching a trained one a later period."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextpick.core.digest import run_key
from nextpick.sessions.data.kinds import UNDO, kinds_of, main_kind_of
from nextpick.sessions.data.log import trainable
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.state import State
from nextpick.sessions.storage import group, joined
from nextpick.sessions.training.checkpoint import Checkpoint
from nextpick.sessions.training.growth import Period, with_period, within_memory
from nextpick.sessions.training.long_histories import are_sampled, for_sampling
from nextpick.sessions.training.team import join_team
from nextpick.sessions.training.trainer import Trainer, seeded
from nextpick.sessions.training.validation import best_epoch, choose_rule_settings, validate

_CURVE_PAIRS = 10_000
_UPDATE_RATE = 0.3
_FEWEST_UPDATE_STEPS = 20


def sized(given: PIAGNNSettings, training: Period) -> tuple[PIAGNNSettings, bool]:
    """The settings for this log, and whether its histories are long enough to be sampled."""
    events, pairs = training
    kinds, items = kinds_of(events), events["item"][trainable(events)].nunique()
    prefix = 0 if "in_order" in events else (pairs["target"] - pairs["first"]).median()
    settings = given.sized_for(len(pairs), items, len(np.unique(kinds[kinds != UNDO])), prefix)
    return (
        (for_sampling(settings, given), True) if are_sampled(events, pairs, settings) else (settings, False)
    )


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
    events = training[0]
    kinds, (settings, is_sampled) = kinds_of(events), sized(settings, training)
    with seeded(seed):
        blank = State(settings, seed, Weights(settings), main_kind_of(kinds), "in_order" in events)
        state, pairs = with_period(blank, training, item_table)
    checks = state.unseen_pairs(*validation)
    checks = checks[:: math.ceil(len(checks) / _CURVE_PAIRS) or 1]
    if settings.is_rule:
        return choose_rule_settings(within_memory(state), checks)
    trainer = Trainer(state, team, settings.epochs, len(pairs), settings.batch_size, is_sampled=is_sampled)
    key = run_key(
        settings, seed, team.size, *state.content, state.orders,
        *state.log.arrays().values(), training[1],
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
            loss = trainer.run_epoch(
                pairs.of_epoch(rng), order, epoch, rng, f"Epoch {epoch + 1}/{settings.epochs}"
            )
        curves.append({"epoch": epoch + 1, "training_loss": loss, "seconds": time.perf_counter() - started})
        curves[-1] |= team.broadcast(validate(state, checks))
        if best_epoch(pd.DataFrame(curves)) == epoch + 1:
            best = {name: array.copy() for name, array in state.weights.arrays().items()}
        checkpoint.write(curves, joined({"trainer": trainer.arrays(), "best": best}))
        after_epoch(pd.DataFrame(curves))
    return within_memory(replace(state, weights=Weights.from_arrays(settings, best))), pd.DataFrame(curves)


def learn_period(
    state: State, period: Period, item_table: pd.DataFrame | None = None, epochs: int | None = None
) -> State:
    """A copy that has learned a later period, with its new items and users.

    Each pass mixes the new pairs with as many remembered ones, so that the rest is not forgotten.
    """
    settings, known_clicks = state.settings, len(state.log.items)
    epochs = epochs or settings.update_epochs
    with seeded(state.seed, known_clicks):
        state, pairs = with_period(state, period, item_table)
    new = np.arange(pairs.old, len(pairs))
    if len(new) and not settings.is_rule:
        replayed = min(pairs.old, max(len(new), _FEWEST_UPDATE_STEPS * settings.batch_size))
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
                chosen = np.concatenate([np.sort(rng.choice(pairs.old, replayed, replace=False)), new])
                order = _shuffled(chosen, settings.recency, rng)
                trainer.run_epoch(pairs.of_epoch(rng), order, epoch, rng, f"Update {epoch + 1}/{epochs}")
    return within_memory(state)


def _shuffled(oldest_first: np.ndarray, recency: float, rng: np.random.Generator) -> np.ndarray:
    """A random order in which newer pairs tend to come later, so that training ends near the present."""
    return oldest_first[
        np.argsort(rng.random(len(oldest_first)) + np.linspace(0, recency, len(oldest_first)))
    ]
