import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from particlelab.core.metrics.scores import (
    compute_calibration_error,
    compute_class_scores,
    compute_confusion_matrix,
    compute_overall_accuracy,
    summarise_predictions,
)


def create_predictions(confidence, is_correct):
    return pd.DataFrame(
        {"confidence": confidence, "label": "a", "given_label": np.where(is_correct, "a", "b")}
    )


def test_class_scores_match_worked_example():
    true_labels = ["ice"] * 10 + ["droplet"] * 90
    predicted_labels = ["ice"] * 8 + ["droplet"] * 2 + ["ice"] * 12 + ["droplet"] * 78
    matrix = compute_confusion_matrix(true_labels, predicted_labels)
    assert matrix.loc["droplet", "ice"] == 12
    assert compute_overall_accuracy(matrix) == 0.86
    scores = compute_class_scores(matrix).loc["ice", ["accuracy", "fdr", "dgt", "count_error"]]
    assert scores.tolist() == pytest.approx([0.8, 0.6, 0.52, 1])


def test_dgt_is_nonzero_when_predicted_and_true_counts_match():
    scores = compute_class_scores(compute_confusion_matrix("aabb", "abab")).loc["a"]
    assert (scores["dgt"], scores["count_error"]) == (0.25, 0)


def test_class_scores_follow_paper_convention_for_empty_classes():
    scores = compute_class_scores(compute_confusion_matrix("aab", "aac", classes="abcd"))
    assert scores["accuracy"].tolist() == [1, 0, 1, 1]
    assert scores["fdr"].tolist() == [0, 0, 1, 0]


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_summary_matches_scikit_learn(seed, class_count):
    rng = np.random.default_rng(seed)
    names = np.array(list("abcde"[:class_count]))
    true_labels = np.append(names, rng.choice(names, 40))
    probabilities = rng.dirichlet(np.ones(class_count), len(true_labels))
    predicted_labels = names[probabilities.argmax(axis=1)]
    table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in names])
    table = table.assign(seen=False, given_label=true_labels, label=predicted_labels)
    summary = summarise_predictions(table)
    for prefix, average in [("", "weighted"), ("macro_", "macro")]:
        expected = metrics.precision_recall_fscore_support(
            true_labels, predicted_labels, average=average, zero_division=0
        )
        actual = [summary[prefix + name] for name in ("precision", "recall", "f1")]
        assert actual == pytest.approx(expected[:3])
    expected_accuracy = metrics.accuracy_score(true_labels, predicted_labels)
    assert summary["accuracy"] == pytest.approx(expected_accuracy)
    assert summary["log_loss"] == pytest.approx(metrics.log_loss(true_labels, probabilities))


def test_auc_ignores_class_missing_from_test_set():
    table = pd.DataFrame(
        {"p_a": [0.1, 0.1, 0.1, 0.1], "p_b": [0.8, 0.5, 0.6, 0.1], "p_c": [0.1, 0.4, 0.3, 0.8]}
    ).assign(seen=False, given_label=list("bbcc"), label=list("bbbc"))
    assert summarise_predictions(table)["auc"] == 0.75  # Three of four pairs are ranked correctly.


def test_calibration_error_matches_worked_example():
    # Ten bins of two, at confidences 0.50, 0.55, ..., 0.95. The first five have an accuracy of 0.5,
    # with errors of 0, 0.05, ..., 0.2; the others have 1, with errors of 0.25, 0.2, ..., 0.05.
    confidence = np.repeat(np.linspace(0.5, 0.95, 10), 2)
    predictions = create_predictions(confidence, [True, False] * 5 + [True] * 10)
    shuffled = predictions.sample(frac=1, random_state=0)
    assert compute_calibration_error(shuffled) == pytest.approx((0.5 + 0.75) / 10)


def test_calibration_error_uses_equal_frequency_bins():
    # One equal-width bin, from 0.9 to 1, would have a confidence and an accuracy of 0.95.
    predictions = create_predictions([0.92] * 50 + [0.98] * 50, [True] * 95 + [False] * 5)
    expected = (5 * 0.08 + 4 * 0.02 + 0.48) / 10
    assert compute_calibration_error(predictions) == pytest.approx(expected)


@pytest.mark.parametrize("overconfidence", [-0.1, 0, 0.2])
def test_calibration_error_recovers_simulated_overconfidence(overconfidence):
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 0.9, 100_000)
    is_correct = rng.random(len(confidence)) < confidence - overconfidence
    error = compute_calibration_error(create_predictions(confidence, is_correct))
    assert error == pytest.approx(abs(overconfidence), abs=0.01)
