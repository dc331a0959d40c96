import io

import numpy as np
import pytest
from PIL import Image

from particlelab import InputError, read_particles
from particlelab.io import images
from tests.support.files import write_files, write_zip
from tests.support.images import draw_shape, encode_image

CROP = draw_shape("ring", np.random.default_rng(0))


def test_read_particles_returns_same_crop_for_every_encoding(tmp_path):
    image = Image.fromarray(CROP)
    transparent_black = np.dstack([np.where(CROP < 255, CROP, 0)] * 3 + [(CROP < 255) * 255])
    nan_background = np.where(CROP < 255, CROP / 255, np.nan).astype(np.float32)
    nan_background[0, 0] = 1
    files = {
        "8-bit.png": encode_image(CROP),
        "16-bit.png": encode_image(CROP.astype(np.uint16) * 257),
        "12-bit.tif": encode_image(np.rint(CROP * (4095 / 255)).astype(np.uint16), "TIFF"),
        "float.tif": encode_image((CROP / 255).astype(np.float32), "TIFF"),
        "nan.tif": encode_image(nan_background, "TIFF"),
        "palette.png": encode_image(image.convert("P")),
        "rgb.bmp": encode_image(image.convert("RGB"), "BMP"),
        "transparent.png": encode_image(transparent_black.astype(np.uint8)),
        "inverted.png": encode_image(255 - CROP),
        "larger canvas.PNG": encode_image(np.pad(CROP, 70, constant_values=255)),
        "é tiff named.png": encode_image(CROP, "TIFF"),
    }
    particles = read_particles(write_files(tmp_path, files))
    assert sorted(particles.table["id"]) == sorted(files)
    assert particles.table["content_hash"].nunique() == 1


@pytest.mark.parametrize("channel_gains", [None, (1, 1, 1), (1, 0.8, 0.5)])
def test_decode_greyscale_matches_pillow_for_jpeg(channel_gains):
    pixels = CROP if channel_gains is None else (CROP[..., None] * channel_gains).astype(np.uint8)
    content = encode_image(pixels, "JPEG")
    expected_image = Image.open(io.BytesIO(content)).convert("L")
    assert np.array_equal(images.decode_greyscale(content)[0], expected_image)


def test_read_particles_rejects_image_over_pixel_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(InputError, match="limit of 1,000 pixels"):
        read_particles(write_zip(tmp_path / "large.zip", {"a.png": encode_image(CROP)}))
