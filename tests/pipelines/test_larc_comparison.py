import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from nextpick import NextpickError
from nextpick.core.comparison import comparison_table
from nextpick.pipelines.larc import nodes
from nextpick.pipelines.larc_comparison import compare, report
from nextpick.ratings.data.simulator import simulated_ratings
from tests.projects import run


@pytest.fixture
def prepared(tmp_path):
    """Writes a small simulated input, and gives what the pipeline's preparation makes of it."""
    for table, name in zip(simulated_ratings(40, 60, 30), ("ratings.csv", "items.csv"), strict=True):
        table.to_csv(tmp_path / name, index=False)

    def prepare(items=True, **overrides):
        read = nodes.ingest(
            tmp_path / "ratings.csv",
            tmp_path / "items.csv" if items else None,
            {},
            {},
            0,
            "default",
            overrides,
        )
        data, provenance = nodes.clean(*read, "default", overrides)
        return *nodes.split(data, "default", overrides), provenance

    return prepare


def test_the_command_resumes_a_subset_and_nests_a_run_for_each_model(prepared, tmp_path):
    train, test, _ = prepared()
    finished, _ = next(compare(train, test, "larc+ease", {}, 0, tmp_path / "data"))  # then it is interrupted
    params = "ratings=ratings.csv,items=items.csv,models=ease+larc_paper+larc"
    done = run(tmp_path, params, "--pipeline=larc_comparison")

    table = pd.read_csv(tmp_path / "data/08_reporting/larc_comparison/comparison.csv", index_col=0)
    assert (table.index.name, set(table.index)) == ("model", {"LARC", "LARC (paper)", "EASE"})
    assert table["precision_at_10"].is_monotonic_decreasing
    assert table.notna().all(axis=None)
    assert table.loc["LARC", list(finished.metrics)].to_dict() == pytest.approx(finished.metrics, rel=1e-9)
    assert (done.stdout + done.stderr).count("finished in an earlier run") == 1
    for metric in ("rmse", "mae", "precision_at_10", "recall_at_10", "rated_precision_at_10"):
        last = table.iloc[-1]
        difference = last[metric] - table[metric].iloc[0]
        assert last[f"{metric}_difference_low"] <= difference <= last[f"{metric}_difference_high"]

    page = (tmp_path / "data/08_reporting/larc_comparison/report.html").read_text()
    assert (page.count("<svg"), page.count("<td>Random</td>")) == (12, 3)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as store:
        nested = "SELECT name, status FROM runs JOIN tags USING (run_uuid) WHERE key = 'mlflow.parentRunId'"
        assert sorted(store.execute(nested)) == [(name, "FINISHED") for name in sorted(table.index)]


def test_other_data_settings_or_seed_are_not_resumed(prepared, tmp_path):
    def seconds(data, overrides, seed):
        return next(compare(*data[:2], "popularity", overrides, seed, tmp_path))[0].metrics[
            "training_seconds"
        ]

    usual, later = prepared(), prepared(split="global")
    runs = [
        (usual, {}, 0),
        (usual, {}, 1),
        (usual, {"like_threshold": 4}, 1),
        (later, {"like_threshold": 4}, 1),
    ]
    times = [seconds(*run) for run in runs]
    assert len(set(times)) == 4
    assert seconds(*runs[-1]) == times[-1]


def test_without_genres_only_the_models_that_need_them_are_left_out(prepared, tmp_path):
    train, test, provenance = prepared(items=False, split="global")
    *_, (_, outcomes) = compare(train, test, "ibgcrs+scor", {"split": "global"}, 0, tmp_path)
    page, headline = report(provenance, outcomes, comparison_table(outcomes), train, "ibgcrs+scor")
    assert "<b>Left out.</b> IBGCRS needs genres" in page
    assert "test users may be new" in page
    assert "SCoR: RMSE" in headline
    with pytest.raises(NextpickError, match="CB-Ed needs genres"):
        next(compare(train, test, "cb-ed", {}, 0, tmp_path))
