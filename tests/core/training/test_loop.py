import itertools

import numpy as np
import pytest
import torch
from torch import nn

import particlelab
from particlelab.core.training import inputs, loop
from particlelab.core.training.loop import Examples, compute_class_weights, fit_network
from particlelab.registry.specs import resolve_hyperparameters
from tests.support.models import TINY_TRAINING

FOUR_EPOCHS = {"size": "quick", "settings": TINY_TRAINING["settings"] | {"max_epochs": 4}}


def read_weights(model_directory):
    return (model_directory / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module", name="reference_weights")
def train_reference_model(new_shapes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    particlelab.train(new_shapes, "cloud-cnn", directory, **FOUR_EPOCHS)
    return read_weights(directory)


def test_seed_determines_weights(reference_weights, new_shapes, tmp_path):
    for seed in (0, 1):
        torch.manual_seed(99 + seed)  # The global random state must have no effect.
        particlelab.train(new_shapes, "cloud-cnn", tmp_path, seed=seed, **FOUR_EPOCHS)
        assert (read_weights(tmp_path) == reference_weights) == (seed == 0)


def test_memory_mapped_inputs_produce_same_weights(
    reference_weights, new_shapes, tmp_path, monkeypatch
):
    monkeypatch.setattr(inputs, "MAX_IN_MEMORY_BYTES", 0)
    particlelab.train(new_shapes, "cloud-cnn", tmp_path, **FOUR_EPOCHS)
    assert read_weights(tmp_path) == reference_weights


def test_resumed_training_produces_same_weights(
    reference_weights, new_shapes, tmp_path, monkeypatch
):
    pass_counter, run_epoch = itertools.count(1), loop._EpochRunner.run_epoch

    def raise_in_third_epoch(*arguments):
        if next(pass_counter) == 5:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(loop._EpochRunner, "run_epoch", raise_in_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        particlelab.train(new_shapes, "cloud-cnn", tmp_path / "model", **FOUR_EPOCHS)
    assert not (tmp_path / "model").exists()
    particlelab.train(new_shapes, "cloud-cnn", tmp_path / "model", **FOUR_EPOCHS)
    assert next(pass_counter) == 10  # Two more epochs, each a training and a validation pass.
    assert read_weights(tmp_path / "model") == reference_weights
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def fit_linear_network(example_count, *, invert_validation=False, **overrides):
    """Fit a scalar input that equals its class. Return the history and final validation loss."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(1, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))
    targets = np.arange(example_count) % 2
    validation_targets = 1 - targets if invert_validation else targets
    points = targets[:, None].astype(np.float32)
    history = fit_network(
        network,
        Examples(points, targets),
        Examples(points, validation_targets),
        collate_batch=lambda rows, _: rows,
        weights=np.ones(2, np.float32),
        schedule=resolve_hyperparameters("cloud-cnn", "paper", overrides),
        seed=0,
    )
    logits = network.cpu()(torch.from_numpy(points))
    return history, nn.functional.cross_entropy(logits, torch.tensor(validation_targets)).item()


def test_fit_network_stops_early_and_restores_best_epoch():
    history, final_loss = fit_linear_network(
        40, invert_validation=True, patience=3, learning_rate=0.05
    )
    best_index = history["validation_loss"].idxmin()
    assert len(history) == best_index + 1 + 3
    assert final_loss == pytest.approx(history["validation_loss"][best_index], rel=1e-4)


@pytest.mark.parametrize(("example_count", "batch_size"), [(33, 32), (3, 2), (1, 8)])
def test_fit_network_accepts_remainder_of_one_example(example_count, batch_size):
    history, _ = fit_linear_network(example_count, batch_size=batch_size, max_epochs=2)
    assert len(history) == 2


def test_class_weights_are_inverse_frequencies():
    weights = compute_class_weights(np.array([0] * 9 + [1]), 2, power=1)
    assert weights.tolist() == pytest.approx([5 / 9, 5])
