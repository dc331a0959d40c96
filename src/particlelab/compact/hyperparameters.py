"""The hyperparameters of `compact`. Field names are keys of params.yaml and card.json."""

from typing import Any

from pydantic import Field

from particlelab.core.settings import Settings

PRIMARY, SECONDARY = "scout", "expert"
"""The names of the two stages in hyperparameters, saved files and the training history."""


class CompactHyperparameters(Settings):
    """Hyperparameters of `compact`. Those named ``expert_*`` apply to the secondary stage."""

    input_px: int = Field(ge=32, le=256, multiple_of=16)
    """The maximum input size of the primary stage. Data with small crops get a smaller one."""
    width: int = Field(ge=4, le=128)
    """The primary stage's first filter count, which doubles three times."""
    expert_width: int = Field(ge=0, le=128)
    """With 0, deferred particles go to the primary stage again, mirrored."""
    expert_zoom: float = Field(ge=1, le=2)
    """The ratio of the secondary stage's input size to the primary's."""
    expert_share: float = Field(ge=0, le=1)
    """The maximum fraction of validation particles that is deferred."""
    expert_views_share: float = Field(gt=0)
    """The ratio of the secondary stage's training sample count to the primary's."""
    max_epochs: int = Field(ge=1)
    max_views: int = Field(ge=1)
    """The maximum of epochs × particles, which bounds the training time on large datasets."""
    learning_rate: float = Field(gt=0)
    batch_size: int = Field(ge=2)
    weight_power: float = Field(ge=0, le=1)
    mixed_precision: bool
    quantise: bool
    fine_tune_learning_rate: float = Field(gt=0)
    fine_tune_views: int = Field(ge=1)
    """The minimum of epochs × particles in fine-tuning."""


COMPACT_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "input_px": 64,
        "width": 16,
        "expert_width": 32,
        "expert_zoom": 1.25,
        "expert_share": 0.06,
        "expert_views_share": 0.5,
        "max_epochs": 300,
        "max_views": 20_000_000,
        "learning_rate": 3e-3,
        "batch_size": 128,
        "weight_power": 0.5,
        "mixed_precision": True,
        "quantise": True,
        "fine_tune_learning_rate": 5e-4,
        "fine_tune_views": 6000,
    },
    "standard": {"max_epochs": 100, "max_views": 1_500_000},
    "quick": {
        "input_px": 48,
        "expert_width": 0,
        "max_epochs": 10,
        "max_views": 100_000,
        "fine_tune_views": 2000,
    },
}
"""Each preset lists only the values that differ from the next larger one."""
