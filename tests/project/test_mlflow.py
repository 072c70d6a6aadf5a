"""What MLflow records, and what happens when it fails."""

import gzip
import os
import signal
import socket
import subprocess
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import mlflow
import pytest

from nextpick.pipelines import epoch_listeners
from nextpick.pipelines.piagnn import nodes
from nextpick.serving import mlflow_store
from tests.commands import environment, free_port, server, wait_until
from tests.projects import (
    CLICKS,
    COUNTING,
    LARC_FOLDER,
    PIAGNN_FOLDER,
    RATINGS,
    client,
    holds,
    metrics,
    model_id,
    nextpick_in,
    refusal,
    run,
    runs,
)

SECRET = "hunter2secret"
BRIEF = "clicks=clicks.csv,out=new", "--to-outputs=raw_clicks"


def test_runs_and_versions_say_what_they_are(project):
    (first,), version = runs(project), client(project).get_model_version("piagnn", 1)
    expected = {"model": "PIA-GNN", "data": "clicks.csv", "recipe": "default", "simulated": "false"}
    assert first.data.tags.items() >= expected.items() <= version.tags.items()
    assert (first.info.run_name, first.inputs.dataset_inputs[0].dataset.name) == (
        "PIA-GNN on clicks.csv",
        "clicks.csv",
    )
    assert (version.run_id, version.tags["model_id"]) == (
        first.info.run_id,
        model_id(project / PIAGNN_FOLDER),
    )

    run(project, "mlflow.experiment=shop,mlflow.run_name=nightly,out=new", "--to-outputs=raw_clicks")
    (named,) = runs(project, "shop")
    assert (named.info.run_name, named.data.tags["simulated"]) == ("nightly", "true")


def test_a_moved_project_with_an_escape_in_its_path_keeps_its_models(project, released, tmp_path):
    moved = project.rename(tmp_path / "my%20shop é")
    elsewhere = set(released.rglob("*"))
    run(moved, f"{RATINGS},seed=1")
    for version in ("models:/larc/1", "models:/larc@champion"):
        assert nextpick_in(moved, "recommend", version, "1").stdout
    assert client(moved).get_model_version_download_uri("larc", 1).startswith(moved.as_uri())
    assert (set(released.rglob("*")), list(tmp_path.iterdir())) == (elsewhere, [moved])


def test_deleted_runs_stay_deleted(project):
    store, (first,) = client(project), runs(project)
    store.delete_experiment(first.info.experiment_id)
    run(project, *BRIEF)
    assert store.get_run(first.info.run_id).info.lifecycle_stage == "deleted"
    assert [found.info.status for found in runs(project)] == ["FINISHED"]


