"""The hyperparameters of the papers' models. Field names are keys of params.yaml and card.json."""

from typing import Any

from pydantic import Field

from particlelab.core.settings import Settings
from particlelab.core.training.schedule import Schedule

FINE_TUNING_SCHEDULES = {
    32: (4, 1600),
    64: (8, 800),
    128: (16, 400),
    256: (32, 200),
    512: (64, 100),
    1024: (128, 50),
    2048: (128, 50),
}
"""Batch size and early-stopping patience by label count, from Section 3.4 of the cloud paper."""


class NetworkHyperparameters(Schedule):
    """Hyperparameters of every network in the papers."""

    input_px: int = Field(ge=32, le=512)
    fine_tune_learning_rate: float = Field(gt=0)
    fine_tune_patience_share: float = Field(gt=0)
    """The fraction of the patience in `FINE_TUNING_SCHEDULES` to use."""
    fine_tune_max_patiences: float = Field(ge=1)
    """The maximum number of fine-tuning epochs, as a multiple of the patience."""

    def get_sample_overrides(self, label_count: int, from_scratch: bool = False) -> dict[str, Any]:
        """Return the overrides for `label_count` labels, from the paper's nearest sample size."""
        nearest = min(FINE_TUNING_SCHEDULES, key=lambda n: max(n / label_count, label_count / n))
        batch_size, patience = FINE_TUNING_SCHEDULES[nearest]
        patience = max(round(patience * self.fine_tune_patience_share), 2)
        max_epochs = round(patience * self.fine_tune_max_patiences)
        if from_scratch:  # A shorter schedule could stop before batch-norm statistics converge.
            patience, max_epochs = max(patience, self.patience), max(max_epochs, self.max_epochs)
        return {
            "learning_rate": self.learning_rate if from_scratch else self.fine_tune_learning_rate,
            "batch_size": batch_size,
            "patience": patience,
            "max_epochs": max_epochs,
            "monitor": "loss",
            "anneal": False,
        }


class CloudCnnHyperparameters(NetworkHyperparameters):
    """Hyperparameters of `cloud-cnn`."""

    input_px: int = Field(ge=16, le=512, multiple_of=16)
    width: float = Field(gt=0, le=4)
    """Scales the filter counts and the first dense layer."""
    phase: bool
    """Use the phase channel if the data have one."""
    dense_connections: bool


class PlanktonHyperparameters(NetworkHyperparameters):
    """Hyperparameters of IchthyNet's three networks."""

    dense_units: int = Field(ge=1)
    cut_to_smallest_class: bool


class ShadowNetHyperparameters(PlanktonHyperparameters):
    """Hyperparameters of `shadownet`."""

    width: float = Field(gt=0, le=4)


class BackboneHyperparameters(PlanktonHyperparameters):
    """Hyperparameters of `vgg16` and `resnet50`."""

    views: int = Field(ge=0)
    """The number of augmentations whose frozen features are precomputed. 0 augments each batch."""


class TreeHyperparameters(Settings):
    """Hyperparameters of `tree`."""

    min_leaf_size: int = Field(ge=1)
    pruning_levels: int = Field(ge=1)


class SvmHyperparameters(Settings):
    """Hyperparameters of `svm`."""

    costs: tuple[float, ...] = Field(min_length=1)
    gammas: tuple[float, ...] = Field(min_length=1)
    """In units of 1 / feature count."""
    max_tuning_rows: int = Field(ge=10)
    max_training_rows: int = Field(ge=10)


class ForestHyperparameters(Settings):
    """Hyperparameters of `ichthynet`'s random forest."""

    trees: int = Field(ge=20)
    min_leaf_sizes: tuple[int, ...] = Field(min_length=1)
    """Candidates, of which the one with the best out-of-bag accuracy is used."""
