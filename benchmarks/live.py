"""Live learning on public data, through the public calls: `python -m benchmarks.live NAME DATA`.

The later period is replayed in steps. Each click of a step is predicted from its session so far, with seen
items left out, and then the step is observed. With `--validate`, the test period is never read.
"""

import argparse
import copy
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.slots import lists_of, reciprocal_ranks, split
from nextpick import PIAGNN
from nextpick.core.intervals import estimate
from nextpick.formats.clicks import read_clicks

K = 20


def news(data, validate):
    names = {
        "user_id": "user",
        "session_id": "session",
        "click_article_id": "item",
        "click_timestamp": "time",
    }
    clicks = pd.concat(map(pd.read_parquet, sorted((data / "globo").glob("*.parquet")))).rename(columns=names)
    clicks = clicks[clicks["user"] % 4 == 0].astype({"item": "str"})
    clicks["time"] = pd.to_datetime(clicks["time"], unit="ms")
    clicks = clicks[clicks["time"] - clicks.groupby("session")["time"].transform("min") <= pd.Timedelta("1h")]
    clicks = clicks[clicks["time"] < "2017-10-05"].sort_values("time", kind="stable")
    return *split(clicks, "2017-10-04", 1, validate), "5min"


def shop(data, validate):
    """The views of RetailRocket's week, whose last day is the test. Each visitor is one session."""
    events = read_clicks(data / "retailrocket-week")[0]
    clicks = events[events["event"] == "click"].drop(columns="event").astype({"item": "str"})
    clicks = clicks.assign(session=clicks.pop("user").astype("str"))
    cut = clicks["time"].max() - pd.Timedelta(days=1)
    return *split(clicks.sort_values("time", kind="stable"), cut, 1, validate), "5min"


def clothes(data, validate):
    """The e-shop's last two weeks. Its times are days, so a step is 200 clicks."""
    clicks = read_clicks(data / "eshop")[0][["session", "item", "time"]].astype(
        {"item": "str", "session": "str"}
    )
    return *split(clicks, clicks["time"].max() - pd.Timedelta(days=13), 14, validate), 200


class CountingRule:
    """Popularity with a half-life of 15 minutes, times what followed the last click in the last hours."""

    def __init__(self):
        self.heat, self.follows, self.last, self.now = Counter(), defaultdict(Counter), {}, None

    def observe(self, clicks):
        for session, item, time in clicks[["session", "item", "time"]].itertuples(index=False):
            self.now = self.now or time
            minutes = (time - self.now).total_seconds() / 60
            self.heat[item] += 2 ** (minutes / 15)
            if session in self.last:
                self.follows[self.last[session]][item] += 2 ** (minutes / 60)
            self.last[session], self.minutes = item, minutes

    def lists(self, sessions):
        popular, fading = self.heat.most_common(300), 2 ** (-self.minutes / 60)
        for session in sessions:
            follows = self.follows[session[-1]]
            scores = {item: heat**0.5 * (0.3 + fading * follows[item]) for item, heat in popular}
            yield [item for item in sorted(scores, key=scores.get, reverse=True) if item not in session][:K]


def replay(model, earlier, later, step, with_users=False):
    """For each predicted click, its session and its reciprocal rank under each method."""
    frozen, rule, so_far, rows = copy.deepcopy(model), CountingRule(), defaultdict(list), []
    if isinstance(step, str):
        rule.observe(earlier[earlier["time"] > earlier["time"].max() - pd.Timedelta("12h")])
    for session, item in earlier[earlier["session"].isin(later["session"])][["session", "item"]].to_numpy():
        so_far[session].append(item)
    steps = later["time"].dt.floor(step) if isinstance(step, str) else np.arange(len(later)) // step
    for _, clicks in later.groupby(steps):
        asked = []
        for click in clicks.itertuples():
            if so_far[click.session]:
                asked.append(
                    (click.session, getattr(click, "user", None), so_far[click.session][:], click.item)
                )
            so_far[click.session].append(click.item)
        if asked:
            names, users, sessions, answers = zip(*asked, strict=True)
            lists = {
                "live": lists_of(model.recommend(sessions, K), len(asked)),
                "not observing": lists_of(frozen.recommend(sessions, K), len(asked)),
            }
            if with_users:
                lists["live, with user ids"] = lists_of(model.recommend(sessions, K, users), len(asked))
            if isinstance(step, str):
                lists["the counting rule"] = list(rule.lists(sessions))
            ranks = {name: reciprocal_ranks(listed, answers) for name, listed in lists.items()}
            rows.append(pd.DataFrame({"session": names, **ranks}))
        model.observe(clicks)
        if isinstance(step, str):
            rule.observe(clicks)
    return pd.concat(rows)


def show(ranks):
    print(f"{len(ranks):,} clicks. Recall@20 / MRR@20, and how far live leads, with 95% intervals")
    for name in ranks.columns.drop("session"):
        pairs = (ranks["live"] > 0, ranks[name] > 0), (ranks["live"], ranks[name])
        leads = [estimate(ours, ranks["session"], minus=theirs) for ours, theirs in pairs]
        figures = " / ".join(f"{100 * theirs.mean():.2f}" for _, theirs in pairs)
        print(
            f"{name}: {figures};",
            " / ".join(f"{100 * lead.mean:+.2f} ± {100 * lead.margin:.2f}" for lead in leads),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["news", "shop", "clothes"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder in which to save the fitted model")
    arguments = parser.parse_args()
    earlier, later, step = globals()[arguments.name](arguments.data, arguments.validate)
    model = PIAGNN().fit(earlier)
    if arguments.keep:
        model.save(arguments.keep)
    show(replay(model, earlier, later, step, "user" in later))
