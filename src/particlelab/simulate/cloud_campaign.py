"""Simulate a cloud campaign: reconstruct simulated holograms, and label them from ground truth."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.settings import Settings
from particlelab.imaging.frames import Frame
from particlelab.imaging.reconstruct import Optics, reconstruct
from particlelab.simulate.holograms import SIZE_RANGE_UM, Cloud, simulate_hologram

CLASSES = ("artifact", "droplet", "ice")
LABELLER_COUNT = 3
_RELABELLED_PARTICLE_COUNT = 1000
_TRUTH_COLUMNS = ["frame", "label", "habit", "x_um", "y_um", "z_mm", "size_um"]


class CloudCampaign(Settings):
    """The settings of a simulated cloud campaign.

    Attributes
    ----------
    seed : int
    holograms : int
        The number of holograms.
    cloud : Cloud
    threshold, min_edge, background_amplitude : float
        Passed to `reconstruct`.
    wrong_label_share : float
        The expected fraction of incorrect labels.
    """

    seed: int = Field(ge=0)
    holograms: int = Field(ge=1)
    cloud: Cloud
    threshold: float = Field(0.5, gt=0, lt=1)
    min_edge: float = Field(0.2, ge=0, lt=1)
    background_amplitude: float = Field(0.4, gt=0, le=1)
    wrong_label_share: float = Field(0.02, ge=0, le=1)


def reconstruct_campaign(
    campaign: CloudCampaign, min_size_um: float
) -> tuple[ParticleSet, pd.DataFrame]:
    """Simulate and reconstruct the campaign's holograms.

    Returns
    -------
    particles : ParticleSet
        The unlabelled detections with a major axis >= `min_size_um`.
    truth : DataFrame
        The frame, label, habit, position and size of each simulated particle.
    """
    truth_by_hologram: dict[int, list[dict[str, Any]]] = {}

    def render_hologram(index: int) -> np.ndarray:
        rng = np.random.default_rng([campaign.seed, index])
        hologram, rows = simulate_hologram(campaign.cloud, rng)
        truth_by_hologram[index] = [{"frame": f"hologram-{index}", **row} for row in rows]
        return hologram

    particles = reconstruct(
        [Frame(f"hologram-{i}", partial(render_hologram, i)) for i in range(campaign.holograms)],
        **campaign.cloud.model_dump(include=set(Optics.model_fields)),
        threshold=campaign.threshold,
        min_edge=campaign.min_edge,
        background_amplitude=campaign.background_amplitude,
        min_size_um=min_size_um,
    )
    rows = [row for index in sorted(truth_by_hologram) for row in truth_by_hologram[index]]
    return particles, pd.DataFrame(rows, columns=_TRUTH_COLUMNS)


def match_detections(detections: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Match detections to simulated particles.

    A detection matches a particle if their centres are within half the particle's radius (or
    10 µm, if that is larger), and its size is between half and twice the particle's.

    Returns
    -------
    DataFrame
        One row per match, best first. `detection` and `truth` are the inputs' index labels.
        `size_error` is relative. `in_focus` is whether the depths also agree, to within 1 mm or
        ten times the particle's size.
    """
    columns = ["frame", "x_um", "y_um", "z_mm", "size_um"]
    pairs = pd.merge(
        detections[columns].reset_index(names="detection"),
        truth[columns].reset_index(names="truth"),
        on="frame",
        suffixes=("", "_true"),
    )
    true_size_um = pairs["size_um_true"].astype(float)
    offsets = (pairs[axis] - pairs[f"{axis}_true"].astype(float) for axis in ("x_um", "y_um"))
    pairs = pairs.assign(
        offset_um=np.hypot(*offsets),
        size_error=pairs["size_um"] / true_size_um - 1,
        in_focus=(pairs["z_mm"] - pairs["z_mm_true"]).abs() <= np.maximum(true_size_um / 100, 1),
    )
    is_near = pairs["offset_um"] <= np.maximum(true_size_um / 4, 10)
    is_match = is_near & pairs["size_error"].between(-0.5, 1)
    return pairs[is_match].sort_values(["in_focus", "offset_um"], ascending=[False, True])


def score_recovery(detections: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Score reconstruction against the ground truth.

    Returns
    -------
    dict
        `recovered` is the fraction of particles detected in focus, and `median_size_error` is
        their median absolute relative error. `found_twice` is the fraction of particles with
        several detections, at any depth.
    """
    matches = match_detections(detections, truth).drop_duplicates("detection")
    focused_matches = matches[matches["in_focus"]].drop_duplicates("truth")
    return {
        "recovered": len(focused_matches) / len(truth),
        "found_twice": float((matches["truth"].value_counts() > 1).sum() / len(truth)),
        "median_size_error": float(focused_matches["size_error"].abs().median()),
    }


def _sample_noisy_labels(
    table: pd.DataFrame, label_noise: float, rng: np.random.Generator
) -> np.ndarray:
    """Return `true_label` with an expected fraction `label_noise` of errors.

    The error probability is inversely proportional to size: small particles are harder to label.
    """
    class_indices = pd.Index(CLASSES).get_indexer(table["true_label"])
    difficulty = 1 / table["size_um"].to_numpy()
    is_mislabelled = rng.random(len(table)) < label_noise * difficulty / difficulty.mean()
    incorrect_indices = _sample_incorrect_classes(class_indices, rng)
    return np.array(CLASSES)[np.where(is_mislabelled, incorrect_indices, class_indices)]


def _sample_incorrect_classes(class_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample a different class for each particle, in proportion to the class frequencies."""
    class_counts = np.bincount(class_indices, minlength=len(CLASSES))
    weights = np.tile(class_counts + 1e-9, (len(class_indices), 1))
    weights[np.arange(len(class_indices)), class_indices] = 0
    return rng.multinomial(1, weights / weights.sum(axis=1, keepdims=True)).argmax(axis=1)


def simulate_campaign(campaign: CloudCampaign) -> ParticleSet:
    """Simulate a labelled set of holographic particles.

    Returns
    -------
    ParticleSet
        `true_label` and `source_label` (the habit) are the ground truth, in which unmatched
        detections are artifacts. `label` includes label noise. The first 1,000 particles also
        have independently noisy labels in `labeller_1` to `labeller_3`.
    """
    particles, truth = reconstruct_campaign(campaign, min_size_um=SIZE_RANGE_UM[0])
    matches = (
        match_detections(particles.table, truth)
        .drop_duplicates("detection")
        .drop_duplicates("truth")
    )
    matched_truth = (
        truth.loc[matches["truth"]].set_index(matches["detection"]).reindex(particles.table.index)
    )
    table = particles.table.assign(
        true_label=matched_truth["label"].fillna("artifact"),
        source_label=matched_truth["habit"].fillna("artifact"),
    )
    rng = np.random.default_rng([campaign.seed, campaign.holograms])
    table["label"] = _sample_noisy_labels(table, campaign.wrong_label_share, rng)
    relabelled_rows = table.head(_RELABELLED_PARTICLE_COUNT)
    for number in range(1, LABELLER_COUNT + 1):
        labels = _sample_noisy_labels(relabelled_rows, campaign.wrong_label_share, rng)
        table[f"labeller_{number}"] = pd.Series(labels, dtype="str")
    return replace(
        particles, table=table, info=particles.info.model_copy(update={"simulated": True})
    )
