import numpy as np
import pytest

from particlelab import InputError, read_particles
from particlelab.io import reader
from particlelab.io.options import ReadOptions
from tests.support.files import write_files
from tests.support.images import write_shapes


def test_read_particles_maps_labels_to_classes_and_drops_others(tmp_path):
    directory = write_shapes(tmp_path, 2)
    particles = read_particles(directory, classes={"round": ["DISC", "r*"]})
    assert particles.classes == ["round"]
    assert set(particles.table["source_label"]) == {"disc", "ring"}
    with pytest.raises(InputError, match="Its labels are: bar, disc, ring"):
        read_particles(directory, classes={"ice": ["snow"]})


def test_read_particles_explains_missing_empty_and_invalid_paths(tmp_path):
    with pytest.raises(InputError, match="nowhere doesn't exist"):
        read_particles(tmp_path / "nowhere")
    with pytest.raises(InputError, match="contains no usable images"):
        read_particles(tmp_path)
    with pytest.raises(InputError, match="isn't a zip"):
        read_particles(write_files(tmp_path, {"a.zip": b"text"}) / "a.zip")


def test_read_particles_suggests_correction_for_misspelt_keyword(tmp_path):
    with pytest.raises(TypeError, match="Did you mean 'polarity'"):
        read_particles(tmp_path, polarty="dark")


def test_reader_suggests_correction_for_misspelt_option(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'polarity'"):
        reader.Reader(tmp_path, {"polarty": "dark"})


def test_reader_treats_none_options_as_unset(tmp_path):
    assert reader.Reader(tmp_path, dict.fromkeys(ReadOptions.model_fields)).options == ReadOptions()


def test_read_particles_returns_same_set_when_memory_mapped(shapes, monkeypatch):
    in_memory = read_particles(shapes)
    monkeypatch.setattr(reader, "_MAX_IN_MEMORY_BYTES", 1)
    memory_mapped = read_particles(shapes)
    assert memory_mapped.table.equals(in_memory.table)
    assert all(map(np.array_equal, memory_mapped.images, in_memory.images, strict=True))
