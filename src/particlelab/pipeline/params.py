"""Load and validate params.yaml."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from ruamel.yaml import YAML, YAMLError

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.core.files import require_path
from particlelab.core.particles.splits import SplitFractions
from particlelab.core.settings import Settings
from particlelab.registry.presets import Preset, resolve_preset
from particlelab.registry.specs import get_model_spec, resolve_hyperparameters

_PAPER_MODELS = {
    "cloud-cnn": ("tree", "svm", "cloud-cnn", "compact"),
    "ichthynet": ("tree", "svm", "ichthynet", "compact"),
}
# IchthyNet withholds 15 %, and splits the rest 60/20/20.
_PAPER_SPLITS = {
    "cloud-cnn": SplitFractions(),
    "ichthynet": SplitFractions(test=0.15, evaluation=0.17, validation=0.17),
}


class DatasetParams(Settings):
    """An entry of `datasets` in params.yaml. docs/parameters.md describes each key."""

    collection: str
    path: str
    polarity: Literal["dark", "light"] | None = None
    pixel_um: float | None = Field(None, gt=0)
    features: tuple[str, ...] | None = None
    file_column: str | None = None
    label_column: str | None = None
    test_only: bool = False
    simulate_holograms: dict[str, Any] | None = None
    simulate_frames: dict[str, Any] | None = None


class CollectionParams(Settings):
    """An entry of `collections` in params.yaml. docs/parameters.md describes each key."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    paper: Literal["cloud-cnn", "ichthynet"] = "cloud-cnn"
    models: tuple[str, ...] | None = Field(None, min_length=1)
    classes: dict[str, list[str]] | None = None
    split: SplitFractions | None = None
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Hyperparameter overrides for this collection only, by model name."""
    focus: str | None = None
    """The dataset for the studies that use only one."""
    note: str = ""
    """Credits and caveats, shown with every result."""

    def apply_defaults(self) -> Self:
        """Return a copy with the paper's models and split as defaults, and ensemble members."""
        models = self.models or _PAPER_MODELS[self.paper]
        models = tuple(
            name for model in models for name in (*get_model_spec(model).member_names, model)
        )
        overrides = {
            "models": tuple(dict.fromkeys(models)),
            "split": self.split or _PAPER_SPLITS[self.paper],
        }
        return self.model_copy(update=overrides)


class StudySettings(Settings):
    """The sample sizes and run counts of the studies: `studies` in params.yaml."""

    runs: int = Field(ge=1)
    fine_tune_labels: int = Field(ge=8)
    curve_labels: tuple[int, ...] = Field(min_length=1)
    curve_runs: int = Field(ge=1)
    dense_runs: int = Field(ge=1)
    dense_epochs: int = Field(ge=1)
    min_per_size_bin: int = Field(ge=1)
    tsne_points: int = Field(ge=50)
    timing_particles: int = Field(ge=1)
    forest_share: float = Field(gt=0, lt=1)
    segmentation_frames: int = Field(ge=2)
    audit_labels: int = Field(ge=8)
    audit_draws: int = Field(ge=10)
    comparison_seeds: int = Field(ge=1)
    selected_labels: tuple[int, ...] = Field(min_length=1)
    selection_runs: int = Field(ge=1)
    selection_datasets: int = Field(ge=1)


_STUDY_SETTINGS: dict[str, dict[str, Any]] = {
    "paper": {
        "runs": 3,
        "fine_tune_labels": 256,
        "curve_labels": (32, 64, 128, 256, 512, 1024, 2048),
        "curve_runs": 3,
        "dense_runs": 10,
        "dense_epochs": 20,
        "min_per_size_bin": 30,
        "tsne_points": 2000,
        "timing_particles": 10_000,
        "forest_share": 0.1,
        "segmentation_frames": 100,
        "audit_labels": 256,
        "audit_draws": 500,
        "comparison_seeds": 3,
        "selected_labels": (32, 64, 128, 256),
        "selection_runs": 3,
        "selection_datasets": 10,
    },
    "standard": {"dense_runs": 3, "dense_epochs": 8, "tsne_points": 1000, "timing_particles": 1000},
    "quick": {
        "runs": 2,
        "curve_labels": (64, 128, 256),
        "curve_runs": 2,
        "dense_runs": 2,
        "dense_epochs": 3,
        "min_per_size_bin": 10,
        "tsne_points": 250,
        "timing_particles": 32,
        "segmentation_frames": 8,
        "audit_draws": 60,
        "comparison_seeds": 1,
        "selected_labels": (32, 64),
        "selection_runs": 1,
        "selection_datasets": 2,
    },
}


class Params(Settings):
    """The contents of params.yaml."""

    size: Preset
    seed: int = Field(ge=0, lt=2**31)
    root: str
    collections: dict[str, CollectionParams]
    datasets: dict[str, DatasetParams]
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)
    studies: dict[str, Any] = Field(default_factory=dict)

    def list_datasets(self, collection: str) -> list[str]:
        """List the names of the datasets in `collection`, sorted."""
        return sorted(
            name for name, entry in self.datasets.items() if entry.collection == collection
        )

    def merge_overrides(self, collection: str) -> dict[str, dict[str, Any]]:
        """Merge each model's hyperparameter overrides. The collection's take precedence."""
        collection_overrides = self.collections[collection].settings
        return {
            model: self.models.get(model, {}) | collection_overrides.get(model, {})
            for model in (*self.models, *collection_overrides)
        }

    def resolve_study_settings(self, size: str) -> StudySettings:
        """Return the study settings of preset `size`, overridden by `studies`."""
        return StudySettings.parse_values(
            resolve_preset(size, [_STUDY_SETTINGS], self.studies), "studies"
        )

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        for name in (*self.collections, *self.datasets):
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
                raise ValueError(f"the name '{name}' may contain only letters, digits, - and _")
        for name, entry in self.datasets.items():
            if entry.collection not in self.collections:
                raise create_unknown_name_error(
                    f"collection of dataset '{name}':", entry.collection, self.collections
                )
        for name, collection in self.collections.items():
            members = self.list_datasets(name)
            if all(self.datasets[member].test_only for member in members):
                raise ValueError(
                    f"collection '{name}' has no dataset to train on; add one, or remove it"
                )
            if collection.focus and collection.focus not in members:
                raise create_unknown_name_error(
                    f"focus of collection '{name}':", collection.focus, members
                )
            for model in collection.models or ():
                get_model_spec(model)
            for model, overrides in self.merge_overrides(name).items():
                resolve_hyperparameters(model, self.size, overrides)
        self.resolve_study_settings(self.size)
        return self


def load_params(path: Path) -> Params:
    """Load a params.yaml file, and raise `InputError` if it is missing or invalid."""
    try:
        values = YAML(typ="safe").load(require_path(path))
    except YAMLError as error:
        raise InputError(f"{path} isn't valid YAML: {error}") from None
    return Params.parse_values(values, str(path))
