"""The piagnn pipelines, through the commands that users type."""

import json
import re
import shutil
from importlib.util import find_spec

import httpx
import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.core.model_file import ModelFile
from tests.commands import command, kill, server, start, wait_until
from tests.projects import CLICKS, MARKUP, QUICK, client, metrics, model_id, nextpick_in, refusal, run, runs


def test_the_run_ends_with_its_result_and_where_things_are(released):
    lines = (released / "stdout").read_text().strip().splitlines()
    assert [line.split()[0] for line in lines] == ["piagnn", "Result", "Model", "Report", "MLflow"]
    assert f"{metrics(released / 'data')['recall_at_20']:.2%}" in lines[1]
    assert all((released / line.split()[1]).exists() for line in lines[2:4])


def test_the_metrics_never_saw_the_test_period_but_the_saved_model_did(released):
    scores = metrics(released / "data")
    assert scores["recall_at_20"] > scores["popularity_recall_at_20"] + 0.3
    assert round(scores["unknown_target_share"] * scores["test_pairs"]) == 20
    assert "007" not in nextpick.load(released / "data/06_models/piagnn_steps/evaluated").items.ids
    assert (
        "007"
        in nextpick.load(released / "data/06_models/piagnn").recommend([["P0004"]], k=10)["item"].tolist()
    )


