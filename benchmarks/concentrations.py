"""Measure the coverage of concentration intervals, on simulated tows and holograms.

Each trial simulates new frames of known concentration, and runs `segment` or `reconstruct`,
`classify`, `audit` and `count`. The audit is filled in with the simulator's true labels.

Usage: python benchmarks/concentrations.py [TRIALS]
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from tqdm import trange

import particlelab
from particlelab import ParticleSet
from particlelab.imaging.reconstruct import ReconstructionSettings
from particlelab.simulate.cloud_campaign import CloudCampaign, simulate_campaign
from particlelab.simulate.holograms import Cloud
from particlelab.simulate.plankton import GROUPS
from particlelab.simulate.plankton_campaign import simulate_cruise
from particlelab.simulate.tows import DEPTH_OF_FIELD_CM, PIXEL_UM, Site

SITE = Site(seed=0, frames_per_tow=(16,), side_px=768, animals_per_frame=1.5, min_area_px=150)
OPTICS: dict[str, Any] = {"wavelength_nm": 355, "pixel_um": 3.1, "z_min_mm": 20, "z_max_mm": 25}
CLOUD = Cloud(**OPTICS, side_px=256, particles_per_hologram=1.5, ice_share=0.3)


def simulate_tow(seed: int, frame_count: int) -> ParticleSet:
    """Simulate and segment a tow, with all animals in one class.

    The class fractions vary between tows, so only the total concentration is known.
    """
    site = SITE.model_copy(update={"seed": seed, "frames_per_tow": (frame_count,)})
    particles = simulate_cruise(site)
    labels = np.where(particles.table["label"].isin(GROUPS), "animal", "debris")
    return particles.assign_columns(label=labels, true_label=labels)


def simulate_flight(seed: int, frame_count: int) -> ParticleSet:
    """Simulate and reconstruct `frame_count` holograms."""
    return simulate_campaign(
        CloudCampaign(seed=seed, holograms=frame_count, cloud=CLOUD, threshold=0.6)
    )


def measure_coverage(
    simulate_sample: Callable[[int, int], ParticleSet],
    true_per_m3: dict[str, float],
    trial_count: int,
) -> pd.DataFrame:
    """Return each class's coverage and mean ratio of estimate to truth, with 16 frames a trial."""
    model, rows = particlelab.train(simulate_sample(10**6, 240), size="quick"), []
    for seed in trange(trial_count):
        particles = simulate_sample(seed, 16)
        predictions = particlelab.classify(model, particles)
        assert isinstance(predictions, pd.DataFrame) and particles.volumes is not None
        audit = particlelab.audit(predictions, 16)
        audit["label"] = audit["id"].map(predictions.set_index("id")["true_label"])
        counts = particlelab.count(predictions, audit, volumes=particles.volumes).set_index("label")
        empty_fraction = (particles.volumes["particles"] == 0).mean()
        for name, estimate in counts.reindex(list(true_per_m3), fill_value=0).iterrows():
            is_covered = estimate["per_m3_low"] <= true_per_m3[name] <= estimate["per_m3_high"]
            rows.append((name, is_covered, estimate["per_m3"] / true_per_m3[name], empty_fraction))
    columns = ["class", "coverage", "ratio_to_truth", "empty_frame_fraction"]
    return pd.DataFrame(rows, columns=columns).groupby("class").mean()


if __name__ == "__main__":
    trial_count = int(sys.argv[1]) if sys.argv[1:] else 200
    frame_volume_m3 = (SITE.side_px * PIXEL_UM * 1e-6) ** 2 * DEPTH_OF_FIELD_CM / 100
    animals_per_m3 = SITE.animals_per_frame / frame_volume_m3
    print(measure_coverage(simulate_tow, {"animal": animals_per_m3}, trial_count))

    # All particles are in the detection volume, which excludes the border and one depth step.
    settings = ReconstructionSettings(**OPTICS)
    side_m = (CLOUD.side_px - 2 * settings.border_px) * CLOUD.pixel_um * 1e-6
    depth_m = (CLOUD.z_max_mm - CLOUD.z_min_mm) / 1000 - settings.step_um * 1e-6
    per_m3 = CLOUD.particles_per_hologram / (side_m**2 * depth_m)
    phase_per_m3 = {"ice": per_m3 * CLOUD.ice_share, "droplet": per_m3 * (1 - CLOUD.ice_share)}
    print(measure_coverage(simulate_flight, phase_per_m3, trial_count))
