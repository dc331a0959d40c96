"""A particle's binary mask and its second-moment ellipse."""

import math
from typing import NamedTuple

import cv2
import numpy as np

MASK_CONTRAST_FRACTION = 0.2
"""A greyscale crop's mask is where its contrast exceeds this fraction of the maximum."""


class Ellipse(NamedTuple):
    """A mask's area, and the axis lengths, orientation and centre of its ellipse."""

    area_px: float
    major_px: float
    minor_px: float
    orientation_deg: float
    x_px: float
    y_px: float


def compute_mask(crop: np.ndarray) -> np.ndarray:
    """Return the boolean mask of the particle in a normalised crop.

    A holographic crop's threshold is halfway between its border and its minimum amplitude.
    """
    if crop.dtype != np.uint8:
        amplitude = np.abs(crop)
        return np.asarray(amplitude < (extract_border(amplitude).mean() + amplitude.min()) / 2)
    contrast = compute_contrast(crop)
    return contrast > int(MASK_CONTRAST_FRACTION * cv2.minMaxLoc(contrast)[1])


def fit_ellipse(mask: np.ndarray) -> Ellipse:
    """Return the ellipse with the mask's second moments, treating each pixel as a unit square.

    The orientation is anticlockwise from the x axis, from -90 to 90 degrees.
    """
    moments = cv2.moments(np.ascontiguousarray(mask).view(np.uint8), binaryImage=True)
    area = moments["m00"]
    if area == 0:
        return Ellipse(0, 0, 0, 0, mask.shape[1] / 2, mask.shape[0] / 2)
    xx, yy = moments["mu20"] / area + 1 / 12, moments["mu02"] / area + 1 / 12
    xy = moments["mu11"] / area
    eigenvalue_gap = math.hypot(xx - yy, 2 * xy)
    return Ellipse(
        area,
        math.sqrt(8 * (xx + yy + eigenvalue_gap)),
        math.sqrt(8 * max(xx + yy - eigenvalue_gap, 0)),
        math.degrees(math.atan2(-2 * xy, xx - yy) / 2),
        moments["m10"] / area,
        moments["m01"] / area,
    )


def measure_size(crop: np.ndarray) -> tuple[float, float]:
    """Return the major axis and the area, in pixels, of the particle in a normalised crop."""
    ellipse = fit_ellipse(compute_mask(crop))
    return ellipse.major_px, ellipse.area_px


def extract_border(image: np.ndarray) -> np.ndarray:
    """Return the pixels of the four edges as a 1-D array. Each corner occurs twice."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def compute_contrast(crop: np.ndarray) -> np.ndarray:
    """Return how much darker each pixel is than the background, the border's upper quartile."""
    border = extract_border(crop)
    rank = border.size * 3 // 4
    border.partition(rank)
    background = border.item(rank)
    return np.asarray(
        cv2.bitwise_not(crop) if background == 255 else background - crop.clip(0, background)
    )
