"""95 % confidence intervals of a proportion, and of a difference between paired proportions."""

import numpy as np

_Z = 1.959964  # The standard normal distribution's 97.5 % quantile.


def compute_wilson_interval(success_count: float, trial_count: int) -> tuple[float, float]:
    """Return the 95 % Wilson score interval of the proportion `success_count / trial_count`."""
    centre = (success_count + _Z**2 / 2) / (trial_count + _Z**2)
    variance = success_count * (trial_count - success_count) / trial_count
    half_width = _Z * np.sqrt(variance + _Z**2 / 4) / (trial_count + _Z**2)
    return float(centre - half_width), float(centre + half_width)


def compute_paired_difference(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of `first - second`, and the bounds of its 95 % interval.

    Both arrays score the same particles. For small samples, 0.5 is added to each cell of their
    2 × 2 table before computing the Wald interval, as in Agresti and Min (2005).
    """
    differences = np.asarray(first, float) - np.asarray(second, float)
    adjusted_count = len(differences) + 2
    centre = differences.sum() / adjusted_count
    variance = (np.square(differences).sum() + 1) / adjusted_count - centre**2
    half_width = _Z * np.sqrt(variance / adjusted_count)
    return float(differences.mean()), float(centre - half_width), float(centre + half_width)
