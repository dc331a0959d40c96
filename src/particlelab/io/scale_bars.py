"""Remove the footer with a scale bar and caption from ZooScan, UVP and FlowCam images."""

import re

import cv2
import numpy as np

_MAX_FOOTER_ROWS = 56
_MIN_BAR_CONTRAST_FRACTION = 0.85
"""A scale bar has nearly the maximum possible contrast, unlike the edge of an organism."""
_MAX_BLANK_CONTRAST = 60
"""JPEG ringing around black text reaches nearly this contrast."""
_MIN_BAR_LENGTH_PX = 8
_MAX_BAR_ROWS = 12
_MAX_CAPTION_ROWS = 26
_RINGING_ROWS = 7
_BAND_PATTERN = re.compile(rb"\x01+")
"""A band is a run of consecutive rows that aren't blank."""


def _is_scale_bar(mask: np.ndarray) -> bool:
    """Return whether `mask` is a horizontal line of even thickness, with optional end ticks."""
    height, width = mask.shape
    if width < max(_MIN_BAR_LENGTH_PX, 2 * height) or height > _MAX_BAR_ROWS:
        return False
    is_full_row = mask.all(axis=1)
    ticks = mask[~is_full_row]
    return bool(is_full_row.any() and ticks[:, [0, -1]].all() and not ticks[:, 3:-3].any())


def _detect_bar_and_caption(band: np.ndarray, max_contrast: int) -> tuple[int, bool]:
    """Return the length in pixels of the band's longest bar, and whether it has a caption."""
    foreground = (band > max_contrast / 2).view(np.uint8)
    label_count, labels, boxes, _ = cv2.connectedComponentsWithStats(foreground)
    min_bar_contrast = _MIN_BAR_CONTRAST_FRACTION * max_contrast
    bar_length_px = 0
    for label, (left, top, width, height, _) in enumerate(boxes[1:], start=1):
        box = np.s_[top : top + height, left : left + width]
        mask = labels[box] == label
        if _is_scale_bar(mask) and np.median(band[box][mask]) >= min_bar_contrast:
            bar_length_px = max(bar_length_px, width)
    glyph_count = label_count - 1 - bool(bar_length_px)
    return bar_length_px, glyph_count >= 2 and len(band) >= 5


def remove_footer(image: np.ndarray) -> np.ndarray:
    """Return the rows of a `uint8` image above its footer, or all rows if it has none.

    A footer is a scale bar with an optional caption, separated from the object by blank rows.
    """
    background, bottom = image.item(-1), image[-_MAX_FOOTER_ROWS:]
    light_on_dark = cv2.bitwise_not(bottom) if background > 127 else bottom
    baseline = min(background, 255 - background)
    is_foreground_row = (light_on_dark.max(axis=1) > baseline + _MAX_BLANK_CONTRAST).tobytes()
    # The last two bands, from the bottom up.
    bands = [match.span() for match in _BAND_PATTERN.finditer(is_foreground_row)][:-3:-1]
    if not bands or bands[0][0] < 2 or bands[0][1] - bands[0][0] > _MAX_CAPTION_ROWS:
        return image  # The fast path for images without a footer.

    contrast = light_on_dark.astype(np.int16) - baseline
    row_offset = len(image) - len(bottom)
    footer_start, bar_length_px, has_caption = 0, 0, False
    for start, end in bands:
        if start < 2 or end - start > _MAX_CAPTION_ROWS:
            break
        if np.ptp(image[: max(row_offset + start - _RINGING_ROWS, 1)]) <= _MAX_BLANK_CONTRAST / 4:
            break  # The rows above are blank, so this band is the object.
        band_bar_px, is_caption = _detect_bar_and_caption(contrast[start:end], 255 - baseline)
        is_duplicate = (bar_length_px and band_bar_px) or (has_caption and is_caption)
        if is_duplicate or not (band_bar_px or is_caption):
            break
        footer_start = start
        bar_length_px, has_caption = bar_length_px or band_bar_px, has_caption or is_caption
    # A short line without a caption could be a detached part of the particle.
    if bar_length_px < _MIN_BAR_LENGTH_PX * (1 if has_caption else 2):
        return image

    # Also remove the JPEG ringing above the footer, up to the first row without contrast.
    gap_rows = footer_start - len(is_foreground_row[:footer_start].rstrip(b"\0"))
    search_rows = max(min(gap_rows, _RINGING_ROWS + 1), 1)
    rows_above = range(footer_start - 1, footer_start - 1 - search_rows, -1)
    last_row = next((row for row in rows_above if not contrast[row].any()), rows_above[-1])
    cropped = image[: row_offset + last_row + 1]
    if np.median(cropped[0]) != background:  # The footer's background differs from the image's.
        cropped = cropped[: np.flatnonzero((cropped != background).any(axis=1))[-1] + 1]
    return cropped
