import cv2
import numpy as np
import pytest

from particlelab.compact.alignment import align_crops


def test_alignment_is_invariant_to_rotation():
    ellipses = [
        cv2.ellipse(np.full((90, 90), 255, np.uint8), ((45, 45), (70, 16), angle), 0, -1)
        for angle in (0, 30, 100)
    ]
    aligned = align_crops(ellipses, 48)
    assert np.abs(aligned.images / 255 - aligned.images[0] / 255).mean() < 0.03
    assert np.exp(aligned.log_sizes[:, 0] + 4) == pytest.approx([73] * 3, abs=2)
    assert np.exp(aligned.log_stretches) == pytest.approx([2] * 3, abs=0.15)


def test_alignment_handles_very_large_and_very_long_crops():
    shapes = [(1500, 3000), (1, 70_000)]
    crops = [np.pad(np.zeros(shape, np.uint8), 1, constant_values=255) for shape in shapes]
    aligned = align_crops(crops, 32)
    assert np.exp(aligned.log_sizes[:, 0] + 4) == pytest.approx([3000, 70_000], rel=0.01)
    assert aligned.images[0, 16, 16] == 255


def test_alignment_removes_background_amplitude_and_phase(cloud):
    crop = cloud.images[0]
    aligned = align_crops([crop, crop * np.complex64(2.5j)], 32)
    assert aligned.images[0] == pytest.approx(aligned.images[1], abs=0.02)
