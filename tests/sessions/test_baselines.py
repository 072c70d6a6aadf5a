"""Each baseline against a hand calculation, or a literal transcription of its equations."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from nextpick.core.catalogue import Catalogue
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.state import State
from nextpick.sessions.training.loss import bpr_loss
from tests.sessions.helpers import graphs_of, log_of, prefixes_of, random_weights

ITEMS, D = 6, 6
LOG = [[0, 1], [0, 2, 1], [0, 2], [3, 3, 3, 3, 4]]


def rule(model, sessions=LOG, **values):
    settings, log = piagnn_settings("default", {"model": model, "rule": values}), log_of(sessions)
    catalogue, clicks = Catalogue().extended(range(ITEMS)), np.bincount(log.items, minlength=ITEMS)
    return Ranker(State(settings, 0, Weights(settings), catalogue=catalogue, clicks=clicks, log=log)).first


@pytest.mark.parametrize(
    ("model", "values", "session", "expected"),
    [
        ("pop", {}, [1, 1], [0] * 6),
        ("s-pop", {}, [1, 4, -1, 1], [0, 2, 0, 0, 1, 0]),
        ("item-knn", {"shrinkage": 0}, [4, 2], [2 / 6**0.5, 1 / 2, 1, 0, 0, 0]),
        ("item-knn", {"shrinkage": 1}, [3], [0, 0, 0, 1 / 2, 1 / 2, 0]),
        ("sequential rules", {"reach": 1}, [1, 0, -1], [0, 1, 2, 0, 0, 0]),
        ("sequential rules", {"reach": 2}, [0], [0, 1.5, 2, 0, 0, 0]),
        ("sequential rules", {"reach": 3}, [3], [0, 0, 0, 3 + 2 / 2 + 1 / 3, 1 + 1 / 2 + 1 / 3, 0]),
    ],
)
def test_rules_give_the_scores_worked_out_by_hand(model, values, session, expected):
    np.testing.assert_allclose(rule(model, **values).scores(prefixes_of([session])).toarray()[0], expected)


def test_popularity_breaks_ties_and_fills_a_list():
    nothing = Bags(np.zeros(3, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
    lists = rule("s-pop").read(prefixes_of([[4, 0, 1, 1], [5]])).best(5, np.ones(ITEMS, bool), nothing)
    assert lists.items.tolist() == [[1, 0, 4, 3, 2], [5, 3, 0, 1, 2]]
    assert (np.diff(lists.scores) < 0).all()


_sessions = st.lists(st.lists(st.integers(0, ITEMS - 1), min_size=1, max_size=6), min_size=1, max_size=8)


@given(_sessions, _sessions, st.integers(1, 8), st.integers(1, 8))
def test_vstan_is_its_definition(log, asked, neighbours, sample):
    scales = {"click_scale": 2.1, "age_scale": 0.7, "shared_scale": 3.3, "place_scale": 1.7}
    vstan = rule("vstan", log, neighbours=neighbours, sample=sample, idf=0.5, **scales)
    for session, scores in zip(asked, vstan.scores(prefixes_of(asked)).toarray(), strict=True):
        age = {item: len(session) - 1 - place for place, item in enumerate(session)}
        similarity = {
            n: sum(math.exp(-age[item] / 2.1) for item in age.keys() & set(past))
            / math.sqrt(len(age) * len(set(past)))
            * math.exp(-(len(log) - 1 - n) / len(log) / 0.7)
            for n, past in enumerate(log)
            if age.keys() & set(past)
        }
        expected = np.zeros(ITEMS)
        for n in sorted(list(similarity)[-sample:], key=similarity.get)[-neighbours:]:
            place = {item: at for at, item in enumerate(log[n])}
            shared = age.keys() & place.keys()
            anchor, newest = max(map(place.get, shared)), min(map(age.get, shared))
            for item, at in place.items():
                idf = math.log(len(log) / sum(item in past for past in log))
                expected[item] += (
                    similarity[n] * math.exp(-newest / 3.3 - abs(at - anchor) / 1.7) * (1 + idf / 2)
                )
        np.testing.assert_allclose(scores, expected)


def gru_states(gru, clicks):
    state, states = torch.zeros(D), []
    for click in clicks:
        seen, held = (gru.weight_ih_l0 @ click + gru.bias_ih_l0), (gru.weight_hh_l0 @ state + gru.bias_hh_l0)
        reset, keep = (seen + held)[: 2 * D].sigmoid().split(D)
        state = keep * state + (1 - keep) * (seen[2 * D :] + reset * held[2 * D :]).tanh()
        states.append(state)
    return torch.stack(states)


def narm(net, table, session, user):
    states = gru_states(net.gru, table[session])
    local = sum(net.weight((net.from_last(states[-1]) + net.from_each(h)).sigmoid()) * h for h in states)
    return table @ net.decoder(torch.cat([states[-1], local]))


def stamp(net, table, session, user):
    clicks = table[session]
    guide = net.from_last_and_mean(torch.cat([clicks[-1], clicks.mean(dim=0)]))
    attended = sum(net.weight((net.from_each(x) + guide).sigmoid()) * x for x in clicks)
    return table @ (net.general(attended).tanh() * net.current(clicks[-1]).tanh())


def srgnn(net, table, session, user):
    """The graph layer is PIA-GNN's, which has its own transcription."""
    alone = graphs_of([session])
    nodes = dict(zip(alone.items.tolist(), net.graph(table[alone.items], None, alone), strict=True))
    clicks = [nodes[item] for item in session]
    attended = sum(net.weight((net.from_last(clicks[-1]) + net.from_each(v)).sigmoid()) * v for v in clicks)
    return table @ net.hybrid(torch.cat([clicks[-1], attended]))


EQUATIONS = {
    "bpr-mf": lambda net, table, session, user: table @ (table[session].mean(dim=0) + user),
    "fpmc": lambda net, table, session, user: (
        table[:, 2:4] @ table[session[-1], :2] + table[:, 4:] @ user[4:]
    ),
    "gru4rec": lambda net, table, session, user: table @ gru_states(net.gru, table[session])[-1],
    "narm": narm,
    "stamp": stamp,
    "sr-gnn": srgnn,
}


@pytest.mark.parametrize("sessions", [[[0], [1, 2, 1, 2, 3], [4, 4], [5, 0, 1, 2, 3, 5], [3, 1]], [[2], [0]]])
@pytest.mark.parametrize("model", EQUATIONS)
@torch.no_grad()
def test_networks_score_as_their_equations_do(model, sessions):
    torch.manual_seed(0)
    net = random_weights(
        Weights(piagnn_settings("default", {"model": model, "dimensions": D})).trainable().network
    )
    table, users, graphs = (
        torch.randn(ITEMS, D),
        torch.randn(len(sessions), D),
        graphs_of(sessions, multiple=8),
    )
    expected = [EQUATIONS[model](net, table, *asked) for asked in zip(sessions, users, strict=True)]
    assert_close(
        net(graphs, table[graphs.items], users).all_scores(table, graphs.items), torch.stack(expected)
    )


def test_the_bpr_loss_is_the_mean_over_the_catalogue():
    torch.manual_seed(0)
    intent, table = Intent(None, torch.ones(1, 1), *[None] * 4), torch.tensor([[2.0], [1.0], [4.0]])
    # The last row stands for two items.
    losses = [bpr_loss(intent, table, torch.tensor([1.0, 1, 2]).log(), torch.tensor([0])) for _ in range(50)]
    expected = np.mean([math.log(1 + math.exp(other - 2)) for other in (2, 1, 4, 4)])
    assert float(np.mean(losses)) == pytest.approx(expected, abs=0.02)
