"""A shop's jobs on public data, through the public calls: `python -m benchmarks.slots NAME DATA`.

With `--validate`, everything moves one period earlier and the test period is never read.
Settings are chosen there.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from nextpick import PIAGNN
from nextpick.core.intervals import estimate
from nextpick.reporting.wording import span


def lists_of(frame, count):
    lists = frame.groupby("session")["item"].agg(list)
    return [lists.get(number, []) for number in range(count)]


def found(lists, answers):
    """Each list's share of right items."""
    return np.array([len(set(items) & set(right)) for items, right in zip(lists, answers, strict=True)])


def reciprocal_ranks(lists, answers):
    return np.array(
        [
            1 / (items.index(right) + 1) if right in items else 0
            for items, right in zip(lists, answers, strict=True)
        ]
    )


def show(name, ours, rule=None, sessions=None):
    """`sessions` is needed where one of them has several lists."""
    lead = ""
    if rule is not None:
        lead = f"; the rule {100 * rule.mean():.2f}, lead {span(estimate(ours, sessions, minus=rule))}"
    print(f"{name} ({len(ours):,} lists): {100 * ours.mean():.2f}{lead}", flush=True)


def split(events, cut, length, validate):
    cut, length = pd.Timestamp(cut), pd.Timedelta(days=length)
    if validate:
        events, cut = events[events["time"] < cut], cut - length
    return events[events["time"] < cut], events[events["time"] >= cut]


def retail_data(data, validate):
    names = {"InvoiceNo": "session", "StockCode": "item", "CustomerID": "user", "InvoiceDate": "time"}
    lines = pd.read_csv(
        data / "online-retail/online_retail.csv.gz",
        parse_dates=["InvoiceDate"],
        dtype={"CustomerID": "Int64"},
    )
    lines = lines[lines["CustomerID"].notna() & (lines["Quantity"] > 0)].rename(columns=names)[
        list(names.values())
    ]
    return *split(
        lines.drop_duplicates(["session", "item"]).astype({"user": "str"}), "2011-11-10", 30, validate
    ), None


def retail(model, train, test):
    invoices = test.groupby("session", sort=False).agg(user=("user", "first"), items=("item", list))
    firsts = invoices[invoices["user"].isin(train["user"])].drop_duplicates("user")
    users, empty = firsts["user"].tolist(), [[]] * len(firsts)
    counts = train.groupby(["user", "item"]).size().reset_index(name="n")
    lately = train["item"][(train["time"].max() - train["time"]).dt.days < 30].value_counts()
    counts["n"] += counts["item"].map(lately).fillna(0) / len(train)  # breaks ties
    popular = lately.index[:20].tolist()
    favourites = (
        counts.sort_values("n", ascending=False)
        .groupby("user")["item"]
        .agg(lambda items: list(dict.fromkeys([*items, *popular]))[:10])
    )
    ours = found(lists_of(model.recommend(empty, 10, users), len(users)), firsts["items"])
    show("Home page, Precision@10", ours / 10, found(favourites[users], firsts["items"]) / 10)
    new = model.recommend(empty, 10, users, exclude_history=True)
    show("New to them, Precision@10", found(lists_of(new, len(users)), firsts["items"]) / 10)
    rng, baskets = np.random.default_rng(0), invoices[invoices["items"].str.len().between(3, 30)]
    # Each basket hides five items in turn, so that the figure depends little on the draw.
    shuffled = [rng.permutation(items).tolist() for items in baskets["items"] for _ in range(5)]
    lists = model.complete([items[1:] for items in shuffled], 10, baskets["user"].repeat(5))
    show("Basket, Hit@10", found(lists_of(lists, len(shuffled)), [items[:1] for items in shuffled]))


def rocket_data(data, validate):
    events = pd.read_parquet(data / "retailrocket-buyers/events.parquet")
    kinds = {"view": "click", "addtocart": "cart", "transaction": "purchase"}
    events = pd.DataFrame(
        {
            "user": events["visitorid"].astype(str),
            "item": events["itemid"].astype(str),
            "time": pd.to_datetime(events["timestamp"], unit="s"),
            "event": events["event"].map(kinds),
        }
    ).sort_values(["user", "time"], kind="stable")
    opens = (events["user"] != events["user"].shift()) | (events["time"].diff() > pd.Timedelta(minutes=30))
    events["session"] = opens.cumsum()
    train, test = split(events, "2015-08-20", 29, validate)
    return train, test[~test["session"].isin(train["session"])], None


