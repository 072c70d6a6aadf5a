"""Daily updates against a full retrain, on a time-ordered replay: `python -m benchmarks.updates CLICKS`.

The training data ends in three batches. One model is fitted before them and updated with each, so that
any drift adds up. Another is fitted on everything. Both are scored on the test period that follows.
"""

import sys
import time

import numpy as np

from benchmarks.measure import recall_and_mrr
from nextpick import PIAGNN
from nextpick.formats.clicks import read_clicks
from nextpick.sessions.data.cleaning import form_sessions
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.data.simulator import simulate_clicks
from nextpick.sessions.data.splitting import split_by_time
from nextpick.sessions.evaluation.metrics import evaluate
from nextpick.sessions.settings import SessionRules

BATCHES, BATCH_SHARE = 3, 0.03

if __name__ == "__main__":
    rules = SessionRules()
    split = split_by_time(*form_sessions(*read_clicks(sys.argv[1]), rules), rules)[0]
    log = split[[name for name in ("session", "item", "user", "time") if name in split]]
    past, test = log[split["period"] != "test"], log[split["period"] == "test"].reset_index(drop=True)
    batch = np.ceil((past["session"] / past["session"].max() - 1) / BATCH_SHARE + BATCHES).clip(lower=0)

    def report(label: str, model: PIAGNN, started: float) -> None:
        taken, metrics = time.perf_counter() - started, evaluate(model.state, test, make_pairs(test))[1]
        print(f"{label}: {recall_and_mrr(metrics)} in {taken:.1f} s, {metrics['items']:,} items", flush=True)

    PIAGNN(epochs=1).fit(simulate_clicks()[0])  # compiles the kernels
    # Both models keep every item, as an update does.
    started = time.perf_counter()
    model = PIAGNN().fit(past[batch == 0], sessions={"min_item_clicks": 1})
    report("before the batches", model, started)
    for number in range(1, BATCHES + 1):
        started = time.perf_counter()
        report(f"update {number}", model.update(past[batch == number]), started)
    started = time.perf_counter()
    report("full retrain", PIAGNN().fit(past, sessions={"min_item_clicks": 1}), started)
