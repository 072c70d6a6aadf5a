"""A search, on validation, of what the PIA-GNN paper leaves open: depth, dropout, window and epochs.

python -m benchmarks.paper_search DATA/diginetica [--only dropout=0.4,window=10 ...]

The sampled loss stands in for the full softmax, which takes ten times as long. Each step changes one
setting of the best trial so far. The test period is never read.
"""

import argparse
from pathlib import Path

from nextpick.core.dotlist import parse_params
from nextpick.sessions import workflow
from nextpick.sessions.settings import SessionRules, piagnn_settings
from nextpick.sessions.training.validation import validation_worth

# The paper's rate falls tenfold after three epochs, so the fourth shows where a trial ends up.
STAND_IN = {"negatives": 1024, "epochs": 4}
STEPS = [
    {},
    {"dropout": 0.5},
    {"candidate_dropout": 0.25},
    {"attention_layers": 1},
    {"window": 10},
    {"graph_steps": 2},
]


def periods(clicks):
    rules = SessionRules()
    log, _, provenance = workflow.read(clicks, None, workflow.InputOptions.given(None, None, None))
    split = workflow.split_by_time(*workflow.form_sessions(log, provenance, rules), rules)
    return [(part, workflow.make_pairs(part)) for part in workflow.drop_rare_items(*split, rules)[:2]]


def trial(training, validation, change):
    curves = workflow.train(training, validation, None, piagnn_settings("paper", STAND_IN | change), 0)[1]
    print(change, curves.round(4).to_string(index=False), sep="\n", flush=True)
    return validation_worth(curves).max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clicks", type=Path)
    parser.add_argument("--only", nargs="+", help="run just these trials")
    arguments = parser.parse_args()
    data, best, best_worth = periods(arguments.clicks), {}, 0.0
    for text in arguments.only or ():
        trial(*data, parse_params(text))
    for step in () if arguments.only else STEPS:
        if (worth := trial(*data, best | step)) > best_worth:
            best, best_worth = best | step, worth
    print("The best:", best)
