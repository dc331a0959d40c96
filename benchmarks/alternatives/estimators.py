"""The tree and the SVM, tuned by scikit-learn's grid search on all cores."""

from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


def run_grid_search(
    model_name: str, hyperparameters: Any, features: np.ndarray, labels: np.ndarray
) -> GridSearchCV:
    """Tune and fit "tree" or "svm" on the grid that particlelab's `hyperparameters` define."""
    features = scale(features)
    if model_name == "tree":
        model = DecisionTreeClassifier(min_samples_leaf=hyperparameters.min_leaf_size)
        alphas = model.cost_complexity_pruning_path(features, labels).ccp_alphas.clip(0)
        indices = np.linspace(0, len(alphas) - 1, hyperparameters.pruning_levels).astype(int)
        grid = {"ccp_alpha": np.unique(alphas[indices])}
    else:
        model = SVC()
        gammas = np.divide(hyperparameters.gammas, features.shape[1])
        grid = {"C": hyperparameters.costs, "gamma": gammas}
    search = GridSearchCV(
        model.set_params(class_weight="balanced"),
        grid,
        scoring="balanced_accuracy",
        cv=ShuffleSplit(1, test_size=0.1, random_state=0),
        n_jobs=-1,
    )
    return search.fit(features, labels)
