import particlelab
from tests.support.images import write_shapes
from tests.support.models import TINY_TRAINING


def test_train_keeps_and_reports_class_with_one_example(tmp_path, caplog):
    write_shapes(write_shapes(tmp_path, 10, shapes=["bar", "disc"]), 1, shapes=["ring"])
    model = particlelab.train(tmp_path, "cloud-cnn", **TINY_TRAINING)
    assert model.classes == ["bar", "disc", "ring"]
    assert "'ring' has only 1" in caplog.text


def test_train_applies_class_map(shapes):
    classes = {"round": ["disc", "ring"], "straight": ["bar"]}
    assert particlelab.train(shapes, "tree", classes=classes).classes == ["round", "straight"]