def rocket(model, train, test):
    for goal in ("cart", "purchase"):
        cases = []
        for name, session in test.groupby("session"):
            items, kinds = session["item"].tolist(), session["event"].tolist()
            for at in range(1, len(items)):
                if kinds[at] == goal and (goal == "cart" or kinds[at - 1] != goal):
                    cases.append((items[:at], kinds[:at], session["user"].iloc[0], items[at], name))
        sessions, events, users, answers, names = zip(*cases, strict=True)
        lists = model.recommend(sessions, 20, users, events=events, goal=goal, exclude_seen=False)
        rule = [_own_items(goal, *case[:2]) for case in cases]
        show(
            f"Next {goal}, MRR@20",
            *(reciprocal_ranks(part, answers) for part in (lists_of(lists, len(cases)), rule)),
            names,
        )


def _own_items(goal, items, kinds):
    events = list(zip(items, kinds, strict=True))[::-1]
    done = {item for item, kind in events if kind in (goal, "purchase")}
    leading = [item for item, kind in events if kind == "cart"]
    return [item for item in dict.fromkeys(leading + items[::-1]) if item not in done][:20]


def beauty_data(data, validate):
    """Each user's history is one session, whose last item is the test. A tenth of the items is held out."""
    events = pd.read_parquet(data / "amazon-beauty/events.parquet").sample(frac=1, random_state=0)
    events = events.sort_values(["user_id", "timestamp"], kind="stable")  # a day's reviews are sorted by id
    events = events.rename(columns={"user_id": "session", "item_id": "item"})[["session", "item"]].astype(str)
    items = pd.read_parquet(data / "amazon-beauty/items.parquet").astype({"item_id": "str"})
    from_end = events.groupby("session", sort=False).cumcount(ascending=False) - validate
    held_out = events["item"].isin(items["item_id"].sample(frac=0.1, random_state=int(validate)))
    return events[(from_end > 0) & ~held_out], events[from_end >= 0].assign(is_new=held_out), items


def beauty(model, train, test, items=None):
    histories = test.groupby("session").agg(items=("item", list), is_new=("is_new", "last"))
    sessions, answers = histories["items"].str[:-1].tolist(), histories["items"].str[-1:].tolist()
    hits, is_new = (
        found(lists_of(model.recommend(sessions, 20), len(sessions)), answers),
        histories["is_new"].to_numpy(),
    )
    show("Recall@20 on the other items", hits[~is_new])
    if items is not None:
        chosen = np.flatnonzero(is_new)
        for fading in (0, 0.5, 0.8, 1):
            rule = found(
                _nearest_titles(items, [sessions[n] for n in chosen], fading), [answers[n] for n in chosen]
            )
            show(f"Recall@20 on new items (the rule's clicks fade by {fading})", hits[is_new], rule)


def _nearest_titles(items, sessions, fading):
    words = items["title"].str.lower().str.findall(r"\w\w+").explode().dropna()
    codes = pd.factorize(words)[0]
    counts = sparse.csr_array((np.ones(len(words)), (words.index, codes)), (len(items), codes.max() + 1))
    weighted = counts.multiply(np.log((1 + len(items)) / (1 + (counts > 0).sum(axis=0))) + 1).tocsr()
    vectors = weighted.multiply(1 / np.sqrt(weighted.power(2).sum(axis=1)).clip(min=1e-9)[:, None]).tocsr()
    ids = pd.Index(items["item_id"])
    for session in sessions:
        own = ids.get_indexer(session)
        scores = vectors @ (fading ** np.arange(len(own))[::-1] @ vectors[own])
        scores[own] = -1
        yield ids[np.argsort(-scores)[:20]]


BENCHMARKS = {
    "retail": (retail_data, retail),
    "rocket": (rocket_data, rocket),
    "beauty": (beauty_data, beauty),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", help="A folder for the model.")
    given = parser.parse_args()
    read, score = BENCHMARKS[given.name]
    train, test, table = read(given.data, given.validate)
    if table is not None:
        model = PIAGNN(seed=given.seed).fit(train, table)
        print("With titles. New items are lifted by", model.state.rankers["new"].plan.cold_lift)
        score(model, train, test, table)
        print("Without")
    model = PIAGNN(seed=given.seed).fit(train)
    score(model, train, test)
    if given.save:
        model.save(given.save)
