"""The interface of every classifier, and the card that describes one."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.models.predictions import create_prediction_table
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import KIND_NAMES, Kind, ParticleSet
from particlelab.core.settings import Settings


class ModelCard(Settings):
    """A model's description. The field names are the keys of card.json."""

    model: str
    classes: tuple[str, ...]
    kind: Kind
    recipe: dict[str, Any]
    """The hyperparameters."""
    seed: int
    run_key: str
    """A hash of the data, hyperparameters and code that produced the model."""
    features: tuple[str, ...] = ()
    features_by: str = "particlelab"


class ModelState(NamedTuple):
    """A trained model's parameters: named arrays, and named ONNX graphs."""

    arrays: Mapping[str, np.ndarray]
    graphs: Mapping[str, bytes] = {}


class ModelOutputs(NamedTuple):
    """Class probabilities and, from a model that estimates it, novelty (above 1 is flagged)."""

    probabilities: np.ndarray
    novelty: np.ndarray | None = None


class FitInputs(NamedTuple):
    """The arguments of `Classifier.fit`."""

    train: ParticleSet
    validation: ParticleSet
    parent: Any
    unlabelled: ParticleSet | None
    checkpoint_path: Path | None


class FitResult(NamedTuple):
    """The results of `Classifier.fit`."""

    history: pd.DataFrame
    """A row for each epoch, or for each hyperparameter candidate."""
    training_time_s: float = 0.0
    """Includes the time spent before a resumed checkpoint."""
    trial_is_correct: np.ndarray | None = None
    """Shape (2, validation count), before and after a trial fine-tuning on `train` alone.
    Provided by a model whose final fit also uses the validation labels."""


