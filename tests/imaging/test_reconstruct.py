import numpy as np
import pytest
from PIL import Image

from particlelab import InputError, reconstruct
from particlelab.imaging.frames import Frame
from particlelab.imaging.reconstruct import ReconstructionSettings
from particlelab.simulate.holograms import Cloud, simulate_hologram
from tests.support.diffraction import compute_rectangle_field
from tests.support.images import OPTICS


@pytest.mark.parametrize(("wavelength_nm", "pixel_um", "z_mm"), [(355, 3.1, 15), (632.8, 10, 100)])
def test_reconstruct_focuses_analytic_hologram(wavelength_nm, pixel_um, z_mm):
    field = compute_rectangle_field(
        (397, 500), pixel_um, wavelength_nm / 1000, z_mm * 1000, (180, 290), (8, 14)
    )
    particles = reconstruct(
        [Frame.wrap_pixels("h", 9000 * np.abs(field) ** 2)],
        wavelength_nm=wavelength_nm,
        pixel_um=pixel_um,
        z_min_mm=0.8 * z_mm,
        z_max_mm=1.2 * z_mm,
    )
    # Fringes can also be detected, as artifacts, but only the particle has a high contrast.
    particles = particles[particles.table["pampdepth"] > 0.6]
    (row,) = particles.table.to_dict("records")
    assert row["z_mm"] == pytest.approx(z_mm, rel=0.01)
    assert (row["x_um"], row["y_um"]) == pytest.approx(
        (290 * pixel_um, 180 * pixel_um), abs=pixel_um
    )
    assert row["area"] == pytest.approx(8 * 14 * pixel_um**2, rel=0.1)
    assert particles.images[0].shape == (8 + 6, 14 + 6)


def test_reconstruct_records_volume_of_every_hologram(tmp_path):
    hologram, _ = simulate_hologram(Cloud(**OPTICS), np.random.default_rng(0))
    Image.fromarray(hologram).save(tmp_path / "1.png")
    Image.fromarray(np.full_like(hologram, 100)).save(tmp_path / "2.png")
    (tmp_path / "10.png").write_bytes(b"broken")
    volumes = reconstruct(tmp_path, **OPTICS).volumes
    assert volumes["frame"].tolist() == ["1.png", "2.png", "10.png"]
    assert (volumes["particles"] > 0).tolist() == [True, False, False]
    volume_m3 = (496 * 3.1e-6) ** 2 * 7.9e-3
    assert volumes["volume_m3"].tolist() == pytest.approx([volume_m3, volume_m3, 0], abs=1e-14)


def test_median_background_removes_static_objects():
    field = compute_rectangle_field((256, 256), 3.1, 0.355, 22_000, (128, 128), (12, 12))
    frames = [Frame.wrap_pixels(str(index), np.abs(field) ** 2) for index in range(5)]
    assert len(reconstruct(frames, **OPTICS)) == 5
    assert len(reconstruct(frames, **OPTICS, background="median")) == 0


def test_reconstruct_requires_optics():
    optics = {"pixel_um": 3, "z_min_mm": 1, "z_max_mm": 2}
    with pytest.raises(TypeError, match="wavelength_nm"):
        reconstruct([], **optics)
    with pytest.raises(InputError, match="wavelength_nm: Field required"):
        ReconstructionSettings.parse_values(optics, "reconstruct")


def test_reconstruct_rejects_excessive_plane_count():
    with pytest.raises(InputError, match=r"z_max_mm=30000 .* check the units"):
        reconstruct([], **OPTICS | {"z_max_mm": 30_000})


def test_reconstruct_defaults_match_settings():
    expected = ReconstructionSettings(**OPTICS).model_dump(exclude=set(OPTICS))
    assert reconstruct.__kwdefaults__ == expected
