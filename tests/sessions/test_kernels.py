"""Each fused kernel against its plain torch form, and the sampled loss against the full one."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nextpick.sessions.network.kernels import fused as forms
from nextpick.sessions.network.kernels.adam import adam_rows
from nextpick.sessions.network.kernels.attention import attend
from nextpick.sessions.network.kernels.interest import score_picks
from nextpick.sessions.network.kernels.interest_all import mix_matches
from nextpick.sessions.network.kernels.mass import mass_and_draws
from nextpick.sessions.network.kernels.messages import gather_messages
from nextpick.sessions.network.kernels.unit import with_length
from nextpick.sessions.network.piagnn import Network
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.training.candidates import CandidateSampler
from nextpick.sessions.training.loss import full_loss, sampled_loss
from tests.sessions.helpers import graphs_of, random_weights

GRAPHS = graphs_of([[0], [1, 2, 1, 2, 3], [4, 4], [5, 6, 7, 8, 9, 5], [3, 1]], multiple=8)
B, N, D, C, PICKS = 5, len(GRAPHS.items), 20, 150, torch.tensor([[3, -1, 149, 3]] * 5)
LAYOUT = GRAPHS.offsets, GRAPHS.width
QUANTILES = torch.linspace(0.01, 0.99, 7).expand(B, -1)
KERNELS = {
    "attend": (lambda q, k, v: attend(q, GRAPHS.graph, k, v, *LAYOUT), [(N, D)] * 3),
    "messages": (lambda messages: gather_messages(messages, GRAPHS), [(N, 2 * D)]),
    "unit": (lambda rows: with_length(rows, 3.0), [(N, D)]),
    "mix": (
        lambda logits, matches, prior: mix_matches(logits, matches, prior.float(), *LAYOUT),
        [(N, C), (N, C), (N,)],
    ),
    "picks": (
        lambda *parts: torch.stack(score_picks(*(part.float() for part in parts), PICKS, *LAYOUT)),
        [(B, D), (N, D), (N, D), (N,), (C, D)],
    ),
    "mass": (
        lambda q, table: mass_and_draws(
            q.float(), table.float(), torch.linspace(0, 2, C), PICKS, QUANTILES, q.dtype
        )[0],
        [(B, D), (C, D)],
    ),
}


@pytest.fixture(params=[True, False], ids=["fused", "plain"])
def either_form(request, monkeypatch):
    monkeypatch.setattr(forms, "FUSED_DEVICES", {"cpu"} if request.param else set())


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
@pytest.mark.parametrize("name", KERNELS)
def test_fused_and_plain_forms_agree(name, dtype, tolerance, monkeypatch):
    kernel, shapes = KERNELS[name]

    def outcome():
        torch.manual_seed(0)
        inputs = [(torch.randn(shape) / 2).to(dtype).requires_grad_() for shape in shapes]
        result = kernel(*inputs).float()
        return [
            result,
            *(
                gradient.float()
                for gradient in torch.autograd.grad(result, inputs, torch.randn(result.shape))
            ),
        ]

    fused = outcome()
    monkeypatch.setattr(forms, "FUSED_DEVICES", set())
    assert_close(fused, outcome(), atol=tolerance, rtol=tolerance)


def test_draws_are_the_quantiles_of_the_softmax(either_form):
    torch.manual_seed(0)
    query, table = torch.randn(B, D) / 2, torch.randn(C, D)
    shares = (query @ table.T).exp().index_fill(1, torch.tensor([3, 149]), 0).numpy()
    expected = [np.searchsorted(np.cumsum(row) / row.sum(), QUANTILES[0].numpy()) for row in shares]
    np.testing.assert_array_equal(
        mass_and_draws(query, table, torch.zeros(C), PICKS, QUANTILES, torch.float32)[1], expected
    )


def test_row_adam_is_adam_on_the_touched_rows_and_leaves_the_rest(either_form):
    torch.manual_seed(0)
    table, rows, moments = torch.randn(6, D), torch.tensor([1, 4]), torch.zeros(6, 2, D)
    before, reference = table.clone(), table[rows].requires_grad_()
    optimiser = torch.optim.Adam([reference], lr=0.1, weight_decay=0.01)
    for step in range(1, 6):
        reference.grad = torch.randn(2, D)
        adam_rows(table, moments, rows, reference.grad, 0.1, 0.01, step)
        optimiser.step()
    assert_close(table, before.index_copy(0, rows, reference.detach()))


def test_the_sampled_loss_and_its_gradient_approach_the_full_ones(either_form):
    torch.manual_seed(0)
    network = random_weights(Network(piagnn_settings("default", {"dimensions": D, "cosine_scale": 6})))
    table = torch.nn.functional.normalize(torch.randn(C, D)).requires_grad_()
    targets, inputs = torch.tensor([0, 2, 77, 140, 9]), [table, *network.parameters()]
    intent = network(GRAPHS, table[GRAPHS.items], None)
    losses = (
        full_loss(intent, table, GRAPHS.items, targets),
        sampled_loss(intent, table, torch.zeros(C), GRAPHS.items, targets, torch.float32, draws=20_000),
    )
    full, sampled = (
        [loss, *torch.autograd.grad(loss, inputs, retain_graph=True, materialize_grads=True)]
        for loss in losses
    )
    assert_close(sampled, full, atol=2e-3, rtol=2e-3)


def test_each_candidate_stands_for_one_item_on_average():
    clicks, rng, totals = np.arange(60) ** 2, np.random.default_rng(0), np.zeros(60)
    sampler = CandidateSampler(clicks, negatives=20)
    for _ in range(4_000):
        rows, log_weights = sampler.draw(np.array([2, 30]), rng)
        totals[rows] += np.exp(log_weights) / 4_000
    assert totals[0] == 0
    np.testing.assert_allclose(totals[[2, 30]], 1, rtol=1e-4)
    np.testing.assert_allclose(totals[10:], 1, atol=0.15)
