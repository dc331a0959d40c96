import pytest
import torch
from torch import nn

from particlelab.compact.muon import Muon


def test_step_has_the_gradients_singular_vectors_and_nearly_unit_singular_values():
    generator = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(8, 36, generator=generator), full_matrices=False)
    weight = nn.Parameter(torch.zeros(8, 4, 3, 3))
    weight.grad = (left @ torch.linspace(1, 20, 8).diag() @ right).view_as(weight)
    Muon([weight], learning_rate=0.1, weight_decay=0).step()
    update = left.T @ weight.detach().flatten(1) @ right.T / -0.1
    assert ((update.diag() > 0.6) & (update.diag() < 1.3)).all()
    assert (update - update.diag().diag()).abs().max() < 0.1


def test_weight_decay_is_decoupled_from_the_gradient():
    weight = nn.Parameter(torch.ones(2, 2, 3, 3))
    weight.grad = torch.zeros_like(weight)
    Muon([weight], learning_rate=0.1, weight_decay=0.5).step()
    assert weight.detach().flatten().tolist() == pytest.approx([0.95] * 36)


def test_momentum_continues_after_the_gradient_vanishes():
    weight = nn.Parameter(torch.zeros(2, 2, 3, 3))
    optimiser = Muon([weight], learning_rate=0.1, weight_decay=0)
    weight.grad = torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    optimiser.step()
    first_step = weight.detach().clone()
    weight.grad = torch.zeros_like(weight)
    optimiser.step()
    assert torch.allclose(weight.detach(), 2 * first_step, atol=0.005)
