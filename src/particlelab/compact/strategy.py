"""The optimisers, objective and learning-rate schedule of `compact`."""

from typing import Any, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from particlelab.compact.hyperparameters import CompactHyperparameters
from particlelab.compact.muon import Muon
from particlelab.core.training.loop import TrainingStrategy
from particlelab.core.training.schedule import Schedule, limit_batch_size

_MUON_LEARNING_RATE_FACTOR = 8
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.05


class WarmupLinearDecay(Schedule):
    """A linear warm-up over 4 % of the steps, and a linear decay to zero over the last 80 %."""

    @override
    def compute_rate_factor(self, epochs: float) -> float:
        fraction = epochs / self.max_epochs
        return min(0.02 + fraction / 0.04, 1, (1 - fraction) / 0.8)


def create_schedule(
    hyperparameters: CompactHyperparameters, particle_count: int, sample_count: float
) -> Schedule:
    """Return a schedule of about `sample_count` samples, in whole epochs of `particle_count`."""
    epoch_count = max(round(sample_count / particle_count), 1)
    return WarmupLinearDecay(
        **hyperparameters.model_dump(include={"weight_power", "mixed_precision", "learning_rate"}),
        batch_size=limit_batch_size(particle_count, hyperparameters.batch_size),
        max_epochs=epoch_count,
        patience=epoch_count,
        monitor="last",
        anneal=True,
    )


class CompactStrategy(TrainingStrategy):
    """Muon for the convolutions, label smoothing, and fine labels as an auxiliary task.

    Outputs beyond `class_count` are the fine labels' logits, and column 1 of the rows is their
    target.
    """

    def __init__(self, class_count: int) -> None:
        self._class_count = class_count

    @override
    def create_optimisers(
        self, network: nn.Module, learning_rate: float
    ) -> list[torch.optim.Optimizer]:
        _, *filters = (weight for weight in network.parameters() if weight.ndim == 4)
        others = [w for w in network.parameters() if all(w is not f for f in filters)]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in others if weight.ndim > 1]},
            {"params": [weight for weight in others if weight.ndim == 1], "weight_decay": 0},
        ]
        return [
            Muon(filters, _MUON_LEARNING_RATE_FACTOR * learning_rate, _WEIGHT_DECAY),
            torch.optim.AdamW(groups, learning_rate, weight_decay=_WEIGHT_DECAY, fused=True),
        ]

    @override
    def compute_objective(self, losses: Tensor, outputs: Tensor, rows: Tensor) -> Tensor:
        logits, fine_logits = outputs[:, : self._class_count], outputs[:, self._class_count :]
        total = (1 - _LABEL_SMOOTHING) * losses.mean()
        total -= _LABEL_SMOOTHING * logits.log_softmax(dim=1).mean()
        if fine_logits.shape[1]:
            total += functional.cross_entropy(
                fine_logits, rows[:, 1], label_smoothing=_LABEL_SMOOTHING
            )
        return total
