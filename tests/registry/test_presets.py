"""The `paper` preset against the values that the papers state, and the presets' inheritance."""

import pytest

from particlelab import InputError
from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.core.particles.splits import (
    FINE_TUNING_FRACTIONS,
    TRAINING_FRACTIONS,
    SplitFractions,
)
from particlelab.core.training.augmentation import THRESHOLD_RANGE
from particlelab.imaging.segment import SegmentationSettings
from particlelab.pipeline.params import CollectionParams, load_params
from particlelab.registry.presets import PRESETS, resolve_preset
from particlelab.registry.specs import MODEL_NAMES, resolve_hyperparameters
from tests.support.project_copy import ROOT

UNMODIFIED_TRAINING = {"anneal": False, "mixed_precision": False}
PLANKTON_TRAINING = {"batch_size": 512, "monitor": "accuracy", **UNMODIFIED_TRAINING}
PUBLISHED_VALUES = {
    "cloud-cnn": {
        "input_px": 32,
        "width": 1,
        "phase": True,
        "dense_connections": True,
        "learning_rate": 1e-3,
        "batch_size": 256,
        "patience": 10,
        "monitor": "loss",
        "weight_power": 1,
        **UNMODIFIED_TRAINING,
    },
    "tree": {"min_leaf_size": 40},
    "shadownet": {"input_px": 164, "width": 1, "max_epochs": 75, **PLANKTON_TRAINING},
    "vgg16": {"input_px": 224, "views": 0, "max_epochs": 50, **PLANKTON_TRAINING},
    "resnet50": {"input_px": 224, "views": 0, "max_epochs": 75, **PLANKTON_TRAINING},
}


@pytest.mark.parametrize(("name", "expected"), PUBLISHED_VALUES.items())
def test_paper_preset_has_published_values(name, expected):
    assert resolve_hyperparameters(name, "paper").model_dump(include=set(expected)) == expected


def test_paper_preset_has_published_protocols():
    studies = load_params(ROOT / "params.yaml").resolve_study_settings("paper")
    assert (studies.runs, studies.curve_runs, studies.dense_runs) == (3, 3, 10)
    assert studies.curve_labels == tuple(2**power for power in range(5, 12))
    assert (studies.fine_tune_labels, studies.min_per_size_bin) == (256, 30)
    assert studies.forest_share == 0.1

    cloud, plankton = (
        CollectionParams(paper=p).apply_defaults().split for p in ("cloud-cnn", "ichthynet")
    )
    assert cloud == SplitFractions(test=0.2, validation=0.2)
    assert (TRAINING_FRACTIONS.validation, FINE_TUNING_FRACTIONS.validation) == (0.1, 0.2)
    assert plankton.test == 0.15
    assert [plankton.validation, plankton.evaluation] == pytest.approx([0.2 * 0.85] * 2)

    assert len(PAPER_FEATURES) == 32
    assert (SegmentationSettings().threshold, SegmentationSettings().min_area_px) == (185, 750)
    assert THRESHOLD_RANGE == (175, 254)


def test_paper_preset_has_published_fine_tuning_schedules():
    hyperparameters = resolve_hyperparameters("cloud-cnn", "paper")
    schedules = [hyperparameters.get_sample_overrides(2**power) for power in range(5, 12)]
    assert [s["batch_size"] for s in schedules] == [4, 8, 16, 32, 64, 128, 128]
    assert [s["patience"] for s in schedules] == [1600, 800, 400, 200, 100, 50, 50]
    assert {s["learning_rate"] for s in schedules} == {1e-4}


def test_preset_inherits_from_larger_presets_and_applies_overrides():
    tables = [{"paper": {"a": 1, "b": 1, "c": 1}, "standard": {"b": 2}}, {"quick": {"c": 3}}]
    assert resolve_preset("paper", tables, {}) == {"a": 1, "b": 1, "c": 1}
    assert resolve_preset("quick", tables, {}) == {"a": 1, "b": 2, "c": 3}
    assert resolve_preset("standard", tables, {"a": 9, "b": None}) == {"a": 9, "b": 2, "c": 1}


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_presets_differ_and_reject_unknown_names(name):
    quick, _, paper = (resolve_hyperparameters(name, preset) for preset in PRESETS)
    assert (quick == paper) == (name == "tree")
    with pytest.raises(InputError, match="Unknown parameter 'widht'"):
        resolve_hyperparameters(name, "quick", {"widht": None})
