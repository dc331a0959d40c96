import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import particlelab
from particlelab import InputError, classify, read_particles, select
from particlelab.io.arrays import iter_array_chunks
from particlelab.io.particle_files import EncodedFiles
from particlelab.io.shards import PARTICLES_PER_SHARD
from tests.support.complex_fields import FIELDS, RADIUS_PX
from tests.support.files import write_files
from tests.support.images import SHAPES, draw_shape, encode_image
from tests.support.scale_bar_footers import add_footer

RNG = np.random.default_rng(0)
STACK = np.stack([draw_shape(shape, RNG) for shape in SHAPES * 4])
CROP = STACK[2]
HALF_DARK = np.repeat(np.uint8([[0, 255]] * 10), 5, axis=1)
MAX_MESSAGE_CHARACTERS = 250


def assert_no_array_values(message):
    assert len(message) < MAX_MESSAGE_CHARACTERS
    assert "[[" not in message
    assert "255" not in message


@pytest.mark.parametrize("polarity", [None, "dark", "light"])
def test_read_particles_returns_same_table_for_arrays_and_image_files(tmp_path, polarity):
    images = [
        CROP,
        CROP.astype(np.uint16) * 257,
        np.rint(CROP * (4095 / 255)).astype(np.uint16),
        CROP.astype(np.int32),
        CROP / 255,
        CROP / 200,
        np.where(CROP < 255, CROP / 255, np.nan),
        CROP == 255,
        255 - CROP,
        add_footer(CROP),
        CROP[::-1, ::2].T,
        HALF_DARK,
    ]
    write_files(tmp_path, {f"{i:02}.tif": encode_image(im, "TIFF") for i, im in enumerate(images)})
    expected_table = read_particles(tmp_path, polarity=polarity, pixel_um=2).table
    table = read_particles(images, polarity=polarity, pixel_um=2).table
    assert table["id"].tolist() == [str(index) for index in range(len(images))]
    pd.testing.assert_frame_equal(table.drop(columns="id"), expected_table.drop(columns="id"))


@given(
    arrays(
        st.sampled_from([np.bool, np.uint8, np.uint16, np.int32, np.float32]),
        array_shapes(min_dims=2, max_dims=2, max_side=40),
    )
)
def test_iter_array_chunks_matches_file_reader_for_any_image(values):
    shard = EncodedFiles("dark", None, [("0", None, encode_image(values, "TIFF"))])
    expected = shard.load_particles()
    (particles,) = iter_array_chunks([values], "dark")
    assert particles.hashes.tolist() == expected.hashes.tolist()
    assert particles.rejects.equals(expected.rejects)


@pytest.mark.parametrize("container", [list, tuple, np.stack])
@pytest.mark.parametrize("dtype", ["u1", "i8", ">u2", "f2", "f8"])
def test_read_particles_accepts_any_container_and_real_dtype(container, dtype):
    source = container(list(STACK.astype(dtype)))
    assert read_particles(source).hashes.tolist() == read_particles(STACK).hashes.tolist()
    assert np.array_equal(source, STACK)


@pytest.mark.parametrize("container", [list, np.stack])
def test_read_particles_returns_same_table_for_complex_arrays_and_file(tmp_path, container):
    fields = np.where(RADIUS_PX < 8, FIELDS, np.nan)
    np.save(tmp_path / "crops.npy", fields)
    expected_table = read_particles(tmp_path / "crops.npy").table
    particles = read_particles(container(list(fields)))
    assert particles.info.kind == "complex"
    pd.testing.assert_frame_equal(particles.table, expected_table.assign(id=["0", "1", "2"]))


def test_read_particles_selects_arrays_by_index_across_shards():
    stack = np.broadcast_to(CROP, (PARTICLES_PER_SHARD + 2, *CROP.shape))
    ids = ["3", str(PARTICLES_PER_SHARD + 1)]
    assert read_particles(stack, only=ids).table["id"].tolist() == ids


@pytest.mark.parametrize(
    ("valid_array", "invalid_array", "reason"),
    [
        (CROP, np.full((8, 8), np.nan), "no finite pixel values"),
        (CROP, np.full((8, 8), 1e6), "fit no scale"),
        (CROP, np.dstack([CROP] * 3), "shape (64, 64, 3)"),
        (CROP, CROP[:0], "shape (0, 64)"),
        (CROP, CROP.astype(object), "dtype object"),
        (FIELDS[0], FIELDS[0] * np.nan, "no finite pixel values"),
        (FIELDS[0], FIELDS, "shape (3, 17, 21)"),
    ],
)
def test_read_particles_lists_unusable_array_as_reject(valid_array, invalid_array, reason, caplog):
    particles = read_particles([valid_array, invalid_array, valid_array])
    assert particles.table["id"].tolist() == ["0", "2"]
    assert particles.rejects["id"].tolist() == ["1"]
    (message,) = caplog.messages
    assert f"1: {particles.rejects['reason'][0]}" in message
    assert reason in message
    assert_no_array_values(message)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "contains no arrays"),
        (STACK[:0], {}, "contains no arrays"),
        (CROP, {}, r"shape \(64, 64\).*\[image\]"),
        (STACK[None], {}, r"shape \(1, 12, 64, 64\)"),
        (np.dstack([CROP] * 3), {}, "could be one colour image"),
        ([CROP, FIELDS[0]], {}, r"source\[0\] is real and source\[1\] is complex"),
        ([CROP, "a.png"], {}, r"source\[1\] has type str"),
        ([CROP.tolist()], {}, r"source\[0\] has type list"),
        ({"a": CROP}, {}, "source has type dict"),
        ([HALF_DARK], {}, "(?s)contains no usable images.*0: .*set polarity"),
        (STACK, {"only": ["12"]}, "contains no usable images"),
        (STACK, {"classes": {"ice": ["snow"]}}, "Its labels are: none"),
    ],
)
def test_read_particles_explains_invalid_array_input(source, options, message):
    with pytest.raises(InputError, match=message) as error:
        read_particles(source, **options)
    assert_no_array_values(str(error.value))


def test_classify_accepts_arrays_and_reports_rejects_once(svm, tmp_path, caplog):
    write_files(tmp_path, {f"{i:02}.png": encode_image(crop) for i, crop in enumerate(STACK)})
    expected_table = classify(svm, tmp_path)
    table = classify(svm, [*STACK, CROP[:0]])
    assert table["id"].tolist() == [str(index) for index in range(len(STACK))]
    pd.testing.assert_frame_equal(table.drop(columns="id"), expected_table.drop(columns="id"))
    (message,) = (message for message in caplog.messages if "rejected" in message)
    assert "12: not a non-empty 2-D array" in message
    assert_no_array_values(message)


def test_classify_raises_error_if_no_array_is_usable(svm):
    with pytest.raises(InputError, match="contains no usable images"):
        classify(svm, [CROP[:0]])


def test_select_accepts_stack(svm, tmp_path):
    ids = select(svm, STACK, 4, tmp_path / "selected.csv")["id"]
    assert ids.nunique() == 4
    assert set(ids) <= {str(index) for index in range(len(STACK))}


def test_images_of_a_particle_set_are_accepted_as_arrays():
    particles = particlelab.simulate_particles(2)
    assert (
        particlelab.read_particles(particles.images[:3]).hashes.tolist()
        == particles.hashes[:3].tolist()
    )
