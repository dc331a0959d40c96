"""The papers' networks: their architectures at the `paper` preset, and fine-tuning."""

import numpy as np
import pytest
import torch
from torch import nn

import particlelab
from particlelab.core.models.classifier import ModelCard
from particlelab.registry.specs import create_model, resolve_hyperparameters
from tests.support.images import write_shapes
from tests.support.models import compute_accuracy


def build_paper_layers(name, class_count, kind="grey", **overrides):
    values = resolve_hyperparameters(name, "paper", overrides).model_dump()
    classes = tuple(map(str, range(class_count)))
    card = ModelCard(model=name, classes=classes, kind=kind, recipe=values, seed=0, run_key="")
    return create_model(card).layers


def count_parameters(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


def test_ichthynet_networks_have_published_parameter_counts():
    assert count_parameters(build_paper_layers("shadownet", 11)) == 10_099_851
    vgg = build_paper_layers("vgg16", 11)
    assert count_parameters(vgg.frozen) == 14_714_688
    assert count_parameters(vgg.dense, vgg.output) == 24_096_011
    resnet = build_paper_layers("resnet50", 11)
    assert count_parameters(resnet.dense, resnet.output) == 48_174_731
    assert count_parameters(resnet.frozen, resnet.last_block) == 23_508_032


@pytest.mark.parametrize(
    ("is_dense", "in_channels"),
    [
        (True, [2, 66, 64, 192, 128, 384, 640, 256, 768, 1280]),
        (False, [2, 64, 64, 128, 128, 256, 256, 256, 512, 512]),
    ],
)
def test_cloud_cnn_has_published_architecture(is_dense, in_channels):
    layers = build_paper_layers("cloud-cnn", 3, "complex", dense_connections=is_dense)
    convolutions, linears = (
        [m for m in layers.modules() if isinstance(m, kind)] for kind in (nn.Conv2d, nn.Linear)
    )
    assert [c.in_channels for c in convolutions] == in_channels
    assert [c.out_channels for c in convolutions] == [64] * 2 + [128] * 2 + [256] * 3 + [512] * 3
    assert [tuple(m.weight.shape) for m in linears] == [(1024, 2048), (128, 1024), (3, 128)]
    assert all((m.bias == 0.1).all() for m in convolutions + linears)
    norms = [m for m in layers.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
    assert len(norms) == 1 + 10 + 4 + 2  # The input, convolutions, pools and dense layers.
    assert layers(torch.zeros(1, 2, 32, 32)).shape == (1, 3)


@pytest.mark.parametrize(("phase", "channel_count"), [(True, 2), (False, 1)])
def test_cloud_cnn_trains_with_and_without_phase(cloud, phase, channel_count):
    settings = {"phase": phase, "max_epochs": 1}
    model = particlelab.train(cloud, "cloud-cnn", size="quick", settings=settings)
    assert model.layers.input.num_features == channel_count
    assert model.compute_embeddings(cloud).shape == (len(cloud), 128)


def test_fine_tune_adds_classes_and_leaves_parent_unchanged(cnn, tmp_path, caplog):
    sample = write_shapes(tmp_path / "new", 40, seed=2, shapes=["cross", "disc"])
    (sample / "disc").rename(sample / "Disc")
    parent, particles = particlelab.load_model(cnn), particlelab.read_particles(sample)
    before = parent.predict_proba(particles)
    tuned = particlelab.fine_tune(parent, sample, tmp_path / "tuned")
    assert tuned.classes == ["bar", "disc", "ring", "cross"]
    assert "no bar, ring" in caplog.text
    assert len(tuned.training_hashes) == len(parent.training_hashes) + 80
    assert np.array_equal(parent.predict_proba(particles), before)
    unseen = write_shapes(tmp_path / "unseen", 20, seed=3, shapes=["cross", "disc"])
    assert compute_accuracy(particlelab.classify(tmp_path / "tuned", unseen)) >= 0.9
