import doctest
import pickle

import numpy as np
import pyarrow as pa
import pytest

from particlelab.core.particles import crops as crops_module
from particlelab.core.particles.crops import Crops


@pytest.fixture(name="crops")
def pack_four_images():
    return Crops.pack_images([np.full((2, width), width, np.uint8) for width in (3, 4, 5, 6)])


def get_widths(crops):
    return [image.shape[1] for image in crops]


@pytest.mark.parametrize(("index", "width"), [(0, 3), (np.int64(2), 5), (-1, 6)])
def test_getitem_returns_image_for_integer(crops, index, width):
    np.testing.assert_array_equal(crops[index], np.full((2, width), width, np.uint8), strict=True)


@pytest.mark.parametrize(
    ("selection", "expected_widths"),
    [
        (slice(1, 3), [4, 5]),
        (slice(None, None, -1), [6, 5, 4, 3]),
        (slice(9, None), []),
        (np.array([3, -4]), [6, 3]),
        (np.array([True, False, True, False]), [3, 5]),
    ],
)
def test_getitem_returns_crops_for_slice_indices_or_mask(crops, selection, expected_widths):
    subset = crops[selection]
    assert isinstance(subset, Crops)
    assert get_widths(subset) == expected_widths


@pytest.mark.parametrize("selection", [4, -5, np.ones(3, bool), "pixels"])
def test_getitem_rejects_invalid_index(crops, selection):
    with pytest.raises(IndexError):
        crops[selection]


def test_slice_copies_no_pixels_and_is_picklable(crops):
    allocated_bytes = pa.total_allocated_bytes()
    subset = crops[1:][::2]
    assert pa.total_allocated_bytes() <= allocated_bytes
    assert get_widths(pickle.loads(pickle.dumps(subset))) == [4, 6]


def test_repr_describes_only_selected_images(crops):
    assert repr(crops[1:3]) == "<Crops: 2 uint8 images of 4 to 5 px>"
    assert repr(crops[:0]) == "<Crops: no images>"
    assert "complex64" in repr(Crops.pack_images([np.ones((2, 2), np.complex64)]))


def test_docstring_example_passes():
    result = doctest.testmod(crops_module)
    assert result.attempted > 0
    assert result.failed == 0
