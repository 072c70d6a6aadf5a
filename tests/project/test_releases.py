"""Which model is current, in its folder and in MLflow."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.project import releases
from nextpick.project.releases import Releases
from tests.commands import ROOT
from tests.projects import (
    COUNTING,
    LARC_FOLDER,
    PIAGNN_FOLDER,
    RATINGS,
    champion,
    client,
    contents,
    metrics,
    model_id,
    nextpick_in,
    refusal,
    run,
    runs,
)


def later_clicks(project, spoil=lambda items: items):
    clicks = pd.read_csv(project / "clicks.csv", dtype=str, parse_dates=["time"]).tail(1_500)
    later = clicks.assign(
        session="d" + clicks["session"],
        time=clicks["time"] + pd.Timedelta(days=10),
        item=spoil(clicks["item"]),
    )
    later.to_csv(project / "day.csv", index=False)
    return "clicks=day.csv", "--pipeline=piagnn_update"


def test_a_worse_model_is_held_back_until_promoted_and_can_be_rolled_back(project, tmp_path):
    folder = project / PIAGNN_FOLDER
    good = model_id(folder)
    assert metrics(project / "data")["promoted"] is True

    (line,) = (
        line for line in run(project, "clicks=clicks.csv,model=pop").stdout.splitlines() if "Held" in line
    )
    assert "its lead over the most popular items is" in line
    assert line.endswith(f"nextpick promote {PIAGNN_FOLDER}")
    assert (model_id(folder), champion(project), metrics(project / "data")["promoted"]) == (good, good, False)
    assert "POP" in (project / "data/08_reporting/piagnn/report.html").read_text()
    held = runs(project)[-1]
    assert (held.info.status, held.data.tags["promoted"]) == ("FINISHED", "false")
    assert nextpick_in(project, "recommend", f"runs:/{held.info.run_id}/model", "P0003").stdout

    nextpick_in(tmp_path, "promote", folder)  # from another folder, which must get no store of its own
    assert nextpick.load(folder).settings.model == "POP"
    assert champion(project) == model_id(folder) == held.data.tags["model_id"]
    assert not (tmp_path / "mlflow.db").exists()

    nextpick_in(project, "rollback", PIAGNN_FOLDER)
    assert model_id(folder) == champion(project) == good
    assert "no earlier model" in nextpick_in(project, "rollback", PIAGNN_FOLDER, code=1).error
    from_store, from_folder = (
        nextpick_in(project, "recommend", source, "P0003").stdout
        for source in ("models:/piagnn/latest", folder)
    )
    assert from_store == from_folder


def test_neither_a_demo_nor_a_tiny_file_nor_another_out_replaces_a_real_model(project):
    before = [model_id(project / folder) for folder in (PIAGNN_FOLDER, LARC_FOLDER)]
    assert "simulated data, and the current model from real" in run(project, "model=pop").stdout
    assert "simulated data, and the current model from real" in run(project, "model=popularity").stdout
    (project / "tiny.csv").write_text("user,item,rating\n1,1,5\n1,2,4\n2,2,1\n")
    assert "little in common" in run(project, "ratings=tiny.csv").stdout
    assert "not registered" in run(project, "clicks=clicks.csv,model=pop,out=scratch").stdout
    assert "its own mlflow.model_name" in run(project, f"{RATINGS},out=scratch").stdout
    assert [model_id(project / folder) for folder in (PIAGNN_FOLDER, LARC_FOLDER)] == before
    assert [champion(project), champion(project, "larc")] == before


def test_real_data_replaces_a_demo_and_a_good_baseline_leaves_mlflow_alone(project):
    run(project, "model=pop,out=new,mlflow.model_name=shop")
    demo = model_id(project / "new/06_models/piagnn")
    assert client(project).get_model_version("shop", 1).tags["simulated"] == "true"
    run(project, "clicks=clicks.csv,model=pop,out=new,mlflow.model_name=shop")
    assert champion(project, "shop") == model_id(project / "new/06_models/piagnn") != demo

    network = champion(project)
    assert "holds PIA-GNN, from real data" in run(project, "clicks=clicks.csv,model=vstan").stdout
    assert (nextpick.load(project / PIAGNN_FOLDER).settings.model, champion(project)) == ("VSTAN", network)


def test_a_scrambled_update_fails_and_an_ordinary_one_is_released(project):
    before = model_id(project / PIAGNN_FOLDER)
    done = run(project, *later_clicks(project, np.random.default_rng(0).permutation), code=3)
    assert "little in common" in done.stdout
    assert (model_id(project / PIAGNN_FOLDER), champion(project)) == (before, before)
    assert metrics(project / "data", "piagnn_update")["promoted"] is False

    run(project, *later_clicks(project))
    assert model_id(project / PIAGNN_FOLDER) == champion(project) != before
    assert "Name one of these with --id" in nextpick_in(project, "promote", PIAGNN_FOLDER, code=1).error


def test_a_run_that_fails_late_changes_nothing_and_later_nodes_never_get_a_held_back_model(
    project, own_pipeline
):
    own_pipeline("""
        def check(model):
            raise ValueError(f"got {model.settings.model}")

        def create_pipeline():
            return Pipeline([Node(check, "piagnn_model", None)])
    """)
    before, good = contents(project / "data"), champion(project)
    for model, current in (("vstan", "VSTAN"), ("pop", "PIA-GNN")):
        with pytest.raises(ValueError, match=f"got {current}"):
            run(project, f"clicks=clicks.csv,model={model}", "--pipelines=piagnn,mine")
    assert (contents(project / "data"), champion(project)) == (before, good)
    assert runs(project)[-1].info.status == "FAILED"


def test_a_report_that_cannot_be_written_costs_the_release(project):
    report = project / "data/08_reporting/piagnn/report.html"
    report.unlink()
    report.mkdir()
    before = contents(project / "data")
    assert "report.html: it is a folder" in refusal(project, "clicks=clicks.csv,model=vstan")
    assert contents(project / "data") == before


def test_a_folder_of_the_first_release_holds_a_current_model(project):
    folder = project / "old/06_models/piagnn"
    folder.mkdir(parents=True)
    stored = shutil.copy(ROOT / "tests/stored/format_1/piagnn_default/model.npz", folder)
    before = model_id(stored)
    (project / "other.csv").write_text("session,item\n" + "".join(f"{n // 3},x{n % 7}\n" for n in range(300)))
    assert "little in common" in run(project, f"clicks=other.csv,out=old,{COUNTING}").stdout
    nextpick_in(project, "promote", folder)
    assert model_id(folder) != before
    nextpick_in(project, "rollback", folder)
    assert (folder / "model.npz").read_bytes() == (
        ROOT / "tests/stored/format_1/piagnn_default/model.npz"
    ).read_bytes()


@pytest.fixture
def shelf(tmp_path):
    """A folder, and eight small models to release in it."""
    ratings = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 2], "rating": [5, 4, 1]})
    return Releases(tmp_path / "larc"), [nextpick.LARC(model="popularity").fit(ratings) for _ in range(8)]


def test_the_last_five_models_are_kept_in_order(shelf):
    folder, models = shelf
    for model in models:
        assert folder.accept(model, {}, folder.current_id())
    for model in models[-2:1:-1]:
        folder.rollback()
        assert folder.current_id() == model.model_id
    with pytest.raises(nextpick.NextpickError, match="no earlier model"):
        folder.rollback()
    folder.promote()
    assert folder.current_id() == models[3].model_id
    assert len(json.loads((folder.folder / "releases.json").read_text())) == 6


def test_a_crash_within_a_switch_loses_no_model(shelf, monkeypatch):
    folder, (first, second, *_) = shelf
    folder.accept(first, {}, None)
    folder.accept(second, {}, first.model_id)
    copy = releases.copy_atomically

    def crash_at_the_rename(source, destination):
        if destination.parent == folder.folder:
            raise KeyboardInterrupt
        copy(source, destination)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(releases, "copy_atomically", crash_at_the_rename)
        folder.rollback()
    assert folder.current_id() == second.model_id
    (folder.folder / "model.npz").write_bytes(b"damaged")
    folder.rollback()
    assert folder.current_id() == first.model_id


def test_a_version_that_the_first_release_registered_is_known_by_its_run(project):
    store, good = client(project), model_id(project / LARC_FOLDER)
    for tag in store.get_model_version("larc", 1).tags:
        store.delete_model_version_tag("larc", 1, tag)
    assert "not registered" in run(project, f"{RATINGS},out=scratch").stdout
    run(project, RATINGS)
    assert champion(project, "larc") == model_id(project / LARC_FOLDER) != good


def test_a_run_that_a_rollback_overtakes_is_held_back(project, own_pipeline):
    run(project, RATINGS)
    own_pipeline("""
        from pathlib import Path
        from nextpick.project.releases import Releases

        def create_pipeline():
            roll_back = lambda model: Releases(Path("data/06_models/larc")).rollback()
            return Pipeline([Node(roll_back, "larc_model", None, name="meanwhile")])
    """)
    first = next(project.glob(f"{LARC_FOLDER}/earlier/*")).name.partition("-")[2]
    assert "changed while this run was under way" in run(project, RATINGS, "--pipelines=larc,mine").stdout
    assert (model_id(project / LARC_FOLDER), metrics(project / "data", "larc")["promoted"]) == (first, False)
