"""The papers' hyperparameter values at each preset.

Each preset lists only the values that differ from the next larger one.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from particlelab.core.errors import create_unknown_name_error

Preset = Literal["quick", "standard", "paper"]
"""The values of the `size` option."""
PRESETS: tuple[Preset, ...] = get_args(Preset)

type PresetTable = Mapping[str, Mapping[str, Any]]

FINE_TUNING: PresetTable = {
    "paper": {
        "fine_tune_learning_rate": 1e-4,
        "fine_tune_patience_share": 1,
        "fine_tune_max_patiences": 100,
    },
    "standard": {"fine_tune_patience_share": 0.1, "fine_tune_max_patiences": 4},
    "quick": {"fine_tune_patience_share": 0.02, "fine_tune_max_patiences": 2},
}
PLANKTON_NETWORK: PresetTable = {
    "paper": {
        "learning_rate": 1e-3,
        "batch_size": 512,
        "max_epochs": 75,
        "patience": 10,
        "monitor": "accuracy",
        "anneal": False,
        "mixed_precision": False,
        "weight_power": 0.5,
        "cut_to_smallest_class": False,
        "fine_tune_learning_rate": 2e-5,
    },
    "standard": {"batch_size": 64, "anneal": True, "mixed_precision": True, "patience": 20},
    "quick": {"batch_size": 32},
}
CLOUD_CNN: PresetTable = {
    "paper": {
        "input_px": 32,
        "width": 1,
        "phase": True,
        "dense_connections": True,
        "learning_rate": 1e-3,
        "batch_size": 256,
        "max_epochs": 1000,
        "patience": 10,
        "monitor": "loss",
        "anneal": False,
        "mixed_precision": False,
        "weight_power": 1,
    },
    "standard": {"width": 0.25, "batch_size": 128, "max_epochs": 60, "mixed_precision": True},
    "quick": {
        "width": 0.125,
        "batch_size": 64,
        "max_epochs": 8,
        "learning_rate": 3e-3,
        "anneal": True,
    },
}
SHADOWNET: PresetTable = {
    "paper": {"input_px": 164, "width": 1, "dense_units": 960},
    "standard": {"learning_rate": 3e-4, "max_epochs": 50},
    "quick": {
        "input_px": 96,
        "width": 0.25,
        "dense_units": 128,
        "learning_rate": 2e-3,
        "fine_tune_learning_rate": 2e-4,
        "max_epochs": 30,
    },
}
VGG16: PresetTable = {
    "paper": {"input_px": 224, "dense_units": 960, "views": 0, "max_epochs": 50},
    "standard": {"input_px": 128, "views": 6, "learning_rate": 3e-4, "max_epochs": 20},
    "quick": {
        "input_px": 48,
        "views": 2,
        "dense_units": 128,
        "learning_rate": 1e-3,
        "max_epochs": 30,
    },
}
RESNET50: PresetTable = {
    "paper": {"input_px": 224, "dense_units": 480, "views": 0},
    "standard": {"input_px": 128, "views": 6, "learning_rate": 3e-4, "max_epochs": 15},
    "quick": {"input_px": 64, "views": 2, "dense_units": 128, "max_epochs": 6},
}
ICHTHYNET: PresetTable = {
    "paper": {"trees": 300, "min_leaf_sizes": (10, 3, 1)},
    "quick": {"trees": 60},
}
TREE: PresetTable = {"paper": {"min_leaf_size": 40, "pruning_levels": 30}}
SVM: PresetTable = {
    "paper": {
        "costs": (0.3, 1, 3, 10, 30, 100, 300, 1000),
        "gammas": (0.01, 0.03, 0.1, 0.3, 1, 3),
        "max_tuning_rows": 20_000,
        "max_training_rows": 100_000,
    },
    "standard": {"max_tuning_rows": 4000, "max_training_rows": 30_000},
    "quick": {"costs": (1, 10, 100), "gammas": (0.03, 0.2, 1), "max_tuning_rows": 1500},
}


def resolve_preset(
    preset: str, tables: Sequence[PresetTable], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Merge `tables` at `preset`, which inherits from the larger presets, and apply `overrides`.

    An override of None keeps the preset's value. Unknown names are kept, for validation to reject.
    """
    if preset not in PRESETS:
        raise create_unknown_name_error("size", preset, PRESETS)
    values: dict[str, Any] = {}
    for level in reversed(PRESETS[PRESETS.index(preset) :]):  # type: ignore[arg-type]
        for table in tables:
            values |= table.get(level, {})
    return values | {k: v for k, v in overrides.items() if v is not None or k not in values}
