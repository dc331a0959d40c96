"""Compare `segment` and `reconstruct` with scikit-image and NumPy, on simulated inputs."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from alternatives.images import reconstruct_hologram, segment_frame
from PIL import Image
from timing import ThroughputComparison, measure_command, measure_min_time_s, pin_to_one_core

import particlelab
from particlelab.imaging.frames import Frame
from particlelab.simulate.holograms import Cloud, simulate_hologram
from particlelab.simulate.tows import Site, Tow

ISIIS_OPTICS: dict[str, Any] = {"pixel_um": 59.5, "depth_of_field_cm": 50}
CAMERA_FRAMES_PER_S = 14
OPTICS: dict[str, Any] = {"wavelength_nm": 355, "pixel_um": 3.1, "z_min_mm": 20, "z_max_mm": 30}
PLANE_COUNT = 101
"""The depth range of `OPTICS`, in steps of 100 µm."""


def _segment_with_alternative(frames: list[np.ndarray], background: np.ndarray) -> None:
    for frame in frames:
        segment_frame(frame, background)


def compare_segmentation() -> Iterator[ThroughputComparison]:
    """Compare the function with scikit-image, and the command with the camera's frame rate."""
    for water_type, turbidity in (("clear", 0.2), ("turbid", 2)):
        tow = Tow(Site(seed=70, frames_per_tow=(28,), turbidity=turbidity), 0)
        images = [tow.render_frame(index) for index in range(tow.frame_count)]
        # The alternative's time excludes estimating the background.
        background = np.median(images[0], axis=0).astype(np.float32)
        frames = [Frame.wrap_pixels(str(index), image) for index, image in enumerate(images)]
        with pin_to_one_core():
            time_s = measure_min_time_s(partial(particlelab.segment, frames, **ISIIS_OPTICS))
            alternative_s = measure_min_time_s(
                partial(_segment_with_alternative, images, background)
            )
        yield ThroughputComparison(
            f"segment, {water_type} water, one core",
            "frames",
            len(images) / time_s,
            len(images) / alternative_s,
            "scikit-image",
        )

    for suffix in ("tif", "jpg", "png"):
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, f"{index}.{suffix}") for index in range(5 * len(images))]
            for path, image in zip(paths, images, strict=False):
                Image.fromarray(image).save(path, quality=90, compress_level=1)
            for index, path in enumerate(paths[len(images) :]):
                path.hardlink_to(paths[index])
            time_s, _ = measure_command("segment", directory, "--out", f"{directory}/out")
        yield ThroughputComparison(
            f"`particlelab segment`, {len(paths)} .{suffix} files",
            "frames",
            len(paths) / time_s,
            CAMERA_FRAMES_PER_S,
            "the camera",
        )


def compare_reconstruction() -> Iterator[ThroughputComparison]:
    """Compare `reconstruct` with NumPy's FFT, at two hologram sizes."""
    for side_px, particle_count, repeat_count in ((512, 12, 3), (2048, 100, 1)):
        cloud = Cloud(**OPTICS, side_px=side_px, particles_per_hologram=particle_count)
        hologram, _ = simulate_hologram(cloud, np.random.default_rng(71))
        frames = [Frame.wrap_pixels("hologram", hologram)]
        with pin_to_one_core():
            time_s = measure_min_time_s(
                partial(particlelab.reconstruct, frames, **OPTICS), repeat_count
            )
            alternative_s = measure_min_time_s(
                partial(reconstruct_hologram, hologram, OPTICS), repeat_count
            )
        yield ThroughputComparison(
            f"reconstruct, {side_px} px, one core",
            "planes",
            PLANE_COUNT / time_s,
            PLANE_COUNT / alternative_s,
            "NumPy FFT",
        )
