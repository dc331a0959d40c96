import numpy as np

from particlelab.imaging.propagation import Propagator
from tests.support.diffraction import compute_rectangle_field


def test_propagator_matches_analytic_fresnel_field():
    field = np.ones((512, 512), np.complex64)
    field[246:266, 241:271] = 0
    actual = Propagator(field.shape, 3, 0.5)(field, 5000)
    expected = compute_rectangle_field(field.shape, 3, 0.5, 5000, (256, 256), (20, 30))
    assert np.abs(actual - expected)[196:316, 196:316].max() < 0.02
    assert np.abs(expected - 1).max() > 0.5


def test_iter_planes_matches_direct_propagation():
    field = np.random.default_rng(0).random((64, 48)).astype(np.complex64)
    propagate = Propagator(field.shape, 3, 0.5)
    ((index, plane),) = propagate.iter_planes(field, -2000, -100, 300, indices={250})
    assert index == 250
    assert np.abs(plane - propagate(field, -27_000)).max() < 1e-3
