import itertools

import numpy as np
import pytest

import particlelab
from particlelab.compact.hyperparameters import PRIMARY
from particlelab.compact.strategy import CompactStrategy
from particlelab.core.training import loop
from tests.support.files import write_files
from tests.support.images import encode_image, write_shapes
from tests.support.models import compute_accuracy


def get_primary_stage(model):
    return model.cascade.stages[PRIMARY]


def test_same_seed_gives_same_graph(shapes):
    first, second = (
        particlelab.train(shapes, size="quick", settings={"max_epochs": 2}) for _ in range(2)
    )
    assert get_primary_stage(first).graph == get_primary_stage(second).graph


def test_holographic_crops_are_classified(cloud):
    is_test = np.arange(len(cloud)) % 4 == 0
    model = particlelab.train(cloud[~is_test], size="quick", settings={"max_epochs": 25})
    assert compute_accuracy(model.predict(cloud[is_test])) > 0.7


def test_fine_labels_are_trained_as_auxiliary_outputs(shapes, new_shapes):
    classes = {"straight": ["bar"], "round": ["disc", "ring"]}
    model = particlelab.train(particlelab.read_particles(shapes, classes=classes), size="quick")
    particles = particlelab.read_particles(new_shapes)
    assert model.predict_proba(particles).shape == (60, 2)
    fine_logits = get_primary_stage(model).compute_outputs(list(particles.images)).logits[:, 2:]
    fine_labels = np.array(["bar", "disc", "ring"])[fine_logits.argmax(axis=1)]
    assert fine_logits.shape == (60, 3)
    assert (fine_labels == particles.labels).mean() >= 0.9


def test_training_accepts_few_images_and_a_blank_one(tmp_path):
    blank = encode_image(np.full((5, 9), 255, np.uint8))
    write_files(write_shapes(tmp_path, 2), {"bar/blank.png": blank})
    predictions = particlelab.classify(particlelab.train(tmp_path, size="quick"), tmp_path)
    assert np.isfinite(predictions[["confidence", "novelty"]]).all(axis=None)


def test_interrupted_training_resumes_to_same_graph(shapes, tmp_path, monkeypatch):
    options = {"size": "quick", "settings": {"max_epochs": 3}}
    expected = particlelab.train(shapes, **options)
    steps, compute_objective = itertools.count(1), CompactStrategy.compute_objective

    def interrupt_second_epoch(*arguments):
        if next(steps) == 12:  # An epoch has 8 steps.
            raise KeyboardInterrupt
        return compute_objective(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(CompactStrategy, "compute_objective", interrupt_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        particlelab.train(shapes, out=tmp_path / "model", **options)
    assert any(tmp_path.glob(".model.partial/*checkpoint*"))
    resumed = particlelab.train(shapes, out=tmp_path / "model", **options)
    assert next(steps) == 12 + 2 * 8 + 1
    assert get_primary_stage(resumed).graph == get_primary_stage(expected).graph
