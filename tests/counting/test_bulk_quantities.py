"""Water content and biovolume."""

import numpy as np
import pytest

from particlelab import InputError, count
from tests.support.audits import VOLUMES, draw_labelled_audit, simulate_predictions


def test_contents_match_mass_laws_and_spheroid_volume():
    predictions = simulate_predictions(60).assign(
        size_um=1000.0, size_px=100.0, area_px=np.pi * 50 * 25
    )
    sample = draw_labelled_audit(predictions, 60)
    true_counts = predictions["true_label"].value_counts()

    counts = count(predictions, sample, volumes=VOLUMES, content="water")
    water_g_per_m3 = counts.set_index("label")["water_g_per_m3"]
    assert water_g_per_m3["droplet"] == pytest.approx(true_counts["droplet"] * 5.236e-5, rel=1e-3)
    assert water_g_per_m3["ice"] == pytest.approx(true_counts["ice"] * 2.414e-6, rel=1e-3)

    mass_laws = {"ice": (0.02, 2)}
    counts = count(predictions, sample, volumes=VOLUMES, content="water", mass_laws=mass_laws)
    water_g_per_m3 = counts.set_index("label")["water_g_per_m3"]
    assert water_g_per_m3["ice"] == pytest.approx(true_counts["ice"] * 2e-6)

    counts = count(predictions, sample, volumes=VOLUMES, content="biovolume")
    assert counts["biovolume_mm3_per_m3"].sum() == pytest.approx(6 * np.pi / 6 / 4)

    with pytest.raises(InputError, match="needs each particle's size_um"):
        count(predictions.drop(columns="size_um"), sample, volumes=VOLUMES, content="water")
