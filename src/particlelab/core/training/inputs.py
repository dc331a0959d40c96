"""Conversion of variable-size crops to fixed-size network inputs, in memory or memory-mapped."""

import tempfile
from collections.abc import Iterable

import cv2
import numpy as np

from particlelab.core.particles.mask import compute_contrast

MAX_IN_MEMORY_BYTES = 2 * 2**30


def extract_channels(crop: np.ndarray, with_phase: bool) -> np.ndarray:
    """Convert a crop to shape (height, width[, 2]), in which zero padding matches the papers'.

    A greyscale image becomes its contrast, 0 to 255, where zero is the background. A holographic
    crop becomes its amplitude and, if `with_phase`, its phase, where zero is black.
    """
    if crop.dtype == np.uint8:
        return compute_contrast(crop)
    return np.dstack([np.abs(crop), np.angle(crop)]) if with_phase else np.abs(crop)


def pad_to_square(image: np.ndarray) -> np.ndarray:
    """Pad the shorter axis with zeros, keeping the image centred."""
    row_padding, column_padding = (max(image.shape[:2]) - side for side in image.shape[:2])
    top, left = row_padding // 2, column_padding // 2
    margins = (top, row_padding - top, left, column_padding - left)
    return np.asarray(cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=0))


def pad_and_resize_crop(crop: np.ndarray, side_px: int, with_phase: bool = False) -> np.ndarray:
    """Pad a crop to a square and resize it, to shape (channels, side_px, side_px)."""
    image = extract_channels(crop, with_phase)
    max_side_px = max(image.shape[:2])
    if max_side_px > 8 * side_px:
        # Downsample first: padding a long, thin crop could exhaust memory.
        shape = [max(round(side * 4 * side_px / max_side_px), 1) for side in image.shape[1::-1]]
        image = cv2.resize(image, shape, interpolation=cv2.INTER_AREA)
    interpolation = cv2.INTER_AREA if max_side_px > side_px else cv2.INTER_LINEAR
    resized = cv2.resize(pad_to_square(image), (side_px, side_px), interpolation=interpolation)
    return resized.reshape(side_px, side_px, -1).transpose(2, 0, 1)


def stack_batches(batches: Iterable[np.ndarray], row_count: int) -> np.ndarray:
    """Concatenate `batches`, into a memory-mapped file if they exceed `MAX_IN_MEMORY_BYTES`."""
    rows, offset = np.empty(0), 0
    for batch in batches:
        if offset == 0:
            shape = (row_count, *batch.shape[1:])
            if row_count * batch[0].nbytes <= MAX_IN_MEMORY_BYTES:
                rows = np.empty(shape, batch.dtype)
            else:
                with tempfile.TemporaryFile() as file:
                    rows = np.memmap(file, batch.dtype, "w+", shape=shape)
        rows[offset : offset + len(batch)] = batch
        offset += len(batch)
    return rows
