"""Train a cascade from scratch."""

import math

import numpy as np
import pandas as pd

from particlelab.compact.calibration import calibrate_cascade
from particlelab.compact.cascade import Cascade
from particlelab.compact.export import export_stage
from particlelab.compact.hyperparameters import PRIMARY, SECONDARY, CompactHyperparameters
from particlelab.compact.network import CompactNetwork, NetworkShape
from particlelab.compact.quantisation import quantise_stages
from particlelab.compact.stage_trainer import StageTrainer, TrainingData
from particlelab.compact.strategy import create_schedule
from particlelab.core.models.classifier import FitInputs, FitResult
from particlelab.core.particles.particle_set import ParticleSet, concat_particles

_MAX_HISTORY_VALIDATION_PARTICLES = 256
_MAX_QUANTISATION_PARTICLES = 1000
_MAX_FINE_LABELS = 1000


def _has_binary_images(particles: ParticleSet) -> bool:
    if particles.info.kind != "grey":
        return False
    return bool(np.mean([np.isin(crop, (0, 255)).all() for crop in particles.images]) > 0.5)


def _encode_fine_labels(particles: ParticleSet) -> tuple[np.ndarray, int]:
    """Return the source labels' codes, and their count (0 unless finer than the classes)."""
    codes, names = pd.factorize(particles.finest_labels, sort=True)
    return codes, len(names) if len(particles.classes) < len(names) <= _MAX_FINE_LABELS else 0


def _plan_stages(
    hyperparameters: CompactHyperparameters, sample: ParticleSet, train_count: int
) -> dict[str, tuple[int, int, float]]:
    """Return each stage's width, input size in pixels, and training sample count."""
    # Upsampling small crops adds no detail.
    typical_px = np.quantile([max(crop.shape) for crop in sample.images], 0.75)
    side_px = min(hyperparameters.input_px, max(16 * math.ceil(typical_px / 16), 32))
    sample_count = min(hyperparameters.max_epochs * train_count, hyperparameters.max_views)
    plans = {PRIMARY: (hyperparameters.width, side_px, float(sample_count))}
    if hyperparameters.expert_width:
        plans[SECONDARY] = (
            hyperparameters.expert_width,
            16 * round(side_px * hyperparameters.expert_zoom / 16),
            sample_count * hyperparameters.expert_views_share,
        )
    return plans


def train_cascade(
    inputs: FitInputs, classes: list[str], hyperparameters: CompactHyperparameters, seed: int
) -> tuple[Cascade, FitResult]:
    """Train, quantise and calibrate each stage, and return the cascade with its history."""
    train, validation, checkpoint_path = inputs.train, inputs.validation, inputs.checkpoint_path
    sample = train.sample_rows(500, seed)
    validation_subset = validation.sample_rows(_MAX_HISTORY_VALIDATION_PARTICLES, seed)
    particles = concat_particles([train, validation_subset])
    targets = pd.Index(classes).get_indexer(particles.labels)
    fine_targets, fine_count = _encode_fine_labels(particles)
    data = TrainingData(
        particles.images, targets, fine_targets, len(classes), len(validation_subset)
    )
    # Binary images come from array probes, whose pixel sizes differ tenfold: size would mislead.
    is_binary = _has_binary_images(sample)
    channel_count = 1 if train.info.kind == "grey" else 2

    trained = {}
    plans = _plan_stages(hyperparameters, sample, len(train))
    for name, (width, side_px, sample_count) in plans.items():
        network = CompactNetwork(
            NetworkShape(channel_count, width, len(classes) + fine_count), seed
        )
        history = StageTrainer(side_px, uses_size=not is_binary, is_binary=is_binary).train_network(
            network,
            data,
            create_schedule(hyperparameters, len(train), sample_count),
            seed,
            checkpoint_path and checkpoint_path.with_name(f"{checkpoint_path.name}-{name}"),
        )
        trained[name] = export_stage(network.copy_weights(), side_px), history

    crops = [
        *validation.sample_rows(_MAX_QUANTISATION_PARTICLES, seed).images,
        *sample.sample_rows(100, seed).images,
    ]
    stages, history = quantise_stages(trained, crops, len(classes), hyperparameters.quantise)
    training_time_s = float(history.pop("duration_s").sum())
    cascade = calibrate_cascade(stages, classes, train, validation, hyperparameters.expert_share)
    return cascade, FitResult(history, training_time_s)
