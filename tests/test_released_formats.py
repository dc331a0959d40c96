"""Files that release 0.3.0 stored open unchanged, and give the outputs that it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import particlelab
from particlelab.core.files import hash_directory
from particlelab.core.models.backbones import ResNet50, Vgg16
from particlelab.io.label_files import read_label_file
from particlelab.io.tables import read_table
from tests.support.models import compute_accuracy

RELEASE = Path(__file__).parent / "fixtures" / "release-0.3.0"
EXPECTED = RELEASE / "expected"
MODEL_PATHS = [
    *sorted(path.name for path in (RELEASE / "models").iterdir()),
    *(f"ichthynet/{name}" for name in ("shadownet", "vgg16", "resnet50")),
]


@pytest.fixture(scope="module", name="models")
def restore_backbone_weights(tmp_path_factory):
    """Copy the stored models, adding the ImageNet tensors that are too large to commit."""
    directory = shutil.copytree(RELEASE / "models", tmp_path_factory.mktemp("stored") / "models")
    for name, backbone in {"vgg16": Vgg16, "resnet50": ResNet50}.items():
        imagenet = load_file(backbone.pretrained_weights.fetch_file())
        path = directory / "ichthynet" / name / "weights.safetensors"
        tensors, shapes = (
            load_file(path),
            json.loads((EXPECTED / f"{name}-shapes.json").read_text()),
        )
        prefix = "features." if name == "vgg16" else ""
        for key in shapes.keys() - tensors.keys():
            source_key = key.replace("frozen.layers.", prefix).replace("last_block.", "layer4.2.")
            tensors[key] = imagenet[source_key]
        assert {key: list(values.shape) for key, values in tensors.items()} == shapes
        save_file(tensors, path)
    return directory


def read_stored_particles(model):
    return particlelab.read_particles(RELEASE / "particles" / model.card.kind)


@pytest.mark.parametrize("model_path", MODEL_PATHS)
def test_stored_model_gives_same_predictions_before_and_after_resaving(
    models, model_path, tmp_path
):
    directory = shutil.copytree(models / model_path, tmp_path / "model")
    digest, model = hash_directory(directory), particlelab.load_model(directory)
    actual = particlelab.classify(directory, read_stored_particles(model))
    expected = pd.read_parquet(EXPECTED / f"{Path(model_path).name}.parquet")
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-3, atol=1e-4)
    assert hash_directory(directory) == digest

    particlelab.save_model(model, directory)
    assert json.loads((directory / "card.json").read_text())["format_version"] == 2
    assert not (directory / "estimator.skops").exists()
    resaved = particlelab.load_model(directory)
    pd.testing.assert_frame_equal(resaved.predict(read_stored_particles(model)), actual)
    history = pd.read_csv(models / model_path / "history.csv")
    pd.testing.assert_frame_equal(resaved.history, history)
    assert len(resaved.training_hashes) > 100


@pytest.mark.parametrize("model_path", ["compact", "compact-fine-tuned", "cloud-cnn", "ichthynet"])
def test_stored_model_can_be_fine_tuned(models, model_path):
    parent = particlelab.load_model(models / model_path)
    particles = read_stored_particles(parent)
    tuned = particlelab.fine_tune(parent, particles)
    assert tuned.classes == parent.classes
    assert compute_accuracy(tuned.predict(particles)) >= 0.85


def test_stored_tree_has_normalised_feature_importances():
    model = particlelab.load_model(RELEASE / "models" / "tree")
    importances = model.feature_importances_
    assert importances.sum() == pytest.approx(1)
    split_features = model.arrays["split_features"]
    assert set(np.flatnonzero(importances)) == set(split_features[split_features >= 0])


@pytest.mark.parametrize("kind", ["grey", "complex", "features"])
def test_stored_particle_set_has_same_rows_and_pixels(kind):
    particles = particlelab.read_particles(RELEASE / "particles" / kind)
    table = particles.table
    if kind != "features":
        table = table.assign(pixel_sum=[np.abs(crop).sum(dtype=float) for crop in particles.images])
        assert particles.volumes["particles"].sum() == len(particles)
    expected = pd.read_csv(EXPECTED / f"particles-{kind}.csv", dtype=table.dtypes.to_dict())
    pd.testing.assert_frame_equal(table, expected)


def test_stored_predictions_and_audit_give_same_counts():
    campaign = RELEASE / "campaign"
    counts = particlelab.count(
        campaign / "predictions.csv",
        campaign / "audit.csv",
        volumes=campaign / "predictions.volumes.csv",
    )
    pd.testing.assert_frame_equal(counts, pd.read_csv(EXPECTED / "counts.csv"), check_dtype=False)


def test_stored_audit_is_extended_with_same_rows(tmp_path):
    path = shutil.copy(RELEASE / "campaign" / "audit.csv", tmp_path)
    extended = particlelab.audit(RELEASE / "campaign" / "predictions.csv", 30, path)
    assert extended["id"].tolist() == pd.read_csv(EXPECTED / "audit.csv")["id"].tolist()
    assert (extended["label"] != "").tolist() == [True] * 20 + [False] * 10


def test_stored_label_log_restores_its_table(tmp_path):
    campaign = shutil.copytree(RELEASE / "campaign", tmp_path / "campaign")
    expected = pd.read_csv(EXPECTED / "logged-labels.csv").set_index("id")["label"].to_dict()
    assert read_label_file(campaign / "audit.simulator.log.csv").to_dict() == expected
    read_table(campaign / "audit.csv").assign(label="").to_csv(campaign / "audit.csv", index=False)
    particlelab.label(campaign / "audit.csv", RELEASE / "particles" / "grey", who="simulator")
    assert read_label_file(campaign / "audit.csv").to_dict() == expected
