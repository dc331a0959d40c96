"""Inference: the primary stage classifies every particle, and defers the uncertain ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from particlelab.compact.hyperparameters import PRIMARY, SECONDARY
from particlelab.compact.novelty import compute_ood_score
from particlelab.compact.runtime import StageModel, StageOutputs
from particlelab.core.models.classifier import ModelOutputs
from particlelab.core.parallel import count_cores, create_progress_bar, map_in_threads
from particlelab.core.particles.crops import Crops

_CHUNK_SIZE = 256
_SECONDARY_WEIGHT = 0.6


class Calibration(NamedTuple):
    """The parameters that are fitted after the networks."""

    temperature: float
    deferred_temperature: float
    deferral_threshold: float
    """A particle is deferred if the primary stage's confidence is below this."""
    whitening: np.ndarray
    centres: np.ndarray
    ood_threshold: float
    """The out-of-distribution score that corresponds to a novelty of 1."""


class CascadeOutputs(NamedTuple):
    """The primary stage's embeddings, the combined logits, and a mask of deferred particles."""

    embeddings: np.ndarray
    logits: np.ndarray
    is_deferred: np.ndarray


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    # Importing scipy.special would add a quarter to the start-up time of `classify`.
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def map_chunks(
    function: Callable[[list[np.ndarray]], tuple[Any, ...]], crops: Crops
) -> list[np.ndarray]:
    """Apply `function` to chunks of `crops` on all cores, and concatenate each of its results."""
    starts = range(0, len(crops), _CHUNK_SIZE)
    mapper: Any = map_in_threads if len(starts) > 1 and count_cores() > 1 else map
    results = []
    with create_progress_bar(None, "Running compact", " particles", len(crops)) as bar:
        for result in mapper(lambda i: function(list(crops[i : i + _CHUNK_SIZE])), starts):
            results.append(result)
            bar.update(len(result[0]))
    return [np.concatenate(chunks) for chunks in zip(*results, strict=True)]


def run_stage(stage: StageModel, crops: Crops) -> StageOutputs:
    """Return one stage's outputs for any number of crops."""
    return StageOutputs(*map_chunks(stage.compute_outputs, crops))


@dataclass(frozen=True, eq=False, repr=False)
class Cascade:
    """One or two `stages` by name, with their `calibration`."""

    stages: Mapping[str, StageModel]
    calibration: Calibration
    class_count: int

    def run_stages(self, crops: Sequence[np.ndarray]) -> CascadeOutputs:
        """Run the primary stage, and blend in the secondary's logits for deferred crops."""
        embeddings, logits = self.stages[PRIMARY].compute_outputs(crops)
        logits = logits[:, : self.class_count]
        confidence = _compute_softmax(logits / self.calibration.temperature).max(axis=1)
        is_deferred = confidence < self.calibration.deferral_threshold
        if is_deferred.any():
            secondary = self.stages.get(SECONDARY, self.stages[PRIMARY])
            deferred_logits = secondary.compute_mirrored_logits(list(compress(crops, is_deferred)))
            differences = deferred_logits[:, : self.class_count] - logits[is_deferred]
            logits[is_deferred] += _SECONDARY_WEIGHT * differences
        return CascadeOutputs(embeddings, logits, is_deferred)

    def apply_calibration(self, outputs: CascadeOutputs) -> ModelOutputs:
        """Convert logits to probabilities, and embeddings to novelty."""
        calibration = self.calibration
        temperatures = np.where(
            outputs.is_deferred, calibration.deferred_temperature, calibration.temperature
        )
        probabilities = _compute_softmax(outputs.logits / temperatures[:, None])
        scores = compute_ood_score(
            outputs.embeddings,
            probabilities.max(axis=1),
            calibration.whitening,
            calibration.centres,
        )
        novelty = scores / calibration.ood_threshold
        return ModelOutputs(probabilities.astype(np.float32), novelty.astype(np.float32))
