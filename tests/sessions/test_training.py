import numpy as np
import pandas as pd
import pytest
import torch

import nextpick
from nextpick import PIAGNN, NextpickError
from nextpick.sessions import storage
from nextpick.sessions.data.log import SessionLog, make_pairs
from nextpick.sessions.evaluation.metrics import evaluate
from nextpick.sessions.network.kernels import fused as forms
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.state import State
from nextpick.sessions.training import checkpoint, long_histories
from nextpick.sessions.training.fitting import learn_period, train
from nextpick.sessions.training.team import Team
from nextpick.sessions.training.trainer import Trainer
from nextpick.sessions.training.tuning import Search
from tests.sessions.helpers import periods_of, sessions_of

QUICK = {"dimensions": 16, "epochs": 3, "batch_size": 256, "negatives": 64}


@pytest.fixture(scope="module")
def periods(shop):
    return periods_of(shop[0])[:3]


def trained(periods, folder=None, seed=0, recipe="default", **changes):
    return train(*periods[:2], None, piagnn_settings(recipe, QUICK | changes), seed, folder)


def same_weights(first, second):
    return all(map(np.array_equal, first.weights.arrays().values(), second.weights.arrays().values()))


def test_the_seed_alone_decides_the_result(periods):
    first = trained(periods)[0]
    before = torch.manual_seed(99).get_state()
    assert same_weights(first, trained(periods)[0])
    assert not same_weights(first, trained(periods, seed=1)[0])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("paper", {"negatives": None, "learning_rate": 0.01, "embedding_rate": 0.01}),
        ("default", {"bfloat16": False}),
        ("default", {"personalised": False, "interest": False, "attention_layers": 0}),
        pytest.param(
            "default",
            {"device": "cuda"},
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"),
        ),
    ],
)
def test_each_variant_beats_popularity(periods, recipe, changes):
    metrics = evaluate(trained(periods, recipe=recipe, **changes)[0], *periods[2])[1]
    assert metrics["recall_at_20"] > metrics["popularity_recall_at_20"] + 0.15


def test_the_plain_torch_path_learns_as_the_fused_one_does(periods, monkeypatch):
    fused = trained(periods)[1]
    monkeypatch.setattr(forms, "FUSED_DEVICES", set())
    np.testing.assert_allclose(trained(periods)[1]["training_loss"], fused["training_loss"], rtol=0.02)


def test_a_step_reads_nothing_back_from_the_device(piagnn, monkeypatch):
    """A meta tensor has no data, so any read, or any mix with a CPU tensor, would raise."""
    monkeypatch.setattr("nextpick.sessions.training.trainer.has_bfloat16", lambda device: False)
    state = storage.from_file(piagnn.to_file())
    trainer = Trainer(state, Team(torch.device("meta")), epochs=1, epoch_pairs=64, batch_size=64)
    assert trainer.step(
        state.log.prefixes(state.log.starts[:-1][np.diff(state.log.starts) > 3][:64] + 3),
        1,
        np.random.default_rng(0),
    ).is_meta


def test_a_model_trained_for_a_gpu_loads_and_learns_on_a_cpu(piagnn, tmp_path):
    stored = piagnn.to_file()
    stored.details["settings"]["device"] = "cuda"
    stored.write(tmp_path)
    model = nextpick.load(tmp_path).update(pd.DataFrame({"session": "s", "item": ["P0001", "new"]}))
    assert "new" in model.items.ids


