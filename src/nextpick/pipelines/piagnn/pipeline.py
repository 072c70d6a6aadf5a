"""How the nodes of `--pipeline=piagnn` connect."""

from kedro.pipeline import Node, Pipeline

from nextpick.pipelines import group
from nextpick.pipelines.piagnn import nodes
from nextpick.pipelines.releasing import gate_node
from nextpick.reporting.piagnn import example_lists, write_report
from nextpick.sessions.evaluation.gate import judge_retrained
from nextpick.sessions.workflow import drop_rare_items, form_sessions, make_pairs, split_by_time

READING = ["params:columns", "params:reading"]
_RULES = ["params:sessions", "params:protocol"]
_TRAIN, _VALIDATION, _TEST = (
    [f"{period}_clicks", f"{period}_pairs"] for period in ("train", "validation", "test")
)
PERIODS = [*_TRAIN, *_VALIDATION, *_TEST]
TRAINING_INPUTS = [
    *_TRAIN,
    *_VALIDATION,
    "click_items",
    *(f"params:{name}" for name in ("recipe", "piagnn", "model", "epochs", "seed", "out")),
]


def preparation() -> Pipeline:
    """From the input to each period's pairs."""
    return Pipeline(
        [
            group(
                "click_ingestion",
                Node(
                    nodes.ingest,
                    ["params:clicks", "params:items", *READING, *_RULES],
                    ["raw_clicks", "click_items", "raw_clicks_provenance"],
                    name="read_clicks",
                ),
            ),
            group(
                "click_cleaning",
                Node(
                    form_sessions,
                    ["raw_clicks", "raw_clicks_provenance", *_RULES],
                    ["sessions", "sessions_provenance"],
                    name="form_sessions",
                ),
            ),
            group(
                "click_split",
                Node(
                    split_by_time,
                    ["sessions", "sessions_provenance", *_RULES],
                    ["split_sessions", "split_provenance"],
                    name="split_by_time",
                ),
                Node(
                    drop_rare_items,
                    ["split_sessions", "split_provenance", *_RULES],
                    ["train_clicks", "validation_clicks", "test_clicks", "piagnn_provenance"],
                    name="drop_rare_items",
                ),
            ),
            group(
                "prefix_augmentation",
                Node(make_pairs, "train_clicks", "train_pairs", name="make_training_pairs"),
                Node(make_pairs, "validation_clicks", "validation_pairs", name="make_validation_pairs"),
                Node(
                    nodes.make_test_pairs,
                    ["test_clicks", "piagnn_provenance"],
                    "test_pairs",
                    name="make_test_pairs",
                ),
            ),
        ]
    )


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            preparation(),
            group(
                "piagnn_training",
                Node(
                    nodes.train_network,
                    TRAINING_INPUTS,
                    ["trained_network", "piagnn_curves"],
                    name="train_network",
                ),
                Node(
                    nodes.fit_second_stage,
                    ["trained_network", "validation_clicks", "params:sessions"],
                    ["two_stage_model", "second_stage_trial"],
                    name="fit_second_stage",
                ),
                Node(
                    nodes.learn_validation,
                    ["two_stage_model", *_VALIDATION],
                    "evaluated_model",
                    name="learn_validation_period",
                ),
            ),
            group(
                "piagnn_evaluation",
                Node(
                    nodes.choose_simple_rules,
                    ["trained_network", "validation_clicks"],
                    "simple_rules",
                    name="choose_simple_rules",
                ),
                Node(
                    nodes.score_test_period,
                    [
                        "evaluated_model",
                        *_TEST,
                        "train_pairs",
                        "validation_pairs",
                        "piagnn_curves",
                        "simple_rules",
                    ],
                    ["test_ranks", "piagnn_scores"],
                    name="score_test_period",
                ),
                Node(example_lists, ["evaluated_model", *_TEST], "example_lists", name="make_examples"),
            ),
            group(
                "piagnn_release",
                Node(
                    nodes.bring_up_to_date,
                    ["evaluated_model", *_TEST, "piagnn_provenance", *_RULES],
                    "piagnn_candidate",
                    name="bring_up_to_date",
                ),
                gate_node("piagnn", judge_retrained, ["evaluated_model", *_TEST, "test_ranks"]),
            ),
            group(
                "piagnn_reporting",
                Node(
                    nodes.describe_split,
                    PERIODS,
                    "split_summary",
                    name="describe_split",
                ),
                Node(
                    write_report,
                    [
                        "evaluated_model",
                        "piagnn_provenance",
                        "split_summary",
                        "piagnn_curves",
                        "second_stage_trial",
                        "piagnn_findings",
                        "test_ranks",
                        "example_lists",
                    ],
                    "piagnn_report",
                    name="write_report",
                ),
                Node(
                    nodes.state_findings,
                    ["evaluated_model", "piagnn_scores", "simple_rules", "test_clicks", "params:protocol"],
                    ["piagnn_findings", "piagnn_headline"],
                    name="summarise",
                ),
            ),
        ],
        tags="piagnn",
    )
