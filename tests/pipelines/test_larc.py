import json
from pathlib import Path

import pytest
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import SequentialRunner

import nextpick
from nextpick.pipelines.larc import create_pipeline
from nextpick.pipelines.releasing import Current
from nextpick.ratings.data.simulator import simulated_ratings
from tests.projects import run as run_in

KEYS = {"rmse", "mae", "online_rmse", "precision_at_10", "recall_at_10", "rated_precision_at_10"}


def run(**parameters):
    """The pipeline's results by dataset name, on an in-memory catalog."""
    usual = {
        "ratings": None,
        "items": None,
        "columns": {},
        "reading": {},
        "recipe": "default",
        "larc": {},
        "seed": 0,
        "model": None,
    }
    pipeline = create_pipeline()
    catalog = DataCatalog({name: MemoryDataset(copy_mode="assign") for name in pipeline.all_outputs()})
    for name, value in (usual | parameters).items():
        catalog[f"params:{name}"] = MemoryDataset(value, copy_mode="assign")
    catalog["current_larc"] = Current(Path("nowhere"))
    SequentialRunner().run(pipeline, catalog)
    return {name: catalog.load(name) for name in pipeline.outputs()}


def test_with_no_input_it_runs_on_simulated_ratings_and_says_so():
    results = run(larc={"split": "global", "evaluation_users": 50, "validation_users": 300})
    page = " ".join(results["larc_report"].split())
    assert "Simulated data" in page
    assert "seeded sample of 50 of the" in page
    assert "seeded sample of at most 300 users" in page
    assert page.count("<svg") == 7
    splits = results["split_accuracy"].set_index("users_tested")["precision_at_10"]
    assert splits["One cut in time"] == pytest.approx(results["larc_metrics"]["precision_at_10"])
    assert all(f"<td>{share:.1%}</td>" in page for share in splits) and len(splits) == 4


def test_a_baseline_takes_larcs_place_and_the_automaton_gets_no_credit():
    results = run(model="popularity", larc={"evaluation_users": 50})
    page = " ".join(results["larc_report"].split())
    assert results["larc_model"].baseline == "Popularity"
    assert results["larc_headline"].startswith("Popularity: ")
    assert "<h1>Popularity</h1>" in page
    assert "Popularity cannot predict ratings" in page
    assert page.lower().count("automat") == page.count("No automaton plays a part") == 1


def test_users_text_stays_text_in_the_report(tmp_path):
    ratings, items = simulated_ratings(n_users=40, n_items=60)
    ratings.assign(user="<i>" + ratings["user"].astype(str)).to_csv(tmp_path / "ratings.csv", index=False)
    genres = items["genres"].str.replace("o", "<script>$_$")
    items.assign(title="<script>alert(1)</script>", genres=genres).to_csv(tmp_path / "items.csv", index=False)
    page = run(ratings=tmp_path / "ratings.csv", items=tmp_path / "items.csv", recipe="paper")["larc_report"]
    assert "<script" not in page
    assert "<i>" not in page
    assert "&lt;i&gt;" not in page  # no user is named at all
    assert "Their later rating" in page
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;script&gt;$_$" in page


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_handful_of_ratings_with_no_item_table(tmp_path, recipe):
    (tmp_path / "r.csv").write_text("user,item,rating\nann,a,5\nann,b,4\nbob,b,2\nbob,c,1\ncy,a,3\n")
    results = run(ratings=tmp_path / "r.csv", recipe=recipe)
    assert "nothing to learn" in results["larc_report"]
    assert results["larc_model"].recommend(["ann"])["item"].tolist() == ["c"]


def test_the_pipeline_and_fit_give_the_same_model(tmp_path):
    ratings, items = simulated_ratings(n_users=150, n_items=200)
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    items.to_csv(tmp_path / "items.csv", index=False)
    run_in(tmp_path, "ratings=ratings.csv,items=items.csv,out=here")

    metrics = json.loads((tmp_path / "here/08_reporting/larc/metrics.json").read_text())
    assert metrics.keys() >= KEYS
    assert metrics["precision_at_10"] > metrics["popularity_precision_at_10"]
    saved = nextpick.load(tmp_path / "here/06_models/larc")
    assert saved.recommend(range(1, 30)).equals(nextpick.LARC().fit(ratings, items).recommend(range(1, 30)))
