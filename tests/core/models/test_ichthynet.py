import particlelab
from tests.support.images import write_shapes
from tests.support.models import compute_accuracy


def test_fine_tune_refits_only_the_forest_and_keeps_absent_classes(ensemble, new_shapes, tmp_path):
    sample = write_shapes(tmp_path, 12, seed=4, shapes=["disc", "ring"])
    tuned = particlelab.fine_tune(ensemble, sample)
    assert tuned.members == ensemble.members
    assert (ensemble.arrays["classes"].tolist(), tuned.arrays["classes"].tolist()) == (
        [0, 1, 2],
        [1, 2],
    )
    assert compute_accuracy(particlelab.classify(tuned, new_shapes)) >= 0.9
