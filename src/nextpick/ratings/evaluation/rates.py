"""How each pair of learning rates does on validation ratings."""

from itertools import product

import numpy as np

from nextpick.ratings.automaton.rounds import contenders, run_rounds
from nextpick.ratings.evaluation.lists import feedback_of
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.means import MeansPredictor
from nextpick.ratings.scoring.published import PublishedScorer
from nextpick.ratings.scoring.tuning import RATE_USERS, SweepCell
from nextpick.ratings.scoring.validation import LONGEST_LIST, validation_split

SWEEP_REPEATS = 3
PAPER_RATES = tuple(round(0.04 * step, 2) for step in range(1, 11))


def sweep_rates(model: LARC) -> list[SweepCell]:
    """The default recipe measured this while it was fitted. The paper's is scored by rated Precision@10."""
    fitted = model.fitted
    if not isinstance(fitted.scorer, PublishedScorer):
        return fitted.sweep
    earlier, later, users = validation_split(
        fitted.audience.fitted, model.settings.split, RATE_USERS, model.seed
    )
    if not len(users) or not fitted.facts.genre_names:
        return []
    automaton, means = fitted.audience.automaton, MeansPredictor.fit(earlier, fitted.facts.genres)
    cases = []
    for user in users:
        history, (items, ratings) = earlier.of(user), later.of(user)
        ranked = contenders(automaton, items, means.predict(*history, items, history), LONGEST_LIST)
        cases.append((ranked, feedback_of(len(fitted.catalogue), items, ratings)[ranked]))
    # Every pair meets the same draws, so that differences between pairs are not noise.
    chances = np.random.default_rng(model.seed).random((len(users), SWEEP_REPEATS, LONGEST_LIST, 2))
    sweep = []
    for a, b in product(PAPER_RATES, repeat=2):
        trial, total = automaton._replace(a=a, b=b), 0.0
        profiles = trial.trained(earlier.only(users))
        for profile, (ranked, feedback), draws in zip(profiles, cases, chances, strict=True):
            liked = feedback[run_rounds(trial, profile, ranked, feedback, draws[:, : len(ranked)].copy())]
            total += np.count_nonzero(liked >= trial.like_threshold) / liked.size
        sweep.append(SweepCell(a, b, float(total) / len(users)))
    return sweep
