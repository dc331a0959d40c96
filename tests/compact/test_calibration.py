import numpy as np
import pytest
from scipy.special import softmax

from particlelab.compact.calibration import fit_temperature


def test_temperature_corrects_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 4))
    targets = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    assert fit_temperature(2.5 * logits, targets) == pytest.approx(2.5, rel=0.08)


def test_few_correct_predictions_give_limited_confidence():
    logits = np.tile([3.0, 0], (10, 1))
    assert softmax(logits / fit_temperature(logits, np.zeros(10, int)), axis=1).max() < 0.97
