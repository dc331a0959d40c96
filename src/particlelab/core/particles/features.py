"""The input features of the tree and SVM. docs/methods.md defines each."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd

from particlelab.core.parallel import create_progress_bar
from particlelab.core.particles.feature_names import GREYSCALE_FEATURES, PHASE_FEATURES, STATISTICS
from particlelab.core.particles.mask import (
    MASK_CONTRAST_FRACTION,
    compute_contrast,
    compute_mask,
    extract_border,
    fit_ellipse,
)
from particlelab.core.particles.particle_set import ParticleSet


def _compute_statistics(quantity: str, values: np.ndarray) -> dict[str, float]:
    minimum, maximum, _, _ = cv2.minMaxLoc(values)
    mean, standard_deviation = cv2.meanStdDev(values)
    results = (minimum, maximum, mean.item(), standard_deviation.item(), maximum - minimum)
    return {name + quantity: result for name, result in zip(STATISTICS, results, strict=True)}


def compute_squared_gradient(values: np.ndarray) -> np.ndarray:
    """Return the squared magnitude of the Sobel gradient, per pixel."""
    # cv2.magnitude isn't reproducible: its rounding depends on the array's memory alignment.
    gradient_x = cv2.Sobel(values, -1, 1, 0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    gradient_y = cv2.Sobel(values, -1, 0, 1, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(gradient_x * gradient_x + gradient_y * gradient_y)


def compute_image_features(
    amplitude: np.ndarray, mask: np.ndarray, background: float, threshold: float, pixel_size: float
) -> dict[str, float]:
    """Return the 15 shape and amplitude features. Lengths are in the unit of `pixel_size`."""
    ellipse = fit_ellipse(mask)
    statistics = _compute_statistics("amp", amplitude)
    return {
        "area": ellipse.area_px * pixel_size**2,
        "majsiz": ellipse.major_px * pixel_size,
        "minsiz": ellipse.minor_px * pixel_size,
        "eqsiz": (ellipse.major_px + ellipse.minor_px) / 2 * pixel_size,
        "asprat": ellipse.major_px / ellipse.minor_px if ellipse.minor_px else 1.0,
        "orient": ellipse.orientation_deg,
        "rngamp": statistics["rngamp"],
        "stdamp": statistics["stdamp"],
        "pampdepth": 1 - cv2.mean(amplitude, mask.view(np.uint8))[0] / background,
        "underthresh": threshold - statistics["minamp"],
        **_compute_statistics("ampg", np.sqrt(compute_squared_gradient(amplitude))),
    }


def compute_phase_features(field: np.ndarray) -> dict[str, float]:
    """Return the 15 features of a complex field's phase and gradient."""
    phase = np.angle(field)
    return {
        **_compute_statistics("ph", phase),
        **_compute_statistics("phg", np.sqrt(compute_squared_gradient(phase))),
        **_compute_statistics(
            "compg",
            np.sqrt(compute_squared_gradient(field.real) + compute_squared_gradient(field.imag)),
        ),
    }


def _compute_crop_features(crop: np.ndarray) -> dict[str, float]:
    if crop.dtype != np.uint8:
        amplitude = np.abs(crop)
        background = float(extract_border(amplitude).mean()) or 1
        features = compute_image_features(
            amplitude, compute_mask(crop), background, background / 2, pixel_size=1
        )
        return features | compute_phase_features(crop)
    contrast = compute_contrast(crop).astype(np.float32) / 255
    threshold = 1 - MASK_CONTRAST_FRACTION * float(contrast.max())
    return compute_image_features(1 - contrast, compute_mask(crop), 1, threshold, pixel_size=1)


def add_features(particles: ParticleSet) -> ParticleSet:
    """Return `particles` with features measured from the crops, unless they have features."""
    if particles.info.features:
        return particles
    names = GREYSCALE_FEATURES + (PHASE_FEATURES if particles.info.kind == "complex" else ())
    crops = create_progress_bar(particles.images, "Measuring", " particles", len(particles))
    flat_values = itertools.chain.from_iterable(
        map(_compute_crop_features(crop).__getitem__, names) for crop in crops
    )
    values = np.fromiter(flat_values, float).reshape(-1, len(names))
    return replace(
        particles.assign_columns(**pd.DataFrame(values, columns=list(names))),
        info=particles.info.model_copy(update={"features": names}),
    )
