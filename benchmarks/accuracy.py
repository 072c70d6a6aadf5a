"""A comparison's accuracy over seeds: the mean and standard deviation, in percent.

python -m benchmarks.accuracy DATA/diginetica --seeds 3 --models piagnn+piagnn-i
python -m benchmarks.accuracy DATA/ml-1m --models piagnn --protocol last_item
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measure import nextpick


def over_seeds(tables: list[pd.DataFrame]) -> pd.DataFrame:
    shares = pd.concat(tables).filter(regex="(recall|mrr)_at_20(_supported)?$|(hr|ndcg)_at_10$")
    return (100 * shares).groupby("model", sort=False).agg(["mean", "std"]).T.unstack().round(2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clicks", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", default="piagnn+piagnn-i")
    parser.add_argument("--protocol", default="default")
    arguments, tables = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        for seed in range(arguments.seeds):
            params = f"clicks={arguments.clicks.resolve()},seed={seed},models={arguments.models}"
            params += f",protocol={arguments.protocol}"
            nextpick("run", "--pipeline=piagnn_comparison", "--params", params, cwd=Path(scratch))
            table = Path(scratch) / "data/08_reporting/piagnn_comparison/comparison.csv"
            tables.append(pd.read_csv(table, index_col="model"))
    print(over_seeds(tables).to_string())
