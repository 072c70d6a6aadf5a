"""GC-MC and SCoR beside their published RMSE, on random splits of MovieLens 100K.

python -m benchmarks.larc_baselines DATA    # DATA holds ml-100k, with u1.base and u1.test
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from nextpick import LARC
from nextpick.ratings.baselines.gc_mc import GCMC
from nextpick.ratings.scoring.validation import rating_errors

PUBLISHED = {"GC-MC": 0.910, "SCoR": 0.875}  # as LARC's paper quotes them


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", names=["user", "item", "rating", "time"])


def score(label: str, model: LARC, train: pd.DataFrame, test: pd.DataFrame, items: Path) -> None:
    predicted = model.fit(train, items).predict(test["user"], test["item"])
    rmse, mae = rating_errors(predicted, test["rating"].to_numpy())
    published = f" (published {PUBLISHED[model.baseline]:.3f})" if model.baseline in PUBLISHED else ""
    print(
        f"{model.baseline}, {label}: RMSE {rmse:.3f}{published}, MAE {mae:.3f} {model.fitted.scorer.chosen}"
    )


def check(folder: Path) -> None:
    everything, items = read(folder / "u.data"), folder / "u.item"
    tenth = everything.sample(frac=0.1, random_state=0)
    u1 = read(folder / "u1.base"), read(folder / "u1.test")
    with patch.object(GCMC, "grid", {"epochs": (1000,)}):
        score("u1, its authors' 1,000 epochs", LARC(model="GC-MC", validation_users=1), *u1, items)
    score("u1", LARC(model="GC-MC"), *u1, items)
    for name in ("SCoR", "Biased MF"):  # the second shows how hard each split is
        score("u1", LARC(model=name), *u1, items)
        score("random 90/10", LARC(model=name), everything.drop(tenth.index), tenth, items)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    check(parser.parse_args().folder / "ml-100k")
