"""Out-of-distribution scores from class-conditional Gaussians with one shared covariance."""

import numpy as np
import pandas as pd

_UNCERTAINTY_EXPONENT = 0.075
_MIN_SHRINKAGE = 0.003


def _normalise_rows(embeddings: np.ndarray) -> np.ndarray:
    return np.asarray(embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-9))


def fit_class_gaussians(
    embeddings: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the whitening matrix of the within-class covariance, and the whitened class means."""
    points = pd.DataFrame(_normalise_rows(embeddings.astype(float)))
    residuals = (points - points.groupby(labels).transform("mean")).to_numpy()
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    # With fewer particles than dimensions the covariance is singular, so shrink it more.
    shrinkage = _MIN_SHRINKAGE + (len(variances) / len(residuals)) ** 2
    whitening = np.ascontiguousarray(
        axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-9)
    )
    return whitening, points.groupby(labels).mean().to_numpy() @ whitening


def compute_ood_score(
    embeddings: np.ndarray, confidence: np.ndarray, whitening: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """Return the squared Mahalanobis distance to the nearest class, × (1 - confidence)^0.075."""
    points = _normalise_rows(embeddings) @ whitening
    nearest = (np.square(centres).sum(axis=1) - 2 * points @ centres.T).min(axis=1)
    squared_distances = np.maximum(np.square(points).sum(axis=1) + nearest, 0)
    return np.asarray(squared_distances * (1.0001 - confidence) ** _UNCERTAINTY_EXPONENT)