def test_the_report_stands_alone_and_shows_markup_as_text(released, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((released / "data/08_reporting/piagnn/report.html").as_uri())
    assert (len(requests), page.locator("script").count(), page.locator("svg").count()) == (1, 0, 4)
    assert all(text in page.inner_text("body") for text in (MARKUP, "sessions of one click", "Most popular"))


def test_the_report_leads_with_the_default_lists_and_names_its_run(released):
    page, scores = (released / "data/08_reporting/piagnn/report.html").read_text(), metrics(released / "data")
    lead = page.partition('<p class="lead">')[2].partition("</p>")[0]
    keys = "new_recall_at_20", "new_recall_at_20_low", "rule_new_recall_at_20"
    assert all(f"{scores[key]:.1%}" in lead for key in keys)
    assert f"leads on Recall@20 by {100 * scores['new_lead']:.1f} points" in lead
    assert scores["recall_at_20_low"] < scores["recall_at_20"] < scores["recall_at_20_high"]
    assert all(
        text in page for text in (runs(released)[0].info.run_id, "seed 0", "New items and repeats apart")
    )
    assert "much of the test" not in page


def test_mlflow_holds_the_whole_run(released):
    store, (first,) = client(released), runs(released)
    assert first.info.status == "FINISHED"
    assert first.data.metrics["mrr_at_20"] == metrics(released / "data")["mrr_at_20"]
    assert (first.data.params["settings.dimensions"], first.data.params["seed"]) == ("16", "0")
    assert re.fullmatch("[0-9a-f]{16,}", first.data.params["input.fingerprint"])
    assert [point.step for point in store.get_metric_history(first.info.run_id, "curve/training_loss")] == [
        1,
        2,
        3,
    ]
    assert "report.html" in [artifact.path for artifact in store.list_artifacts(first.info.run_id)]


def test_mlflow_serves_and_loads_the_same_lists(released):
    sessions, users = [["P0003", "P0015"], [], ["007", "nope"]], ["u1", None, None]
    expected = nextpick.load(released / "data/06_models/piagnn").recommend(sessions, k=4, users=users)
    expected = expected.groupby("session")["item"].agg(list).tolist()
    serve = ["mlflow", "models", "serve", "-m", "models:/piagnn@champion", "--env-manager", "local"]
    with server(*serve, cwd=released, probe="/ping") as (address, _):
        records = [{"session": session, "user": user} for session, user in zip(sessions, users, strict=True)]
        answer = httpx.post(
            f"{address}/invocations", json={"dataframe_records": records, "params": {"k": 4}}, trust_env=False
        )
    assert [row["items"] for row in answer.json()["predictions"]] == expected
    printed = nextpick_in(released, "recommend", "models:/piagnn/1", *sessions[2], "-k", 4).stdout
    assert [line.split(",")[2].strip('"') for line in printed.splitlines()[1:]] == expected[2]


def test_kedro_viz_draws_the_groups(project, browser):
    with server("kedro", "viz", "run", "--no-browser", cwd=project, probe="/api/main") as (address, _):
        graph = httpx.get(f"{address}/api/pipelines/piagnn", trust_env=False).json()
        table = next(node["id"] for node in graph["nodes"] if node["name"] == "train_clicks")
        preview = httpx.get(f"{address}/api/nodes/{table}", trust_env=False).json()["preview"]
        both = httpx.get(f"{address}/api/main", trust_env=False).json()
        page = browser.new_page()
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/?pid=piagnn")
        page.locator("svg text", has_text=re.compile("prefix.augmentation", re.I)).first.wait_for()
    assert both["layers"], "the layers of the two families run in a circle"
    assert graph["layers"] == [
        "raw",
        "intermediate",
        "primary",
        "model_input",
        "models",
        "model_output",
        "release",
        "reporting",
    ]
    assert preview["columns"][:4] == ["session", "item", "user", "time"]


def test_other_test_labels_change_no_training_and_two_runs_can_share_a_store(project):
    clicks = pd.read_csv(project / "clicks.csv", dtype=str)
    in_test = (
        pd.to_datetime(clicks["time"])
        > pd.read_parquet(project / "data/03_primary/piagnn/test.parquet")["time"].min()
    )
    ids = clicks["item"].unique()  # swapped one for one, so that no row becomes a copy of another
    clicks.loc[in_test, "item"] = clicks.loc[in_test, "item"].map(dict(zip(ids, ids[::-1], strict=True)))
    clicks.to_csv(project / "other.csv", index=False)
    words = ["kedro", "run", "--pipeline=piagnn", "--params"]
    both = [start(*words, f"{CLICKS},out=shared", cwd=project)]
    wait_until((project / "shared/drafts").exists, both[0])
    both.append(start(*words, f"clicks=other.csv,items=items.csv,out=shared,{QUICK}", cwd=project))
    assert [process.wait() for process in both] == [0, 0]

    alone, same, other = (found.data.metrics for found in runs(project) if found.info.status == "FINISHED")
    assert other["recall_at_20"] != same["recall_at_20"] == alone["recall_at_20"]
    assert other["curve/training_loss"] == same["curve/training_loss"] == alone["curve/training_loss"]
    first, second = (
        ModelFile.read(project / out / "06_models/piagnn_steps/evaluated").arrays
        for out in ("data", "shared")
    )
    assert any(name.startswith("ranker.") for name in first)
    np.testing.assert_equal(first, second)


def test_the_pipeline_and_fit_give_the_same_model(project):
    run(project, f"{CLICKS},out=again,sessions.min_item_clicks=8")
    fitted = nextpick.PIAGNN(dimensions=16, batch_size=256, epochs=3).fit(
        project / "clicks.csv", project / "items.csv", sessions={"min_item_clicks": 8}
    )
    fitted.save(project / "fitted")
    first, second = (ModelFile.read(project / name) for name in ("fitted", "again/06_models/piagnn"))
    assert first.details == second.details
    np.testing.assert_equal(first.arrays, second.arrays)


def test_after_kill_9_the_same_command_ends_as_an_unbroken_run(project):
    params = f"clicks=clicks.csv,items=items.csv,out=killed,{QUICK}"
    process = start("kedro", "run", "--pipeline=piagnn", "--params", params, cwd=project)
    wait_until(lambda: any(project.glob("killed/06_models/piagnn_steps/checkpoint/*/model.npz")), process)
    kill(process)
    assert "Resuming after epoch" in command("kedro", "run", "--params", params, cwd=project).stderr
    assert not (project / "killed/06_models/piagnn_steps/checkpoint").exists()
    assert metrics(project / "killed") == metrics(project / "data")


def test_two_processes_under_torchrun_reach_the_accuracy_of_one(project):
    """The current model is there to be compared with, which only the first process does."""
    alone, before = metrics(project / "data"), model_id(project / "data/06_models/piagnn")
    torchrun = [
        "torchrun",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    words = [
        "-m",
        "nextpick",
        "run",
        "--pipeline=piagnn",
        "--params",
        CLICKS,
    ]
    done = command(*torchrun, *words, cwd=project, GLOO_SOCKET_IFNAME="lo")
    assert (done.stdout.count("Result"), len(runs(project))) == (1, 2)
    assert metrics(project / "data")["recall_at_20"] == pytest.approx(alone["recall_at_20"], abs=0.03)
    kept = [path.name.partition("-")[2] for path in project.glob("data/06_models/piagnn/earlier/*")]
    assert kept == [before]


def test_an_update_learns_a_new_day(project):
    day = {
        "session": [f"d{n // 2}" for n in range(80)],
        "user": "new",
        "item": ["P0005", "fresh"] * 40,
        "time": "2026-01-01",
    }
    pd.DataFrame(day).to_csv(project / "day.csv", index=False)
    run(project, "clicks=day.csv,saved_model=data/06_models/piagnn,out=updated", "--pipeline=piagnn_update")
    scores = metrics(project / "updated", "piagnn_update")
    assert (scores["new_items"], scores["new_users"], scores["recall_at_20"]) == (1, 1, 0)
    assert (
        "fresh"
        in nextpick.load(project / "updated/06_models/piagnn").recommend([["P0005"]], k=5)["item"].tolist()
    )


@pytest.mark.parametrize(
    ("pipeline", "params", "message"),
    [
        ("piagnn", "epoch=3", "unknown name 'epoch' (did you mean 'epochs'?)"),
        ("piagnn", "piagnn.dropout=2", "piagnn.dropout"),
        ("larc", "clicks=clicks.csv", "larc reads ratings=PATH, not clicks=PATH"),
        ("piagnn", "clicks=", "clicks= is empty"),
        ("piagnn", "out=s3://bucket/models", "out must be a local folder"),
        ("piagnn", "clicks=catalog:nope", "The catalog has no entry 'nope'"),
        ("piagnn", "clicks=catalog:sessions", "a dataset that nextpick writes"),
        ("piagn", "seed=1", "No pipeline is named 'piagn'"),
    ],
)
def test_bad_parameters_get_one_line_before_anything_runs(project, pipeline, params, message):
    assert message in refusal(project, params, f"--pipeline={pipeline}")
    assert len(runs(project)) == 1


def test_bad_input_fails_the_mlflow_run_and_keeps_the_model(project):
    model = project / "data/06_models/piagnn/model.npz"
    before = model.read_bytes()
    (project / "bad.csv").write_text("session,thing\n1,2\n")
    assert "columns.item" in refusal(project, "clicks=bad.csv")
    assert runs(project)[-1].info.status == "FAILED"
    assert model.read_bytes() == before


def test_tuning_resumes_nests_its_trials_and_writes_usable_parameters(released, tmp_path):
    for name in ("clicks.csv", "items.csv"):
        shutil.copy(released / name, tmp_path)
    trials = []
    for _ in range(2):
        run(tmp_path, f"clicks=clicks.csv,tune_minutes=0.03,{QUICK}", "--pipeline=piagnn_tune")
        trials.append(metrics(tmp_path / "data", "piagnn_tune"))
    assert trials[1]["trials"] > trials[0]["trials"] >= 1
    assert (
        trials[1]["best_recall_plus_mrr"]
        >= trials[1]["untuned_recall_plus_mrr"]
        == trials[0]["untuned_recall_plus_mrr"]
    )
    assert (
        sum("mlflow.parentRunId" in found.data.tags for found in runs(tmp_path, "piagnn_tune"))
        == trials[1]["trials"]
    )

    (tmp_path / "conf/local").mkdir(parents=True)
    shutil.copy(tmp_path / "data/08_reporting/piagnn_tune/parameters_tuned.yml", tmp_path / "conf/local")
    run(tmp_path, "clicks=clicks.csv", "--to-outputs=piagnn_curves")
    curves = pd.read_parquet(tmp_path / "data/07_model_output/piagnn/curves.parquet")
    assert curves.filter(like="validation").sum(axis=1).max() == pytest.approx(
        trials[1]["best_recall_plus_mrr"]
    )


@pytest.mark.skipif(
    not (find_spec("pyspark") and shutil.which("java")), reason="needs the spark extra, and Java"
)
def test_spark_gives_the_same_lists(released):
    script = """
import json, mlflow
from pyspark.sql import SparkSession, functions
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
recommend = mlflow.pyfunc.spark_udf(spark, "models:/piagnn/1", params={"k": 4})
sessions = spark.createDataFrame([(["P0003", "P0015"],), (["007"],)], ["session"])
rows = sessions.select(recommend(functions.struct("session"))).collect()
print(json.dumps([row[0]["items"] for row in rows]))
"""
    printed = command(
        "python", "-c", script, cwd=released, SPARK_LOCAL_IP="127.0.0.1", DO_NOT_TRACK="1"
    ).stdout
    expected = nextpick.load(released / "data/06_models/piagnn").recommend([["P0003", "P0015"], ["007"]], k=4)
    assert json.loads(printed.splitlines()[-1]) == expected.groupby("session")["item"].agg(list).tolist()
