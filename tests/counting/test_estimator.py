"""The coverage and width of the intervals."""

import numpy as np
import pandas as pd
import pytest

from particlelab import count
from particlelab.core.metrics.intervals import compute_wilson_interval
from particlelab.counting.audit_design import assign_strata, draw_audit
from particlelab.counting.estimator import AuditedPredictions
from tests.support.audits import CLASSES, draw_labelled_audit, simulate_predictions

SAMPLE_SIZE = 256


def iter_audits(predictions):
    strata = assign_strata(predictions)
    for seed in range(100):
        sampled_rows = draw_audit(predictions, strata, SAMPLE_SIZE, seed)
        labels = predictions["true_label"].iloc[sampled_rows]
        yield AuditedPredictions(predictions["label"], strata, sampled_rows, labels)


@pytest.mark.parametrize("confident_error_rate", [0, 0.3])
@pytest.mark.parametrize("max_size_um", [np.inf, 40, 26])
def test_intervals_cover_true_counts_and_are_narrower_than_wilson_intervals(
    confident_error_rate, max_size_um
):
    predictions = simulate_predictions(confident_error_rate=confident_error_rate)
    rng, rows = np.random.default_rng(0), np.flatnonzero(predictions["size_um"] < max_size_um)
    true_counts = predictions["true_label"].iloc[rows].value_counts().reindex(CLASSES, fill_value=0)
    is_covered, widths = [], []
    for audited in iter_audits(predictions):
        if len(audited.classes) == 3:
            low, high = audited.estimate_domain_total(rows, rng).compute_interval()
            is_covered.append((low <= true_counts) & (true_counts <= high))
            widths.append(high - low)
    assert np.mean(is_covered) >= 0.92
    assert np.mean(is_covered, axis=0).min() >= 0.87
    if max_size_um == np.inf:
        wilson_widths = [
            np.ptp(compute_wilson_interval(SAMPLE_SIZE * fraction, SAMPLE_SIZE)) * len(predictions)
            for fraction in true_counts / len(predictions)
        ]
        assert np.mean(widths) <= np.mean(wilson_widths)


def test_intervals_cover_totals_of_heavy_tailed_weights():
    predictions, rng = simulate_predictions(), np.random.default_rng(0)
    rows, weights = np.arange(len(predictions)), predictions["size_um"].to_numpy() ** 3
    true_totals, is_covered = pd.Series(weights).groupby(predictions["true_label"]).sum(), []
    for audited in iter_audits(predictions):
        low, high = audited.estimate_domain_total(rows, rng, weights).compute_interval()
        is_covered.append((low <= true_totals) & (true_totals <= high))
    assert np.mean(is_covered, axis=0).min() >= 0.9


def test_complete_audit_gives_exact_counts():
    predictions = simulate_predictions(150)
    counts = count(predictions, draw_labelled_audit(predictions, 10**6)).set_index("label")
    for column in ("count", "low", "high"):
        assert counts[column].to_dict() == predictions["true_label"].value_counts().to_dict()


def test_unsure_labels_are_reported_and_widen_intervals():
    predictions = simulate_predictions()
    sample = draw_labelled_audit(predictions, 256)
    baseline = count(predictions, sample)
    sample.loc[::8, "label"] = "Unsure"
    counts = count(predictions, sample)
    assert counts["unsure"].tolist() == [32] * 3
    assert (counts["high"] - counts["low"] > baseline["high"] - baseline["low"] + 300).all()
    assert counts["count"].sum() == pytest.approx(len(predictions), abs=0.2)


def test_interval_of_unaudited_domain_spans_zero_to_domain_size():
    predictions = simulate_predictions()
    sample = draw_labelled_audit(predictions, 20)
    unaudited_rows = np.flatnonzero(~predictions["id"].isin(sample["id"]))[:500]
    predictions["group"] = np.where(predictions.index.isin(unaudited_rows), "unaudited", "other")
    counts = count(predictions, sample, by="group").query("group == 'unaudited'")
    assert counts["low"].tolist() == [0] * len(counts)
    assert counts["high"].tolist() == [500] * len(counts)
