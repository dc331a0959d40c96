"""The cloud paper's support vector machine."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from particlelab.core.models.classifier import FitResult
from particlelab.core.models.feature_classifier import (
    FeatureClassifier,
    compute_mean_class_accuracy,
)
from particlelab.core.models.hyperparameters import SvmHyperparameters
from particlelab.core.parallel import create_progress_bar, map_in_threads
from particlelab.core.particles.particle_set import ParticleSet

_VALUES_PER_BATCH = 2**21


def pack_svm(estimator: Any) -> dict[str, np.ndarray]:
    """Return the parameters of a fitted RBF ``SVC`` as plain arrays."""
    return {
        "classes": estimator.classes_,
        "gamma": np.array(estimator.gamma),
        "support_vectors": estimator.support_vectors_,
        "support_counts": estimator.n_support_,
        "dual_coefficients": estimator.dual_coef_,
        "intercepts": estimator.intercept_,
    }


def compute_svm_decisions(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Return ``SVC.decision_function`` from the arrays of `pack_svm`, with a column per class."""
    vectors, class_count = arrays["support_vectors"], len(arrays["support_counts"])
    squared_distances = (features**2).sum(axis=1)[:, None] + (vectors**2).sum(axis=1)
    kernel = np.exp(-arrays["gamma"] * (squared_distances - 2 * features @ vectors.T))
    # sums[i][:, j] is the contribution of class i's vectors against the j-th other class.
    bounds = itertools.pairwise([0, *np.cumsum(arrays["support_counts"])])
    sums = np.stack([kernel[:, a:b] @ arrays["dual_coefficients"][:, a:b].T for a, b in bounds])
    first, second = np.triu_indices(class_count, 1)
    margins = (sums[first, :, second - 1] + sums[second, :, first]).T + arrays["intercepts"]
    if class_count == 2:  # scikit-learn reverses the sign of a binary problem.
        return np.hstack([-margins, margins])
    is_first, is_second = np.eye(class_count)[[first, second]]
    votes = (margins >= 0) @ is_first + (margins < 0) @ is_second
    totals = margins @ (is_first - is_second)
    return np.asarray(votes + totals / (3 * (np.abs(totals) + 1)))


def _subsample_rows(targets: np.ndarray, max_rows: int, seed: int) -> np.ndarray:
    """Select up to `max_rows` rows, dropping from the largest classes: fit time is quadratic."""
    order = np.random.default_rng(seed).permutation(len(targets))
    index_in_class = pd.Series(order).groupby(targets[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(index_in_class, kind="stable")[:max_rows]])


class Svm(FeatureClassifier[SvmHyperparameters]):
    """An RBF-kernel SVM, tuned by grid search. Its probabilities are not calibrated."""

    def _fit_estimator(self, train: ParticleSet, validation: ParticleSet) -> FitResult:
        from sklearn.svm import SVC

        hyperparameters, seed = self.hyperparameters, self.card.seed
        features, targets = self.extract_features(train), self.encode_labels(train)
        validation = validation.sample_rows(hyperparameters.max_tuning_rows, seed)
        validation_features = self.extract_features(validation)
        tuning_rows = _subsample_rows(targets, hyperparameters.max_tuning_rows, seed)

        def fit_svc(cost: float, gamma: float, rows: np.ndarray) -> SVC:
            estimator = SVC(C=cost, gamma=gamma / features.shape[1], class_weight="balanced")
            return estimator.fit(features[rows], targets[rows])

        def score_candidate(candidate: tuple[float, float]) -> float:
            predicted = fit_svc(*candidate, tuning_rows).predict(validation_features)
            return compute_mean_class_accuracy(self.encode_labels(validation), predicted)

        grid = list(itertools.product(hyperparameters.costs, hyperparameters.gammas))
        results = map_in_threads(score_candidate, grid)
        scores = list(create_progress_bar(results, "Tuning the SVM", " fits", len(grid)))
        rows = _subsample_rows(targets, hyperparameters.max_training_rows, seed)
        self.arrays |= pack_svm(fit_svc(*grid[int(np.argmax(scores))], rows))
        history = pd.DataFrame(grid, columns=["cost", "gamma"])
        return FitResult(history.assign(validation_mean_class_accuracy=scores))

    def _predict_features(self, features: np.ndarray) -> np.ndarray:
        values_per_row = len(self.arrays["support_vectors"]) + len(self.arrays["intercepts"])
        batch_size = max(_VALUES_PER_BATCH // values_per_row, 1)
        batches = np.split(features, range(batch_size, len(features), batch_size))
        decisions = np.vstack([compute_svm_decisions(self.arrays, batch) for batch in batches])
        return np.asarray(softmax(decisions * (1 if decisions.shape[1] == 2 else 2), axis=1))
