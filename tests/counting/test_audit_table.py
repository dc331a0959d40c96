"""Reading and validating a saved audit."""

import numpy as np
import pandas as pd
import pytest

from particlelab import InputError, audit, count
from tests.support.audits import draw_labelled_audit, simulate_predictions


@pytest.mark.parametrize(
    ("version", "ids"),
    [(1, ["176", "183", "62", "37", "132", "99"]), (2, ["194", "81", "62", "59", "172", "111"])],
)
def test_each_design_version_reproduces_its_saved_draw(version, ids, tmp_path):
    predictions = pd.DataFrame(
        {
            "id": map(str, range(200)),
            "label": ["a", "b"] * 100,
            "confidence": np.linspace(0.5, 1, 200),
        }
    )
    saved = pd.DataFrame({"id": ids, "label": "a", "design": f"v{version}-seed3-of-0b4f93979246"})
    assert count(predictions, saved)["audited"][0] == 6
    saved.to_csv(tmp_path / "audit.csv", index=False)
    assert audit(predictions, 9, tmp_path / "audit.csv")["id"].tolist()[:6] == ids


def test_partly_labelled_audit_equals_smaller_audit_in_any_row_order():
    predictions = simulate_predictions()
    partial_sample = draw_labelled_audit(predictions, 200)
    partial_sample.loc[100:, "label"] = ""
    expected = count(predictions, draw_labelled_audit(predictions, 100))
    pd.testing.assert_frame_equal(count(predictions, partial_sample.sort_values("id")), expected)


@pytest.mark.parametrize(
    ("corrupt_sample", "message"),
    [
        (lambda sample: sample[["id", "label"]], "would bias them"),
        (lambda sample: sample.drop(index=3), "isn't one of the 49"),
        (lambda sample: sample.assign(id=sample["id"].astype(int)), "must stay as text"),
        (lambda sample: sample.assign(label=sample["label"].mask(sample.index == 3, "")), "skips"),
        (lambda sample: sample.assign(label=""), "no labels yet"),
        (lambda _: draw_labelled_audit(simulate_predictions(seed=1), 50), "other predictions"),
    ],
)
def test_count_rejects_invalid_audit(corrupt_sample, message):
    predictions = simulate_predictions()
    with pytest.raises(InputError, match=message):
        count(predictions, corrupt_sample(draw_labelled_audit(predictions, 50)))
