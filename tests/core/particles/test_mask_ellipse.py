import numpy as np
import pytest
from skimage.measure import regionprops

from particlelab.core.particles.mask import fit_ellipse


def test_fit_ellipse_matches_second_moments_plus_pixel_variance():
    y, x = np.ogrid[-20:21, -20:21]
    mask = ((x + y) / 24) ** 2 + ((x - y) / 9) ** 2 < 1
    (region,) = regionprops(mask.astype(int))
    ellipse = fit_ellipse(mask)
    expected = np.sqrt(
        np.array([region.axis_major_length, region.axis_minor_length]) ** 2 + 16 / 12
    )
    assert (ellipse.major_px, ellipse.minor_px) == pytest.approx(tuple(expected))
    assert ellipse.orientation_deg == pytest.approx(-45)
