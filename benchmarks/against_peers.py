"""nextpick beside RecBole's SR-GNN and Surprise's SVD, in one run: `make bench DATA=FOLDER`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import nextpick
from benchmarks.http_load import http_load
from benchmarks.measure import recall_and_mrr, run_pipeline, seconds
from nextpick.formats.clicks import read_clicks
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.ranking.path import Ranker, Request

HERE = Path(__file__).parent


def peer(script: str, path: Path) -> dict[str, float]:
    words = [HERE / ".peers/bin/python", HERE / "peers" / script, path]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout.splitlines()[-1])


def held_out_sessions(clicks: Path) -> list[list[str]]:
    table = read_clicks(clicks)[0].query("test")
    items = table["item"].tolist()
    return [items[first:target] for first, target in make_pairs(table).to_numpy()]


def variant(model: nextpick.PIAGNN, bfloat16: bool, second_stage: bool) -> nextpick.PIAGNN:
    settings = model.settings.model_copy(update={"bfloat16": bfloat16})
    return model.of(
        replace(model.state, settings=settings, rankers=model.state.rankers if second_stage else {})
    )


def shortlist_recall(model: nextpick.PIAGNN, sessions: list[list[str]]) -> float:
    """The share of the network's exact top 20 that its shortlist keeps."""
    ranker, found = Ranker(model.state).without_rankers(), []
    for start in range(0, len(sessions), 250):
        prefixes = model._prefixes(sessions[start : start + 250], None)
        prefixes = prefixes[prefixes.known_clicks() > 0]
        with torch.inference_mode():
            intent = ranker.first.intent(prefixes)
            exact = intent.all_scores(ranker.first.table, intent.graphs.items).topk(20).indices.numpy()
        found.append(
            (exact[:, :, None] == ranker.rank(prefixes, 20, Request("next")).items[:, None]).any(axis=2)
        )
    return float(np.concatenate(found).mean())


def training(clicks: Path, epoch: float, folder: Path) -> None:
    run_pipeline("piagnn", "epochs=1", folder)  # compiles the kernels, which happens once for each install
    for label, params in (
        ("without bfloat16, epochs=2", ",epochs=2,piagnn.bfloat16=false"),
        ("epochs=2", ",epochs=2"),
        ("default", ""),
    ):
        metrics, cost = run_pipeline("piagnn", f"clicks={clicks}{params}", folder)
        # Our epoch leaves out the validation pairs, and RecBole's does not.
        ours = (
            metrics["epoch_seconds"]
            * metrics["train_pairs"]
            / (metrics["train_pairs"] - metrics["validation_pairs"])
        )
        print(
            f"{label}: {recall_and_mrr(metrics)}; an epoch of all pairs {ours:.1f} s, "
            f"{epoch / ours:.1f} times faster;"
        )
        print(f"  whole pipeline {cost}, {cost.seconds / epoch:.2f} of one RecBole epoch")


def recommending(clicks: Path, recbole: dict[str, float], folder: Path) -> None:
    saved, sessions = folder / "data/06_models/piagnn", held_out_sessions(clicks)
    model, spread = nextpick.load(saved), sessions[::20]
    for bfloat16, second_stage in ((True, True), (True, False), (False, True), (False, False)):
        timed = variant(model, bfloat16, second_stage)
        rate = len(sessions) / seconds(lambda _, timed=timed: timed.recommend(sessions), 1)
        one = 1e3 * seconds(lambda n, timed=timed: timed.recommend([spread[n]]), 2_000)
        print(
            f"{bfloat16=}, {second_stage=}: {rate:,.0f} sessions a second, "
            f"{rate / recbole['sessions_per_second']:.1f} times as many; "
            f"one session {one:.2f} ms, {one / recbole['one_session_ms']:.2f} of its forward pass"
        )
    print(f"the shortlist keeps {shortlist_recall(model, spread):.3%} of the exact top 20")
    print(http_load(saved))


def ratings(folder: Path) -> None:
    surprise, model = peer("surprise_svd.py", folder / "u.data"), nextpick.LARC()
    ours = {
        "fit_seconds": seconds(lambda _: model.fit(folder / "u.data", folder / "u.item"), 3),
        "one_list_seconds": seconds(lambda _: model.recommend(["196"]), 500),
    }
    for name, taken in ours.items():
        print(
            f"LARC {name}: {taken:.4f}; Surprise's SVD {surprise[name]:.4f}; "
            f"{surprise[name] / taken:.1f} times as fast"
        )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    data = Path(sys.argv[1]).resolve()
    if not (data / "diginetica").is_dir():
        sys.exit("Give DATA=FOLDER, a folder that holds diginetica/ (SR-GNN's pickles) and ml-100k/.")
    recbole = peer("recbole_srgnn.py", data / "diginetica")
    print("RecBole's SR-GNN:", {name: round(value, 2) for name, value in recbole.items()})
    with TemporaryDirectory() as scratch:
        training(data / "diginetica", recbole["epoch_seconds"], Path(scratch))
        recommending(data / "diginetica", recbole, Path(scratch))
    ratings(data / "ml-100k")
