"""Synthetic particle images."""

import io

import cv2
import numpy as np
from PIL import Image

SHAPES = ("bar", "disc", "ring")
OPTICS = {"wavelength_nm": 355, "pixel_um": 3.1, "z_min_mm": 20, "z_max_mm": 28}


def draw_shape(shape, rng, side_px=64):
    """Draw a dark shape on white. Any model separates the shapes after seconds of training."""
    image = np.full((side_px, side_px), 255, np.uint8)
    centre, radius = rng.integers(26, 38, 2), int(rng.integers(9, 22))
    grey_level = int(rng.integers(0, 90))
    if shape == "bar":
        angle = rng.uniform(0, np.pi)
        half = (radius * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        cv2.line(image, (centre - half).tolist(), (centre + half).tolist(), grey_level, 4)
    elif shape == "cross":
        cv2.drawMarker(image, centre.tolist(), grey_level, cv2.MARKER_CROSS, 2 * radius, 4)
    else:
        cv2.circle(image, centre.tolist(), radius, grey_level, -1 if shape == "disc" else 2)
    noise = rng.integers(0, 20, image.shape, np.uint8)
    return np.where(image < 255, image + noise, image)


def write_shapes(directory, images_per_class, seed=0, shapes=SHAPES):
    """Write one class directory for each of `shapes`, and return `directory`."""
    rng = np.random.default_rng(seed)
    for shape in shapes:
        (directory / shape).mkdir(parents=True)
        for index in range(images_per_class):
            Image.fromarray(draw_shape(shape, rng)).save(directory / shape / f"{index}.png")
    return directory


def encode_image(image, file_format="PNG", **options):
    file = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(file, file_format, **options)
    return file.getvalue()
