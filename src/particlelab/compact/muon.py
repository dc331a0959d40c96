"""Muon (Jordan et al., 2024): momentum SGD with approximately orthogonalised updates.

``torch.optim.Muon`` accepts no convolution weights, and always computes in bfloat16, which many
CPUs only emulate.
"""

from collections.abc import Iterable
from typing import override

import torch
from torch import nn

from particlelab.core.training.devices import enable_mixed_precision

_MOMENTUM = 0.9
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_ITERATION_COUNT = 4


class Muon(torch.optim.Optimizer):
    """An optimiser for 4-D convolution weights, with decoupled weight decay."""

    def __init__(
        self, weights: Iterable[nn.Parameter], learning_rate: float, weight_decay: float
    ) -> None:
        super().__init__(weights, {"lr": learning_rate, "weight_decay": weight_decay})

    @override
    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            nesterov = weight.grad.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)
            update = nesterov.flatten(1) / (nesterov.norm() + 1e-7)
            with enable_mixed_precision(weight.device, enabled=True):
                for _ in range(_ITERATION_COUNT):
                    gram = update @ update.T
                    polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
                    update = torch.addmm(update, polynomial, update, beta=linear)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.view(nesterov.shape).permute(0, 3, 1, 2), alpha=group["lr"])
