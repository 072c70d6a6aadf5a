"""The compiled network, shortlist and ranker against their torch forms, and what serving them needs."""

from dataclasses import replace
from textwrap import dedent

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import nextpick
from nextpick import NextpickError
from nextpick.core import threads
from nextpick.core.catalogue import Catalogue
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.sessions.network.content import Content
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking import shortlist
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.network import DEVICE_VARIABLE, NetworkRanker
from nextpick.sessions.ranking.reranker import Plan
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.state import State
from nextpick.sessions.training.reranker import TrainableReranker
from tests.commands import command
from tests.sessions.helpers import log_of, prefixes_of, random_weights

SESSIONS, K = 80, 20
NETWORKS = {
    "default": ("default", {}),
    "paper": ("paper", {}),
    "deep and narrow": ("default", {"dimensions": 7, "graph_steps": 2, "attention_layers": 3}),
    "bare": ("default", {"model": "PIA-GNN(-I-U-A)", "graph_steps": 0}),
    **{
        name: ("default", {"model": name})
        for name in ("BPR-MF", "FPMC", "GRU4Rec", "NARM", "STAMP", "SR-GNN")
    },
}


def random_state(name="default", items=700, orders=False):
    torch.manual_seed(0)
    settings, rng = piagnn_settings(*NETWORKS[name]), np.random.default_rng(0)
    arrays = random_weights(Weights(settings).trainable(), std=0.1).arrays()
    arrays |= {"items": rng.normal(0, 0.3, (items, settings.dimensions))}
    arrays |= {"users": rng.normal(0, 0.3, (2, settings.dimensions))}
    state = State(
        settings,
        0,
        Weights.from_arrays(settings, arrays),
        orders=orders,
        catalogue=Catalogue().extended(range(items)),
        clicks=np.ones(items, int),
        users=Vocabulary(["a", "b"]),
        log=log_of([[1, 2, 3], [4, 5]], [0, 1]),
    )
    return replace(state, titles=state.titles.grown(items))


def random_prefixes():
    """With repeats, kinds of event, known users and their histories."""
    rng = np.random.default_rng(1)
    sessions = [rng.integers(40, size=size).tolist() for size in rng.integers(1, 26, SESSIONS)]
    users = rng.integers(-1, 2, SESSIONS)
    prefixes = prefixes_of(sessions, users, [rng.integers(3, size=len(session)) for session in sessions])
    return replace(prefixes, users=users.astype(np.int32))


def both_opinions(state, monkeypatch):
    prefixes = random_prefixes()
    with monkeypatch.context() as patch:
        patch.setattr("nextpick.sessions.ranking.network._FEWEST_FOR_A_DEVICE", SESSIONS + 1)
        compiled = NetworkRanker(state).read(prefixes)
    monkeypatch.setenv(DEVICE_VARIABLE, "cpu")
    opinions = compiled, NetworkRanker(state).read(prefixes)
    assert type(opinions[0]) is not type(opinions[1])
    return *opinions, Bags.of_ranges(prefixes.items, prefixes.first, prefixes.first + 1)


@pytest.mark.parametrize(("name", "orders"), [*((name, False) for name in NETWORKS), ("default", True)])
def test_the_compiled_form_scores_and_ranks_as_torch_does(name, orders, monkeypatch):
    compiled, reference, barred = both_opinions(random_state(name, orders=orders), monkeypatch)
    items, allowed = np.tile(np.arange(0, 700, 9), (SESSIONS, 1)), np.arange(700) % 5 > 0
    assert_allclose(compiled.scores(items), reference.scores(items), atol=1e-4)
    lists, expected = compiled.best(K, allowed, barred), reference.best(K, allowed, barred)
    assert np.isclose(lists.scores, expected.scores, atol=1e-4).mean() > 0.999
    assert (lists.items == expected.items).mean() > 0.99


@pytest.mark.parametrize("every", [1, 3, 2_000])
def test_signs_find_the_best_of_a_large_catalogue_among_the_allowed(every, monkeypatch):
    monkeypatch.setattr(shortlist, "LARGE_CATALOGUE", 10_000)
    compiled, reference, barred = both_opinions(random_state(items=20_001), monkeypatch)
    allowed = np.arange(20_001) % every == 0
    items, expected = (opinion.best(K, allowed, barred).items for opinion in (compiled, reference))
    assert (expected[:, :, None] == items[:, None]).any(axis=2).mean() > 0.98
    assert_array_equal(items == UNKNOWN, expected == UNKNOWN)
    assert allowed[items[items != UNKNOWN]].all() and not (items == barred.items[:, None]).any()


