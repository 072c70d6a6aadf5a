"""LARC's accuracy, speed and scaling.

python -m benchmarks.larc accuracy DATA    # DATA holds ml-100k, ml-1m-half and ml-1m
python -m benchmarks.larc speed DATA
python -m benchmarks.larc scale --users 24000 --items 17770 --per-user 210
python -m benchmarks.larc scale --users 100000 --items 1000000 --per-user 20
"""

import argparse
import resource
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import seconds
from nextpick import LARC
from nextpick.formats.items import read_items
from nextpick.formats.ratings import read_ratings
from nextpick.ratings.data.preparation import RatingData, clean_ratings, split_in_time
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.evaluation.lists import score_lists
from nextpick.ratings.evaluation.protocols import evaluate
from nextpick.ratings.settings import LARCSettings

DATA_SETS = {
    "ml-100k": ("u.data", "u.item"),
    "ml-1m-half": ("ratings.dat.gz", "movies.dat"),
    "ml-1m": ("ratings.parquet", "../ml-1m-half/movies.dat"),
}
VARIANTS = {
    "default": {},
    "default, levels=2": {"levels": 2},
    "default, split=global": {"split": "global"},
    "paper": {"recipe": "paper"},
    "paper, levels=2": {"recipe": "paper", "levels": 2},
}
SHOWN = r"^(\w*precision_at_10|recall_at_10|\w*rmse|mae|\w*distance|\w*margin|\w*lead_\w*|a|b)$"


def cleaned(ratings: Path | pd.DataFrame, items: Path | pd.DataFrame) -> RatingData:
    frame, provenance = read_ratings(ratings)
    return clean_ratings(frame, read_items(items)[0], LARCSettings(), provenance)[0]


def real_data(folder: Path, name: str) -> RatingData:
    return cleaned(*(folder / name / file for file in DATA_SETS[name]))


def accuracy(folder: Path) -> None:
    for name in (name for name in DATA_SETS if (folder / name).is_dir()):
        data, results = real_data(folder, name), {}
        for variant, options in VARIANTS.items():
            model = LARC(**options)
            train, test = split_in_time(data, model.settings)
            results[variant] = evaluate(model.fit_cleaned(train), test).metrics
        train, test = split_in_time(data, LARCSettings(split="global"))
        results["default, tested at one moment"] = evaluate(LARC().fit_cleaned(train), test).metrics
        print(f"\n{name}\n{pd.DataFrame(results).filter(regex=SHOWN, axis=0).round(4).to_string()}")


def speed(folder: Path) -> None:
    train, test = split_in_time(real_data(folder, "ml-100k"), LARCSettings())
    everyone = np.arange(test.n_users)
    repeats = seconds(lambda _: score_lists(LARC("paper").fit_cleaned(train), everyone, test), 3)
    print(f"paper recipe, fit and 20 repeats under both protocols: {repeats:.2f} s (target 5)")

    model = LARC().fit_cleaned(train)
    rng = np.random.default_rng(0)
    stream = pd.DataFrame(
        {
            "user": pd.Categorical.from_codes(
                rng.integers(len(train.users), size=5_000_000), train.users.ids
            ),
            "item": pd.Categorical.from_codes(
                rng.integers(len(model.items), size=5_000_000), model.items.ids
            ),
            "rating": rng.integers(1, 6, 5_000_000),
        }
    )
    users, items, ratings = (stream[column].head(5001).tolist() for column in stream)
    observing = seconds(lambda n: model.observe(users[n], items[n], ratings[n]), 5000)
    print(f"observe: {1e6 * observing:.1f} us (target 50)")
    print(f"recommend: {1e3 * seconds(lambda n: model.recommend([users[n]]), 2000):.3f} ms (target 1)")
    for kind, columns in {
        "categorical columns": [stream[column] for column in stream],
        "text columns": [stream["user"].astype("str"), stream["item"].astype("str"), stream["rating"]],
        "Python lists": [stream[column].tolist() for column in stream],
    }.items():
        taken = seconds(lambda _, columns=columns: LARC.from_file(model.to_file()).replay(*columns), 3)
        print(f"replay of {kind}: {len(stream) / taken / 1e6:.1f} million ratings a second (target 5)")


def scale(n_users: int, n_items: int, per_user: int, tested: int) -> None:
    """The pipeline's computing steps on simulated ratings, without its files and MLflow."""
    LARC().fit(*simulated_ratings())
    ratings, items = simulated_ratings(n_users, n_items, per_user)
    print(f"{len(ratings):,} simulated ratings, {n_users:,} users, {n_items:,} items")

    def timed(label: str, call: Callable, *arguments: object) -> object:
        start = time.perf_counter()
        result = call(*arguments)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{label}: {time.perf_counter() - start:.1f} s, peak so far {peak:.2f} GB")
        return result

    data = timed("read and clean", cleaned, ratings, items)
    train, test = split_in_time(data, LARCSettings())
    timed("evaluate", evaluate, timed("fit", LARC(evaluation_users=tested).fit_cleaned, train), test)
    model = timed("fit on all ratings", LARC().fit_cleaned, data)
    print(f"recommend: {1e3 * seconds(lambda n: model.recommend([n + 1]), 300):.3f} ms")
    timed(f"lists for all {n_users:,} users", model.recommend, data.users.ids)
    with TemporaryDirectory() as folder:
        timed("save", model.save, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for command in (accuracy, speed):
        on_real_data = commands.add_parser(command.__name__)
        on_real_data.add_argument("folder", type=Path)
        on_real_data.set_defaults(command=command)
    sizes = commands.add_parser("scale")
    sizes.add_argument("--users", dest="n_users", type=int, default=24_000)
    sizes.add_argument("--items", dest="n_items", type=int, default=17_770)
    sizes.add_argument("--per-user", type=int, default=210)
    sizes.add_argument("--tested", type=int, default=10_000, help="how many users to evaluate")
    sizes.set_defaults(command=scale)
    arguments = vars(parser.parse_args())
    arguments.pop("command")(**arguments)
