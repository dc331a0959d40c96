"""The cloud paper's Equations 1 to 4, and IchthyNet's summary scores.

A confusion matrix has a row for each true class and a column for each predicted one.
"""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn import metrics

from particlelab.core.metrics.intervals import compute_wilson_interval
from particlelab.core.models.predictions import GIVEN_LABEL_COLUMN, get_probabilities

ALL_CLASSES = "all"
"""The value of the `class` column in a row that scores all classes together."""


def compute_confusion_matrix(
    true_labels: Iterable[str], predicted_labels: Iterable[str], classes: Iterable[str] = ()
) -> pd.DataFrame:
    """Count label pairs over `classes`, followed by any other class in the labels."""
    true_labels, predicted_labels = list(true_labels), list(predicted_labels)
    names = pd.Index(list(dict.fromkeys([*classes, *sorted({*true_labels, *predicted_labels})])))
    # scikit-learn warns if there is only one class.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        counts = metrics.confusion_matrix(true_labels, predicted_labels, labels=names)
    return pd.DataFrame(counts, names.rename("true"), names.rename("predicted"))


def compute_overall_accuracy(matrix: pd.DataFrame) -> float:
    """Return the fraction of correct predictions in a confusion matrix (Equation 1)."""
    return float(np.trace(matrix) / matrix.to_numpy().sum())


def compute_class_scores(matrix: pd.DataFrame) -> pd.DataFrame:
    """Return each class's `accuracy`, `fdr` and `dgt` (Equations 2 to 4), and `count_error`.

    `accuracy` is recall, and 1 for an empty class. The false discovery rate `fdr` is 0 for a
    class that is never predicted. `count_error` is predicted / true - 1.
    """
    true_counts, predicted_counts = matrix.sum(axis=1), matrix.sum(axis=0)
    correct_counts = np.diag(matrix)
    accuracy = (correct_counts / true_counts).fillna(1)
    fdr = (1 - correct_counts / predicted_counts).fillna(0)
    scores = {
        "true": true_counts,
        "predicted": predicted_counts,
        "accuracy": accuracy,
        "fdr": fdr,
        "dgt": 1 - (1 - fdr) * (2 - accuracy),
        "count_error": predicted_counts / true_counts.where(true_counts > 0) - 1,
    }
    return pd.DataFrame(scores).rename_axis("class")


def score_predictions(
    predictions: pd.DataFrame, classes: Iterable[str] = (), **tags: object
) -> pd.DataFrame:
    """Return a row of overall scores and a row per class, with `tags` as constant columns."""
    matrix = compute_confusion_matrix(
        predictions[GIVEN_LABEL_COLUMN], predictions["label"], classes
    )
    accuracy, row_count = compute_overall_accuracy(matrix), len(predictions)
    overall = {
        "class": ALL_CLASSES,
        "true": row_count,
        "predicted": row_count,
        "accuracy": accuracy,
        "fdr": 1 - accuracy,
    }
    rows = pd.concat(
        [pd.DataFrame([overall]), compute_class_scores(matrix).reset_index()], ignore_index=True
    )
    return pd.concat([pd.DataFrame(tags, index=rows.index), rows], axis=1)


def select_overall_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a `score_predictions` table that score all classes together."""
    return scores[scores["class"] == ALL_CLASSES]


def compute_calibration_error(predictions: pd.DataFrame) -> float:
    """Return the expected calibration error, over ten equal-frequency bins of confidence."""
    residuals = predictions["confidence"] - (
        predictions["label"] == predictions[GIVEN_LABEL_COLUMN]
    )
    deciles = np.ceil(10 * predictions["confidence"].rank(method="first", pct=True))
    return float(residuals.groupby(deciles).sum().abs().sum() / len(residuals))


def summarise_predictions(predictions: pd.DataFrame) -> dict[str, float]:
    """Return the scores of IchthyNet's Table 4, weighted by class size as in that paper.

    The ``macro_*`` scores are unweighted means over the classes that occur in `given_label`.
    """
    true_labels, predicted_labels = predictions[GIVEN_LABEL_COLUMN], predictions["label"]
    true_classes = sorted(set(true_labels))
    *class_scores, class_sizes = metrics.precision_recall_fscore_support(
        true_labels, predicted_labels, labels=true_classes, average=None, zero_division=0
    )
    per_class = dict(zip(("precision", "recall", "f1"), class_scores, strict=True))

    columns = get_probabilities(predictions)
    names = sorted({*true_classes, *columns})
    probabilities = columns.reindex(columns=names, fill_value=0).to_numpy(float)
    probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
    if len(true_classes) < 2:
        auc = np.nan
    elif len(names) == 2:
        auc = metrics.roc_auc_score(true_labels, probabilities[:, 1])
    else:
        auc = metrics.roc_auc_score(true_labels, probabilities, multi_class="ovo", labels=names)
    true_indices = pd.Index(names).get_indexer(true_labels)
    true_probabilities = probabilities[np.arange(len(true_labels)), true_indices]
    is_correct = true_labels == predicted_labels
    low, high = compute_wilson_interval(is_correct.sum(), len(is_correct))
    return {
        "accuracy": float(is_correct.mean()),
        "accuracy_low": low,
        "accuracy_high": high,
        **{name: float(np.average(v, weights=class_sizes)) for name, v in per_class.items()},
        **{f"macro_{name}": float(values.mean()) for name, values in per_class.items()},
        "auc": float(auc),
        "log_loss": float(-np.log(np.maximum(true_probabilities, 1e-15)).mean()),
    }
