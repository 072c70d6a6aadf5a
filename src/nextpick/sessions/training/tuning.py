"""A search for better settings within a time budget. It sees the training and validation periods only."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from nextpick.core.digest import run_key
from nextpick.core.errors import NextpickError
from nextpick.core.progress import progress_bar
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.training.fitting import Period, sized, train
from nextpick.sessions.training.validation import validation_worth

_SPACE: dict[str, BaseDistribution] = {
    "dimensions": CategoricalDistribution([32, 64, 96, 128]),
    "epochs": IntDistribution(2, 30, log=True),
    "cosine_scale": FloatDistribution(5, 20),
    "dropout": FloatDistribution(0, 0.5),
    "candidate_dropout": FloatDistribution(0, 0.3),
    "learning_rate": FloatDistribution(5e-4, 1e-2, log=True),
    "embedding_rate": FloatDistribution(1e-3, 3e-2, log=True),
    "recency": FloatDistribution(0, 3),
}


class Trial(NamedTuple):
    number: int
    settings: dict[str, Any]
    curves: pd.DataFrame
    outcome: str  # complete, pruned, failed or out of time


class _StoppedError(Exception):
    """Carries the outcome of a trial that ends early."""


class Search:
    """Settings that the recipe or the user gave stay fixed. The same search, run again, goes on."""

    def __init__(
        self,
        training: Period,
        validation: Period,
        item_table: pd.DataFrame,
        given: PIAGNNSettings,
        seed: int,
        store: Path,
    ) -> None:
        if len(validation[1]) == 0:
            raise NextpickError(
                "The validation period holds no pair to tune on. Raise sessions.validation_days."
            )
        if given.is_rule:
            raise NextpickError(
                f"{given.model} needs no search: every run chooses its settings on validation."
            )
        self._data, self._given, self._seed = (training, validation, item_table), given, seed
        self._space = {name: values for name, values in _SPACE.items() if name not in given.model_fields_set}
        key = run_key(
            given.model_dump(exclude_unset=True), seed, *training, *validation, item_table.astype(str)
        )
        store.parent.mkdir(parents=True, exist_ok=True)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.study = optuna.create_study(
            # The default lock is a symbolic link, which on Windows takes a privilege to make.
            storage=JournalStorage(JournalFileBackend(str(store), JournalFileOpenLock(str(store)))),
            study_name=key,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
            load_if_exists=True,
        )
        self.study.sampler = optuna.samplers.TPESampler(
            seed=(seed + len(self.study.trials)) % 2**32, n_startup_trials=5
        )

    def completed(self) -> list[optuna.trial.FrozenTrial]:
        """The first of these has the recipe's own settings."""
        return self.study.get_trials(states=[TrialState.COMPLETE])

    def run(self, minutes: float) -> Iterator[Trial]:
        """Trials stop at the first epoch's end past the budget. The recipe's own settings always finish."""
        start = time.monotonic()
        with progress_bar("Tuning", round(minutes * 60), "s") as bar:
            while True:
                yield self._try(start + minutes * 60)
                bar.update(min(round(time.monotonic() - start), bar.total) - bar.n)
                if time.monotonic() > start + minutes * 60 or not self._space:
                    return

    def _try(self, deadline: float) -> Trial:
        is_first = not self.completed()
        if is_first:
            usual = sized(self._given, self._data[0])[0]
            self.study.enqueue_trial(usual.model_dump(include=set(self._space)))
        trial, seen = self.study.ask(self._space), [pd.DataFrame()]
        settings = self._given.model_copy(update=trial.params)

        def after_epoch(curves: pd.DataFrame) -> None:
            seen[0] = curves
            if len(curves) == settings.epochs:
                return
            # Schedules differ in length, so trials are compared at each quarter of their own.
            quarter = 4 * len(curves) // settings.epochs
            if quarter > 4 * (len(curves) - 1) // settings.epochs:
                trial.report(validation_worth(curves).max(), quarter)
                if trial.should_prune():
                    raise _StoppedError("pruned")
            if time.monotonic() > deadline and not is_first:
                raise _StoppedError("out of time")

        try:
            curves = train(*self._data, settings, self._seed, after_epoch=after_epoch)[1]
        except (_StoppedError, NextpickError) as error:
            if is_first:
                raise
            outcome = str(error) if isinstance(error, _StoppedError) else "failed"
            self.study.tell(trial, state=TrialState.PRUNED if outcome == "pruned" else TrialState.FAIL)
            return Trial(trial.number, trial.params, seen[0], outcome)
        self.study.tell(trial, validation_worth(curves).max())
        return Trial(trial.number, trial.params, curves, "complete")
