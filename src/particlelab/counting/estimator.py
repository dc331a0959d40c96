"""Estimate class totals, with 95 % intervals, from a stratified audit of predictions.

A domain is any subset of the particles, such as a size bin. Within it, stratum ``h`` has ``N_h``
particles, of which ``n_h`` are audited and ``R_h = N_h - n_h`` are not. Of the audited ones,
``n_hk`` are labelled as class ``k``, and ``u_h`` as unsure. Audit labels are assumed correct.

Point estimate
--------------
The stratified estimator of the total of class ``k`` is::

    p_hk = n_hk / (n_h - u_h)
    T_k  = sum_h [n_hk + (R_h + u_h) * p_hk] = sum_h N_h * p_hk

If a stratum has no class label in the domain, ``p_hk`` is its proportion in the whole audit. If
it has none there either, its predicted class is assumed correct.

Interval
--------
The bounds are quantiles of 2,000 Monte Carlo replicates, each computed in three steps. The
effective sample size ``m_h`` is ``n_h``, except for weighted totals.

1. Sampling variance. With unsure as an additional category ``c``, draw the proportions of each
   stratum's unaudited particles, and sum the totals::

       a_h  = max((m_h - 1) * R_h / N_h - 1, 0.2)
       q_hc ~ Dirichlet(a_h * n_hc / n_h)
       S_c  = sum_h (n_hc + R_h * q_hc)

   Unless the minimum of 0.2 applies, this gives each stratum's total the estimated variance of
   simple random sampling without replacement, ``N_h * R_h * s * (1 - s) / (m_h - 1)``, where
   ``s = n_hc / n_h``. A stratum with ``m_h = 0`` has ``q_hk = p_hk``.

2. Unobserved errors. A type of misclassification that is absent from the sample has no variance
   in step 1. So compute how far one additional, contradicting label could move the total down
   (``D_k``) or up (``U_k``), in any one stratum or with the strata pooled::

       D_k = max(max_h [R_h * p_hk / (m_h + 1)], sum_h [R_h * p_hk] / (M_k + 1))

   where ``M_k = sum_h m_h * n_hk / n_h``. ``U_k`` has ``1 - p_hk`` in place of ``p_hk``, and
   ``sum_h m_h - M_k`` in place of ``M_k``. These are scaled by a random pseudo-count
   ``G ~ Gamma(shape=0.25, scale=1)``, which is shared by all classes.

3. Unsure labels. The lower bound assigns none of them to the class, and the upper bound all::

       lower_k = max(S_k - G * D_k, sum_h n_hk)
       upper_k = min(S_k + S_unsure + G * U_k, sum_h (n_hk + R_h + u_h))

The interval is from the 2.5 % quantile of ``lower_k`` to the 97.5 % quantile of ``upper_k``,
extended if necessary to contain ``T_k``. The pseudo-count's mean of 0.25 is empirical, so the
coverage is approximate; the ``count_intervals`` study measures it.

Weighted totals
---------------
For a total of weights ``w``, such as masses, ``N_h``, ``n_h``, ``n_hk`` and ``u_h`` are sums of
weights. ``m_h`` is then the number of labels times Kish's efficiency, ``mean(w)**2 / mean(w**2)``,
of the stratum's audited or unaudited particles, whichever is lower.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

_REPLICATE_COUNT = 2000
_MIN_CONCENTRATION = 0.2
"""The minimum of the Dirichlet concentration ``a_h``, which must be positive."""
_MEAN_PSEUDO_COUNT = 0.25
"""The mean of ``G``. It was tuned on validation predictions for Plankton 1.0."""


@dataclass(frozen=True)
class Estimate:
    """The estimated total of each class in one domain, and the replicates of its bounds."""

    count: np.ndarray
    """The point estimate ``T_k``, of shape (class count,)."""
    audited_count: int
    """The number of audit labels in the domain, including unsure ones."""
    unsure_count: int
    lower_replicates: np.ndarray
    """``lower_k``, of shape (replicate count, class count)."""
    upper_replicates: np.ndarray
    """``upper_k``, of the same shape."""

    def compute_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the 95 % bounds of the finite-population total: that of the imaged particles."""
        low = np.quantile(self.lower_replicates, 0.025, axis=0)
        high = np.quantile(self.upper_replicates, 0.975, axis=0)
        return np.minimum(low, self.count), np.maximum(high, self.count)

    def compute_poisson_interval(
        self,
        rng: np.random.Generator,
        typical_weight: np.ndarray | float = 1,
        max_weight: np.ndarray | float = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the 95 % bounds of the expected total, which include Poisson counting noise.

        Parameters
        ----------
        rng : numpy.random.Generator
        typical_weight : float or numpy.ndarray, default 1
            ``sum(w**2) / sum(w)`` over the particle weights ``w`` of each class.
        max_weight : float or numpy.ndarray, default 1
            The largest particle weight of each class.

        Notes
        -----
        Each replicate ``x`` is replaced by a gamma variate with mean ``x`` and variance
        ``x * typical_weight``. The upper replicates also gain one particle, as an exponential
        variate with mean `max_weight` (after Fay and Feuer, 1997). For unit weights and a fully
        audited domain, this is the exact Poisson interval, up to Monte Carlo error.
        """
        extra_particle = rng.gamma(1, max_weight, self.upper_replicates.shape)
        lower = rng.gamma(self.lower_replicates / typical_weight, typical_weight)
        upper = rng.gamma(self.upper_replicates / typical_weight, typical_weight) + extra_particle
        return replace(self, lower_replicates=lower, upper_replicates=upper).compute_interval()


def _estimate_totals(
    stratum_sizes: np.ndarray,
    contingency: np.ndarray,
    effective_sizes: np.ndarray,
    fallback_proportions: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ``T_k`` and the replicates of ``lower_k`` and ``upper_k``; see the module docstring.

    Parameters
    ----------
    stratum_sizes : numpy.ndarray
        ``N_h``, of shape (stratum count,).
    contingency : numpy.ndarray
        ``n_hc``, of shape (stratum count, class count + 1). The last column is ``u_h``.
    effective_sizes : numpy.ndarray
        ``m_h``, of shape (stratum count,).
    fallback_proportions : numpy.ndarray
        ``p_hk`` for strata without a class label, of shape (stratum count, class count).
    rng : numpy.random.Generator
    """
    audited = contingency.sum(axis=1)
    unaudited = np.maximum(stratum_sizes - audited, 0)
    labelled, unsure = contingency[:, :-1], contingency[:, -1]
    row_sums = labelled.sum(axis=1, keepdims=True)
    has_labels = row_sums > 0
    proportions = np.where(
        has_labels, labelled / np.where(has_labels, row_sums, 1), fallback_proportions
    )
    observed_totals = labelled.sum(axis=0)
    totals = observed_totals + (unaudited + unsure) @ proportions

    # Step 1: sampling variance.
    replicates = np.zeros((_REPLICATE_COUNT, contingency.shape[1])) + contingency.sum(axis=0)
    replicates[:, :-1] += (unaudited * (effective_sizes == 0)) @ fallback_proportions
    for stratum in np.flatnonzero((effective_sizes > 0) & (unaudited > 0)):
        categories = np.flatnonzero(contingency[stratum])
        concentration = max(
            (effective_sizes[stratum] - 1) * unaudited[stratum] / stratum_sizes[stratum] - 1,
            _MIN_CONCENTRATION,
        )
        alphas = concentration * contingency[stratum, categories] / audited[stratum]
        replicates[:, categories] += unaudited[stratum] * rng.dirichlet(alphas, _REPLICATE_COUNT)

    # Step 2: unobserved errors.
    def compute_max_shift(imputed: np.ndarray, pooled_sizes: np.ndarray) -> np.ndarray:
        single_stratum_shift = (imputed / (effective_sizes[:, None] + 1)).max(axis=0)
        return np.maximum(single_stratum_shift, imputed.sum(axis=0) / (pooled_sizes + 1))

    class_label_counts = (effective_sizes / np.where(audited > 0, audited, 1)) @ labelled
    other_label_counts = effective_sizes.sum() - class_label_counts
    down_shift = compute_max_shift(unaudited[:, None] * proportions, class_label_counts)
    up_shift = compute_max_shift(unaudited[:, None] * (1 - proportions), other_label_counts)
    pseudo_counts = rng.gamma(_MEAN_PSEUDO_COUNT, size=(_REPLICATE_COUNT, 1))

    # Step 3: unsure labels, and the limits that the audited particles impose.
    class_replicates, unsure_replicates = replicates[:, :-1], replicates[:, -1:]
    max_totals = observed_totals + (unaudited + unsure).sum()
    lower = np.maximum(class_replicates - pseudo_counts * down_shift, observed_totals)
    upper = np.minimum(class_replicates + unsure_replicates + pseudo_counts * up_shift, max_totals)
    return totals, lower, upper


class AuditedPredictions:
    """Stratified predictions with the audit labels of a sample, for estimating domain totals.

    Parameters
    ----------
    predicted_labels : pandas.Series
        The predicted class of every particle. It must be constant within a stratum.
    strata : numpy.ndarray
        The stratum index of every particle.
    sampled_rows : numpy.ndarray
        The indices of the audited particles.
    audit_labels : pandas.Series
        The labels of `sampled_rows`, missing where the annotator was unsure.

    Attributes
    ----------
    classes : pandas.Index
        The sorted union of the predicted and audited classes. Results are in this order.
    """

    def __init__(
        self,
        predicted_labels: pd.Series,
        strata: np.ndarray,
        sampled_rows: np.ndarray,
        audit_labels: pd.Series,
    ) -> None:
        self._strata, self._stratum_count = strata, strata.max() + 1
        representative_rows = np.empty(self._stratum_count, int)
        representative_rows[strata] = np.arange(len(strata))
        stratum_labels = predicted_labels.iloc[representative_rows]
        self.classes = pd.Index(sorted({*stratum_labels, *audit_labels.dropna()}))
        self._stratum_classes = self.classes.get_indexer(stratum_labels)
        # A particle's category is its class index, len(classes) if unsure, or -1 if unaudited.
        indices = self.classes.get_indexer(audit_labels)
        self._categories = np.full(len(strata), -1)
        self._categories[sampled_rows] = np.where(indices < 0, len(self.classes), indices)

        label_counts = self._tabulate_labels(sampled_rows)[:, :-1]
        has_no_labels = label_counts.sum(axis=1) == 0
        label_counts[has_no_labels, self._stratum_classes[has_no_labels]] = 1
        self._fallback_proportions = label_counts / label_counts.sum(axis=1, keepdims=True)

    def _tabulate_labels(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the contingency table of stratum and category for the audited `rows`."""
        rows = rows[self._categories[rows] >= 0]
        contingency = np.zeros((self._stratum_count, len(self.classes) + 1))
        cells = self._strata[rows], self._categories[rows]
        np.add.at(contingency, cells, 1 if weights is None else weights[rows])
        return contingency

    def _sum_by_stratum(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self._strata[rows], values, self._stratum_count)

    def _compute_kish_efficiency(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return ``mean(w)**2 / mean(w**2)`` of each stratum's `rows`, or 1 if it has none."""
        row_weights = weights[rows]
        numerator = self._sum_by_stratum(rows, row_weights) ** 2
        denominator = self._sum_by_stratum(rows) * self._sum_by_stratum(rows, row_weights**2)
        return np.divide(numerator, denominator, np.ones(len(numerator)), where=denominator > 0)

    def count_predictions(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the number of `rows` predicted as each class, without correction."""
        return np.bincount(self._stratum_classes[self._strata[rows]], minlength=len(self.classes))

    def estimate_domain_total(
        self, rows: np.ndarray, rng: np.random.Generator, weights: np.ndarray | None = None
    ) -> Estimate:
        """Estimate each class's total in a domain, by the method in the module docstring.

        Parameters
        ----------
        rows : numpy.ndarray
            The indices of the domain's particles.
        rng : numpy.random.Generator
            The source of the Monte Carlo replicates.
        weights : numpy.ndarray, optional
            A weight for every prediction. If provided, the totals are sums of weights.
        """
        label_counts = self._tabulate_labels(rows)
        effective_sizes = label_counts.sum(axis=1)
        if weights is None:
            stratum_sizes, contingency = self._sum_by_stratum(rows), label_counts
        else:
            stratum_sizes = self._sum_by_stratum(rows, weights[rows])
            contingency = self._tabulate_labels(rows, weights)
            is_audited = self._categories[rows] >= 0
            effective_sizes *= np.minimum(
                self._compute_kish_efficiency(rows[is_audited], weights),
                self._compute_kish_efficiency(rows[~is_audited], weights),
            )
        totals, lower, upper = _estimate_totals(
            stratum_sizes, contingency, effective_sizes, self._fallback_proportions, rng
        )
        audited_count, unsure_count = int(label_counts.sum()), int(label_counts[:, -1].sum())
        return Estimate(totals, audited_count, unsure_count, lower, upper)
