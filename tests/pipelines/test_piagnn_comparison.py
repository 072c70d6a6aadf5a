"""Baselines through the commands that users type."""

import json

import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.datasets import CSVDataset
from tests.projects import metrics, run, runs

PARAMS = "clicks=clicks.csv,epochs=1,piagnn.dimensions=16"
PERIODS = "train", "validation", "test"


@pytest.fixture(scope="module")
def folder(shop, tmp_path_factory):
    """After a comparison, and a second one that adds a model."""
    folder = tmp_path_factory.mktemp("comparison")
    shop[0].to_csv(folder / "clicks.csv", index=False)
    for models in ("stamp+PIA-GNN+piagnn-i", "stamp+PIA-GNN+piagnn-i+item_knn"):
        params = f"{PARAMS},models={models}"
        run(folder, params, "--pipeline=piagnn_comparison")
    return folder


@pytest.fixture(scope="module")
def table(folder):
    return pd.read_csv(folder / "data/08_reporting/piagnn_comparison/comparison.csv", index_col=0)


def test_each_model_is_a_row_and_a_nested_run_and_is_trained_once(folder, table):
    assert (table.index.name, set(table.index)) == ("model", {"PIA-GNN", "Item-KNN", "STAMP", "PIA-GNN(-I)"})
    assert (table["recall_at_20"] + table["mrr_at_20"]).is_monotonic_decreasing
    nested = [one for one in runs(folder, "piagnn_comparison") if "mlflow.parentRunId" in one.data.tags]
    assert len(nested) == 3 + 4
    for one in nested:
        row = table.loc[one.info.run_name]
        assert one.data.metrics["training_seconds"] == pytest.approx(row["training_seconds"], rel=1e-9)
        assert one.data.params["settings.dimensions"] == ("16" if "PIA" in row.name else "96")
    gaps = table["recall_at_20"] - table["recall_at_20"].iloc[0]
    assert gaps.between(table["recall_at_20_difference_low"], table["recall_at_20_difference_high"]).all()


def test_kedro_viz_gets_every_row_as_valid_json(table, tmp_path):
    dataset = CSVDataset(filepath=str(tmp_path / "table.csv"))
    dataset.save(pd.concat([table, table.head(2) * np.inf]).reset_index())
    rows = json.loads(json.dumps(dataset.preview(), allow_nan=False))["data"]
    assert [row[0] for row in rows] == [*table.index, *table.index[:2]]


def test_the_page_holds_the_three_tables(folder, table):
    page = (folder / "data/08_reporting/piagnn_comparison/report.html").read_text()
    assert all(f"(Table {number})" in page for number in (1, 2, 3))
    latest = max(runs(folder, "piagnn_comparison"), key=lambda one: one.info.end_time).info.run_id
    assert all(
        part in page for part in (f"run {latest}", "seed 0", "recipe default", f"Best: {table.index[0]}")
    )
    assert all(f"<td>{100 * recall:.2f}</td>" in page for recall in table["recall_at_20"])


def test_a_baseline_as_the_main_model_scores_as_it_did_in_the_comparison(folder, table):
    done = run(folder, "clicks=clicks.csv,model=itemknn")
    assert "Item-KNN: Recall@20" in done.stdout
    assert "PIA-GNN" not in (folder / "data/08_reporting/piagnn/report.html").read_text()
    assert metrics(folder / "data")["mrr_at_20"] == pytest.approx(table["mrr_at_20"]["Item-KNN"])
    assert nextpick.load(folder / "data/06_models/piagnn").settings.model == "Item-KNN"

    # Item-KNN ignores users, and is still scored on the pairs of those who return.
    ranks = pd.read_parquet(folder / "data/07_model_output/piagnn/test_ranks.parquet")["rank"]
    *earlier, test = (pd.read_parquet(folder / f"data/03_primary/piagnn/{name}.parquet") for name in PERIODS)
    users = test["user"][test["session"].duplicated()]
    returning = users.isin(pd.concat(period["user"] for period in earlier).dropna()).to_numpy()
    for group, within in {"returning": returning, "newcomers": ~returning}.items():
        assert table[f"mrr_at_20_{group}"]["Item-KNN"] == pytest.approx((1 / ranks[within]).mean())
