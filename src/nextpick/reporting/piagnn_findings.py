"""What a test of a session model found, in words."""

from dataclasses import dataclass

from nextpick.core.intervals import Estimate
from nextpick.reporting.wording import lead_in_words
from nextpick.sessions.evaluation.jobs import MEASURES, key_of
from nextpick.sessions.ranking.jobs import JOBS

# What each job's figure measures.
QUESTIONS = {
    "new": "how often the next click on an item new to the session is in the list",
    "basket": "how often one hidden item of a basket of 3 to 30 is in the list for the others",
    "home": "the share of a returning user's list that is in their next session",
    "home_new": "the share of a list of things new to the user that is in their next session",
    "cart": "the mean of 1 / the place of the next item put in the cart",
    "purchase": "the mean of 1 / the place of each checkout's first item",
}
RULE_NAMES = {
    "follows": "what comes soon after the last click",
    "alongside": "what shares most sessions with the last click",
    "trending": "what is popular lately",
    "surging": "what is popular in the very latest events",
    "popular": "what is most popular",
    "ease": "EASE (a regression of each item on the others)",
    "taste": "EASE over the user's history",
    "favourites": "the user's own most frequent items",
    "newest": "the session's items, newest first",
    "carted": "the items in the cart, newest first",
}
_MEASURE_NAMES = {"recall": "Recall", "hit": "Hit", "precision": "Precision", "mrr": "MRR"}


def measure_of(job: str, k: int | None = None) -> str:
    return f"{_MEASURE_NAMES[MEASURES[job]]}@{k or JOBS[job].k}"


@dataclass(frozen=True)
class Findings:
    """`rules` names each job's simple rule. A benchmark leads with its published measure."""

    model: str
    metrics: dict[str, float]
    rules: dict[str, str]
    is_of_orders: bool
    is_benchmark: bool

    @property
    def is_of_histories(self) -> bool:
        return "hr_at_10" in self.metrics

    @property
    def main_job(self) -> str | None:
        """The job whose lists are served by default, if that leads the report."""
        job = "basket" if self.is_of_orders else "new"
        return job if f"{job}_lists" in self.metrics and not self.is_benchmark else None

    def rule_of(self, job: str) -> str:
        return RULE_NAMES[self.rules[job]]

    def lead_in(self, job: str) -> Estimate:
        return Estimate.in_metrics(self.metrics, f"{job}_lead")

    @property
    def against_rule(self) -> str:
        job = self.main_job
        assert job is not None
        return (
            f"The strongest simple rule, {self.rule_of(job)}, gets "
            f"{self.metrics[f'rule_{key_of(job)}']:.1%}, "
            f"so {self.model} {lead_in_words(self.lead_in(job), measure_of(job))}."
        )

    @property
    def unreachable(self) -> str:
        """The lists of histories leave out seen items, so a repeat can never be found."""
        share = self.metrics["repeat_share"]
        return f", of which {share:.1%} were already in the history and so count as misses" if share else ""

    @property
    def headline(self) -> str:
        model, metrics = self.model, self.metrics
        if self.is_of_histories:
            return (
                f"{model}: HR@10 {metrics['hr_at_10']:.2%}, NDCG@10 {metrics['ndcg_at_10']:.2%} "
                f"on the last items of {metrics['test_pairs']:,} users{self.unreachable}"
            )
        if self.main_job == "basket":
            return (
                f"{model}: Hit@10 {metrics['basket_hit_at_10']:.2%} on {metrics['basket_lists']:,} "
                f"test baskets with one item hidden. {self.against_rule}"
            )
        with_repeats = f"Recall@20 {metrics['recall_at_20']:.2%}, MRR@20 {metrics['mrr_at_20']:.2%}"
        if self.main_job == "new":
            return (
                f"{model}: Recall@20 {metrics['new_recall_at_20']:.2%} on {metrics['new_lists']:,} test "
                f"clicks on items new to their session. {self.against_rule} "
                f"With repeats included: {with_repeats}."
            )
        return (
            f"{model}: {with_repeats} on {metrics['test_pairs']:,} test pairs "
            f"(recall of what usually follows: {metrics['transition_recall_at_20']:.2%}; "
            f"of the most popular: {metrics['popularity_recall_at_20']:.2%})"
        )
