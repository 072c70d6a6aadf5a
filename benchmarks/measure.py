"""Stopwatches, and whole commands run as a user would run them."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

BIN = Path(sys.executable).parent


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, peak {self.gigabytes:.2f} GB"


def seconds(call: Callable[[int], object], repeats: int) -> float:
    """The median time of `call(n)`, after one call that compiles it."""
    times = []
    for n in range(repeats + 1):
        start = time.perf_counter()
        call(n)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def nextpick(*words: object, cwd: Path) -> Cost:
    """Wall time and peak memory of one command, start-up included."""
    start, log = time.perf_counter(), cwd / "command.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [BIN / "nextpick", *map(str, words)], cwd=cwd, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text()[-2000:])
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


def run_pipeline(name: str, params: str, cwd: Path) -> tuple[dict[str, float], Cost]:
    cost = nextpick("run", f"--pipeline={name}", "--params", params, cwd=cwd)
    return json.loads((cwd / "data/08_reporting" / name / "metrics.json").read_text()), cost


def recall_and_mrr(metrics: dict[str, float], prefix: str = "", suffix: str = "") -> str:
    return " / ".join(f"{100 * metrics[f'{prefix}{name}_at_20{suffix}']:.2f}" for name in ("recall", "mrr"))


def shortlist_recall(model: Any, sessions: list[list[str]]) -> float:
    """The share of the network's exact top 20 that its shortlist keeps among the usual 100."""
    import numpy as np

    from nextpick.sessions.queries import Query
    from nextpick.sessions.ranking.bags import Bags
    from nextpick.sessions.ranking.network import NetworkRanker

    network, kept = NetworkRanker(model.state), []
    prefixes, items = Query.of(model.state, sessions, None).prefixes, np.flatnonzero(network.known)
    for row in np.flatnonzero(prefixes.known_clicks(network.known)):
        prefix = prefixes[row : row + 1]
        opinion, nothing = network.read(prefix), Bags.of_ranges(prefix.items, prefix.first, prefix.first)
        exact = items[np.argpartition(opinion.scores(items[None])[0], -20)[-20:]]
        kept.append(np.isin(exact, opinion.best(100, network.known, nothing).items).mean())
    return float(np.mean(kept))
