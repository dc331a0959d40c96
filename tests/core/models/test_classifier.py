"""The interface that every model implements."""

import numpy as np
import pandas as pd
import pytest

import particlelab
from particlelab import InputError, load_model, read_particles, save_model
from particlelab.core.models.predictions import get_probabilities
from particlelab.registry.specs import MODEL_NAMES, create_model
from tests.support.models import compute_accuracy


@pytest.fixture(params=MODEL_NAMES, name="model")
def get_trained_model(request, shapes):
    if request.param in ("cloud-cnn", "svm", "compact"):
        return load_model(request.getfixturevalue(request.param.removeprefix("cloud-")))
    if request.param == "tree":
        return particlelab.train(shapes, "tree")
    ensemble = request.getfixturevalue("ensemble")
    return next(m for m in [ensemble, *ensemble.members] if m.card.model == request.param)


def test_model_is_accurate_and_unchanged_by_saving(model, new_shapes, tmp_path):
    particles = read_particles(new_shapes)
    predictions = model.predict(particles)
    expected = get_probabilities(predictions)
    assert model.score(particles) == compute_accuracy(predictions) >= 0.9
    assert expected.columns.tolist() == model.classes_.tolist()
    assert expected.sum(axis=1).tolist() == pytest.approx([1] * 60, abs=1e-5)
    save_model(model, tmp_path)
    pd.testing.assert_frame_equal(load_model(tmp_path).predict(particles), predictions)
    embeddings, probabilities = model.predict_with_embeddings(particles)
    assert len(embeddings) == 60
    assert probabilities == pytest.approx(expected.to_numpy(), abs=1e-4)
    assert model.predict_proba(particles[7])[0] == pytest.approx(
        expected.iloc[7].tolist(), abs=1e-4
    )
    assert model.predict_proba(particles[:0]).shape == (0, 3)


def test_repr_names_model_input_and_classes(svm):
    assert repr(load_model(svm)) == (
        "<Model 'svm' for greyscale images, trained on 210 particles; "
        "classes ['bar', 'disc', 'ring']>"
    )


def test_score_skips_unlabelled_particles_and_accepts_other_labels(svm, new_shapes):
    model, particles = load_model(svm), read_particles(new_shapes)[:4]
    assert model.predict(particles)["label"].tolist() == ["bar"] * 4
    assert model.score(particles, ["Bar ", "disc", None, "unknown"]) == pytest.approx(1 / 3)
    with pytest.raises(InputError, match="labels has 1 values for 4 particles"):
        model.score(particles, ["bar"])
    with pytest.raises(InputError, match="No label to score"):
        model.score(particles.assign_columns(label=None))
    with pytest.raises(InputError, match="No label to score"):
        model.score(particles, [0, 0, 1, 2])


def test_fit_returns_history_and_records_training_hashes(svm, shapes, new_shapes):
    model = create_model(load_model(svm).card)
    train, validation = read_particles(shapes)[::2], read_particles(new_shapes)
    result = model.fit(train, validation)
    assert len(result.history) == 9
    assert result.training_time_s == model.training_time_s
    assert model.is_in_training_data(read_particles(shapes)).tolist() == [True, False] * 105
    assert model.is_in_training_data(validation).all()


def test_model_rejects_other_kinds_of_input(cnn, svm, cloud):
    with pytest.raises(InputError, match="trained on greyscale images"):
        particlelab.classify(cnn, cloud)
    for directory in (cnn, svm):
        with pytest.raises(InputError, match="must be a ParticleSet, not ndarray"):
            load_model(directory).predict_proba(np.zeros((2, 8, 8)))


def test_probability_columns_exclude_source_columns(svm, new_shapes):
    particles = read_particles(new_shapes).assign_columns(p_value=0.5, p_bar=2.0)
    predictions = load_model(svm).predict(particles)
    assert get_probabilities(predictions).columns.tolist() == ["bar", "disc", "ring"]
    assert predictions[["p_value", "given_p_bar"]].iloc[0].tolist() == [0.5, 2]
