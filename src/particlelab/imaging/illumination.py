"""Estimate the smooth illumination of a frame or hologram from that image alone."""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander

_CELLS_PER_SIDE = 32
_SAMPLES_PER_CELL_SIDE = 4


def _compute_1d_basis(sample_count: int, degree: int) -> np.ndarray:
    """Evaluate the Legendre polynomials up to `degree` at evenly spaced points in (-1, 1)."""
    return legvander((np.arange(sample_count) + 0.5) * 2 / sample_count - 1, degree)


@cache
def _compute_2d_basis(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms of total degree <= `degree` on the grid, and every term's total degree."""
    total_degrees = np.add.outer(np.arange(degree + 1), np.arange(degree + 1)).ravel()
    axis_basis = _compute_1d_basis(_CELLS_PER_SIDE, degree)
    return np.kron(axis_basis, axis_basis)[:, total_degrees <= degree], total_degrees


def _compute_cell_medians(image: np.ndarray) -> np.ndarray:
    """Return the median of a regular sample of pixels in each grid cell, in row-major order."""
    sample_count = _CELLS_PER_SIDE * _SAMPLES_PER_CELL_SIDE
    rows, columns = (
        ((np.arange(sample_count) + 0.5) * side / sample_count).astype(int) for side in image.shape
    )
    samples = image[rows][:, columns].reshape((_CELLS_PER_SIDE, _SAMPLES_PER_CELL_SIDE) * 2)
    cells = samples.transpose(0, 2, 1, 3).reshape(_CELLS_PER_SIDE**2, -1).astype(np.float32)
    return np.sort(cells, axis=1)[:, _SAMPLES_PER_CELL_SIDE**2 // 2].astype(float)


def estimate_illumination(image: np.ndarray, shape: tuple[int, int], degree: int) -> np.ndarray:
    """Fit a polynomial surface to the logarithm of the image's local medians.

    The fit is by iteratively reweighted least squares. Cells far below the surface are
    down-weighted, so that a large dark object doesn't bias it.

    Parameters
    ----------
    image : ndarray of shape (height, width)
    shape : tuple of int
        The shape of the result, which spans the whole image.
    degree : int
        The maximum total degree of the polynomial.

    Returns
    -------
    ndarray of float32
        The illumination, in the units of `image`.
    """
    medians = _compute_cell_medians(image)
    log_medians = np.log(np.maximum(medians, max(medians.max(), 1e-30) * 0.02))

    basis, total_degrees = _compute_2d_basis(degree)
    weights = np.ones(len(log_medians))
    # Increase the polynomial degree (2, 4, `degree`) during reweighting, so large objects are
    # down-weighted before they can be fitted.
    for max_degree in (2, 2, 2, 2, 2, 4, 4, degree, degree):
        is_active = total_degrees[total_degrees <= degree] <= max_degree
        weighted_basis = basis[:, is_active].T * weights
        solution = np.linalg.solve(
            weighted_basis @ basis[:, is_active], weighted_basis @ log_medians
        )
        residuals = log_medians - basis[:, is_active] @ solution
        residual_scale = max(2 * float(np.median(np.abs(residuals))), 0.05)
        weights = 1 / (1 + (np.minimum(residuals, 0) / residual_scale) ** 4) + 1e-6
    coefficients = np.zeros((degree + 1) ** 2)
    coefficients[np.flatnonzero(total_degrees <= degree)[is_active]] = solution
    y_basis, x_basis = (_compute_1d_basis(side, degree) for side in shape)
    row_coefficients = (y_basis @ coefficients.reshape(degree + 1, -1)).astype(np.float32)
    return np.exp(row_coefficients @ x_basis.T.astype(np.float32))
