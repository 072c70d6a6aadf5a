"""The packed network against eq. 1-20 written out one session, one node and one candidate at a time."""

from collections import Counter
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from nextpick.sessions.network.piagnn import Network
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.training.loss import full_loss
from tests.sessions.helpers import graphs_of, random_weights

D, ITEMS = 6, 7
SESSIONS = st.lists(st.lists(st.integers(0, ITEMS - 1), min_size=1, max_size=8), min_size=1, max_size=4)


def literal_scores(network, table, e_u, session):
    settings, gnn = network.settings, network.graph
    nodes, count = sorted(set(session)), Counter(pairwise(session))
    a_in = {(i, j): count[j, i] / sum(count[k, i] for k in nodes) for j, i in count}  # eq. 1, 3
    a_out = {(i, j): count[i, j] / sum(count[i, k] for k in nodes) for i, j in count}  # eq. 2, 4
    w_out, w_in = torch.cat([gnn.item_message.weight, gnn.user_message.weight], dim=1).T.chunk(2, dim=1)
    (w_z, w_r), (b_z, b_r) = gnn.gates_from_messages.weight.chunk(2), gnn.gates_from_messages.bias.chunk(2)
    u_z, u_r = gnn.gates_from_state.weight.chunk(2)
    w_o, u_o = gnn.proposal_from_messages.weight, gnn.proposal_from_state.weight
    e_u = e_u * settings.personalised

    v = {i: table[i] for i in nodes}
    for _ in range(settings.graph_steps):
        new = {}
        for i in nodes:
            incoming = sum(a_in.get((i, j), 0) * torch.cat([v[j], e_u]) @ w_in for j in nodes)  # eq. 5
            outgoing = sum(a_out.get((i, j), 0) * torch.cat([v[j], e_u]) @ w_out for j in nodes)  # eq. 6
            a = torch.cat([outgoing, incoming])  # eq. 7
            z = torch.sigmoid(w_z @ a + u_z @ v[i] + b_z)  # eq. 8
            r = torch.sigmoid(w_r @ a + u_r @ v[i] + b_r)  # eq. 9
            proposal = torch.tanh(w_o @ a + u_o @ (r * v[i]))  # eq. 10
            new[i] = (1 - z) * v[i] + z * proposal  # eq. 11
        v = new

    states = g = torch.stack([v[i] for i in nodes])
    for layer in network.attention:  # eq. 16-17
        query, key, value = (g @ part.weight.T for part in (layer.query, layer.key, layer.value))
        e = torch.softmax(query @ key.T / D**0.5, dim=1) @ value  # eq. 14
        g = (
            torch.relu(e @ layer.inner.weight.T + layer.inner.bias) @ layer.outer.weight.T
            + layer.outer.bias
            + e
        )  # eq. 15
    s_local, s_global = v[session[-1]], g[nodes.index(session[-1])] * (settings.attention_layers > 0)

    w_3 = torch.cat(
        [part.weight for part in (network.fuse_interest, network.fuse_local, network.fuse_global)], dim=1
    )
    scores = []
    for v_t in table:
        beta = torch.softmax(
            torch.stack([v_t @ network.interest_key.weight @ v_i for v_i in states]), dim=0
        )  # eq. 12
        s_interest = beta @ states * settings.interest  # eq. 13
        s_h = w_3 @ torch.cat([s_interest, s_local, s_global])  # eq. 18
        scores.append(s_h @ v_t)  # eq. 19
    return torch.stack(scores)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"graph_steps": 2, "attention_layers": 3},
        {"personalised": False},
        {"interest": False},
        {"attention_layers": 0},
        {"graph_steps": 0},
    ],
    ids=str,
)
@given(sessions=SESSIONS)
def test_scores_and_gradients_match_the_equations(changes, sessions):
    torch.manual_seed(0)
    network = random_weights(Network(piagnn_settings("paper", {"dimensions": D, **changes})))
    table, users = (
        torch.randn(ITEMS, D, requires_grad=True),
        torch.randn(len(sessions), D, requires_grad=True),
    )
    targets, inputs = torch.randint(ITEMS, (len(sessions),)), [table, users, *network.parameters()]

    graphs = graphs_of(sessions, multiple=8)
    intent = network(graphs, table[graphs.items], users)
    literal = torch.stack(
        [
            literal_scores(network, table, network.anonymous[0] + user, session)
            for user, session in zip(users, sessions, strict=True)
        ]
    )
    assert_close(intent.all_scores(table, graphs.items), literal, atol=1e-4, rtol=1e-4)

    expected = torch.autograd.grad(
        cross_entropy(literal, targets), inputs, materialize_grads=True
    )  # eq. 20-21
    every_item = torch.cat(
        [torch.full((len(sessions), graphs.width), -1), torch.arange(ITEMS).expand(len(sessions), -1)], dim=1
    )
    picked = sum(intent.terms(table, every_item))[:, graphs.width :]
    for loss in (full_loss(intent, table, graphs.items, targets), cross_entropy(picked, targets)):
        assert_close(
            torch.autograd.grad(loss, inputs, materialize_grads=True, retain_graph=True),
            expected,
            atol=1e-4,
            rtol=1e-3,
        )


def test_the_paper_recipe_is_section_4_4():
    settings = piagnn_settings("paper", {})
    assert (settings.dimensions, settings.batch_size, settings.learning_rate, settings.l2) == (
        100,
        100,
        0.001,
        1e-5,
    )
    assert settings.negatives is None
    weights = torch.cat([parameter.flatten() for parameter in Network(settings).parameters()])
    assert (weights.mean().item(), weights.std().item()) == pytest.approx((0, 0.1), abs=0.002)


def test_the_default_keeps_every_part_of_the_paper():
    settings = piagnn_settings("default", {})
    assert settings.personalised and settings.interest
    assert settings.graph_steps >= 1 and settings.attention_layers >= 2
