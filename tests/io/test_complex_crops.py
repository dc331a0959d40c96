import io

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from particlelab import InputError, classify, read_particles, train
from particlelab.compact.alignment import align_crops
from particlelab.io.particle_files import EncodedFiles
from tests.support.complex_fields import AMPLITUDE, FIELDS, PHASE
from tests.support.files import write_files
from tests.support.models import compute_accuracy

LABELS = ["ice", "ice", "droplet"]


def encode_npy(values, **options):
    np.save(file := io.BytesIO(), values, **options)
    return file.getvalue()


def encode_npz(**arrays_by_name):
    np.savez_compressed(file := io.BytesIO(), **arrays_by_name)
    return file.getvalue()


def encode_hdf5(arrays_by_path):
    with h5py.File(file := io.BytesIO(), "w") as hdf5_file:
        hdf5_file.update(arrays_by_path)
    return file.getvalue()


LAYOUTS = {
    "stack.npy": encode_npy(FIELDS),
    "channels first.npy": encode_npy(np.stack([AMPLITUDE, PHASE], axis=1)),
    "channels last.npy": encode_npy(np.stack([AMPLITUDE, PHASE], axis=-1)),
    "separate arrays.npz": encode_npz(p1=FIELDS[0], p2=FIELDS[1], p10=FIELDS[2]),
    "labelled.npz": encode_npz(amplitude=AMPLITUDE, phase=PHASE, labels=LABELS, depth=[1, 2, 3]),
    "labelled.h5": encode_hdf5({"crops": FIELDS, "label": LABELS, "depth": [1, 2, 3]}),
    "labelled by group.h5": encode_hdf5(
        {"ice/a": FIELDS[0], "ice/b": FIELDS[1], "water/c": FIELDS[2]}
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_read_particles_returns_same_crops_for_every_layout(tmp_path, name):
    particles = read_particles(write_files(tmp_path, LAYOUTS) / name, pixel_um=3)
    assert np.stack(list(particles.images)) == pytest.approx(FIELDS, abs=1e-6)
    assert particles.table["size_um"].tolist() == pytest.approx([18, 24, 36], rel=0.07)
    assert particles.table["id"].is_unique
    assert particles.table["label"].count() == (3 if name.startswith("labelled") else 0)
    assert ("depth" in particles.table) == name.startswith("labelled.")


def test_train_accepts_class_directories_of_complex_crops(cloud, tmp_path):
    files = {f"{cloud.labels[i]}/{i}.npy": encode_npy(crop) for i, crop in enumerate(cloud.images)}
    files["ice/real.npy"] = encode_npy(AMPLITUDE[0])
    files["ice/pickle.npy"] = encode_npy({}, allow_pickle=True)
    particles = read_particles(write_files(tmp_path, files))
    assert sorted(particles.hashes) == sorted(cloud.hashes)
    pickle_reason, real_reason = particles.rejects["reason"]
    assert "can run code" in pickle_reason
    assert "no complex arrays" in real_reason
    assert compute_accuracy(classify(train(tmp_path, "svm", size="quick"), tmp_path)) > 0.8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encode_npz(amplitude=AMPLITUDE, phase=PHASE * 90), "isn't in radians"),
        (encode_npz(crops=FIELDS, label=["a"]), "'label' must have one value per crop"),
        (encode_npz(crops=FIELDS)[:-40], "can't be read as arrays"),
        (encode_npz(crops=np.array([{}])), "can run code"),
    ],
    ids=["degrees", "labels", "truncated", "pickle"],
)
def test_read_particles_explains_invalid_array_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_particles(write_files(tmp_path, {"a.npz": content}) / "a.npz")


def test_read_particles_rejects_oversized_and_external_hdf5_datasets(tmp_path):
    for options, message in (
        ({"shape": (10**6, 512, 512)}, "unpacks to"),
        ({"shape": (2, 2), "external": [(tmp_path / "other", 0, 32)]}, "other files"),
    ):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.create_dataset("crops", dtype="c8", **options)
        with pytest.raises(InputError, match=message):
            read_particles(tmp_path / "a.h5")


@given(arrays(st.sampled_from([np.complex64, np.complex128]), array_shapes(min_dims=2, max_dims=2)))
def test_load_particles_returns_usable_particle_or_reject_for_any_complex_array(values):
    shard = EncodedFiles(None, None, [("a.npy", None, encode_npy(values))], has_array_files=True)
    particles = shard.load_particles()
    assert len(particles) + len(particles.rejects) == 1
    if len(particles):
        assert all(np.isfinite(array).all() for array in align_crops(list(particles.images), 32))
