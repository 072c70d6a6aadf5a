"""A user's own configuration, catalog entries and pipelines."""

import json
import shutil
from contextlib import chdir

import pandas as pd
import pytest
from kedro.config import OmegaConfigLoader
from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession
from kedro.io import DataCatalog, DatasetError

from nextpick.core.dotlist import parse_params
from nextpick.datasets import CSVDataset, JSONDataset, TableDataset, TextDataset
from tests.projects import COUNTING, PIAGNN_FOLDER, configure, metrics, model_id, refusal, run, runs

READING = "--pipeline=piagnn", "--to-outputs=raw_clicks"


@pytest.fixture
def folder(project):
    """Not a checkout: it has the exports and an MLflow store, and no configuration."""
    for name in ("conf", "src", "data"):
        shutil.rmtree(project / name)
    (project / "pyproject.toml").unlink()
    return project


def source_read(folder, out="data"):
    return json.loads((folder / out / "01_raw/piagnn/provenance.json").read_text())["source"]


def test_a_users_base_parameters_count_without_our_catalog(folder):
    configure(
        folder, "base/parameters.yml", {"clicks": "clicks.csv", "out": "base", "sessions": {"test_days": 3}}
    )
    configure(folder, "local/parameters.yml", {"out": "local", "sessions": {"gap_minutes": 9}})
    run(folder, "seed=4", *READING)
    assert source_read(folder, "local") == "clicks.csv"
    given = runs(folder)[-1].data.params
    assert [given[name] for name in ("seed", "sessions.test_days", "sessions.gap_minutes")] == [
        "4",
        "3.0",
        "9.0",
    ]
    assert "no environment 'prod'" in refusal(folder, "", "--env=prod")


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_the_configuration_may_be_an_archive(folder, tmp_path, kind):
    configure(tmp_path, "base/parameters.yml", {"clicks": "clicks.csv"})
    archive = shutil.make_archive(tmp_path / "conf-nextpick", kind, tmp_path, "conf")
    run(folder, "", *READING, f"--conf-source={archive}")
    assert source_read(folder) == "clicks.csv"


def test_outputs_may_be_versioned_or_stock_datasets(folder):
    entries = {
        "piagnn_metrics": {"type": "json.JSONDataset", "filepath": "mine/metrics.json", "versioned": True},
        "piagnn_report": {"type": "text.TextDataset", "filepath": "mine/page.html", "versioned": True},
        "test_ranks": {"type": "pandas.CSVDataset", "filepath": "mine/ranks.csv"},
        "train_clicks": {
            "type": "nextpick.datasets.TableDataset",
            "filepath": "mine/train.pq",
            "versioned": True,
        },
        "piagnn_model": {
            "type": "nextpick.datasets.ModelDataset",
            "filepath": "mine/model",
            "versioned": True,
        },
    }
    configure(folder, "base/catalog.yml", entries)
    lines = run(folder, f"clicks=clicks.csv,{COUNTING}").stdout.splitlines()
    assert (folder / next(line for line in lines if "Report" in line).split()[1]).is_file()
    good = model_id(folder / "mine/model")
    run(folder, "clicks=clicks.csv,model=pop")
    outcomes = [
        json.loads(path.read_text())["promoted"] for path in sorted(folder.glob("mine/metrics.json/*/*"))
    ]
    assert (outcomes, len(list(folder.glob("mine/train.pq/*/train.pq")))) == ([True, False], 2)
    assert [model_id(path) for path in (folder / "mine/model", *folder.glob("mine/model/2*/model"))] == [
        good
    ] * 2


def test_a_notebook_sees_the_projects_catalog(project):
    (project / "notebooks").mkdir()
    configure(project, "local/parameters.yml", {"clicks": "clicks.csv", "out": "data"})
    configure_project("nextpick")
    with chdir(project / "notebooks"):
        with KedroSession.create() as session:
            catalog = session.load_context().catalog
        assert catalog.load("piagnn_model").model_id == model_id(project / PIAGNN_FOLDER)
        with KedroSession.create(runtime_params={"model": "vstan"}) as session:
            result = session.run(pipeline_names=["piagnn"])
    assert result["piagnn_metrics"].load()["recall_at_20"] == metrics(project / "data")["recall_at_20"]
    assert (len(runs(project)), list((project / "notebooks").iterdir())) == (2, [])
    with chdir(project):
        plain = DataCatalog.from_config(
            OmegaConfigLoader("conf", base_env="base", default_run_env="local")["catalog"]
        )
        assert plain.load("piagnn_model").settings.model == "VSTAN"


def test_a_users_pipeline_takes_model_and_parameters_of_its_own(folder, own_pipeline):
    own_pipeline("""
        def note(model, limit):
            return f"{model} {limit}"

        def create_pipeline():
            return Pipeline([Node(note, ["params:model", "params:limit"], "note")])
    """)
    configure(
        folder,
        "base/catalog.yml",
        {"note": {"type": "text.TextDataset", "filepath": "${runtime_params:day}.txt"}},
    )
    run(folder, "model=forest,limit=3,day=monday", "--pipeline=mine")
    assert (folder / "monday.txt").read_text() == "forest 3"
    assert "unknown name 'limits'" in refusal(folder, "limits=3,day=monday", "--pipeline=mine")


@pytest.mark.parametrize(
    ("dataset", "good", "bad"),
    [
        (JSONDataset, {"a": 1}, {"a": 1, "b": object()}),
        (TextDataset, "é", 7),
        (TableDataset, pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [object()]})),
        (CSVDataset, pd.DataFrame({"a": [1]}), "no table"),
    ],
)
def test_a_failed_save_leaves_the_good_file(tmp_path, dataset, good, bad):
    stored = dataset(filepath=str(tmp_path / "file"))
    stored.save(good)
    with pytest.raises(DatasetError):
        stored.save(bad)
    assert (str(stored.load()), len(list(tmp_path.iterdir()))) == (str(good), 1)


def test_typed_paths_and_names_stay_as_typed():
    typed = (
        "clicks=export #2.csv, items=2024,out=[a]: b,columns.item=007,reading.sheet=No #1,ratings=null,seed=7"
    )
    assert parse_params(typed) == {
        "clicks": "export #2.csv",
        "items": "2024",
        "out": "[a]: b",
        "columns": {"item": "007"},
        "reading": {"sheet": "No #1"},
        "ratings": None,
        "seed": 7,
    }
