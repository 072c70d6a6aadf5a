"""Kedro's ways of running part of a pipeline."""

import json

import pandas as pd
import pytest

from nextpick.pipeline_registry import register_pipelines
from nextpick.pipelines.piagnn import nodes
from tests.projects import (
    CLICKS,
    COUNTING,
    PIAGNN_FOLDER,
    QUICK,
    contents,
    metrics,
    refusal,
    run,
    runs,
)

TRAINING = "--from-nodes=piagnn_training.train_network"


def half_of_the_log(project, name="half.csv"):
    pd.read_csv(project / "clicks.csv", dtype=str).head(7_000).to_csv(project / name, index=False)


@pytest.mark.parametrize(
    ("pipeline", "params"),
    [
        ("piagnn", f"clicks=small.csv,{COUNTING}"),
        ("larc", "ratings=few.csv,model=popularity"),
        ("piagnn_update", f"clicks=day.csv,saved_model={PIAGNN_FOLDER},epochs=1"),
        ("piagnn_comparison", "clicks=small.csv,models=pop"),
    ],
)
def test_a_rerun_from_every_node_gives_the_same_figures(project, monkeypatch, pipeline, params):
    # Charts and the copy in MLflow take most of the time, and other tests have them.
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **options: file.write("<svg/>"))
    monkeypatch.setattr("nextpick.project.tracking.TrackedRun.log_model", lambda *given: None)
    clicks = pd.read_csv(project / "clicks.csv", dtype=str)
    clicks.head(1_500).to_csv(project / "small.csv", index=False)
    clicks.head(60).assign(time="2026-01-01").to_csv(project / "day.csv", index=False)
    pd.read_csv(project / "ratings.csv").head(600).to_csv(project / "few.csv", index=False)
    words = f"{params},out=rerun", f"--pipeline={pipeline}"

    def figures():
        if pipeline.endswith("comparison"):
            return (project / "rerun/08_reporting" / pipeline / "comparison.csv").read_text()
        return metrics(project / "rerun", pipeline)

    run(project, *words)
    expected = figures()
    for node in register_pipelines()[pipeline].nodes:
        run(project, *words, f"--from-nodes={node.name}")
        assert figures() == expected, node.name
        assert not (project / "rerun/drafts").exists()


def test_a_partial_run_refuses_inputs_of_other_data_or_settings(project):
    half_of_the_log(project)
    assert "made with clicks=clicks.csv, and this run has clicks=half.csv" in refusal(
        project, "clicks=half.csv,items=items.csv", TRAINING
    )
    assert "sessions.min_item_clicks=5, and this run has sessions.min_item_clicks=9" in refusal(
        project, f"{CLICKS},sessions.min_item_clicks=9", TRAINING
    )
    assert "epochs=3, and this run has epochs=4" in refusal(
        project, f"{CLICKS},epochs=4", "--pipeline=piagnn", "--from-inputs=evaluated_model"
    )
    assert "has not been made yet" in refusal(project, f"{CLICKS},out=empty", TRAINING)
    half_of_the_log(project, "clicks.csv")
    assert "before the last change to clicks" in refusal(project, CLICKS, TRAINING)

    # Naming no input means the stored one, and other settings are fine where their nodes run again.
    run(project, COUNTING, TRAINING)
    assert runs(project)[-1].data.params["input.source"] == "clicks.csv"


def test_only_missing_outputs_makes_again_what_came_from_other_data(project):
    before, pairs = contents(project / "data"), metrics(project / "data")["test_pairs"]
    run(project, CLICKS, "--only-missing-outputs")
    assert contents(project / "data") == before

    (project / "data/08_reporting/piagnn/report.html").unlink()
    assert "train network" not in run(project, CLICKS, "--only-missing-outputs").stderr
    assert contents(project / "data").keys() == before.keys()

    done = run(project, f"clicks=clicks.csv,items=items.csv,{COUNTING}", "--only-missing-outputs")
    assert ("train network" in done.stderr, "read clicks" in done.stderr) == (True, False)

    half_of_the_log(project)
    run(project, f"clicks=half.csv,items=items.csv,{COUNTING}", "--only-missing-outputs")
    assert len(pd.read_parquet(project / "data/01_raw/piagnn/clicks.parquet")) <= 7_000
    assert metrics(project / "data")["test_pairs"] < 0.7 * pairs


