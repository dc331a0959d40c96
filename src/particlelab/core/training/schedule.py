"""The training loop's settings, in a module that doesn't import torch."""

import math
from typing import Literal

from pydantic import Field

from particlelab.core.settings import Settings

_MIN_STEPS_PER_EPOCH = 8


def limit_batch_size(example_count: int, max_batch_size: int) -> int:
    """Reduce the batch size, down to 16, so that a small dataset has enough steps per epoch."""
    return min(max_batch_size, max(example_count // _MIN_STEPS_PER_EPOCH, 16))


class Schedule(Settings):
    """The hyperparameters of `fit_network`. The field names are params keys."""

    learning_rate: float = Field(gt=0)
    batch_size: int = Field(ge=2)
    max_epochs: int = Field(ge=1)
    patience: int = Field(ge=1)
    """Stop after this many epochs without a better validation score."""
    monitor: Literal["loss", "accuracy", "last"]
    """The validation score that selects the best epoch, or "last" for the final epoch."""
    anneal: bool
    """Lower the learning rate along a cosine, to zero at `max_epochs`."""
    mixed_precision: bool
    weight_power: float = Field(ge=0, le=1)
    """Classes are weighted by their inverse frequency to this power."""

    def compute_rate_factor(self, epochs: float) -> float:
        """Return the learning rate's multiplier after `epochs` epochs, which may be fractional."""
        return (1 + math.cos(math.pi * int(epochs) / self.max_epochs)) / 2 if self.anneal else 1
