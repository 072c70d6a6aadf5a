"""Every speed target beside what this machine gives, in one run: `make bench DATA=FOLDER`.

FOLDER holds diginetica/ (SR-GNN's pickles), ml-100k/ and ml-1m/. The peers are RecBole's SR-GNN and
Surprise's SVD.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nextpick
from benchmarks import measure
from benchmarks.http_load import http_load
from benchmarks.measure import recall_and_mrr, run_pipeline, seconds, shortlist_recall
from nextpick.formats.clicks import read_clicks
from nextpick.sessions.data.log import make_pairs

HERE = Path(__file__).parent
PARTS = ("diginetica", "ml-1m", "ml-100k")


def peer(script: str, path: Path) -> dict[str, float]:
    words = [HERE / ".peers/bin/python", HERE / "peers" / script, path]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout.splitlines()[-1])


def row(job: str, measured: str, target: str = "") -> None:
    print(f"| {job} | {measured} | {target} |", flush=True)


def held_out_sessions(clicks: Path) -> list[list[str]]:
    table = read_clicks(clicks)[0].query("test")
    items = table["item"].tolist()
    return [items[first:target] for first, target in make_pairs(table)[["first", "target"]].to_numpy()]


def training(clicks: Path, their_epoch: float, folder: Path) -> None:
    run_pipeline("piagnn", "epochs=1", folder)  # compiles the kernels, which happens once for each install
    metrics, cost = run_pipeline("piagnn", f"clicks={clicks}", folder)
    # Our epoch leaves out the validation pairs, and RecBole's does not.
    pairs = metrics["train_pairs"]
    epoch = metrics["epoch_seconds"] * pairs / (pairs - metrics["validation_pairs"])
    row("One epoch", f"{epoch:.1f} s, {their_epoch / epoch:.1f} times faster", "30 times")
    row("The whole pipeline", f"{cost}, {cost.seconds / their_epoch:.2f} of its epoch", "0.22")
    row("Recall@20 / MRR@20", recall_and_mrr(metrics))


def recommending(clicks: Path, recbole: dict[str, float], saved: Path) -> None:
    model, sessions = nextpick.load(saved), held_out_sessions(clicks)
    spread = sessions[::20]
    for label, exclude_seen in (("repeats included, as RecBole's", False), ("seen items left out", True)):

        def lists(asked: list[list[str]], exclude_seen: bool = exclude_seen) -> object:
            return model.recommend(asked, exclude_seen=exclude_seen)

        rate = len(sessions) / seconds(lambda _: lists(sessions), 1)
        times = rate / recbole["sessions_per_second"]
        row(f"Batch `recommend`, {label}", f"{rate:,.0f} a second, {times:.1f} times as many", "5 times")
        one = 1e3 * seconds(lambda n: lists([spread[n]]), 2_000)
        share = one / recbole["one_session_ms"]
        row(f"One session, {label}", f"{one:.2f} ms, {share:.2f} of its forward pass", "0.2")
    row("The exact top 20 that the shortlist keeps", f"{shortlist_recall(model, spread[::3]):.3%}")
    row("HTTP", http_load(saved, seconds=10), "2,000 a second, p99 under 7 ms")
    command = seconds(lambda _: measure.nextpick("recommend", saved, *spread[1], cwd=saved.parent), 5)
    row("`nextpick recommend`, from start to answer", f"{command:.2f} s", "0.8 s")


def diginetica(clicks: Path) -> None:
    recbole = peer("recbole_srgnn.py", clicks)
    row("RecBole's SR-GNN", ", ".join(f"{name} {value:,.2f}" for name, value in recbole.items()))
    with TemporaryDirectory() as scratch:
        training(clicks, recbole["epoch_seconds"], Path(scratch))
        recommending(clicks, recbole, Path(scratch) / "data/06_models/piagnn")


def whole_histories(folder: Path) -> None:
    ratings = read_clicks(folder)[0]
    histories = ratings[["user", "item"]].rename(columns={"user": "session"})
    cpu, wall = time.process_time(), time.perf_counter()
    nextpick.PIAGNN().fit(histories)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    row("ML-1M as whole histories, `fit`", f"{cpu:.0f} s of CPU, in {wall:.0f} s", "263 s of CPU")


def ratings(folder: Path) -> None:
    surprise, model = peer("surprise_svd.py", folder / "u.data"), nextpick.LARC()
    fit = seconds(lambda _: model.fit(folder / "u.data", folder / "u.item"), 3)
    times = surprise["fit_seconds"] / fit
    row("LARC's fit on ML-100K", f"{fit:.2f} s, {times:.2f} times as fast as Surprise", "above 1")
    one = seconds(lambda _: model.recommend(["196"]), 500)
    row(
        "LARC's list for one user",
        f"{1e3 * one:.2f} ms, {surprise['one_list_seconds'] / one:.1f} times as fast",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS)
    given = parser.parse_args()
    chosen = [given.only] if given.only else PARTS
    if missing := [name for name in chosen if not (given.data / name).is_dir()]:
        parser.error(f"{given.data} has no folder {missing[0]}. Give DATA=FOLDER.")
    print("| Job | Measured | Target |\n|---|---|---|")
    for name in chosen:
        dict(zip(PARTS, (diginetica, whole_histories, ratings), strict=True))[name](
            given.data.resolve() / name
        )
