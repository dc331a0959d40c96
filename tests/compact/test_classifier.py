import math
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import particlelab
from particlelab import InputError, classify, load_model, read_particles
from tests.support.images import write_shapes


def test_predictions_are_exactly_independent_of_batch(compact, new_shapes):
    model, particles = load_model(compact), read_particles(new_shapes)
    # At the median confidence, both stages take part.
    model = model.replace_deferral_threshold(model.predict(particles)["confidence"].median())
    singly = pd.concat([model.predict(one) for one in particles.iter_chunks(1)], ignore_index=True)
    pd.testing.assert_frame_equal(singly, model.predict(particles), check_exact=True)


def test_deferral_threshold_changes_only_the_copy(compact, new_shapes):
    model, crops = load_model(compact), list(read_particles(new_shapes).images)
    threshold = model.cascade.calibration.deferral_threshold
    never, always = (model.replace_deferral_threshold(value) for value in (0, math.inf))
    assert not never.cascade.run_stages(crops).is_deferred.any()
    assert always.cascade.run_stages(crops).is_deferred.all()
    assert model.cascade.calibration.deferral_threshold == threshold
    assert len({m.card.run_key for m in (model, never, always)}) == 3


def test_classify_does_not_import_torch(compact, new_shapes):
    code = "import sys, particlelab; particlelab.classify(*sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, compact, new_shapes], text=True)
    assert {"torch", "sklearn", "scipy.special", "matplotlib"}.isdisjoint(modules.split())


def test_unknown_objects_are_flagged_and_kept(compact, new_shapes, tmp_path, caplog):
    assert classify(compact, new_shapes)["review"].mean() < 0.2
    assert "unlike the training data" not in caplog.text
    crosses = classify(compact, write_shapes(tmp_path, 30, shapes=["cross"]))
    assert len(crosses) == 30
    assert crosses["review"].mean() > 0.8
    assert "unlike the training data" in caplog.text
    figure = particlelab.unfamiliar_gallery(crosses, read_particles(tmp_path))
    assert figure.axes[0].get_yticklabels()[0].get_text().startswith("as ")


def test_empty_set_gives_table_with_novelty_columns(compact, new_shapes):
    predictions = load_model(compact).predict(read_particles(new_shapes)[:0])
    assert predictions.empty
    assert predictions.dtypes[["novelty", "review"]].tolist() == [np.float32, bool]


@pytest.mark.parametrize("content", [b"truncated", None])
def test_load_model_reports_damaged_or_missing_graph(compact, tmp_path, content):
    path = shutil.copytree(compact, tmp_path / "model") / "expert.onnx"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        load_model(path.parent)
