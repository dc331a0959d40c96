"""Simulated predictions with known true labels, and audits labelled from them."""

import numpy as np
import pandas as pd

from particlelab import audit

CLASSES = np.array(["droplet", "ice", "rare"])
# The predictions are from frames f0 to f3, so f4 is empty.
VOLUMES = pd.DataFrame({"frame": [f"f{index}" for index in range(5)], "volume_m3": 2.0})


def simulate_predictions(row_count=6000, confident_error_rate=0.0, seed=0):
    """Return predictions with a `true_label` column. The recall of the rare class is below 0.5."""
    rng = np.random.default_rng(seed)
    true_classes = rng.choice(3, row_count, p=[0.78, 0.2, 0.02])
    size_um = 25 + rng.exponential(30, row_count)
    error_rates = np.array([0.03, 0.1, 0.6])[true_classes] * np.where(size_um < 40, 1.5, 0.7)
    is_error = rng.random(row_count) < error_rates
    confidence = np.where(
        is_error, rng.uniform(0.4, 0.97, row_count), rng.uniform(0.8, 1, row_count)
    )
    if confident_error_rate:
        is_error = rng.random(row_count) < confident_error_rate
        confidence = rng.uniform(0.999, 1, row_count)
    confused_classes = np.array([1, 0, 0])[true_classes]
    return pd.DataFrame(
        {
            "id": [f"{row:05}" for row in range(row_count)],
            "confidence": confidence,
            "size_um": size_um,
            "label": CLASSES[np.where(is_error, confused_classes, true_classes)],
            "true_label": CLASSES[true_classes],
            "frame": [f"f{row % 4}" for row in range(row_count)],
        }
    )


def draw_labelled_audit(predictions, sample_size, **options):
    sample = audit(predictions, sample_size, **options)
    return sample.assign(label=sample["id"].map(predictions.set_index("id")["true_label"]))
