import numpy as np
import pytest

from particlelab.core.training import inputs


def test_pad_and_resize_crop_pads_with_zeros_before_resizing():
    crop = np.full((8, 16), 0.4j, np.complex64)
    amplitude, phase = inputs.pad_and_resize_crop(crop, 8, with_phase=True)
    assert amplitude[:, 0].tolist() == pytest.approx([0, 0, 0.4, 0.4, 0.4, 0.4, 0, 0])
    assert phase[4, 4] == pytest.approx(np.pi / 2)


def test_stack_batches_memory_maps_above_limit(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_IN_MEMORY_BYTES", 0)
    assert isinstance(inputs.stack_batches([np.ones((2, 3))], 2), np.memmap)
