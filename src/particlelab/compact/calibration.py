"""Fit a cascade's temperatures, deferral threshold and novelty threshold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from particlelab.compact.cascade import (
    Calibration,
    Cascade,
    CascadeOutputs,
    map_chunks,
    run_stage,
)
from particlelab.compact.hyperparameters import PRIMARY
from particlelab.compact.novelty import fit_class_gaussians
from particlelab.compact.runtime import StageModel
from particlelab.core.particles.particle_set import ParticleSet

FLAGGED_FRACTION = 0.05
"""The fraction of validation particles whose novelty exceeds 1."""
_TEMPERATURES = np.geomspace(0.25, 4, 81)
_MAX_DEFERRAL_THRESHOLD = 0.98
_MAX_CALIBRATION_PARTICLES = 8000


def fit_temperature(logits: np.ndarray, targets: np.ndarray) -> float:
    """Return the temperature with the lowest log-loss.

    The loss includes one pseudo-observation with a uniform target, so that a few correct
    predictions can't produce a confidence of 1.
    """
    if len(targets) == 0:
        return 1.0

    def compute_loss(temperature: float) -> float:
        logs = log_softmax(logits / temperature, axis=1)
        return float(-logs[np.arange(len(targets)), targets].sum() - logs.mean())

    return float(min(_TEMPERATURES, key=compute_loss))


def calibrate_cascade(
    stages: Mapping[str, StageModel],
    classes: list[str],
    train: ParticleSet,
    validation: ParticleSet,
    deferred_fraction: float,
    *,
    temperature: float | None = None,
    reference: ParticleSet | None = None,
) -> Cascade:
    """Calibrate trained `stages`.

    Parameters
    ----------
    stages : mapping of str to StageModel
    classes : list of str
    train : ParticleSet
        Labelled particles, to which the class Gaussians are fitted.
    validation : ParticleSet
        Labelled particles that set the temperatures and the novelty threshold.
    deferred_fraction : float
        The maximum fraction of `reference` to defer.
    temperature : float, optional
        A fixed temperature. Required if the stages were trained on `validation`.
    reference : ParticleSet, optional
        Particles that set the deferral threshold, in place of `validation`. Requires
        `temperature`.
    """
    train, validation = (p.sample_rows(_MAX_CALIBRATION_PARTICLES) for p in (train, validation))
    targets = pd.Index(classes).get_indexer(validation.labels)
    reference = validation if reference is None else reference
    logits = run_stage(stages[PRIMARY], reference.images).logits[:, : len(classes)]
    primary_temperature = temperature or fit_temperature(logits, targets)
    confidence = softmax(logits / primary_temperature, axis=1).max(axis=1)
    threshold = min(np.quantile(confidence, deferred_fraction), _MAX_DEFERRAL_THRESHOLD)
    embeddings = run_stage(stages[PRIMARY], train.images).embeddings
    calibration = Calibration(
        primary_temperature,
        primary_temperature,
        threshold if deferred_fraction else 0.0,
        *fit_class_gaussians(embeddings, train.finest_labels),
        ood_threshold=1.0,
    )

    run_stages = Cascade(stages, calibration, len(classes)).run_stages
    outputs = CascadeOutputs(*map_chunks(run_stages, validation.images))
    is_deferred = outputs.is_deferred
    calibration = calibration._replace(
        deferred_temperature=temperature
        or fit_temperature(outputs.logits[is_deferred], targets[is_deferred])
    )
    scores = Cascade(stages, calibration, len(classes)).apply_calibration(outputs).novelty
    ood_threshold = np.quantile(np.asarray(scores), 1 - FLAGGED_FRACTION, method="higher")
    calibration = calibration._replace(ood_threshold=max(float(ood_threshold), 1e-6))
    return Cascade(stages, calibration, len(classes))
