import numpy as np
import pytest

import particlelab
from particlelab import InputError, classify
from particlelab.compact import fine_tuning
from tests.support.files import write_files
from tests.support.images import draw_shape, encode_image, write_shapes
from tests.support.models import compute_accuracy


def test_fine_tune_adds_class_keeps_absent_ones_and_reports_improvement(compact, tmp_path, caplog):
    caplog.set_level("INFO")
    sample = write_shapes(tmp_path / "new", 40, seed=2, shapes=["cross", "disc"])
    particlelab.fine_tune(compact, sample, tmp_path / "tuned")
    assert "On 16 labels that were held out" in caplog.text
    assert "It helped" in caplog.text
    unseen = write_shapes(tmp_path / "unseen", 20, seed=3, shapes=["cross", "disc", "bar"])
    assert compute_accuracy(classify(tmp_path / "tuned", unseen)) >= 0.9


def test_fine_tune_replaces_classes_and_uses_unlabelled_particles(
    compact, cnn, tmp_path, monkeypatch
):
    rng, shapes = np.random.default_rng(5), ["cross", "ring"] * 40
    images = {f"{i}.png": encode_image(draw_shape(shape, rng)) for i, shape in enumerate(shapes)}
    source = write_files(tmp_path / "in", images)
    rows = [f"{i}.png,new {shape}" for i, shape in enumerate(shapes[:16])]
    labels = write_files(tmp_path, {"labels.csv": "\n".join(["id,label", *rows])}) / "labels.csv"
    unlabelled_counts, assign_pseudo_labels = [], fine_tuning._assign_pseudo_labels

    def record_unlabelled_count(stage, classes, unlabelled):
        unlabelled_counts.append(len(unlabelled))
        return assign_pseudo_labels(stage, classes, unlabelled)

    monkeypatch.setattr(fine_tuning, "_assign_pseudo_labels", record_unlabelled_count)
    tuned = particlelab.fine_tune(compact, source, labels=labels, keep_classes=False)
    assert (tuned.classes, unlabelled_counts) == (["new cross", "new ring"], [64])
    predictions = classify(tuned, source).set_index("id").loc[list(images)]
    assert (predictions["label"] == [f"new {shape}" for shape in shapes]).mean() >= 0.95
    assert predictions["seen"].sum() == 16
    with pytest.raises(InputError, match="model=cloud-cnn doesn't support keep_classes=False"):
        particlelab.fine_tune(cnn, source, labels=labels, keep_classes=False)


def test_fine_tune_on_one_class_keeps_the_others(compact, new_shapes, tmp_path):
    sample = write_shapes(tmp_path / "one", 20, seed=6, shapes=["disc"])
    particlelab.fine_tune(compact, sample, tmp_path / "tuned")
    assert compute_accuracy(classify(tmp_path / "tuned", sample)) >= 0.9
    assert compute_accuracy(classify(tmp_path / "tuned", new_shapes)) >= 0.9
    with pytest.raises(InputError, match="which is a new class"):
        particlelab.fine_tune(compact, write_shapes(tmp_path / "new", 9, shapes=["cross"]))
    with pytest.raises(InputError, match="at least two classes"):
        particlelab.fine_tune(compact, sample, keep_classes=False)
