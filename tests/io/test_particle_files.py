import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from particlelab import read_particles
from particlelab.compact.alignment import align_crops
from particlelab.core.particles.features import add_features
from particlelab.core.training.inputs import pad_and_resize_crop
from particlelab.io.particle_files import EncodedFiles
from tests.support.files import write_files, write_zip
from tests.support.images import draw_shape, encode_image

CROP = draw_shape("ring", np.random.default_rng(0))
IGNORED_NAMES = [
    ".DS_Store",
    "NA/._1.png",
    "__MACOSX/x.png",
    "NA/Thumbs.db",
    ".ipynb_checkpoints/y.png",
]


def test_read_particles_measures_size_as_major_axis(tmp_path):
    y, x = np.ogrid[-30:31, -30:31]
    ellipse = np.where((x / 25) ** 2 + (y / 10) ** 2 <= 1, 0, 255).astype(np.uint8)
    write_files(tmp_path, {"a.png": encode_image(ellipse)})
    row = read_particles(tmp_path, pixel_um=10).table.iloc[0]
    assert (row["size_px"], row["size_um"]) == pytest.approx((50, 500), rel=0.02)


@pytest.mark.parametrize("zip_prefix", [None, "", "export/", "a/b/"])
def test_read_particles_labels_by_top_directory_and_ignores_system_files(tmp_path, zip_prefix):
    names = ["NA/1.png", "NA/deeper/2.png", "007/3.png", "Ice/4.png", "Ice/5.png", "ice /6.png"]
    files = {f"{zip_prefix or ''}{name}": encode_image(CROP) for name in names + IGNORED_NAMES}
    is_zip = zip_prefix is not None
    source = write_zip(tmp_path / "a.zip", files) if is_zip else write_files(tmp_path, files)
    particles = read_particles(source)
    assert particles.table["label"].value_counts().to_dict() == {"Ice": 3, "NA": 2, "007": 1}
    assert len(particles.rejects) == 0


def test_read_particles_leaves_top_level_files_unlabelled(tmp_path):
    assert read_particles(write_files(tmp_path, {"a.png": encode_image(CROP)})).classes == []


def test_read_particles_lists_each_unusable_file_as_reject(tmp_path, caplog):
    files = {f"a/{index}.jpg": encode_image(CROP, "JPEG") for index in range(3)}
    invalid_files = {
        "a/truncated.jpg": encode_image(CROP, "JPEG")[:-150],
        "a/empty.png": b"",
        "a/notes.txt": b"hi",
    }
    particles = read_particles(write_files(tmp_path, files | invalid_files))
    assert len(particles) == 3
    assert set(particles.rejects["id"]) == set(invalid_files)
    assert "a/empty.png: empty file" in caplog.text


@given(
    arrays(
        st.sampled_from([np.uint8, np.uint16, np.float32]),
        array_shapes(min_dims=2, max_dims=2, max_side=40),
    )
)
def test_load_particles_returns_usable_particle_or_reject_for_any_image(values):
    shard = EncodedFiles(None, "dark", [("a.tif", None, encode_image(values, "TIFF"))])
    particles = shard.load_particles()
    assert len(particles) + len(particles.rejects) == 1
    if len(particles):
        measured = add_features(particles)
        assert np.isfinite(measured.table[list(measured.info.features)]).all(axis=None)
        assert pad_and_resize_crop(particles.images[0], 32).shape == (1, 32, 32)
        assert all(np.isfinite(array).all() for array in align_crops(list(particles.images), 32))
