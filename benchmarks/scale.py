"""Full sizes, on simulated files in the real formats: `python -m benchmarks.scale NAME`."""

import argparse
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import nextpick, run_pipeline, seconds, shortlist_recall
from benchmarks.simulated_files import write_netflix, write_yoochoose


def written(write: Callable, *arguments: object) -> None:
    """In a process of its own, as a child's peak memory starts from its parent's."""
    process = multiprocessing.get_context("spawn").Process(target=write, args=arguments)
    process.start()
    process.join()


def yoochoose(folder: Path) -> None:
    """Ingestion, cleaning and the split, at a tenth of the size too."""
    for clicks, protocols in ((3_300_000, ["default"]), (33_000_000, ["default", "yoochoose1_64"])):
        written(write_yoochoose, folder / "yoochoose-clicks.dat", clicks)
        for protocol in protocols:
            words = ["run", "--pipeline=piagnn", "--to-outputs=train_clicks", "--params"]
            print(
                f"{clicks:,} clicks, protocol={protocol}:",
                nextpick(*words, f"clicks=yoochoose-clicks.dat,protocol={protocol}", cwd=folder),
                flush=True,
            )


def netflix(folder: Path) -> None:
    """The whole larc pipeline."""
    written(write_netflix, folder / "netflix", 100_000_000)
    print("100,000,000 ratings:", run_pipeline("larc", "ratings=netflix,items=netflix", folder)[1])


def items(folder: Path) -> None:
    """A training step and one recommendation, by the size of the catalogue."""
    import numpy as np
    import pandas as pd

    from nextpick import PIAGNN
    from nextpick.sessions.data.log import make_pairs
    from nextpick.sessions.settings import piagnn_settings
    from nextpick.sessions.training.fitting import train

    rng, settings = np.random.default_rng(0), piagnn_settings("default", {"epochs": 1, "batch_size": 512})
    for count in (1_000, 43_000, 1_000_000):
        # Every item is clicked once, and then a skewed choice of them fills the log.
        clicked = rng.permutation(np.append(np.arange(count), (count * rng.random(500_000) ** 4).astype(int)))
        clicks = pd.DataFrame(
            {"session": np.arange(len(clicked)) // 7, "item": pd.Categorical(clicked.astype(str))}
        )
        pairs, nothing = make_pairs(clicks).sample(300 * 512, random_state=0), make_pairs(clicks[:0])
        state, curves = train((clicks, pairs), (clicks[:0], nothing), None, settings, 0)
        model, sessions = PIAGNN.of(state), clicked[:900].reshape(-1, 3)
        one = seconds(lambda n, model=model, sessions=sessions: model.recommend([sessions[n]]), 299)
        print(
            f"{count:,} items: a step {curves['seconds'][0] / 0.3:.1f} ms, "
            f"one recommendation {1e3 * one:.2f} ms",
            flush=True,
        )


def million(folder: Path) -> None:
    """A model of a million items with a second stage, saved as `million` for `benchmarks.http_load`."""
    import numpy as np
    import pandas as pd

    from nextpick import PIAGNN

    rng, count, shelf, length = np.random.default_rng(0), 1_000_000, 50, 5
    # Every item is clicked once. Then each session stays on one shelf, and a few shelves get most of them.
    shelves = rng.permutation(count // shelf)[(count // shelf * rng.random((200_000, 1)) ** 4).astype(int)]
    places = rng.integers(shelf, size=shelves.shape) + rng.integers(-1, 4, (len(shelves), length)).cumsum(
        axis=1
    )
    clicked = np.vstack(
        [rng.permutation(np.arange(count).reshape(-1, length)), shelves * shelf + places % shelf]
    )
    clicks = pd.DataFrame({"session": np.arange(clicked.size) // length, "item": clicked.ravel()})
    clicks["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(clicked.size), unit="s")
    model = PIAGNN(epochs=1, update_epochs=1).fit(clicks, sessions={"min_item_clicks": 1})
    model.save(folder / "million")
    asked = clicked[-300:, :3].tolist()
    print(
        f"{len(model.items):,} simulated items, rankers for {', '.join(model.state.rankers) or 'no job'}: "
        f"one recommendation {1e3 * seconds(lambda n: model.recommend([asked[n]]), 299):.2f} ms; "
        f"the shortlist keeps {shortlist_recall(model, asked[:100]):.2%} of the exact top 20"
    )


def sessions(folder: Path) -> None:
    """The whole piagnn pipeline on a log, on that log with a robot in it, and on ten times the log."""
    import pandas as pd

    from nextpick.sessions.data.simulator import simulate_clicks

    small = simulate_clicks(25_000, 6_000)[0].drop(columns="user")
    times = small["time"].median() + pd.to_timedelta(range(100_000), unit="s")
    robot = pd.DataFrame(
        {
            "session": "robot",
            "item": small["item"].sample(100_000, replace=True, random_state=0).array,
            "time": times,
        }
    )
    logs = {
        "small": small,
        "with a robot": pd.concat([small, robot]),
        "ten times": simulate_clicks(250_000, 6_000)[0].drop(columns="user"),
    }
    for label, log in logs.items():
        log.to_parquet(folder / "clicks.parquet")
        metrics, cost = run_pipeline("piagnn", "clicks=clicks.parquet,epochs=2,piagnn.batch_size=512", folder)
        print(
            f"{label}: {len(log):,} clicks, an epoch {metrics['epoch_seconds']:.1f} s, "
            f"Recall@20 {metrics['recall_at_20']:.1%}, {cost.seconds:.0f} s in all",
            flush=True,
        )


if __name__ == "__main__":
    benchmarks = {run.__name__: run for run in (yoochoose, netflix, items, million, sessions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=benchmarks)
    parser.add_argument("--keep", type=Path, help="An existing folder to work in, whose files then stay.")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        benchmarks[given.name](given.keep or Path(scratch))