@pytest.mark.parametrize(
    ("length", "items", "recipe", "is_sampled"),
    [
        (80, 100, "default", True),
        (80, 40, "default", False),
        (8, 100, "default", False),
        (80, 100, "paper", False),
    ],
)
def test_only_long_histories_with_few_repeats_are_sampled_and_never_at_the_end(
    length, items, recipe, is_sampled, monkeypatch
):
    monkeypatch.setattr(long_histories, "_FEWEST_PAIRS", 1_000)
    monkeypatch.setattr(long_histories, "_FEWEST_WHOLE_STEPS", 2)
    numbers = np.arange(1_600)
    clicks, widths, graphs = (
        pd.DataFrame({"session": numbers // length, "item": numbers % items}),
        [],
        State.graphs,
    )
    clicks["item"] = pd.Categorical(clicks["item"].astype(str))

    def recorded(*arguments):
        widths.append((built := graphs(*arguments)).width)
        return built

    monkeypatch.setattr(State, "graphs", recorded)
    periods = [(part, make_pairs(part)) for part in (clicks, clicks[:0])]
    state = trained(periods, recipe=recipe, batch_size=128, window=20, embedding_rate=0.01)[0]
    assert (widths[0] < widths[-1], widths[-1]) == (is_sampled, min(length - 1, 20))
    assert (state.settings.update_epochs, state.settings.embedding_rate) == (1 if is_sampled else 3, 0.01)
    first_of_update = len(widths)
    learn_period(state, periods[0], epochs=1)
    assert widths[first_of_update] == min(length - 1, 20)


def test_training_on_the_cpu_never_starts_cuda(periods, monkeypatch):
    """With an outdated driver, torch counts the GPUs and then fails to start them."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: pytest.fail("CUDA was started"))
    assert len(trained(periods, device="cpu", epochs=1)[1]) == 1


def test_a_search_needs_no_symbolic_link(periods, tmp_path, monkeypatch):
    """On Windows, making one takes a privilege."""
    monkeypatch.setattr("os.symlink", lambda *_: pytest.fail("a link was made"))
    search = Search(
        *periods[:2], pd.DataFrame({"item": []}), piagnn_settings("default", {}), 0, tmp_path / "log"
    )
    assert search.study.ask().number == 0


def test_a_nan_loss_stops_the_run(periods):
    with pytest.raises(NextpickError, match=r"NaN.*piagnn\.learning_rate"):
        trained(periods, learning_rate=1e30)


@pytest.fixture
def interrupted(periods, tmp_path, monkeypatch):
    """A folder with the checkpoint of a run that stopped after its first epoch."""
    write = checkpoint.Checkpoint.write

    def write_then_stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "write", write_then_stop)
        trained(periods, tmp_path)
    return tmp_path


@pytest.mark.parametrize("change", ["nothing", "settings", "seed", "data", "damage"])
def test_only_the_same_run_resumes_and_ends_as_an_unbroken_one(periods, interrupted, change, caplog):
    options = {"settings": {"dropout": 0.1}, "seed": {"seed": 1}}.get(change, {})
    if change == "data":
        clicks = periods[0][0].copy()
        clicks.loc[100, "item"] = clicks["item"][200]
        periods = [(clicks, periods[0][1]), periods[1]]
    if change == "damage":
        (interrupted / "model.npz").write_bytes(b"half a file")
    with caplog.at_level("INFO", "nextpick"):
        resumed = trained(periods, interrupted, **options)[0]
    assert ("Resuming after epoch 1" in caplog.text) == (change == "nothing")
    assert same_weights(resumed, trained(periods, **options)[0])


def test_an_update_adds_items_and_users_and_keeps_what_was_known(piagnn_folder, shop):
    model = nextpick.load(piagnn_folder)
    times = shop[0]["time"].max() + pd.to_timedelta(np.arange(120), unit="m")
    day = pd.DataFrame(
        {"session": np.arange(120) // 2, "user": "newcomer", "item": ["P0004", "fresh"] * 60, "time": times}
    )
    model.update(day)
    assert "fresh" in model.recommend([["P0004"]], k=3)["item"].tolist()
    assert "history" in model.explain(["P0003"], "fresh", "newcomer")["source"].tolist()
    assert model.recommend([["P0003"]], k=5)["title"].str.startswith("Cameras").all()
    with pytest.raises(NextpickError, match=r"has learned.*: 120"):
        model.update(day)


def test_an_item_that_was_never_clicked_is_understood_through_its_category(shop):
    clicks, items = shop
    model = PIAGNN(**QUICK).fit(clicks[clicks["item"] != "P0003"], items)
    lists = model.recommend([["P0003"]], k=5)
    assert not lists["fallback"].any()
    assert lists["title"].str.startswith("Cameras").all()
    assert "P0003" in model.recommend([["P0015", "P0027"]], k=40)["item"].tolist()


def test_many_unclicked_lookalikes_do_not_flood_the_lists(shop):
    unclicked = pd.DataFrame(
        {"item": [f"old{n}" for n in range(3_000)], "title": "", "categories": [["Cameras"]] * 3_000}
    )
    model = PIAGNN(**QUICK).fit(shop[0], pd.concat([shop[1], unclicked]))
    assert not model.recommend([[f"P{n:04d}"] for n in range(3, 360, 12)])["item"].str.startswith("old").any()
    assert len(model.recommend([["P0003"]], allow=["old7"])) == 1


@pytest.mark.parametrize("items", [1, 2, 5])
def test_a_catalogue_that_one_session_covers_can_be_learned(items):
    clicks = pd.DataFrame({"session": np.arange(240) // 8, "user": "u", "item": np.arange(240) % items})
    lists = PIAGNN(dimensions=8).fit(clicks).recommend([[0]], exclude_seen=False)
    assert (len(lists), lists["item"][0]) == (items, str(1 % items))


def test_a_user_who_logs_in_part_way_owns_the_session_but_is_unknown_before_that(piagnn):
    clicks = sessions_of({"session": "s", "item": "P0001", "user": [None, "u1", None, None]})[0]
    state, user = piagnn.state, piagnn.state.users.code("u1")
    assert SessionLog.encode(clicks, state.catalogue.ids, state.users).users.tolist() == [user]
    assert state.unseen_pairs(clicks, make_pairs(clicks)).users.tolist() == [-1, user, user]
