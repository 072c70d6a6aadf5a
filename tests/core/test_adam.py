import numpy as np
import torch

from nextpick.core.adam import AdamStep, adam_update


def test_steps_equal_torchs():
    start, *gradients = np.random.default_rng(0).normal(size=(6, 33)).astype(np.float32)
    expected = torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.Adam([expected], lr=0.1, betas=(0.9, 0.99), weight_decay=0.3)
    weights, moments = start.copy(), np.zeros((2, 33), np.float32)
    for step, gradient in enumerate(gradients, 1):
        expected.grad = torch.tensor(gradient)
        optimiser.step()
        adam_update(weights, gradient, *moments, AdamStep.at(step, 0.1, l2=0.3, beta2=0.99))
    np.testing.assert_allclose(weights, expected.detach(), atol=1e-5)