class Classifier[Hyperparameters: Settings](ABC):
    """A particle classifier. `particlelab.train` and `particlelab.load_model` return one.

    Attributes
    ----------
    card : ModelCard
        The model's name, classes, kind of input and seed.
    hyperparameters : Settings
        The values listed in docs/parameters.md.
    members : list of Classifier
        The trained models that an ensemble combines.
    history : pandas.DataFrame
        A row for each epoch, or for each hyperparameter candidate.
    training_hashes : numpy.ndarray
        The sorted content hashes of the training and validation particles.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "svm")
    >>> particles = particlelab.simulate_particles(5, seed=1)
    >>> model.classes_.tolist()
    ['chaetognath', 'copepod', 'hydromedusa']
    >>> model.predict_proba(particles).shape
    (15, 3)
    >>> model.score(particles) > 0.8
    True
    """

    kinds: ClassVar[tuple[Kind, ...]]
    """The kinds of particle set that the model accepts."""
    uses_process_pool: ClassVar[bool] = False
    """Whether a single-threaded copy in each process predicts faster than one shared copy."""

    def __init__(
        self, card: ModelCard, hyperparameters: Hyperparameters, members: Sequence[Classifier] = ()
    ) -> None:
        if card.kind not in self.kinds:
            accepted = " or ".join(KIND_NAMES[kind] for kind in self.kinds)
            raise InputError(f"model={card.model} accepts {accepted}, not {KIND_NAMES[card.kind]}.")
        self.card, self.hyperparameters, self.members = card, hyperparameters, list(members)
        self.training_hashes = np.empty(0, np.uint64)
        self.history = pd.DataFrame()
        self.training_time_s = 0.0

    def __repr__(self) -> str:
        return (
            f"<Model {self.card.model!r} for {KIND_NAMES[self.card.kind]}, trained on "
            f"{len(self.training_hashes):,} particles; classes {self.classes}>"
        )

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of `predict_proba`'s columns."""
        return list(self.card.classes)

    @property
    def classes_(self) -> np.ndarray:
        """`classes` as an array, as in scikit-learn."""
        return np.array(self.card.classes, dtype=object)

    @abstractmethod
    def _fit_parameters(self, inputs: FitInputs) -> FitResult: ...

    @abstractmethod
    def _compute_outputs(self, particles: ParticleSet) -> ModelOutputs: ...

    @abstractmethod
    def get_state(self) -> ModelState:
        """Return the trained parameters, without those of `members`."""

    @abstractmethod
    def set_state(self, state: ModelState) -> None:
        """Restore the parameters that `get_state` returned."""

    def fit(
        self,
        train: ParticleSet,
        validation: ParticleSet,
        *,
        parent: Classifier | None = None,
        unlabelled: ParticleSet | None = None,
        checkpoint_path: Path | None = None,
    ) -> FitResult:
        """Train the model, or fine-tune it from `parent`.

        Parameters
        ----------
        train, validation : ParticleSet
            Labelled particles.
        parent : Classifier, optional
            A trained model of the same type. It is not modified.
        unlabelled : ParticleSet, optional
            Particles from the same source, for a model that fine-tunes on pseudo-labels.
        checkpoint_path : pathlib.Path, optional
            Where to save progress, and to resume from.
        """
        start_s = time.monotonic()
        inputs = FitInputs(train, validation, parent, unlabelled, checkpoint_path)
        result = self._fit_parameters(inputs)
        self.history = result.history
        self.training_time_s = max(result.training_time_s, time.monotonic() - start_s)
        inherited = [] if parent is None else [parent.training_hashes]
        self.training_hashes = np.unique(
            np.concatenate([*inherited, train.hashes, validation.hashes])
        )
        return result._replace(training_time_s=self.training_time_s)

    def validate_input(self, particles: ParticleSet) -> None:
        """Raise `InputError` unless `particles` are of the kind that the model was trained on."""
        if not isinstance(particles, ParticleSet):
            raise InputError(
                f"particles must be a ParticleSet, not {type(particles).__name__}. "
                "particlelab.read_particles returns one."
            )
        if particles.info.kind != self.card.kind:
            raise InputError(
                f"The model was trained on {KIND_NAMES[self.card.kind]}, and the input is "
                f"{KIND_NAMES[particles.info.kind]}."
            )

    def validate_parent_classes(self, parent: Classifier) -> None:
        """Raise `InputError` unless `classes` starts with all of `parent`'s classes."""
        if self.classes[: len(parent.classes)] != parent.classes:
            raise InputError(f"model={self.card.model} doesn't support keep_classes=False.")

    def encode_labels(self, particles: ParticleSet) -> np.ndarray:
        """Return each label's index in `classes`, or -1 if it isn't there."""
        return pd.Index(self.classes).get_indexer(particles.labels)

    def is_in_training_data(self, particles: ParticleSet) -> np.ndarray:
        """Return a mask of the particles whose content the model was trained or validated on."""
        indices = np.searchsorted(self.training_hashes, particles.hashes)
        return np.asarray(self.training_hashes.take(indices, mode="wrap") == particles.hashes)

    def compute_outputs(self, particles: ParticleSet) -> ModelOutputs:
        """Return the probabilities of `particles`, with their novelty if the model estimates it."""
        self.validate_input(particles)
        return self._compute_outputs(particles)

    def predict_proba(self, particles: ParticleSet) -> np.ndarray:
        """Return ``float32`` probabilities, with a column for each of `classes_`."""
        return self.compute_outputs(particles).probabilities

    def predict_with_embeddings(self, particles: ParticleSet) -> tuple[np.ndarray, np.ndarray]:
        """Return a feature vector for each particle, and its probabilities."""
        probabilities = self.predict_proba(particles)
        return probabilities, probabilities

    def predict(
        self, particles: ParticleSet, probabilities: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Return the predictions table of `particles`, from `probabilities` if provided."""
        probabilities, novelty = (
            self.compute_outputs(particles) if probabilities is None else (probabilities, None)
        )
        is_seen = self.is_in_training_data(particles)
        return create_prediction_table(
            particles.table, self.classes, probabilities, is_seen, novelty
        )

    def check_predictions(self, particles: ParticleSet) -> np.ndarray:
        """Return a mask of the particles whose predicted class equals their label."""
        predicted = self.predict_proba(particles).argmax(axis=1)
        return np.asarray(predicted == self.encode_labels(particles))

    def score(self, particles: ParticleSet, labels: Sequence[str] | None = None) -> float:
        """Return the accuracy against `labels`, which default to the particles' own.

        Unlabelled particles are skipped. As in scikit-learn, training particles are not.
        """
        self.validate_input(particles)
        column = (
            particles.table["label"] if labels is None else pd.Series(list(labels), dtype="str")
        )
        if len(column) != len(particles):
            raise InputError(f"labels has {len(column)} values for {len(particles)} particles.")
        column = normalise_labels(column, self.classes)
        if not column.isin(self.classes).any():
            raise InputError(f"No label to score is one of the model's classes, {self.classes}.")
        labelled = particles.assign_columns(label=column)[column.notna()]
        return float(self.check_predictions(labelled).mean())
