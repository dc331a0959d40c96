import numpy as np
import pandas as pd
import pytest

from particlelab import read_particles
from tests.support.files import write_files
from tests.support.images import draw_shape, encode_image
from tests.support.scale_bar_footers import add_footer


@pytest.mark.parametrize("bar_style", ["thick", "thin", "ticks"])
@pytest.mark.parametrize("caption", ["", "1 mm", "500 µm"])
@pytest.mark.parametrize("shape", ["ring", "bar"])
def test_read_particles_removes_scale_bar_footer(tmp_path, shape, caption, bar_style):
    crop = draw_shape(shape, np.random.default_rng(3))
    crop_with_footer, crop_on_grey = add_footer(crop, caption, bar_style), np.minimum(crop, 225)
    files = {
        "a.png": encode_image(crop),
        "b.png": encode_image(crop_with_footer),
        "c.png": encode_image(255 - crop_with_footer),
        "d.png": encode_image(crop_on_grey),
        "e.png": encode_image(add_footer(crop_on_grey, caption, bar_style)),
        "f.jpg": encode_image(crop_with_footer, "JPEG"),
    }
    table = read_particles(write_files(tmp_path, files)).table
    assert pd.factorize(table["content_hash"])[0][:5].tolist() == [0, 0, 0, 1, 1]
    assert table["size_px"].tolist() == pytest.approx([table["size_px"][0]] * 6, rel=0.03)


def test_read_particles_preserves_horizontal_needle_and_low_contrast_edges(tmp_path):
    needle = np.full((40, 60), 255, np.uint8)
    needle[25:28, 10:50] = 0
    edges = np.where(needle == 0, 130, 255).astype(np.uint8)
    edges[12:15, 10:50] = 130
    write_files(tmp_path, {"a.png": encode_image(needle), "b.png": encode_image(edges)})
    assert read_particles(tmp_path).table["area_px"].tolist() == [120, 240]
