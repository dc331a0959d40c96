import numpy as np
import pytest
import torch
from skimage.measure import regionprops

from particlelab.compact.augmentation import apply_random_affine, binarise_images, jitter_gamma

IMAGE_COUNT = 400


def create_generator():
    return torch.Generator().manual_seed(0)


def measure_augmented_bars(log_aspect_ratio):
    """Augment a horizontal 24 × 6 px bar right of centre, and return each result's region."""
    images = torch.zeros(IMAGE_COUNT, 1, 64, 64)
    images[..., 29:35, 28:52] = 1
    log_sizes = torch.tensor([[log_aspect_ratio, 0.0]]).repeat(IMAGE_COUNT, 1)
    images = apply_random_affine(images, log_sizes, torch.zeros(IMAGE_COUNT), create_generator())
    return [regionprops((image[0] > 0.5).numpy().astype(int))[0] for image in images]


def test_affine_keeps_elongated_particle_near_its_axis_and_mirrors_half():
    regions = measure_augmented_bars(log_aspect_ratio=1.4)
    tilts = [np.pi / 2 - abs(region.orientation) for region in regions]
    assert 0.07 < max(tilts) < 0.15
    assert np.mean([region.centroid[1] > 31.5 for region in regions]) == pytest.approx(
        0.5, abs=0.07
    )
    scales = np.log([region.axis_major_length / 27.7 for region in regions])
    assert (scales.min(), scales.max()) == pytest.approx((-0.17, 0.17), abs=0.05)


def test_affine_rotates_round_particle_by_any_angle():
    angles = [region.orientation for region in measure_augmented_bars(log_aspect_ratio=0)]
    counts, _ = np.histogram(angles, 4, (-np.pi / 2, np.pi / 2))
    assert counts == pytest.approx([IMAGE_COUNT / 4] * 4, rel=0.3)


def test_gamma_jitter_preserves_sign_order_and_background():
    levels = torch.tensor([-0.5, 0, 0.25, 0.5]).repeat(IMAGE_COUNT, 1, 1, 1)
    negative, zero, low, high = jitter_gamma(levels, create_generator()).flatten(1).T
    assert torch.equal(negative, -high)
    assert (zero == 0).all()
    log_gamma = (high / low).log2().log()
    assert (log_gamma.min(), log_gamma.max()) == pytest.approx((-0.3, 0.3), abs=0.01)


def test_binarisation_grows_or_shrinks_65_percent_of_images():
    images = torch.zeros(IMAGE_COUNT, 1, 40, 40)
    images[..., 14:26, 14:26] = 0.99  # Thresholding raises this to 1.
    augmented = binarise_images(images, create_generator())
    is_changed = (augmented != images).flatten(1).any(dim=1)
    assert is_changed.float().mean() == pytest.approx(0.65, abs=0.06)
    areas = augmented.sum(dim=(1, 2, 3)) / 144
    assert 0.6 < areas.min() < 0.95 < 1.2 < areas.max() < 2
    assert augmented[..., 0, :].max() < 1e-3
