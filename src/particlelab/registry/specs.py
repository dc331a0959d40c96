"""The list of models. It imports no model, so that reading it doesn't import torch."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from particlelab.compact.hyperparameters import (
    COMPACT_PRESETS,
    PRIMARY,
    SECONDARY,
    CompactHyperparameters,
)
from particlelab.core.errors import create_unknown_name_error
from particlelab.core.models import hyperparameters
from particlelab.core.settings import Settings
from particlelab.registry import presets

if TYPE_CHECKING:
    from particlelab.core.models.classifier import Classifier, ModelCard

ENSEMBLE_MEMBERS = ("shadownet", "vgg16", "resnet50")
"""IchthyNet's three networks."""


class ModelSpec(NamedTuple):
    """How to create, configure and store one model."""

    class_path: str
    """The `Classifier` subclass, as ``module:name``."""
    hyperparameter_type: type[Settings]
    preset_tables: Sequence[presets.PresetTable]
    member_names: tuple[str, ...] = ()
    """The models that must be trained first, for an ensemble."""
    graph_names: tuple[str, ...] = ()
    """The ONNX graphs that its state may contain."""
    max_unlabelled_count: int = 0
    """The maximum number of unlabelled particles that its fine-tuning uses."""


MODEL_SPECS = {
    "compact": ModelSpec(
        "particlelab.compact.classifier:Compact",
        CompactHyperparameters,
        [COMPACT_PRESETS],
        graph_names=(PRIMARY, SECONDARY),
        max_unlabelled_count=1500,
    ),
    "cloud-cnn": ModelSpec(
        "particlelab.core.models.cloud_cnn:CloudCnn",
        hyperparameters.CloudCnnHyperparameters,
        [presets.FINE_TUNING, presets.CLOUD_CNN],
    ),
    "shadownet": ModelSpec(
        "particlelab.core.models.shadownet:ShadowNet",
        hyperparameters.ShadowNetHyperparameters,
        [presets.FINE_TUNING, presets.PLANKTON_NETWORK, presets.SHADOWNET],
    ),
    "vgg16": ModelSpec(
        "particlelab.core.models.backbones:Vgg16",
        hyperparameters.BackboneHyperparameters,
        [presets.FINE_TUNING, presets.PLANKTON_NETWORK, presets.VGG16],
    ),
    "resnet50": ModelSpec(
        "particlelab.core.models.backbones:ResNet50",
        hyperparameters.BackboneHyperparameters,
        [presets.FINE_TUNING, presets.PLANKTON_NETWORK, presets.RESNET50],
    ),
    "ichthynet": ModelSpec(
        "particlelab.core.models.ichthynet:IchthyNet",
        hyperparameters.ForestHyperparameters,
        [presets.ICHTHYNET],
        member_names=ENSEMBLE_MEMBERS,
    ),
    "tree": ModelSpec(
        "particlelab.core.models.tree:Tree", hyperparameters.TreeHyperparameters, [presets.TREE]
    ),
    "svm": ModelSpec(
        "particlelab.core.models.svm:Svm", hyperparameters.SvmHyperparameters, [presets.SVM]
    ),
}
MODEL_NAMES = tuple(MODEL_SPECS)


def get_model_spec(model_name: str) -> ModelSpec:
    """Return the specification of a model, or raise `InputError` for an unknown name."""
    if model_name not in MODEL_SPECS:
        raise create_unknown_name_error("model", model_name, MODEL_NAMES)
    return MODEL_SPECS[model_name]


def resolve_hyperparameters(
    model_name: str, preset: str, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Return a model's validated hyperparameters. An override of None keeps the preset's value."""
    spec = get_model_spec(model_name)
    values = presets.resolve_preset(preset, spec.preset_tables, overrides or {})
    return spec.hyperparameter_type.parse_values(values, f"Settings of {model_name}")


def create_model(card: ModelCard, members: Sequence[Classifier] = ()) -> Classifier:
    """Return the untrained model that `card` describes. An ensemble takes trained `members`."""
    spec = get_model_spec(card.model)
    values = spec.hyperparameter_type.parse_values(card.recipe, "card.json")
    return resolve_name(spec.class_path)(card, values, members)
