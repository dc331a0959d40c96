"""Rotate each particle onto its major axis, and scale it to fill a square input image.

The network then needs no rotation invariance, and an elongated particle keeps its resolution
along the minor axis.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from particlelab.core.particles.mask import compute_contrast

_MASK_CONTRAST_FRACTION = 0.12
"""Lower than the fraction for sizing, so that faint appendages stay inside the image."""
_COMPLEX_MASK_CONTRAST_FRACTION = 0.35
_MAX_STRETCH = 3
_MARGIN_FACTOR = 1.08
_DOWNSAMPLING_SIDE_PX = 1024
_LOG_SIZE_OFFSET = 4
_SQUARE_ROOT_TABLE = np.rint(255 * np.sqrt(np.arange(256) / 255)).astype(np.uint8)


class AlignedCrops(NamedTuple):
    """The network inputs of a batch of crops."""

    images: np.ndarray
    """Shape (count, side, side, channels): contrast from 0 to 255 or, with phase, -1 to 1."""
    log_sizes: np.ndarray
    """Shape (count, 2): log length and log width in pixels, centred on a typical particle."""
    log_stretches: np.ndarray
    """The log of the minor axis's scale factor over the major axis's."""


def _iter_greyscale_channels(
    crops: Sequence[np.ndarray],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each crop's contrast and mask."""
    for contrast in map(compute_contrast, crops):
        threshold = _MASK_CONTRAST_FRACTION * cv2.minMaxLoc(contrast)[1]
        yield contrast, cv2.threshold(contrast, threshold, 1, cv2.THRESH_BINARY)[1]


def _iter_complex_channels(crops: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each crop's contrast and quadrature component, and its mask.

    Both channels are normalised by the top and bottom rows, which removes the background's
    amplitude and phase. The crops are small, so they are processed as one array, in real
    arithmetic: the rounding of complex arithmetic depends on an element's offset in the array.
    """
    pixels = np.concatenate(crops, axis=None)
    real, imaginary = pixels.real.copy(), pixels.imag.copy()
    amplitude = np.sqrt(real * real + imaginary * imaginary)
    heights, widths = np.array([crop.shape for crop in crops]).T
    sizes = heights * widths
    starts = np.cumsum(sizes) - sizes
    columns = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths, widths)
    top, bottom = (np.repeat(row, widths) + columns for row in (starts, starts + sizes - widths))
    amplitude_sum, x, y = (
        np.add.reduceat(values[top] + values[bottom], np.cumsum(widths) - widths, dtype=float)
        for values in (amplitude, real, imaginary)
    )
    gain = 2 * widths / np.maximum(amplitude_sum, 1e-15)
    phasor_scale = gain / np.maximum(np.sqrt(x * x + y * y), 1e-15)

    def repeat_per_pixel(values: np.ndarray) -> np.ndarray:
        return np.repeat(values.astype(np.float32), sizes)

    contrast = 1 - amplitude * repeat_per_pixel(gain)
    quadrature = imaginary * repeat_per_pixel(x * phasor_scale)
    quadrature -= real * repeat_per_pixel(y * phasor_scale)
    channels = np.column_stack([contrast, quadrature])
    thresholds = _COMPLEX_MASK_CONTRAST_FRACTION * np.maximum.reduceat(contrast, starts)
    masks = (contrast > repeat_per_pixel(thresholds)).view(np.uint8)
    for start, crop in zip(starts.tolist(), crops, strict=True):
        indices = slice(start, start + crop.size)
        yield channels[indices].reshape(*crop.shape, 2), masks[indices].reshape(crop.shape)


def _align_crop(
    channels: np.ndarray, mask: np.ndarray, output: np.ndarray
) -> tuple[float, float, float]:
    """Warp the particle into the square `output`, and return its length, width and stretch."""
    # Downsample a large crop first: its list of mask coordinates could exhaust the memory.
    if (factor := max(mask.shape) // _DOWNSAMPLING_SIDE_PX) > 1:
        size = [max(side // factor, 1) for side in mask.shape[::-1]]
        resized = (
            cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (channels, mask * 255)
        )
        length_px, width_px, stretch = _align_crop(next(resized), next(resized), output)
        return length_px * factor, width_px * factor, stretch
    points = cv2.findNonZero(mask)
    if points is None:
        output[:] = 0
        return 1, 1, 1
    moments = cv2.moments(mask, True)
    angle = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    cosine, sine = math.cos(angle), math.sin(angle)
    rotated = cv2.transform(points.reshape(-1, 1, 2), np.array(((cosine, sine), (-sine, cosine))))
    left, top, length_px, width_px = cv2.boundingRect(rotated)
    centre_x, centre_y = left + (length_px - 1) / 2, top + (width_px - 1) / 2
    length_px, width_px = length_px + 2, width_px + 2
    longest_px, side_px = max(length_px, width_px), len(output)
    scale = side_px / _MARGIN_FACTOR / longest_px
    scale_x = scale * min(math.sqrt(longest_px / length_px), _MAX_STRETCH)
    scale_y = scale * min(math.sqrt(longest_px / width_px), _MAX_STRETCH)
    if (blur_px := round((scale_x * scale_y) ** -0.5)) > 1:  # Anti-aliasing keeps thin limbs.
        channels = cv2.blur(channels, (blur_px, blur_px))
    output_centre = (side_px - 1) / 2
    transform = (
        (scale_x * cosine, scale_x * sine, output_centre - scale_x * centre_x),
        (-scale_y * sine, scale_y * cosine, output_centre - scale_y * centre_y),
    )
    cv2.warpAffine(channels, np.array(transform), (side_px, side_px), output)
    return length_px, width_px, scale_y / scale_x


def align_crops(crops: Sequence[np.ndarray], side_px: int) -> AlignedCrops:
    """Align one or more crops of one dtype, ``uint8`` or ``complex64``, into `side_px` squares."""
    is_greyscale = crops[0].dtype == np.uint8
    images = np.empty(
        (len(crops), side_px, side_px, 1 if is_greyscale else 2),
        np.uint8 if is_greyscale else np.float32,
    )
    inputs = (_iter_greyscale_channels if is_greyscale else _iter_complex_channels)(crops)
    logs = np.log([_align_crop(*pair, image) for pair, image in zip(inputs, images, strict=True)])
    if is_greyscale:  # The square root amplifies translucent parts.
        images = cv2.LUT(images.reshape(-1, side_px), _SQUARE_ROOT_TABLE).reshape(images.shape)
    else:
        images.clip(-1, 1, out=images)
    log_sizes = (logs[:, :2] - _LOG_SIZE_OFFSET).astype(np.float32)
    return AlignedCrops(images, log_sizes, logs[:, 2].astype(np.float32))
