import numpy as np
import pytest

from particlelab import InputError, read_particles
from particlelab.io import listing
from tests.support.files import write_files, write_zip
from tests.support.images import draw_shape, encode_image

PNG_BYTES = encode_image(draw_shape("ring", np.random.default_rng(0)))


def test_read_particles_rejects_zip_member_outside_archive(tmp_path):
    with pytest.raises(InputError, match="points outside"):
        read_particles(write_zip(tmp_path / "a.zip", {"../a.png": PNG_BYTES}))


def test_read_particles_rejects_zip_over_expansion_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(listing, "MAX_ZIP_EXPANSION", 10)
    with pytest.raises(InputError, match="unpacks to over"):
        read_particles(write_zip(tmp_path / "a.zip", {"a.png": bytes(10**6)}))


def test_read_particles_skips_symbolic_link_cycle(tmp_path):
    write_files(tmp_path, {"a/1.png": PNG_BYTES})
    (tmp_path / "a" / "cycle").symlink_to(tmp_path)
    assert len(read_particles(tmp_path)) == 1
