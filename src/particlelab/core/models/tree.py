"""The cloud paper's decision tree."""

import logging
from typing import Any, override

import numpy as np
import pandas as pd

from particlelab.core.models.classifier import FitResult, ModelState
from particlelab.core.models.feature_classifier import (
    FeatureClassifier,
    compute_mean_class_accuracy,
)
from particlelab.core.models.forest_arrays import LEAF, pack_trees, predict_forest, validate_trees
from particlelab.core.models.hyperparameters import TreeHyperparameters
from particlelab.core.particles.particle_set import ParticleSet

log = logging.getLogger(__name__)

_COST_TOLERANCE = 1e-13


def _count_pruned_leaves(tree: Any, alphas: np.ndarray) -> np.ndarray:
    """Return the leaf count below each node after cost-complexity pruning at each of `alphas`.

    scikit-learn prunes only during a fit, so scoring each alpha there would regrow the tree.
    """
    risks = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    costs = risks[:, None] + alphas
    leaf_counts = np.ones(costs.shape, int)
    for node in np.flatnonzero(tree.children_left != LEAF)[::-1]:
        left, right = tree.children_left[node], tree.children_right[node]
        subtree_costs = costs[left] + costs[right]
        is_split = (subtree_costs < costs[node] - _COST_TOLERANCE) | (alphas == 0)
        costs[node, is_split] = subtree_costs[is_split]
        leaf_counts[node, is_split] = (leaf_counts[left] + leaf_counts[right])[is_split]
    return leaf_counts


class Tree(FeatureClassifier[TreeHyperparameters]):
    """A decision tree, pruned at the level with the best mean class accuracy in validation."""

    def _fit_estimator(self, train: ParticleSet, validation: ParticleSet) -> FitResult:
        from sklearn.tree import DecisionTreeClassifier

        leaf_size = self.hyperparameters.min_leaf_size
        if (max_leaf_size := max(len(train) // (2 * len(self.classes)), 1)) < leaf_size:
            message = "min_leaf_size=%d is too large for %d training particles; using %d."
            log.warning(message, leaf_size, len(train), max_leaf_size)
            leaf_size = max_leaf_size
        examples = self.extract_features(train), self.encode_labels(train)
        estimator = DecisionTreeClassifier(
            min_samples_leaf=leaf_size, class_weight="balanced", random_state=self.card.seed
        )
        alphas = estimator.cost_complexity_pruning_path(*examples).ccp_alphas
        alphas[alphas < _COST_TOLERANCE] = 0  # Rounding error of splits that gain nothing.
        indices = np.linspace(0, max(len(alphas) - 2, 0), self.hyperparameters.pruning_levels)
        alphas = np.unique(alphas[indices.astype(int)])[::-1]  # The smallest tree wins a tie.

        unpruned = estimator.fit(*examples).tree_
        arrays, leaf_counts = pack_trees([unpruned]), _count_pruned_leaves(unpruned, alphas)
        features, targets = self.extract_features(validation), self.encode_labels(validation)
        scores = []
        for is_leaf in leaf_counts.T == 1:
            pruned = arrays | {"children": np.where(is_leaf[:, None], LEAF, arrays["children"])}
            predicted = estimator.classes_[predict_forest(pruned, features).argmax(axis=1)]
            scores.append(compute_mean_class_accuracy(targets, predicted))
        estimator.set_params(ccp_alpha=alphas[np.argmax(scores)]).fit(*examples)
        self.arrays |= pack_trees([estimator.tree_])
        self.arrays |= {
            "classes": estimator.classes_,
            "importances": estimator.feature_importances_,
        }
        history = pd.DataFrame({"pruning": alphas, "leaves": leaf_counts[0]})
        return FitResult(history.assign(validation_mean_class_accuracy=scores))

    def _predict_features(self, features: np.ndarray) -> np.ndarray:
        return predict_forest(self.arrays, features)

    @override
    def set_state(self, state: ModelState) -> None:
        validate_trees(state.arrays, len(self.card.features))
        super().set_state(state)

    @property
    def feature_importances_(self) -> pd.Series:
        """Each feature's fraction of the total decrease in Gini impurity."""
        return pd.Series(self.arrays["importances"], list(self.card.features))
