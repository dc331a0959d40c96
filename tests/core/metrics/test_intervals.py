import numpy as np
import pytest
from scipy.stats import binomtest

from particlelab.core.metrics.intervals import compute_paired_difference, compute_wilson_interval


def create_paired_scores(both, first_only, second_only, neither):
    """Expand a 2 × 2 table of counts into two boolean arrays."""
    counts = [both, first_only, second_only, neither]
    first = np.repeat([True, True, False, False], counts)
    return first, np.repeat([True, False, True, False], counts)


@pytest.mark.parametrize(("success_count", "trial_count"), [(0, 10), (7, 10), (250, 256)])
def test_wilson_interval_matches_scipy(success_count, trial_count):
    expected = binomtest(success_count, trial_count).proportion_ci(method="wilson")
    actual = compute_wilson_interval(success_count, trial_count)
    assert actual == pytest.approx(tuple(expected), abs=1e-6)


def test_paired_difference_matches_worked_example():
    # With 0.5 added to each cell: n = 100, b = 15.5 and c = 5.5. The centre is (b - c) / n = 0.1,
    # and the standard error is sqrt(b + c - (b - c)² / n) / n = sqrt(20) / 100.
    result = compute_paired_difference(*create_paired_scores(70, 15, 5, 8))
    assert result == pytest.approx((10 / 98, 0.012348, 0.187652), abs=1e-6)


def test_paired_difference_has_nonzero_width_for_identical_scores():
    # n = 10 and b = c = 0.5, so the standard error is 0.1.
    result = compute_paired_difference(*create_paired_scores(6, 0, 0, 2))
    assert result == pytest.approx((0, -0.1959964, 0.1959964))


def test_paired_difference_changes_sign_with_argument_order():
    first, second = create_paired_scores(20, 7, 2, 3)
    mean, low, high = compute_paired_difference(first, second)
    assert compute_paired_difference(second, first) == pytest.approx((-mean, -high, -low))


@pytest.mark.parametrize(
    ("pair_count", "cell_probabilities"),
    [(20, [0.6, 0.2, 0.1, 0.1]), (100, [0.85, 0.08, 0.02, 0.05]), (500, [0.4, 0.2, 0.2, 0.2])],
)
def test_paired_interval_covers_true_difference_95_percent_of_samples(
    pair_count, cell_probabilities
):
    true_difference = cell_probabilities[1] - cell_probabilities[2]
    tables = np.random.default_rng(0).multinomial(pair_count, cell_probabilities, 4000)
    _, low, high = np.transpose(
        [compute_paired_difference(*create_paired_scores(*table)) for table in tables]
    )
    coverage = np.mean((low <= true_difference) & (true_difference <= high))
    assert coverage == pytest.approx(0.95, abs=0.02)
