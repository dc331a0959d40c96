"""The base class of the classifiers that take measured features."""

from abc import abstractmethod
from typing import override

import numpy as np

from particlelab.core.errors import InputError
from particlelab.core.models.classifier import (
    Classifier,
    FitInputs,
    FitResult,
    ModelOutputs,
    ModelState,
)
from particlelab.core.particles.features import add_features
from particlelab.core.particles.particle_set import KIND_NAMES, ParticleSet
from particlelab.core.settings import Settings


class FeatureClassifier[Hyperparameters: Settings](Classifier[Hyperparameters]):
    """A classifier of standardised features. scikit-learn fits it, and plain `arrays` store it.

    A tree needs standardisation too: scikit-learn ignores differences below 1e-7, and areas in m²
    are smaller than that.
    """

    kinds = ("grey", "complex", "features")
    uses_process_pool = True
    arrays: dict[str, np.ndarray]

    @abstractmethod
    def _fit_estimator(self, train: ParticleSet, validation: ParticleSet) -> FitResult: ...

    @abstractmethod
    def _predict_features(self, features: np.ndarray) -> np.ndarray: ...

    @override
    def validate_input(self, particles: ParticleSet) -> None:
        if (
            isinstance(particles, ParticleSet)
            and particles.info.features_by != self.card.features_by
        ):
            raise InputError(
                f"The model was trained on features with features_by={self.card.features_by}, and "
                f"the input ({KIND_NAMES[particles.info.kind]}) has features_by="
                f"{particles.info.features_by}. Their definitions differ, so they can't be mixed."
            )
        super().validate_input(particles)

    def extract_features(self, particles: ParticleSet) -> np.ndarray:
        """Return the model's features, with missing values imputed, and standardised."""
        particles = add_features(particles)
        if missing := sorted(set(self.card.features) - set(particles.info.features)):
            raise InputError(f"The input is missing the model's features {', '.join(missing)}.")
        values = particles.table[list(self.card.features)].to_numpy(float)
        values = np.where(np.isfinite(values), values, self.arrays["medians"])
        return np.asarray((values - self.arrays["means"]) / self.arrays["scales"])

    def _fit_parameters(self, inputs: FitInputs) -> FitResult:
        from sklearn.impute import SimpleImputer
        from sklearn.preprocessing import StandardScaler

        if inputs.parent is not None:
            raise InputError(
                f"model={self.card.model} can't be fine-tuned. Train it again with the new labels."
            )
        train = add_features(inputs.train)
        self.card = self.card.model_copy(update={"features": train.info.features})
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        values = imputer.fit_transform(train.table[list(train.info.features)].to_numpy(float))
        scaler = StandardScaler().fit(values)
        self.arrays = {
            "medians": imputer.statistics_,
            "means": scaler.mean_,
            "scales": scaler.scale_,
        }
        return self._fit_estimator(train, inputs.validation)

    def _compute_outputs(self, particles: ParticleSet) -> ModelOutputs:
        probabilities = np.zeros((len(particles), len(self.classes)), np.float32)
        if len(particles):
            features = self.extract_features(particles)
            probabilities[:, self.arrays["classes"]] = self._predict_features(features)
        return ModelOutputs(probabilities)

    @override
    def get_state(self) -> ModelState:
        return ModelState(self.arrays)

    @override
    def set_state(self, state: ModelState) -> None:
        self.arrays = dict(state.arrays)
        # A trial prediction exposes missing arrays and inconsistent shapes at load time.
        row = (self.arrays["medians"] - self.arrays["means"]) / self.arrays["scales"]
        probabilities = self._predict_features(row.reshape(1, len(self.card.features)))
        np.empty((1, len(self.classes)))[:, self.arrays["classes"]] = probabilities


def compute_mean_class_accuracy(targets: np.ndarray, predicted: np.ndarray) -> float:
    """Return the balanced accuracy over the classes in `targets`."""
    from sklearn.metrics import recall_score

    return float(recall_score(targets, predicted, labels=np.unique(targets), average="macro"))
