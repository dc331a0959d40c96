from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import particlelab
from particlelab import InputError, ParticleSet
from particlelab.core.particles.particle_set import (
    SetInfo,
    compute_content_hash,
    concat_particles,
    create_reject_table,
)
from tests.support.numbered_particles import create_numbered_particles


@pytest.fixture(name="particles", params=["grey", "features"])
def create_five_particles(request):
    particles = create_numbered_particles(list("aabbc"))
    if request.param == "grey":
        return particles
    info = SetInfo(kind="features", features=("area",))
    return ParticleSet(particles.table.assign(area=1.0), None, info)


def test_content_hash_matches_released_value():
    # Every split, and the training hashes of every saved model, depend on this value.
    assert compute_content_hash(np.arange(6, dtype=np.uint8).reshape(2, 3)) == 0x836AE3FF7573E914


def test_concat_rejects_different_kinds(cloud):
    with pytest.raises(InputError, match="Can't combine"):
        concat_particles([cloud, create_numbered_particles(["a"])])


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (1, [1]),
        (np.int64(1), [1]),
        (-1, [4]),
        (-5, [0]),
        (slice(1, 3), [1, 2]),
        (slice(-2, None), [3, 4]),
        (slice(None, None, -2), [4, 2, 0]),
        (slice(3, 99), [3, 4]),
        (slice(9, 99), []),
        ([3, 0, 3, -1], [3, 0, 3, 4]),
        ([], []),
        (np.array([2, 1], np.uint8), [2, 1]),
        (pd.Series([4, 2], index=[7, 8]), [4, 2]),
        ([True, False, False, True, False], [0, 3]),
        (pd.Series([False, True, True, False, False]), [1, 2]),
        (np.zeros(5, bool), []),
    ],
)
def test_getitem_selects_matching_rows_and_images(particles, selection, expected):
    subset = particles[selection]
    assert subset.table["id"].astype(int).tolist() == expected
    assert subset.table.index.tolist() == list(range(len(expected)))
    assert subset.info == particles.info
    if particles.crops is None:
        assert subset.crops is None
    else:
        assert [image[0, 1] for image in subset.images] == expected


@pytest.mark.parametrize("selection", [5, -6, [0, 5], [-6]])
def test_getitem_rejects_out_of_range_index(particles, selection):
    with pytest.raises(IndexError):
        particles[selection]


@pytest.mark.parametrize("shape", [4, 6, (5, 1)])
def test_getitem_rejects_mask_of_wrong_shape(particles, shape):
    with pytest.raises(IndexError, match=r"mask has shape .* for 5 particles"):
        particles[np.ones(shape, bool)]


@pytest.mark.parametrize("selection", ["label", "1", ["id", "label"], 1.0, None])
def test_getitem_rejects_non_integer_key(particles, selection):
    with pytest.raises(TypeError, match="columns are in `table`"):
        particles[selection]


def test_getitem_drops_ingest_metadata():
    particles = replace(
        create_numbered_particles(list("abc")),
        rejects=create_reject_table([("x.png", "empty file")]),
        volumes=pd.DataFrame({"volume_m3": [1.0]}),
    )
    subset = particles[1:][-1]
    assert np.array_equal(subset.images[0], particles.images[2])
    assert subset.rejects.empty
    assert subset.volumes is None


def test_iter_yields_one_set_per_particle(particles):
    assert [particle.labels.tolist() for particle in particles] == [[name] for name in "aabbc"]
    assert list(particles[:0]) == []


@pytest.mark.parametrize("particles", ["features"], indirect=True)
def test_feature_only_set_has_repr_but_no_images(particles):
    assert repr(particles[:2]) == (
        "<ParticleSet: 2 particles; features without images; classes: a (2)>"
    )
    with pytest.raises(InputError, match="requires images"):
        _ = particles.images


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([], "0 particles; greyscale images"),
        (["a"], "1 particle; greyscale images; classes: a (1)"),
        ([None, None], "2 particles; greyscale images; 2 unlabelled"),
        (
            ["a", "b", None, "b"],
            "4 particles; greyscale images; classes: b (2), a (1); 1 unlabelled",
        ),
    ],
)
def test_repr_counts_classes_and_unlabelled_particles(labels, expected):
    assert repr(create_numbered_particles(labels)) == f"<ParticleSet: {expected}>"


def test_repr_lists_only_five_largest_classes():
    particles = create_numbered_particles([f"c{index:03}" for index in range(200)] + ["z"] * 1000)
    assert repr(particles) == (
        "<ParticleSet: 1,200 particles; greyscale images; "
        "classes: z (1,000), c000 (1), c001 (1), c002 (1), c003 (1), and 196 more>"
    )


def test_repr_marks_simulated_particles():
    particles = create_numbered_particles(["a", "a"])
    simulated = replace(particles, info=SetInfo(kind="grey", simulated=True))
    assert repr(simulated).startswith("<ParticleSet: 2 simulated particles;")


def test_mask_from_sorted_table_selects_same_rows():
    particles = particlelab.simulate_particles(3)
    mask = particles.table.sort_values("size_px")["label"] == "copepod"
    assert particles[mask].table["id"].tolist() == [f"copepod/{index}" for index in range(3)]
