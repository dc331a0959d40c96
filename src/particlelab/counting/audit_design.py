"""The sampling design of an audit: stratified random sampling with sequential allocation.

Particles are stratified by predicted class and confidence. Every prefix of a draw is itself a
stratified random sample with approximately Neyman allocation, so labelling can stop at any row.

A saved audit is validated by drawing it again, so a change to the draw requires a new
`DESIGN_VERSION`.
"""

import heapq
import math

import numpy as np
import pandas as pd

DESIGN_VERSION = 2
_CONFIDENCE_QUANTILES = (0.1, 0.35)
"""The stratum boundaries within a predicted class."""
_MIN_CLASS_SIZE_TO_SPLIT = 60
_RANDOM_STREAM_ID = 0x5A3D17
"""Makes the draw independent of other generators that use the same small seed."""
_BASE_ERROR_RATE = 0.05
"""The error rate that is assumed at a confidence of 1."""
_MIN_CLASS_FRACTION = 0.01
"""Limits the weight of a rare class in the allocation."""


def _select_lowest_fraction(values: np.ndarray, fraction: float) -> np.ndarray:
    """Return a mask of the lowest `fraction` of `values`, in linear time. Ties break by index."""
    quantile_levels = np.arange(1, len(values) + 1) / len(values)
    selected_count = np.searchsorted(quantile_levels, fraction, side="right")
    threshold = np.partition(values, selected_count - 1)[selected_count - 1]
    is_selected = values < threshold
    is_selected[np.flatnonzero(values == threshold)[: selected_count - is_selected.sum()]] = True
    return np.asarray(is_selected)


def assign_strata(predictions: pd.DataFrame) -> np.ndarray:
    """Return each particle's stratum index, starting at 0.

    A predicted class is split into three strata, at its 10th and 35th percentiles of confidence.
    A class of fewer than 60 particles is a single stratum.
    """
    confidence, strata = predictions["confidence"].to_numpy(), np.empty(len(predictions), int)
    first_stratum = 0
    for _, rows in sorted(predictions.groupby("label").indices.items()):
        quantiles = _CONFIDENCE_QUANTILES if len(rows) >= _MIN_CLASS_SIZE_TO_SPLIT else ()
        class_confidence = confidence[rows]
        strata[rows] = first_stratum + sum(
            ~_select_lowest_fraction(class_confidence, quantile) for quantile in quantiles
        )
        first_stratum += len(quantiles) + 1
    return strata


def _allocate_labels(
    stratum_sizes: np.ndarray, neyman_weights: np.ndarray, sample_size: int
) -> np.ndarray:
    """Return the stratum of each successive label, by greedy Neyman allocation.

    With weights ``w``, the variance is ``sum(w**2 / n)`` plus a constant. Each label goes to the
    stratum with the largest ``w / sqrt(n * (n + 1))``, where it reduces that sum most. A stratum
    with ``n = 0`` has the finite priority ``3 * w``, so a very small one may get no label.
    """
    queue = [(-3 * weight, stratum, 0) for stratum, weight in enumerate(neyman_weights.tolist())]
    heapq.heapify(queue)
    allocation: list[int] = []
    while queue and len(allocation) < sample_size:
        _, stratum, label_count = heapq.heappop(queue)
        allocation.append(stratum)
        label_count += 1
        if label_count < stratum_sizes[stratum]:
            priority = neyman_weights[stratum] / math.sqrt(label_count * (label_count + 1))
            heapq.heappush(queue, (-priority, stratum, label_count))
    return np.array(allocation, int)


def draw_audit(
    predictions: pd.DataFrame, strata: np.ndarray, sample_size: int, seed: int
) -> np.ndarray:
    """Draw a stratified random sample without replacement.

    Parameters
    ----------
    predictions : pandas.DataFrame
        With the columns ``label`` and ``confidence``.
    strata : numpy.ndarray
        The result of `assign_strata`.
    sample_size : int
        The maximum number of particles to draw.
    seed : int

    Returns
    -------
    numpy.ndarray
        Row indices, in labelling order. They are a prefix of any larger draw with this `seed`.

    Notes
    -----
    The allocation approximately minimises the sum over classes of each count's variance divided
    by its class size. The Neyman weight of a stratum of ``N`` particles is::

        N * sqrt(e * (1 - e) * (1 / max(f, 0.01) + K))

    where ``e = min(1 - mean confidence, 0.5) + 0.05`` is its assumed error rate, ``f`` is the
    fraction of all predictions in its class, and ``K`` is the number of predicted classes.
    """
    stratum_sizes = np.bincount(strata)
    # NumPy sorts 8-bit and 16-bit integers in linear time.
    narrow_strata = strata.astype(np.min_scalar_type(len(stratum_sizes)))
    stratum_rows = np.split(np.argsort(narrow_strata, kind="stable"), np.cumsum(stratum_sizes)[:-1])
    mean_confidence = predictions["confidence"].groupby(strata).mean().to_numpy(float)
    error_rates = np.clip(1 - mean_confidence, 0, 0.5) + _BASE_ERROR_RATE
    first_rows = [rows[0] for rows in stratum_rows]
    class_indices, class_names = pd.factorize(predictions["label"].iloc[first_rows])
    class_fractions = np.bincount(class_indices, stratum_sizes)[class_indices] / len(strata)
    # An error changes two counts: its predicted class's, and that of a class of average size.
    error_costs = 1 / np.maximum(class_fractions, _MIN_CLASS_FRACTION) + len(class_names)
    neyman_weights = stratum_sizes * np.sqrt(error_rates * (1 - error_rates) * error_costs)
    allocation = _allocate_labels(stratum_sizes, np.round(neyman_weights, 3), sample_size)

    # NumPy guarantees the raw bit stream across releases, but not the distributions.
    random_keys = np.random.PCG64([_RANDOM_STREAM_ID, seed]).random_raw(len(strata))
    sampled_rows = np.empty(len(allocation), int)
    for stratum, label_count in enumerate(np.bincount(allocation)):
        rows = stratum_rows[stratum]
        rows = rows[np.argpartition(random_keys[rows], label_count - 1)[:label_count]]
        sampled_rows[allocation == stratum] = rows[np.argsort(random_keys[rows])]
    return sampled_rows
