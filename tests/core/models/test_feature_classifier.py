"""The tree and the SVM, and their array form against scikit-learn's own predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import particlelab
from particlelab import InputError
from particlelab.core.models import forest_arrays
from particlelab.core.models.forest_arrays import pack_trees, predict_forest
from particlelab.core.models.svm import compute_svm_decisions, pack_svm
from particlelab.core.particles.splits import TRAINING_FRACTIONS, split_particles
from particlelab.registry.trainer import Trainer
from tests.support.models import compute_accuracy


def create_examples(class_count):
    return make_classification(600, 8, n_informative=6, n_classes=class_count, random_state=0)


@pytest.mark.parametrize("class_count", [2, 5])
def test_packed_forest_matches_scikit_learn(class_count, monkeypatch):
    monkeypatch.setattr(forest_arrays, "_VALUES_PER_BATCH", 5000)
    features, targets = create_examples(class_count)
    forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=0)
    forest.fit(features[:400], targets[:400])
    tree = forest.estimators_[0].tree_
    features[-1, tree.feature[0]] = tree.threshold[0]  # A value exactly at a split.
    arrays = pack_trees([estimator.tree_ for estimator in forest.estimators_])
    assert predict_forest(arrays, features) == pytest.approx(forest.predict_proba(features))


@pytest.mark.parametrize("class_count", [2, 3, 6])
def test_packed_svm_matches_scikit_learn(class_count):
    features, targets = create_examples(class_count)
    svm = SVC(C=3, gamma=0.1).fit(features[:400], targets[:400])
    expected = svm.decision_function(features)
    expected = np.column_stack([-expected, expected]) if class_count == 2 else expected
    assert compute_svm_decisions(pack_svm(svm), features) == pytest.approx(expected)


def test_tree_pruning_matches_scikit_learn_at_every_level(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("xyz"))
    table["label"] = np.where(table["x"] + rng.normal(0, 0.5, 3000) > 0, "a", "b")
    table.to_csv(tmp_path / "features.csv", index=False)
    particles = particlelab.read_particles(tmp_path / "features.csv")
    train, validation, *_ = split_particles(particles, TRAINING_FRACTIONS)
    model = Trainer("quick").train_model("tree", train, validation, seed=0)
    references = [
        DecisionTreeClassifier(
            min_samples_leaf=40, class_weight="balanced", random_state=0, ccp_alpha=alpha
        ).fit(model.extract_features(train), model.encode_labels(train))
        for alpha in model.history["pruning"]
    ]
    features, targets = model.extract_features(validation), model.encode_labels(validation)
    scores = [balanced_accuracy_score(targets, tree.predict(features)) for tree in references]
    assert model.history["leaves"].tolist() == [tree.get_n_leaves() for tree in references]
    assert model.history["validation_mean_class_accuracy"].tolist() == pytest.approx(scores)
    best = references[np.argmax(scores)]
    assert best.get_n_leaves() < model.history["leaves"].max()
    assert np.array_equal(best.tree_.threshold, model.arrays["thresholds"])
    assert model.feature_importances_.idxmax() == "x"


def test_tree_splits_small_dataset(new_shapes, shapes):
    model = particlelab.train(new_shapes, "tree")
    assert compute_accuracy(particlelab.classify(model, shapes)) >= 0.9


@pytest.mark.parametrize("name", ["tree", "svm"])
def test_source_features_in_si_units_are_used_and_never_mixed(name, tmp_path, shapes):
    area_m2 = np.random.default_rng(0).uniform(1e-10, 9e-10, 400)
    table = pd.DataFrame({"label": np.where(area_m2 > 5e-10, "large", "small"), "area": area_m2})
    table.to_csv(path := tmp_path / "features.csv", index=False)
    model = particlelab.train(path, name, size="quick")
    assert compute_accuracy(particlelab.classify(model, path)) > 0.97
    with pytest.raises(InputError, match="can't be mixed"):
        particlelab.classify(model, shapes)
    with pytest.raises(InputError, match="not features without images"):
        particlelab.train(path, "cloud-cnn")
    with pytest.raises(InputError, match="can't be fine-tuned"):
        particlelab.fine_tune(model, path)
