"""The lists that a shop shows today, as one more method to mark."""

import math

import numpy as np
import pandas as pd

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.evaluation.jobs import Exam
from nextpick.sessions.evaluation.rules import fixed_lists
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.jobs import JOBS
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker

_OWNER = {"new": "page", "basket": "page", "home": "user", "home_new": "user"}
_MOST_READ = 300  # of the items that a basket's pages list between them


def lists_for(job: str, shown: pd.DataFrame) -> pd.DataFrame:
    """The rows of `read_shown_lists` that do this job, as `owner`, `item` and `place`."""
    if job not in _OWNER:
        return shown[:0].assign(owner="")
    owners = shown[_OWNER[job]]
    return shown.assign(owner=owners)[owners.notna() | (shown["page"].isna() & shown["user"].isna())]


def usual_length(job: str, lists: pd.DataFrame) -> int:
    """A short list cannot be judged against a long one, so both are cut to this."""
    return min(math.ceil(lists.groupby("owner", dropna=False).size().median()), JOBS[job].k)


class ShownMethod:
    """A session gets its last item's list, and a basket all of its items' lists in turn.

    A request that has no list gets everyone's, if there is one. Seen items are dropped, as a model's are.
    """

    def __init__(self, lists: pd.DataFrame, exam: Exam, ranker: Ranker, events: pd.DataFrame) -> None:
        self._job, self._ranker, state = exam.job, ranker, ranker.state
        in_period = pd.Series(exam.examples.items, events["item"].astype("str"))
        in_period = in_period[~in_period.index.duplicated()]

        def numbers(ids: pd.Series) -> np.ndarray:
            return (
                ids.map(in_period).fillna(pd.Series(state.catalogue.ids.encode(ids), ids.index)).to_numpy(int)
            )

        # An item that the log never names is no right answer, and still takes its place.
        items, outside = numbers(lists["item"]), max(len(state.catalogue), in_period.max() + 1)
        items = np.where(items == UNKNOWN, outside + pd.factorize(lists["item"])[0], items)
        owners = numbers(lists["owner"]) if _OWNER[exam.job] == "page" else state.users.encode(lists["owner"])
        table = pd.DataFrame({"owner": owners, "item": items, "place": lists["place"].to_numpy()})
        self._own, self._general = table[owners != UNKNOWN], table[lists["owner"].isna().to_numpy()]

    def __call__(self, prefixes: Prefixes, k: int) -> Lists:
        return fixed_lists(
            self._ranker, self._job, lambda batch, _: self._listed(batch.prefixes), prefixes, k
        )

    def has_list(self, prefixes: Prefixes) -> np.ndarray:
        asked = self._asked(prefixes)
        covered = np.bincount(asked["request"], asked["owner"].isin(self._own["owner"]), len(prefixes))
        return (covered > 0) | (len(self._general) > 0)

    def _asked(self, prefixes: Prefixes) -> pd.DataFrame:
        if _OWNER[self._job] == "user":
            return pd.DataFrame({"request": np.arange(len(prefixes)), "owner": prefixes.users})
        first = prefixes.first if self._job == "basket" else prefixes.stop - 1
        pages = Bags.of_ranges(prefixes.seen, first, prefixes.stop)
        return pd.DataFrame({"request": pages.owners, "owner": pages.items})

    def _listed(self, prefixes: Prefixes) -> np.ndarray:
        own = self._asked(prefixes).merge(self._own, on="owner")
        lacking = pd.DataFrame({"request": np.setdiff1d(np.arange(len(prefixes)), own["request"])})
        rows = pd.concat([own, lacking.merge(self._general, how="cross")])
        rows = rows.sort_values(["request", "place"], kind="stable").groupby("request").head(_MOST_READ)
        offsets = np.searchsorted(rows["request"], np.arange(len(prefixes) + 1))
        return Bags.of_ranges(rows["item"].to_numpy(), offsets[:-1], offsets[1:]).padded()