def test_a_users_own_experiment_and_open_run_are_respected(project, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    monkeypatch.chdir(project)
    mlflow.set_tracking_uri(f"sqlite:///{project}/mlflow.db")
    try:
        mlflow.set_experiment("mine")
        with mlflow.start_run() as own:
            run(project, f"clicks=clicks.csv,{COUNTING}")
            assert mlflow.active_run().info.run_id == own.info.run_id
    finally:
        mlflow.set_tracking_uri(None)
    assert [bool(found.data.metrics) for found in runs(project, "mine")] == [False, True]


def test_curves_arrive_as_epochs_end(project, monkeypatch):
    seen, announce = [], nodes.announce_epoch

    def spy(curves):
        announce(curves)
        seen.append(
            len(client(project).get_metric_history(runs(project)[-1].info.run_id, "curve/training_loss"))
        )

    monkeypatch.setattr(nodes, "announce_epoch", spy)
    run(project, f"{CLICKS},epochs=2,out=new", "--to-outputs=piagnn_curves")
    assert (seen, epoch_listeners) == ([1, 2], [])


def test_one_pipelines_failure_does_not_mark_another_failed(project, monkeypatch):
    (project / "bad.csv").write_text("thing\n1\n")
    refusal(project, "clicks=clicks.csv,ratings=bad.csv")
    assert [runs(project, name)[-1].info.status for name in ("piagnn", "larc")] == ["KILLED", "FAILED"]

    before = model_id(project / LARC_FOLDER)
    monkeypatch.setattr(nodes.workflow, "finish", lambda *given: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(project, "clicks=clicks.csv,ratings=ratings.csv,piagnn.model=pop,larc.model=larc")
    assert [runs(project, name)[-1].info.status for name in ("piagnn", "larc")] == ["FAILED", "FINISHED"]
    assert (model_id(project / LARC_FOLDER) != before) == metrics(project / "data", "larc")["promoted"]


def test_a_password_in_an_input_url_is_stored_nowhere(project, monkeypatch):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *given: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project)) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        address = f"http://ann:{SECRET}@127.0.0.1:{files.server_port}"
        done = run(project, f"clicks={address}/clicks.csv?token={SECRET},{COUNTING},out=new")
        message = refusal(project, f"clicks={address}/missing.csv?token={SECRET}")
        files.shutdown()
    assert "clicks.csv" in runs(project)[-2].data.params["clicks"]
    assert SECRET not in done.stdout + done.stderr + message
    assert not holds(project, SECRET)


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "hangs"])
def test_a_store_that_cannot_be_reached_fails_in_seconds(project, monkeypatch, scheme, listens):
    monkeypatch.setattr(mlflow_store, "ANSWER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port, started = silent.getsockname()[1] if listens else free_port(), time.monotonic()
        message = refusal(
            project, *BRIEF, MLFLOW_TRACKING_URI=f"{scheme}://ann:{SECRET}@127.0.0.1:{port}/mlflow"
        )
    assert time.monotonic() - started < 10
    assert ("Nothing was run" in message, SECRET in message) == (True, False)


def test_a_tracking_server_that_works_then_hangs_then_dies(project, tmp_path, monkeypatch):
    folder = tmp_path / "server"
    folder.mkdir()
    words = "mlflow", "server", "--workers=1", "--host=127.0.0.1", "--backend-store-uri=sqlite:///server.db"
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "DO_NOT_TRACK": "1"}
    with server(*words, cwd=folder, **quiet) as (address, process):
        store = {"MLFLOW_TRACKING_URI": address.replace("://", f"://ann:{SECRET}@")}
        params, remote = f"clicks=clicks.csv,{COUNTING},out=new", mlflow.MlflowClient(address)
        current, train = project / "new/06_models/piagnn", nodes.workflow.train
        outputs = [run(project, params, **store)]
        assert remote.get_model_version_by_alias("piagnn", "champion").tags["model_id"] == model_id(current)
        assert f"MLflow  {address}/#/experiments/" in outputs[0].stdout
        assert nextpick_in(project, "recommend", "models:/piagnn/latest", "P0003", **store).stdout

        for number in (signal.SIGSTOP, signal.SIGKILL):
            before = model_id(current)
            (project / "new/08_reporting/piagnn/report.html").unlink()

            def fail_while_training(*given, number=number):
                os.killpg(process.pid, number)
                patch.setattr(mlflow_store, "ANSWER_SECONDS", 1)
                return train(*given)

            with monkeypatch.context() as patch:
                patch.setattr(nodes.workflow, "train", fail_while_training)
                outputs.append(run(project, params, **store))
            assert "not fully recorded" in outputs[-1].stdout
            assert model_id(current) != before
            assert (project / "new/08_reporting/piagnn/report.html").exists()
            if number == signal.SIGSTOP:
                os.killpg(process.pid, signal.SIGCONT)
                nextpick_in(project, "promote", current, "--id", model_id(current), **store)
                assert remote.get_model_version_by_alias("piagnn", "champion").tags["model_id"] == model_id(
                    current
                )
    assert not any(SECRET in done.stdout + done.stderr for done in outputs)
    assert not holds(tmp_path, SECRET)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_ends_the_run_as_killed_and_leaves_no_copy_of_the_input(project, tmp_path, number):
    header, rows = (project / "clicks.csv").read_bytes().split(b"\n", 1)
    with gzip.open(project / "large.csv.gz", "wb", compresslevel=1) as large:
        large.write(header + b"\n" + rows * 100)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    process = subprocess.Popen(
        ["nextpick", "run", "--params", "clicks=large.csv.gz"],
        cwd=project,
        env=environment(TMPDIR=str(scratch)),
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_until(lambda: any(scratch.glob("nextpick-*")), process)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, runs(project)[-1].info.status) == (128 + number, "KILLED")
    assert not [path for path in scratch.rglob("*") if path.is_file()]
