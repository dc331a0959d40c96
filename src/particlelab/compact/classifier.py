"""The `compact` classifier: a calibrated cascade behind the common interface."""

import copy
from dataclasses import replace
from typing import Self, override

import numpy as np

from particlelab.compact.cascade import (
    Calibration,
    Cascade,
    CascadeOutputs,
    map_chunks,
    run_stage,
)
from particlelab.compact.hyperparameters import PRIMARY, SECONDARY, CompactHyperparameters
from particlelab.compact.runtime import StageModel
from particlelab.core.models.classifier import (
    Classifier,
    FitInputs,
    FitResult,
    ModelOutputs,
    ModelState,
)
from particlelab.core.particles.particle_set import ParticleSet

_CALIBRATION_KEYS = {
    "temperature": "tuning/temperature",
    "deferred_temperature": "tuning/expert_temperature",
    "deferral_threshold": "tuning/doubt",
    "whitening": "tuning/whitening",
    "centres": "tuning/centres",
    "ood_threshold": "tuning/strangeness_to_flag",
}
"""The key of each `Calibration` field in weights.safetensors."""


class Compact(Classifier[CompactHyperparameters]):
    """A two-stage cascade of small networks, which also estimates each particle's novelty."""

    kinds = ("grey", "complex")
    uses_process_pool = True
    cascade: Cascade

    def _fit_parameters(self, inputs: FitInputs) -> FitResult:
        # Imported here, so that prediction doesn't import torch.
        from particlelab.compact.fine_tuning import fine_tune_cascade
        from particlelab.compact.training import train_cascade

        fit_cascade = train_cascade if inputs.parent is None else fine_tune_cascade
        self.cascade, result = fit_cascade(
            inputs, self.classes, self.hyperparameters, self.card.seed
        )
        return result

    def _compute_outputs(self, particles: ParticleSet) -> ModelOutputs:
        if len(particles) == 0:
            return ModelOutputs(
                np.empty((0, len(self.classes)), np.float32), np.empty(0, np.float32)
            )

        def predict_chunk(crops: list[np.ndarray]) -> ModelOutputs:
            return self.cascade.apply_calibration(self.cascade.run_stages(crops))

        return ModelOutputs(*map_chunks(predict_chunk, particles.images))

    def compute_embeddings(self, particles: ParticleSet) -> np.ndarray:
        """Return the activations of the primary stage's hidden layer."""
        self.validate_input(particles)
        return run_stage(self.cascade.stages[PRIMARY], particles.images).embeddings.astype(
            np.float32
        )

    @override
    def predict_with_embeddings(self, particles: ParticleSet) -> tuple[np.ndarray, np.ndarray]:
        self.validate_input(particles)
        outputs = CascadeOutputs(*map_chunks(self.cascade.run_stages, particles.images))
        probabilities = self.cascade.apply_calibration(outputs).probabilities
        return outputs.embeddings.astype(np.float32), probabilities

    def replace_deferral_threshold(self, threshold: float) -> Self:
        """Return a copy that defers particles with a confidence below `threshold`.

        0 defers none, and ``math.inf`` defers all.
        """
        model = copy.copy(self)
        calibration = self.cascade.calibration._replace(deferral_threshold=threshold)
        model.cascade = replace(self.cascade, calibration=calibration)
        model.card = self.card.model_copy(update={"run_key": f"{self.card.run_key}-{threshold}"})
        return model

    @override
    def get_state(self) -> ModelState:
        stages, calibration = self.cascade.stages, self.cascade.calibration
        arrays = {key: np.array(getattr(calibration, f)) for f, key in _CALIBRATION_KEYS.items()}
        for name, stage in stages.items():
            arrays |= {f"{name}/{key}": values for key, values in stage.weights.items()}
        return ModelState(arrays, {name: stage.graph for name, stage in stages.items()})

    @override
    def set_state(self, state: ModelState) -> None:
        stages = {}
        for name in (PRIMARY, SECONDARY):
            weights = {
                key.removeprefix(f"{name}/"): values
                for key, values in state.arrays.items()
                if key.startswith(f"{name}/")
            }
            if weights or name == PRIMARY:
                stages[name] = StageModel(weights, state.graphs[name])
                if not 16 <= (side_px := stages[name].side_px) <= 512:
                    raise ValueError(f"{name}.onnx takes {side_px} px images, outside 16 to 512")
        fields = {field: state.arrays[key][()] for field, key in _CALIBRATION_KEYS.items()}
        self.cascade = Cascade(stages, Calibration(**fields), len(self.classes))  # type: ignore[arg-type]
