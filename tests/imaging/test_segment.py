import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from particlelab import InputError, segment
from particlelab.imaging.frames import Frame
from particlelab.imaging.segment import SegmentationSettings

SIDE_PX = 256
ISIIS_GEOMETRY = {"pixel_um": 59.5, "depth_of_field_cm": 50}


def draw_strip(frame_count, discs=(), side_px=SIDE_PX):
    """Draw dark discs, each an (x, y, radius), on `frame_count` vertically stacked frames."""
    image = np.full((frame_count * side_px, side_px), 220, np.uint8)
    for x, y, radius in discs:
        cv2.circle(image, (x, y), radius, 60, -1)
    return image


def split_into_frames(image, side_px=SIDE_PX):
    return [
        Frame.wrap_pixels(str(index), pixels)
        for index, pixels in enumerate(np.split(image, len(image) // side_px))
    ]


def test_segment_reports_position_and_size_in_pixels_and_micrometres():
    frames = split_into_frames(draw_strip(1, [(100, 60, 20)]))
    (row,) = segment(frames, **ISIIS_GEOMETRY).table.to_dict("records")
    assert (row["x_px"], row["y_px"], row["size_px"]) == pytest.approx((100.5, 60.5, 40), abs=0.3)
    assert row["size_um"] == pytest.approx(59.5 * row["size_px"])


def test_segment_omits_physical_units_without_geometry():
    particles = segment(split_into_frames(draw_strip(1, [(100, 60, 20)])))
    assert "size_um" not in particles.table
    assert particles.volumes["volume_m3"].isna().all()


def test_segment_filters_regions_by_min_area():
    frames = split_into_frames(draw_strip(1, [(60, 60, 20), (180, 180, 8)]))
    assert (len(segment(frames)), len(segment(frames, min_area_px=100))) == (1, 2)


def test_segment_joins_object_across_seam():
    expected = segment(split_into_frames(draw_strip(2, [(100, 100, 18)])))
    frames = split_into_frames(draw_strip(2, [(100, SIDE_PX + 3, 18)]))
    particles = segment(frames)
    assert particles.table["frame"].tolist() == ["1"]
    assert particles.table["area_px"].tolist() == expected.table["area_px"].tolist()
    assert np.array_equal(particles.images[0], expected.images[0])
    assert len(segment(frames, join_frames=False, min_area_px=100)) == 2


def test_segment_separates_frames_from_different_directories():
    first, second = np.split(draw_strip(2, [(100, SIDE_PX, 30)]), 2)
    assert len(segment([Frame.wrap_pixels("a/9", first), Frame.wrap_pixels("b/0", second)])) == 2


@given(st.integers(0, 10**6))
def test_segment_matches_connected_components_of_whole_strip(seed):
    rng, image = np.random.default_rng(seed), draw_strip(4, side_px=128)
    for _ in range(7):
        start = rng.integers((128, 512))
        cv2.line(image, start.tolist(), (start + rng.integers(-110, 110, 2)).tolist(), 40, 2)
    areas_px = np.bincount(ndimage.label(image < 100, np.ones((3, 3)))[0].ravel())[1:]
    particles = segment(split_into_frames(image, 128), min_area_px=60, bridge_px=0)
    assert sorted(particles.table["area_px"]) == sorted(areas_px[areas_px >= 60])


def test_segment_distinguishes_large_object_from_vignetting_and_streaks():
    image = draw_strip(1, [(60, 70, 20), (600, 500, 250)], side_px=1024) / 220
    y, x = np.ogrid[-1:1:1024j, -1:1:1024j]
    image = image * 250 * np.exp(-0.9 * x**2 - 0.5 * y**2)
    image[:, 200:206] *= 0.5
    assert (image < 185).mean() > 0.5
    areas_px = segment([Frame.wrap_pixels("a", image.astype(np.uint8))]).table["area_px"]
    assert sorted(areas_px) == pytest.approx([np.pi * 20**2, np.pi * 250**2], rel=0.03)


def test_segment_records_volume_of_every_frame(tmp_path):
    for name, discs in {"1.png": [(99, 99, 20)], "2.png": [], "10.png": [(99, 99, 20)]}.items():
        Image.fromarray(draw_strip(1, discs)).save(tmp_path / name)
    (tmp_path / "11.png").write_bytes(b"")
    volumes = segment(tmp_path, tmp_path / "out", **ISIIS_GEOMETRY).volumes
    assert volumes["particles"].tolist() == [1, 0, 1, 0]
    volume_m3 = (SIDE_PX * 59.5e-6) ** 2 * 0.5
    assert volumes["volume_m3"].tolist() == pytest.approx([volume_m3] * 3 + [0])
    assert (volumes["status"] == "ok").tolist() == [True, True, True, False]


@pytest.mark.parametrize("name", ["tow.avi", "tow.tif"])
def test_segment_reads_video_and_16_bit_multi_page_tiff(tmp_path, name):
    pages = np.split(draw_strip(3, [(80, 80, 20), (150, 2 * SIDE_PX, 25)]), 3)
    if name.endswith("avi"):
        video = cv2.VideoWriter(
            str(tmp_path / name), cv2.VideoWriter.fourcc(*"MJPG"), 14, (SIDE_PX, SIDE_PX), False
        )
        for page in pages:
            video.write(page)
        video.release()
    else:
        first_page, *other_pages = (Image.fromarray(page.astype(np.uint16) * 16) for page in pages)
        first_page.save(tmp_path / name, save_all=True, append_images=other_pages)
    particles = segment(tmp_path / name)
    assert particles.volumes["frame"].tolist() == [f"{name}#{index}" for index in range(3)]
    assert particles.table["size_px"].tolist() == pytest.approx([40, 50], abs=1.5)


def test_segment_rejects_light_on_dark_frames():
    frame = np.where(draw_strip(1, [(99, 99, 30)]) < 100, 200, 2).astype(np.uint8)
    with pytest.raises(InputError, match="dark on light"):
        segment([Frame.wrap_pixels("a", frame)])


def test_segment_defaults_match_settings():
    assert segment.__kwdefaults__ == SegmentationSettings().model_dump()
