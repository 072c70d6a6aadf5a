import numpy as np
import pytest

from nextpick import NextpickError
from nextpick.core.comparison import Outcome, comparison_table, kept_outcome
from nextpick.core.naming import chosen_names
from nextpick.reporting.comparison import finding


def outcome(name, values, counts=1):
    units = np.stack([values * counts, np.full(len(values), counts)], axis=1)
    return Outcome(name, {}, {"hits": values.mean()}, {"hits": units})


def test_the_interval_is_that_of_the_paired_differences_between_whole_units():
    rng = np.random.default_rng(1)
    shared, gap = rng.normal(0, 50, 900), rng.normal(0.3, 1, 900)
    table = comparison_table([outcome("first", shared, counts=9), outcome("second", shared + gap, counts=9)])
    margin = 1.96 * gap.std() / 30
    assert table.filter(like="difference").to_numpy().tolist() == [
        [0, 0, 0],
        pytest.approx([gap.mean(), gap.mean() - margin, gap.mean() + margin], abs=0.008),
    ]


def test_the_best_model_leads_and_is_tested_against_the_second():
    rng = np.random.default_rng(2)
    shared, noise = rng.random(400), np.tile([-0.1, 0.1], 200)

    def model(name, recall, mrr):
        parts = {"recall": outcome(name, shared + recall), "mrr": outcome(name, shared + mrr)}
        metrics = {key: part.metrics["hits"] for key, part in parts.items()}
        return Outcome(name, {}, metrics, {key: part.units["hits"] for key, part in parts.items()})

    models = [model("Pop", -0.3, -0.3), model("KNN", 0.002 + noise, noise), model("Rules", 0, 0.048)]
    labels = {"recall": "Recall", "mrr": "MRR"}
    assert comparison_table(models, labels)["model"].tolist() == ["Rules", "KNN", "Pop"]
    text = finding("Best", models, labels, percent=True)
    assert text.startswith("Best: Rules, with")
    assert text.endswith(
        "Against the second, KNN, it ties on Recall (95% interval -1.2 to +0.8 points) "
        "and leads on MRR by 4.8 points (95% interval +3.8 to +5.8)."
    )
    assert finding("Best", models, {"recall": "Recall"}).startswith("Best: KNN and Rules tie.")


def test_the_lowest_error_is_the_best():
    squares = {"Far": np.linspace(1, 2, 50), "Near": np.linspace(0.5, 1, 50)}
    models = [
        Outcome(name, {}, {"rmse": np.sqrt(values.mean())}, {"rmse": outcome(name, values).units["hits"]})
        for name, values in squares.items()
    ]
    assert "Near, with RMSE 0.866. Against the second, Far, it leads on RMSE by 0.359" in finding(
        "Lowest", models, {"rmse": "RMSE"}
    )


def test_an_outcome_is_computed_again_only_for_another_key(tmp_path):
    values = [
        kept_outcome(tmp_path, "A (b)", key, lambda n=n: outcome("A (b)", np.array([n]))).units["hits"][0, 0]
        for n, key in enumerate(["same", "same", "other", "same"])
    ]
    assert values == [0, 0, 2, 0]


def test_names_may_be_typed_in_any_spelling():
    names = ["PIA-GNN", "SR-GNN", "PIA-GNN(-U)"]
    assert chosen_names("piagnn-u+Sr_Gnn", names, names[:1]) == names[1:]
    assert (chosen_names(None, names, names[:1]), chosen_names(["all"], names, [])) == (names[:1], names)
    with pytest.raises(NextpickError, match="No model is named 'narm'"):
        chosen_names("srgnn+narm", names, names)
