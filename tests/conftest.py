"""Datasets and trained models that are built once for the whole test run."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import particlelab
from particlelab.core.particles.splits import TRAINING_FRACTIONS, split_particles
from particlelab.registry.trainer import Trainer
from particlelab.simulate.cloud_campaign import CloudCampaign, simulate_campaign
from tests.support.images import OPTICS, write_shapes
from tests.support.models import TINY_MEMBER_OVERRIDES, TINY_TRAINING

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", name="shapes")
def write_training_shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), 70)


@pytest.fixture(scope="session", name="new_shapes")
def write_held_out_shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("new-shapes"), 20, seed=1)


@pytest.fixture(scope="session", name="cnn")
def train_cloud_cnn(shapes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "cnn"
    particlelab.train(shapes, "cloud-cnn", directory, **TINY_TRAINING)
    return directory


@pytest.fixture(scope="session", name="compact")
def train_compact(shapes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "compact"
    overrides = {"expert_width": 16, "max_epochs": 12}
    particlelab.train(shapes, out=directory, size="quick", settings=overrides)
    return directory


@pytest.fixture(scope="session", name="svm")
def train_svm(shapes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "svm"
    particlelab.train(shapes, "svm", directory, size="quick")
    return directory


@pytest.fixture(scope="session", name="ensemble")
def train_ensemble(shapes):
    train, validation, *_ = split_particles(particlelab.read_particles(shapes), TRAINING_FRACTIONS)
    return Trainer("quick", TINY_MEMBER_OVERRIDES).train_model("ichthynet", train, validation, 0)


@pytest.fixture(scope="session", name="cloud")
def simulate_cloud_particles():
    cloud = OPTICS | {"ice_share": 0.4, "scratches_per_hologram": 5}
    return simulate_campaign(CloudCampaign(seed=40, holograms=14, threshold=0.6, cloud=cloud))


@pytest.fixture(scope="session", autouse=True)
def prepend_interpreter_to_path():
    """DVC's stages call `python`, which must be the interpreter under test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("DVC_NO_ANALYTICS", "1")
        yield
