import numpy as np
import pytest
import torch

import particlelab
from particlelab import Classifier, InputError, load_model
from particlelab.core.particles.splits import TRAINING_FRACTIONS, split_particles
from particlelab.registry import run_key
from particlelab.registry.specs import ENSEMBLE_MEMBERS, MODEL_NAMES, create_model
from particlelab.registry.trainer import Trainer
from tests.support.images import write_shapes


@pytest.fixture(scope="module", name="splits")
def split_small_dataset(tmp_path_factory):
    directory = write_shapes(tmp_path_factory.mktemp("small"), 6)
    return split_particles(particlelab.read_particles(directory), TRAINING_FRACTIONS)


@pytest.fixture(scope="module", name="paper_trainer")
def create_paper_trainer(tmp_path_factory):
    """Two epochs of two steps, with a cache so that the ensemble reuses its members."""
    names = ("compact", "cloud-cnn", *ENSEMBLE_MEMBERS)
    overrides = {name: {"max_epochs": 2, "batch_size": 8} for name in names}
    return Trainer("paper", overrides, tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_model_trains_at_paper_preset(name, splits, paper_trainer):
    model = paper_trainer.train_model(name, splits.train, splits.validation, seed=0)
    probabilities = model.predict_proba(splits.validation)
    assert probabilities.sum(axis=1) == pytest.approx(np.ones(len(probabilities)), abs=1e-5)
    cached = load_model(paper_trainer.cache_directory / model.card.run_key)
    assert np.array_equal(cached.training_hashes, model.training_hashes)
    if "train_loss" in model.history:
        assert model.history["train_loss"].nunique() == len(model.history) >= 2
    if hasattr(model, "layers"):
        initial = create_model(model.card).layers.output.weight
        assert not torch.equal(model.layers.output.weight.cpu(), initial)


@pytest.mark.parametrize("change", [None, "labels", "seed", "hyperparameters", "code"])
def test_cached_run_is_reused_only_for_identical_inputs(change, splits, tmp_path, monkeypatch):
    trainer, train = Trainer("quick", cache_directory=tmp_path), splits.train
    trainer.train_model("svm", train, splits.validation, seed=0)
    fitted, fit = [], Classifier.fit
    monkeypatch.setattr(Classifier, "fit", lambda *a, **k: fitted.append(a[0]) or fit(*a, **k))
    if change == "labels":
        train = train.assign_columns(label=train.labels[::-1])
    if change == "code":
        monkeypatch.setattr(run_key, "_hash_code", lambda: "edited")
    overrides = {"costs": [7]} if change == "hyperparameters" else {}
    trainer.train_model("svm", train, splits.validation, int(change == "seed"), **overrides)
    assert len(fitted) == (0 if change is None else 1)


def test_small_dataset_gets_small_batches_unless_overridden(shapes):
    overrides = [{"max_epochs": 1}, {"max_epochs": 1, "batch_size": 100}]
    models = [particlelab.train(shapes, "cloud-cnn", size="quick", settings=s) for s in overrides]
    assert [model.hyperparameters.batch_size for model in models] == [189 // 8, 100]


def test_train_rejects_single_class(tmp_path):
    with pytest.raises(InputError, match="at least two classes"):
        particlelab.train(write_shapes(tmp_path, 5, shapes=["bar"]), "svm")
