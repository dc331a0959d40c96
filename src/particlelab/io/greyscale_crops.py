"""Convert greyscale images to canonical crops, whether they come from files or arrays."""

import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from particlelab.core.errors import InputError
from particlelab.io.images import (
    Polarity,
    compute_light_border_fraction,
    detect_polarity,
    normalise_crop,
)
from particlelab.io.scale_bars import remove_footer

_POLARITY_SAMPLE_SIZE = 32


def estimate_default_polarity[Item](
    items: Iterable[Item], load_image: Callable[[Item], np.ndarray]
) -> Polarity | None:
    """Estimate a source's polarity from the borders of its first images.

    Parameters
    ----------
    items : iterable
        The source's file names or arrays.
    load_image : callable
        Converts an item to a `uint8` image. Items for which it raises `InputError` are skipped.

    Returns
    -------
    {"dark", "light"} or None
        None if the borders are ambiguous.
    """
    light_fractions = []
    for item in itertools.islice(items, _POLARITY_SAMPLE_SIZE):
        with suppress(InputError):
            light_fractions.append(compute_light_border_fraction(remove_footer(load_image(item))))
    light_fraction = np.mean(light_fractions) if light_fractions else 0.5
    return "dark" if light_fraction >= 0.6 else "light" if light_fraction <= 0.4 else None


def extract_crop(
    image: np.ndarray, polarity: Polarity | None, default_polarity: Polarity | None
) -> tuple[np.ndarray, Polarity | None]:
    """Remove an image's footer, and normalise its polarity and margins.

    Parameters
    ----------
    image : ndarray of shape (height, width), uint8
    polarity : {"dark", "light"} or None
        Overrides the detected polarity.
    default_polarity : {"dark", "light"} or None
        Applies if `polarity` is None and the image's border is ambiguous.

    Returns
    -------
    crop : ndarray, uint8
    detected_polarity : {"dark", "light"} or None
        The polarity that the image's border indicates.
    """
    image = remove_footer(image)
    detected_polarity = detect_polarity(image)
    if not (polarity := polarity or detected_polarity or default_polarity):
        raise InputError("ambiguous background level; set polarity to dark or light")
    return normalise_crop(image, polarity), detected_polarity
