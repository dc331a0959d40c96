"""Flat-field correction of shadowgraph frames.

The background is modelled as smooth vignetting times a line-scan camera's per-column gain.
"""

import numpy as np

from particlelab.core.errors import InputError
from particlelab.imaging.illumination import estimate_illumination

_ROWS_PER_BAND = 8
"""The background is constant over this many rows, which makes it cheap to apply."""
_GAIN_SAMPLE_ROW_COUNT = 48
_UNLIT_FRACTION = 0.05
"""Pixels whose background is below this fraction of its maximum are treated as empty."""
_MIN_BACKGROUND_FRACTION = 0.2
"""A frame whose 60th percentile is below this fraction of its maximum is rejected."""


class FlatField:
    """A frame and its background, which is estimated from that frame alone.

    Parameters
    ----------
    frame : ndarray of shape (height, width)
        Dark objects on a light background, at any bit depth.

    Raises
    ------
    InputError
        If the background is dark.
    """

    def __init__(self, frame: np.ndarray) -> None:
        self.frame = frame
        height, width = frame.shape
        band_count = -(-height // _ROWS_PER_BAND)
        background = estimate_illumination(frame, (band_count, width), degree=6)
        rows = np.unique(np.linspace(0, height - 1, _GAIN_SAMPLE_ROW_COUNT).astype(int))
        ratios = frame[rows] / background[rows // _ROWS_PER_BAND]
        # The upper quartile is robust to an object that covers over half of a column.
        column_gain = np.sort(ratios.T, axis=1)[:, len(rows) * 3 // 4]
        sample = frame[rows, ::4]
        if (
            not np.median(column_gain) > 0
            or np.quantile(sample, 0.6) < _MIN_BACKGROUND_FRACTION * sample.max()
        ):
            raise InputError("the background is dark; objects must be dark on light")
        column_gain = np.maximum(column_gain, 1e-3)
        background *= column_gain * np.median(ratios[:, ::8] / column_gain[::8])
        background[background < _UNLIT_FRACTION * background.max()] = np.nan
        self._background = background

    def compute_dark_mask(self, threshold: int) -> np.ndarray:
        """Return a `uint8` mask that is 1 where the corrected frame is <= `threshold`.

        The threshold is scaled by the background, so the corrected frame is never computed.
        """
        # Unlit pixels have a NaN background, which becomes a limit of 0.
        limit = np.nan_to_num(self._background * np.float32((threshold + 0.5) / 255), copy=False)
        if self.frame.dtype == np.uint8:
            limit = np.minimum(np.ceil(limit), 255).astype(np.uint8)
        is_dark = np.empty(self.frame.shape, bool)
        for offset in range(_ROWS_PER_BAND):
            rows = self.frame[offset::_ROWS_PER_BAND]
            np.less(rows, limit[: len(rows)], out=is_dark[offset::_ROWS_PER_BAND])
        return is_dark.view(np.uint8)

    def extract_window(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """Return a window of the corrected frame as `uint8`, with 255 outside the frame.

        `right` and `bottom` are exclusive.
        """
        window = np.full((bottom - top, right - left), 255, np.uint8)
        height, width = self.frame.shape
        x0, x1, y0, y1 = max(left, 0), min(right, width), max(top, 0), min(bottom, height)
        if x0 < x1 and y0 < y1:
            background = self._background[np.arange(y0, y1) // _ROWS_PER_BAND, x0:x1]
            corrected = np.fmin(self.frame[y0:y1, x0:x1] / background * 255 + 0.5, 255)
            window[y0 - top : y1 - top, x0 - left : x1 - left] = np.maximum(corrected, 0)
        return window
