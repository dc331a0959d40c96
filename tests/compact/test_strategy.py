import pytest
import torch
from torch.nn import functional

from particlelab.compact.strategy import CompactStrategy, create_schedule
from particlelab.registry.specs import resolve_hyperparameters


def test_objective_adds_smoothed_losses_of_classes_and_fine_labels():
    outputs = torch.randn(4, 2 + 3, generator=torch.Generator().manual_seed(0))
    targets, fine_targets = torch.tensor([0, 1, 1, 0]), torch.tensor([0, 1, 2, 0])
    losses = functional.cross_entropy(outputs[:, :2], targets, reduction="none")
    rows = torch.column_stack([torch.arange(4), fine_targets])
    class_loss = functional.cross_entropy(outputs[:, :2], targets, label_smoothing=0.05)
    fine_loss = functional.cross_entropy(outputs[:, 2:], fine_targets, label_smoothing=0.05)
    strategy = CompactStrategy(class_count=2)
    assert strategy.compute_objective(losses, outputs[:, :2], rows) == pytest.approx(class_loss)
    assert strategy.compute_objective(losses, outputs, rows) == pytest.approx(
        class_loss + fine_loss
    )


def test_schedule_warms_up_and_decays_linearly():
    schedule = create_schedule(
        resolve_hyperparameters("compact", "quick"), 100, sample_count=10_000
    )
    factors = [schedule.compute_rate_factor(epoch) for epoch in (0, 2, 10, 60, 100)]
    assert factors == pytest.approx([0.02, 0.52, 1, 0.5, 0])
