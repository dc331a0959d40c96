"""An analytic diffraction pattern, as a reference that is independent of the package."""

import numpy as np
from scipy.special import fresnel


def compute_rectangle_field(shape, pixel_um, wavelength_um, z_um, centre_px, sides_px):
    """Compute the Fresnel field at the distance `z_um` behind an opaque rectangle."""
    factors = []
    for pixel_count, centre, side in zip(shape, centre_px, sides_px, strict=True):
        offsets_um = (np.arange(pixel_count) + 0.5 - centre) * pixel_um
        limits = [
            (sign * side * pixel_um / 2 - offsets_um) * np.sqrt(2 / (wavelength_um * z_um))
            for sign in (-1, 1)
        ]
        (s0, c0), (s1, c1) = map(fresnel, limits)
        factors.append((c1 - c0 + 1j * (s1 - s0)) / np.sqrt(2j))
    return 1 - np.outer(*factors)
