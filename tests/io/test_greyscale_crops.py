import numpy as np
import pytest

from particlelab import InputError, read_particles
from tests.support.files import write_files
from tests.support.images import draw_shape, encode_image


def test_read_particles_takes_ambiguous_polarity_from_option_or_other_images(tmp_path):
    half_dark = np.zeros((10, 10), np.uint8)
    half_dark[:, 5:] = 255
    write_files(tmp_path, {"half.png": encode_image(half_dark)})
    with pytest.raises(InputError, match="set polarity"):
        read_particles(tmp_path)
    expected_hash = read_particles(tmp_path, polarity="light").hashes[0]
    light_ring = 255 - draw_shape("ring", np.random.default_rng(0))
    write_files(tmp_path, {"ring.png": encode_image(light_ring)})
    assert read_particles(tmp_path).hashes[0] == expected_hash
