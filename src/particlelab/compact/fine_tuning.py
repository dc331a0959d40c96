"""Fine-tune a cascade on a few labels, and on pseudo-labels of unlabelled particles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from particlelab.compact.calibration import calibrate_cascade, fit_temperature
from particlelab.compact.cascade import Cascade, run_stage
from particlelab.compact.export import export_stage
from particlelab.compact.hyperparameters import PRIMARY, CompactHyperparameters
from particlelab.compact.network import restore_network
from particlelab.compact.quantisation import quantise_stages
from particlelab.compact.runtime import StageModel
from particlelab.compact.stage_trainer import StageTrainer, TrainingData
from particlelab.compact.strategy import create_schedule
from particlelab.core.errors import InputError
from particlelab.core.models.classifier import FitInputs, FitResult
from particlelab.core.particles.particle_set import ParticleSet, concat_particles

type Weights = Mapping[str, np.ndarray]

_OUTPUT_KEYS = ("output.weight", "output.bias")
_MAX_BATCH_SIZE = 64
_MAX_REFERENCE_PARTICLES = 256
_SECONDARY_SAMPLE_FRACTION = 1 / 3
_PSEUDO_LABEL_FRACTION = 0.7
"""The most confident fraction of each predicted class that gets pseudo-labels."""


def _select_outputs(weights: Weights, indices: np.ndarray) -> Weights:
    """Keep the output units at `indices`. An index of -1 gives a unit with zero weights."""
    outputs = {key: weights[key][indices] for key in _OUTPUT_KEYS}
    for values in outputs.values():
        values[indices < 0] = 0
    return {**weights, **outputs}


@dataclass(frozen=True)
class _StageFineTuner:
    classes: pd.Index
    hyperparameters: CompactHyperparameters
    seed: int

    def _continue_training(
        self, weights: Weights, side_px: int, particles: ParticleSet, sample_count: float
    ) -> tuple[Weights, pd.DataFrame]:
        """Train all layers, but only the output units of the classes in `particles`."""
        # The loop needs a validation set. Its scores are dropped from the history.
        padded = concat_particles([particles, particles[0]])
        present, targets = np.unique(self.classes.get_indexer(padded.labels), return_inverse=True)
        if len(present) == 1:  # The cross-entropy of a single class has no gradient.
            return weights, pd.DataFrame({"epoch": [0]})
        overrides = {
            "learning_rate": self.hyperparameters.fine_tune_learning_rate,
            "batch_size": _MAX_BATCH_SIZE,
        }
        hyperparameters = self.hyperparameters.model_copy(update=overrides)
        network = restore_network(_select_outputs(weights, present))
        history = StageTrainer(side_px, uses_size=bool(weights["sizes"].any())).train_network(
            network,
            TrainingData(padded.images, targets, targets, len(present), validation_count=1),
            create_schedule(hyperparameters, len(particles), sample_count),
            self.seed,
        )
        trained = network.copy_weights()
        for key in _OUTPUT_KEYS:
            trained[key], present_values = weights[key].copy(), trained[key]
            trained[key][present] = present_values
        return trained, history.filter(regex="epoch|train_")

    def fine_tune_stage(
        self, weights: Weights, side_px: int, particles: ParticleSet, sample_count: float
    ) -> tuple[StageModel, pd.DataFrame]:
        """Fine-tune `weights`. A class that is absent from `particles` stays predictable."""
        weights, history = self._continue_training(weights, side_px, particles, sample_count)
        stage = export_stage(weights, side_px)
        absent = np.flatnonzero(~self.classes.isin(particles.classes))
        if len(absent) == 0:
            return stage, history
        # Lower each absent class's bias until its logit trails by 1 on 98 % of these particles.
        sample = particles.sample_rows(_MAX_REFERENCE_PARTICLES)
        logits = run_stage(stage, sample.images).logits
        true_logits = logits[np.arange(len(sample)), self.classes.get_indexer(sample.labels), None]
        bias = weights["output.bias"].copy()
        bias[absent] -= np.maximum(
            np.quantile(logits[:, absent] - true_logits, 0.98, axis=0) + 1, 0
        )
        return export_stage({**weights, "output.bias": bias}, side_px), history


def _assign_pseudo_labels(
    stage: StageModel, classes: list[str], unlabelled: ParticleSet
) -> ParticleSet:
    probabilities = softmax(run_stage(stage, unlabelled.images).logits, axis=1)
    labels = pd.array(classes, dtype="str")[probabilities.argmax(axis=1)]
    labelled = unlabelled.assign_columns(label=labels, source_label=labels)
    ranks = pd.Series(probabilities.max(axis=1)).groupby(labelled.labels).rank(pct=True)
    return labelled[ranks > 1 - _PSEUDO_LABEL_FRACTION]


def fine_tune_cascade(
    inputs: FitInputs, classes: list[str], hyperparameters: CompactHyperparameters, seed: int
) -> tuple[Cascade, FitResult]:
    """Fine-tune ``inputs.parent``, and return the new cascade with its history.

    A trial fine-tunes the primary stage on the training split, and is scored on the validation
    split. Each stage is then trained on both splits, and on the trial's pseudo-labels.
    """
    train, validation, parent = inputs.train, inputs.validation, inputs.parent
    labelled = concat_particles([train, validation])
    if len(labelled.classes) == 1 and labelled.classes[0] not in parent.classes:
        raise InputError(
            f"All {len(labelled)} labels are '{labelled.classes[0]}', which is a new class. "
            "Fine-tuning needs labels of at least one other class."
        )
    parent_stages = parent.cascade.stages
    parent_indices = pd.Index(parent.classes).get_indexer(classes)
    weights = {k: _select_outputs(s.weights, parent_indices) for k, s in parent_stages.items()}
    sample_count = max(
        hyperparameters.fine_tune_views, min(20 * len(labelled), hyperparameters.max_views / 10)
    )
    tuner = _StageFineTuner(pd.Index(classes), hyperparameters, seed)

    primary = parent_stages[PRIMARY]
    trial, _ = tuner.fine_tune_stage(weights[PRIMARY], primary.side_px, train, sample_count / 2)
    weights[PRIMARY] = trial.weights
    logits, targets = (
        run_stage(trial, validation.images).logits,
        tuner.classes.get_indexer(validation.labels),
    )
    parent_logits = run_stage(primary, validation.images).logits[:, : len(parent.classes)]
    trial_is_correct = np.array(
        [
            parent_logits.argmax(axis=1) == parent.encode_labels(validation),
            logits.argmax(axis=1) == targets,
        ]
    )

    particles, reference, in_distribution = labelled, labelled, train
    if inputs.unlabelled:
        reference = inputs.unlabelled
        pseudo_labelled = _assign_pseudo_labels(trial, classes, reference)
        # Oversample the true labels to about half of the training data.
        repeat_count = max(len(pseudo_labelled) // len(labelled), 1)
        particles = concat_particles([labelled] * repeat_count + [pseudo_labelled])
        in_distribution = concat_particles([train, pseudo_labelled])
    trained = {
        name: tuner.fine_tune_stage(
            weights[name],
            stage.side_px,
            particles,
            sample_count if name == PRIMARY else sample_count * _SECONDARY_SAMPLE_FRACTION,
        )
        for name, stage in parent_stages.items()
    }

    crops = list(reference.sample_rows(_MAX_REFERENCE_PARTICLES, seed).images)
    stages, history = quantise_stages(trained, crops, len(classes), hyperparameters.quantise)
    cascade = calibrate_cascade(
        stages,
        classes,
        in_distribution,
        validation,
        hyperparameters.expert_share,
        temperature=fit_temperature(logits, targets),
        reference=reference,
    )
    return cascade, FitResult(history, trial_is_correct=trial_is_correct)
