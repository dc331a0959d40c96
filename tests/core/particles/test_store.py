import json

import numpy as np
import pandas as pd
import pytest

from particlelab import InputError, read_particles, save_particles
from particlelab.core.particles.particle_set import compute_content_hash, concat_particles
from particlelab.core.particles.store import load_particles, stream_particles
from tests.support.numbered_particles import create_numbered_particles


def test_save_particles_round_trips_table_volumes_info_and_images(cloud, tmp_path):
    save_particles(cloud, tmp_path)
    loaded = read_particles(tmp_path)
    pd.testing.assert_frame_equal(loaded.table, cloud.table, check_dtype=False)
    pd.testing.assert_frame_equal(loaded.volumes, cloud.volumes)
    assert loaded.info == cloud.info
    assert all(map(np.array_equal, loaded.images, cloud.images, strict=True))


def test_stream_particles_keeps_rows_and_pixels_aligned(tmp_path):
    particles = create_numbered_particles(["a"] * 5000)
    save_particles(particles.iter_chunks(700), tmp_path)
    streamed = concat_particles(list(stream_particles(tmp_path, 999)))
    assert [compute_content_hash(crop) for crop in streamed.images] == particles.hashes.tolist()
    assert streamed.table.equals(particles.table)


def test_save_particles_never_deletes_unrelated_files(cloud, tmp_path):
    save_particles(cloud, tmp_path)
    save_particles(chunks=cloud[[0]], folder=tmp_path)
    (tmp_path / "notes.txt").write_text("user data")
    with pytest.raises(InputError, match=r"notes\.txt"):
        save_particles(cloud, tmp_path)
    assert len(load_particles(tmp_path)) == 1


def test_load_particles_rejects_corrupt_files_and_newer_formats(cloud, tmp_path):
    save_particles(cloud, tmp_path)
    (tmp_path / "pixels.arrow").write_bytes(b"truncated")
    with pytest.raises(InputError, match="is damaged"):
        load_particles(tmp_path)
    (tmp_path / "particles.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade particlelab"):
        load_particles(tmp_path)