def test_other_runs_leave_the_main_pipelines_files_alone(project):
    before, statistics = contents(project / "data"), json.loads((project / ".viz/stats.json").read_text())
    half_of_the_log(project)
    run(project, "clicks=half.csv,models=pop", "--pipeline=piagnn_comparison")
    run(project, f"clicks=half.csv,tune_minutes=0.001,{QUICK},epochs=1", "--pipeline=piagnn_tune")
    run(project, "models=popularity", "--pipeline=larc_comparison")
    refusal(project, "clicks=half.csv,sessions.min_item_clicks=9999")
    assert (
        "data/drafts/piagnn" in run(project, "", "--to-outputs=test_pairs").stdout
    )  # as Kedro-Viz offers it
    assert contents(project / "data").items() >= before.items()
    assert json.loads((project / ".viz/stats.json").read_text())["test_pairs"] == statistics["test_pairs"]


def test_a_failed_run_goes_on_from_its_drafts(project, monkeypatch):
    half_of_the_log(project)
    params, pairs = f"clicks=half.csv,{COUNTING}", metrics(project / "data")["test_pairs"]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(nodes.workflow, "train", lambda *given: 1 / 0)
        run(project, params)
    assert metrics(project / "data")["test_pairs"] == pairs
    run(project, params, TRAINING)
    tested = pd.read_parquet(project / "data/05_model_input/piagnn/test_pairs.parquet")
    assert metrics(project / "data")["test_pairs"] == len(tested) < pairs


def test_the_checkpoint_outlives_partial_runs(project):
    params = f"{CLICKS},epochs=1,out=new"
    run(project, params, "--to-outputs=piagnn_curves")
    run(project, f"{QUICK},epochs=1,out=new", "--to-outputs=piagnn_curves")
    assert "Resuming after epoch 1" in run(project, params, "--to-outputs=piagnn_curves").stderr


def test_an_input_is_never_overwritten_by_a_table(project):
    path = "data/01_raw/piagnn/clicks.parquet"
    assert "is an input, and this run would replace it" in refusal(project, f"clicks={path}")


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        (["--from-nodes=piagnn_training.train"], {}, "Did you mean piagnn_training.train_network?"),
        (["--runner=ParallelRunner"], {}, "cannot use ParallelRunner"),
        (["--pipeline=piagnn_tune", "--async"], {}, "cannot run with --async"),
        (["--pipeline=piagnn_tune"], {"TORCHELASTIC_RUN_ID": "1", "RANK": "1"}, "cannot run under torchrun"),
        (
            ["--pipeline=piagnn_comparison"],
            {"TORCHELASTIC_RUN_ID": "1", "RANK": "0"},
            "cannot run under torchrun",
        ),
        ([TRAINING], {"TORCHELASTIC_RUN_ID": "1", "RANK": "0"}, "must run from its start"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(project, options, variables, message):
    assert message in refusal(project, CLICKS, *options, **variables)


def test_a_later_process_under_torchrun_writes_nothing(tmp_path):
    run(tmp_path, "model=popularity,larc.evaluation_users=20", TORCHELASTIC_RUN_ID="1", RANK="1")
    assert not list(tmp_path.iterdir())


def test_threads_give_the_same_figures(project):
    for out, runner in (("one", "SequentialRunner"), ("many", "ThreadRunner")):
        run(project, f"clicks=clicks.csv,{COUNTING},out={out}", f"--runner={runner}")
    assert metrics(project / "one") == metrics(project / "many")
