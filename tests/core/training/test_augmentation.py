from collections import Counter

import pytest
import torch

from particlelab.core.training.augmentation import (
    apply_random_symmetry,
    apply_rotation_and_threshold,
)


def test_random_symmetry_draws_eight_outcomes_uniformly():
    images = torch.arange(4.0).view(1, 1, 2, 2).repeat(4000, 1, 1, 1)
    augmented = apply_random_symmetry(images, torch.Generator().manual_seed(0))
    outcome_counts = Counter(map(tuple, augmented.flatten(1).tolist()))
    assert list(outcome_counts.values()) == pytest.approx([500] * 8, rel=0.15)


@pytest.mark.parametrize(("grey_level", "nonzero_fraction"), [(170, 1), (215, 0.5), (254, 1 / 80)])
def test_threshold_is_uniform_from_175_to_254(grey_level, nonzero_fraction):
    images = torch.full((4000, 1, 5, 5), 1 - grey_level / 255)
    centres = apply_rotation_and_threshold(images, torch.Generator().manual_seed(0))[:, 0, 2, 2]
    assert (centres > 0).float().mean().item() == pytest.approx(nonzero_fraction, abs=0.02)
