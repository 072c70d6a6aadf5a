"""How LARC's nodes connect."""

from kedro.pipeline import Node, Pipeline

from nextpick.pipelines import group
from nextpick.pipelines.larc import nodes
from nextpick.pipelines.releasing import gate_node
from nextpick.ratings.evaluation.gate import judge
from nextpick.ratings.evaluation.protocols import evaluate_other_split

_RECIPE = ["params:recipe", "params:larc"]


def preparation() -> Pipeline:
    return group(
        "larc_preparation",
        Node(
            nodes.ingest,
            ["params:ratings", "params:items", "params:columns", "params:reading", "params:seed", *_RECIPE],
            ["raw_ratings", "rated_items", "raw_ratings_provenance"],
            name="read_ratings",
        ),
        Node(
            nodes.clean,
            ["raw_ratings", "rated_items", "raw_ratings_provenance", *_RECIPE],
            ["clean_ratings", "larc_provenance"],
            name="clean_ratings",
        ),
        Node(
            nodes.split, ["clean_ratings", *_RECIPE], ["train_ratings", "test_ratings"], name="split_in_time"
        ),
    )


def create_pipeline() -> Pipeline:
    fitting = group(
        "larc_fitting",
        Node(
            nodes.fit,
            ["train_ratings", *_RECIPE, "params:seed", "params:model"],
            "evaluated_larc",
            name="fit_on_training",
        ),
        Node(nodes.refit, ["clean_ratings", "evaluated_larc"], "larc_candidate", name="fit_on_all_ratings"),
    )
    simulation = group(
        "larc_simulation",
        Node(nodes.simulate_users, "evaluated_larc", "interest_tracking", name="follow_shifting_interests"),
        Node(nodes.sweep, "evaluated_larc", "rate_sweep", name="sweep_learning_rates"),
    )
    # Among the evaluation's nodes, these early tables would put Kedro-Viz's layers in a circle.
    samples = group(
        "larc_samples",
        Node(
            nodes.sample,
            ["clean_ratings", "train_ratings", "test_ratings"],
            ["clean_ratings_sample", "train_ratings_sample", "test_ratings_sample"],
            name="sample_the_tables",
        ),
    )
    evaluation = group(
        "larc_evaluation",
        Node(
            evaluate_other_split,
            ["evaluated_larc", "clean_ratings"],
            "other_split_scores",
            name="score_the_other_split",
        ),
        Node(
            nodes.score,
            ["evaluated_larc", "test_ratings", "interest_tracking", "other_split_scores"],
            ["larc_scores", "list_curves", "list_accuracy", "split_accuracy"],
            name="score_held_out_ratings",
        ),
        Node(
            nodes.example,
            ["evaluated_larc", "test_ratings", "interest_tracking"],
            "example_list",
            name="list_for_one_user",
        ),
        Node(
            nodes.report,
            [
                "evaluated_larc",
                "larc_scores",
                "list_curves",
                "rate_sweep",
                "interest_tracking",
                "example_list",
                "larc_provenance",
            ],
            ["larc_report", "larc_headline"],
            name="write_report",
        ),
    )
    release = group(
        "larc_release", gate_node("larc", judge, ["evaluated_larc", "train_ratings", "test_ratings"])
    )
    return Pipeline([preparation(), samples, fitting, simulation, evaluation, release], tags="larc")
