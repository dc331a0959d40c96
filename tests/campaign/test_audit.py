"""Drawing and extending an audit."""

import pytest

from particlelab import InputError, audit
from tests.support.audits import draw_labelled_audit, simulate_predictions


def test_audit_draws_different_particles_after_fine_tuning_on_earlier_audit():
    predictions = simulate_predictions()
    first_sample = draw_labelled_audit(predictions, 200)
    is_in_training_data = predictions["id"].isin(first_sample["id"])
    tuned_labels = predictions["label"].mask(is_in_training_data, predictions["true_label"])
    second_sample = audit(predictions.assign(label=tuned_labels), 200)
    assert second_sample["id"].isin(first_sample["id"]).mean() < 0.2


def test_audit_extends_existing_file_without_losing_labels(tmp_path):
    predictions, path = simulate_predictions(), tmp_path / "audit.csv"
    draw_labelled_audit(predictions, 20, seed=5).assign(annotator="ab").to_csv(path, index=False)
    extended = audit(predictions, 30, path)
    assert extended["id"].tolist() == audit(predictions, 30, seed=5)["id"].tolist()
    expected_mask = [True] * 20 + [False] * 10
    assert (extended["label"] != "").tolist() == expected_mask
    assert extended["annotator"].notna().tolist() == expected_mask

    original_bytes = path.read_bytes()
    with pytest.raises(InputError, match="was not modified"):
        audit(simulate_predictions(seed=1), 30, path)
    assert path.read_bytes() == original_bytes