@pytest.mark.parametrize("large_catalogue", [100, 10_000])
def test_a_list_is_the_same_to_the_bit_alone_and_in_a_threaded_batch(large_catalogue, monkeypatch):
    monkeypatch.setattr(shortlist, "LARGE_CATALOGUE", large_catalogue)
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    ranker, prefixes = NetworkRanker(random_state(items=5_000)), random_prefixes()

    def lists(part):
        barred = Bags.of_ranges(part.items, part.first, part.stop)
        return np.hstack(ranker.read(part).best(K, ranker.known, barred))

    assert_array_equal(lists(prefixes), np.vstack([lists(prefixes[n : n + 1]) for n in range(SESSIONS)]))


def test_item_vectors_are_those_of_training(piagnn):
    weights, content = piagnn.state.weights, piagnn.state.content
    assert content.words.any() and content.categories.any()
    module = weights.trainable()
    expected = module.item_vectors(module.items, Content._make(map(torch.from_numpy, content)))
    assert_allclose(weights.item_vectors(content), expected.detach(), atol=1e-6)


def test_a_ranker_scores_as_it_did_when_it_was_fitted():
    torch.manual_seed(0)
    learner, evidence = random_weights(TrainableReranker(Plan([], []), 21)), torch.randn(5, 13, 21) * 2 + 1
    learner.standardise_for(evidence[0])
    real = np.random.default_rng(0).random((5, 13)) < 0.8
    expected = np.where(real, learner(evidence).detach(), -np.inf)
    assert_allclose(
        learner.fitted().rescore(evidence.numpy(), real, np.zeros_like(real)), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    "name",
    [
        "weights/network.graph.item_message.weight",
        "weights/network.age",
        "weights/items",
        "ranker.next/out.weight",
    ],
)
@pytest.mark.parametrize("kept", [np.s_[:, :-1], np.s_[:0]])
def test_weights_of_the_wrong_shape_are_refused(piagnn, name, kept, tmp_path):
    stored = piagnn.to_file()
    stored.arrays[name] = stored.arrays[name][kept]
    stored.write(tmp_path)
    with pytest.raises(NextpickError, match="damaged"):
        nextpick.load(tmp_path)


def test_serving_imports_no_torch_and_any_kernel_survives_four_threads(piagnn_folder, tmp_path):
    """With `workqueue`, the layer that a pip install on macOS gets. The last lines run training's kernels."""
    script = f"""
        import sys, numba, nextpick
        from concurrent.futures import ThreadPoolExecutor

        model = nextpick.load({str(piagnn_folder)!r})
        def lists(_):
            return model.recommend([["P0003", "P0015"]] * 70, users=["u1"] * 70, reasons=True).to_csv()
        print(len(set(ThreadPoolExecutor(4).map(lists, range(12)))))
        model.complete([["P0003"]]), model.rerank([["P0003"]], [["P0004"]])
        model.recommend([[]], users=["u1"]), model.session_graph(["P0003", "P0015"])
        model.similar_items("P0003"), model.explain(["P0003"], "P0015")
        print("torch" in sys.modules)

        import torch
        from nextpick.sessions.network.kernels.unit import with_length
        list(ThreadPoolExecutor(4).map(lambda _: with_length(torch.ones(5_000, 64), 1.0), range(200)))
        print(numba.threading_layer())
    """
    limits = {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    done = command("python", "-c", dedent(script), cwd=tmp_path, **limits)
    assert done.stdout.split() == ["1", "False", "workqueue"]


def test_the_kernels_respect_a_limit_on_threads(tmp_path):
    """numba would use four threads, and starting them would raise torch's limit too."""
    script = """
        import numba, torch
        from nextpick.core.threads import thread_count
        from nextpick.sessions.network.kernels.unit import with_length
        with_length(torch.ones(9, 9), 1.0)
        print(torch.get_num_threads(), numba.get_num_threads(), thread_count())
    """
    done = command("python", "-c", dedent(script), cwd=tmp_path, OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="4")
    assert done.stdout.split() == ["1", "1", "1"]
