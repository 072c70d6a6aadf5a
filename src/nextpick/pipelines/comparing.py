"""What both comparison pipelines do with their models."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, update_wrapper
from pathlib import Path

from kedro.pipeline import Node, Pipeline

from nextpick.core.comparison import Outcome, comparison_table, kept_outcome
from nextpick.pipelines import group

Entrant = tuple[str, str, Callable[[], Outcome]]  # a model's name, its `run_key`, and its trial
RANKED_BY = {"piagnn": ("recall_at_20", "mrr_at_20"), "larc": ("precision_at_10",)}


def outcomes_in_turn(
    out: str, pipeline: str, entrants: Iterable[Entrant]
) -> Iterator[tuple[Outcome, list[Outcome]]]:
    """Each outcome as it comes, which becomes a nested MLflow run, beside all of them so far."""
    outcomes: list[Outcome] = []
    for entrant in entrants:
        outcomes.append(kept_outcome(Path(out) / "07_model_output" / pipeline, *entrant))
        yield outcomes[-1], outcomes


def comparison_nodes(
    family: str, compare: Callable, inputs: list[str], report: Callable, report_inputs: list[str]
) -> Pipeline:
    """`compare` yields from `outcomes_in_turn`. `report` takes the provenance, the outcomes, their table and
    `report_inputs`, and gives the page and the headline."""
    name = f"{family}_comparison"
    provenance, outcomes, table = f"{name}_provenance", f"{name}_outcomes", f"{name}_table"
    tabulate = update_wrapper(partial(comparison_table, by=RANKED_BY[family]), comparison_table)
    return group(
        f"{family}_models",
        Node(compare, inputs, [f"{name}_entry", outcomes], name="train_and_test_each"),
        Node(tabulate, outcomes, table, name="bootstrap_differences"),
        Node(
            report,
            [provenance, outcomes, table, *report_inputs],
            [f"{name}_report", f"{name}_headline"],
            name="write_report",
        ),
    )
