"""What categories do for items that were never clicked: `python -m benchmarks.new_items ESHOP_CSV`.

A seeded tenth of the e-shop's items is removed from training, and left in the test period.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.measure import recall_and_mrr
from nextpick import PIAGNN
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.evaluation.metrics import accuracy, evaluate

ITEM, SESSION = "page 2 (clothing model)", "session ID"
ATTRIBUTES = ["page 1 (main category)", "colour", "page"]

if __name__ == "__main__":
    shop = pd.read_csv(sys.argv[1], sep=";")
    items = shop.groupby(ITEM)[ATTRIBUTES].first()
    labels = items.apply(lambda row: [f"{name[:6]} {value}" for name, value in row.items()], axis=1)
    table = labels.rename("categories").rename_axis("item").reset_index()
    clicks = pd.DataFrame({"session": shop[SESSION], "item": shop[ITEM]})
    is_new = clicks["item"].isin(table["item"].sample(frac=0.1, random_state=0)).to_numpy()
    in_test = (clicks["session"] > clicks["session"].quantile(0.9)).to_numpy()
    test, new_in_test = clicks[in_test].reset_index(drop=True), is_new[in_test]
    pairs = make_pairs(test)
    target, last = new_in_test[pairs["target"]], new_in_test[pairs["target"] - 1]
    slices = {
        "the target is new": target,
        "only the last click is new": last & ~target,
        "neither": ~last & ~target,
        "all": np.ones_like(last),
    }
    for label, given in (("with categories", table), ("without", None)):
        ranks = evaluate(PIAGNN().fit(clicks[~in_test & ~is_new], given).state, test, pairs)[0]["rank"]
        for name, chosen in slices.items():
            print(
                f"{label}; {name} ({chosen.sum():,} pairs): {recall_and_mrr(accuracy(ranks[chosen]))}",
                flush=True,
            )
