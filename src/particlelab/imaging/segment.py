"""Segment shadowgraph frames, and extract a flat-fielded crop of each object."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from particlelab.core.errors import InputError
from particlelab.core.parallel import map_in_threads
from particlelab.core.particles.mask import fit_ellipse
from particlelab.core.particles.particle_set import ParticleSet, SetInfo
from particlelab.core.settings import Settings
from particlelab.imaging.detections import Detections, collect_particles, convert_to_particles
from particlelab.imaging.flat_field import FlatField
from particlelab.imaging.frames import Frame, FrameSource, open_frames
from particlelab.imaging.regions import Region, find_regions, join_at_seam

log = logging.getLogger(__name__)

MAX_FRAMES_PER_OBJECT = 8
"""A longer object, such as a fibre caught on the instrument, is split to bound memory use."""
_FRAMES_PER_CHUNK = 32
_BOX_DTYPES = dict.fromkeys(("left_px", "top_px", "width_px", "height_px", "area_px"), "int64")
_LENGTH_NAMES = ("x", "y", "size")


class SegmentationSettings(Settings):
    """The defaults and valid ranges of the keyword arguments that `segment` documents."""

    threshold: int = Field(185, ge=1, le=254)
    min_area_px: int = Field(750, ge=1)
    bridge_px: int = Field(2, ge=0, le=50)
    margin_px: int = Field(6, ge=1, le=500)
    join_frames: bool = True
    pixel_um: float | None = Field(None, gt=0)
    depth_of_field_cm: float | None = Field(None, gt=0)


_DEFAULTS = {name: field.default for name, field in SegmentationSettings.model_fields.items()}


@dataclass
class _SegmentedFrame:
    detections: Detections
    flat_field: FlatField | None = None
    """None if the frame was rejected."""
    regions: list[Region] = field(default_factory=list)
    row_offset: int = 0
    """The index of its first row in the strip of joined frames."""


def _segment_frame(frame: Frame, settings: SegmentationSettings) -> _SegmentedFrame:
    try:
        flat_field = FlatField(frame.read_pixels())
    except InputError as error:
        return _SegmentedFrame(Detections(frame.name, error_message=str(error)))
    pixel_m = (settings.pixel_um or math.nan) * 1e-6
    volume_m3 = flat_field.frame.size * pixel_m**2 * (settings.depth_of_field_cm or math.nan) / 100
    dark_mask = flat_field.compute_dark_mask(settings.threshold)
    regions = find_regions(dark_mask, settings.min_area_px, settings.bridge_px)
    return _SegmentedFrame(Detections(frame.name, volume_m3), flat_field, regions)


class _StripBuffer:
    """Joins regions across consecutive frames of a line-scan strip.

    A region is open while it touches the bottom of the latest frame. Each frame is buffered
    until no open region overlaps it.
    """

    def __init__(self, settings: SegmentationSettings) -> None:
        self._settings = settings
        self._frames: list[_SegmentedFrame] = []
        self._open_regions: list[Region] = []
        self._row_count = 0

    def _is_continuation(self, frame: _SegmentedFrame) -> bool:
        """Return whether `frame` has the directory and width of the latest frame."""
        if not self._frames or not self._settings.join_frames:
            return False
        pair = (self._frames[-1], frame)
        directories = {f.detections.frame_name.rpartition("/")[0] for f in pair}
        widths = {f.flat_field and f.flat_field.frame.shape[1] for f in pair}
        return len(directories) == len(widths) == 1

    def _extract_crop(self, region: Region) -> np.ndarray:
        """Return the flat-fielded pixels around `region`, from every frame that they span."""
        margin_px = self._settings.margin_px
        left, right = region.left - margin_px, region.right + margin_px
        top, bottom = region.top - margin_px, region.bottom + margin_px
        # Each window is 255 outside its frame, so the minimum combines them.
        windows = [
            frame.flat_field.extract_window(
                left, top - frame.row_offset, right, bottom - frame.row_offset
            )
            for frame in self._frames
            if frame.flat_field
            and frame.row_offset < bottom
            and top < frame.row_offset + len(frame.flat_field.frame)
        ]
        return np.minimum.reduce(windows)

    def _record_region(self, region: Region) -> None:
        """Add a closed region to the detections of the frame that contains its centroid."""
        area_px = np.count_nonzero(region.mask)
        if area_px < self._settings.min_area_px:
            return
        region = region.crop_to_mask()
        ellipse = fit_ellipse(region.mask)
        x_px, y_px = region.left + ellipse.x_px + 0.5, region.top + ellipse.y_px + 0.5
        frame = next(frame for frame in reversed(self._frames) if frame.row_offset <= y_px)
        lengths_px = (x_px, y_px - frame.row_offset, ellipse.major_px)
        box = (region.left, region.top - frame.row_offset, *region.mask.shape[::-1], area_px)
        row = dict(zip(_BOX_DTYPES, box, strict=True))
        for name, length_px in zip(_LENGTH_NAMES, lengths_px, strict=True):
            row[f"{name}_px"] = length_px
            row[f"{name}_um"] = length_px * (self._settings.pixel_um or math.nan)
        frame.detections.crops.append(self._extract_crop(region))
        frame.detections.rows.append(row)

    def add_frame(self, frame: _SegmentedFrame) -> Iterator[Detections]:
        """Append `frame`, and yield the detections of each frame that is now complete."""
        if not self._is_continuation(frame):
            yield from self.flush_frames()
        if frame.flat_field is None:
            yield frame.detections
            return
        frame.row_offset, height = self._row_count, len(frame.flat_field.frame)
        self._row_count += height
        self._frames.append(frame)
        below = [replace(region, top=region.top + frame.row_offset) for region in frame.regions]
        regions = join_at_seam(self._open_regions, below, frame.row_offset)
        self._open_regions = []
        for region in regions:
            is_extendable = len(region.mask) <= (MAX_FRAMES_PER_OBJECT - 1) * height
            if region.bottom == self._row_count and is_extendable:
                self._open_regions.append(region)
            else:
                self._record_region(region)
        first_open_row = min((region.top for region in self._open_regions), default=self._row_count)
        while len(self._frames) > 1 and self._frames[1].row_offset <= first_open_row:
            yield self._frames.pop(0).detections

    def flush_frames(self) -> Iterator[Detections]:
        """Close the open regions, yield every buffered frame's detections, and reset."""
        for region in self._open_regions:
            self._record_region(region)
        yield from (frame.detections for frame in self._frames)
        self._frames, self._open_regions, self._row_count = [], [], 0


def _iter_detections(
    frames: Iterable[Frame], settings: SegmentationSettings
) -> Iterator[Detections]:
    buffer = _StripBuffer(settings)
    for frame in map_in_threads(partial(_segment_frame, settings=settings), frames):
        yield from buffer.add_frame(frame)
    yield from buffer.flush_frames()


def segment_in_chunks(frames: FrameSource, settings: SegmentationSettings) -> Iterator[ParticleSet]:
    """Segment `frames` lazily, and yield one particle set per chunk of consecutive frames."""
    detections = _iter_detections(open_frames(frames), settings)
    if not (settings.pixel_um and settings.depth_of_field_cm):
        log.warning(
            "pixel_um=%s and depth_of_field_cm=%s: sizes in µm require the first, and sampled "
            "volumes require both.",
            settings.pixel_um,
            settings.depth_of_field_cm,
        )
    units = ("px", "um") if settings.pixel_um else ("px",)
    length_dtypes = {f"{name}_{unit}": "float64" for unit in units for name in _LENGTH_NAMES}
    for batch in itertools.batched(detections, _FRAMES_PER_CHUNK, strict=False):
        yield convert_to_particles(batch, length_dtypes | _BOX_DTYPES, SetInfo(kind="grey"))


def segment(
    frames: FrameSource,
    out: str | Path | None = None,
    *,
    threshold: int = _DEFAULTS["threshold"],
    min_area_px: int = _DEFAULTS["min_area_px"],
    bridge_px: int = _DEFAULTS["bridge_px"],
    margin_px: int = _DEFAULTS["margin_px"],
    join_frames: bool = _DEFAULTS["join_frames"],
    pixel_um: float | None = _DEFAULTS["pixel_um"],
    depth_of_field_cm: float | None = _DEFAULTS["depth_of_field_cm"],
) -> ParticleSet:
    """Detect, crop and measure the objects in shadowgraph frames.

    Each frame is flat-fielded and thresholded, and each connected dark region is one object.

    Parameters
    ----------
    frames : str or Path or iterable of Frame
        An image, multi-page TIFF or video, or a directory of them. Objects must be dark on a
        light background.
    out : str or Path, optional
        The directory to stream the particle set to. By default, it stays in memory.
    threshold : int, optional
        The maximum grey level of an object's pixels, after flat-fielding the background to 255.
    min_area_px : int, optional
        The minimum number of dark pixels in an object.
    bridge_px : int, optional
        The dilation radius. Dark pixels separated by up to twice this distance belong to one
        object, so that translucent animals aren't fragmented.
    margin_px : int, optional
        The width of the background around the object in each crop.
    join_frames : bool, optional
        Whether the frames of a directory form one line-scan strip, in which an object that
        crosses a seam is counted once.
    pixel_um : float, optional
        The side of a pixel. Required for sizes in µm and for sampled volumes.
    depth_of_field_cm : float, optional
        The imaged depth. Required for sampled volumes.

    Returns
    -------
    ParticleSet
        `uint8` crops. The table has each object's `frame`, centroid, size, bounding box and
        area. `volumes` has one row per frame, and `rejects` lists the frames that couldn't be
        processed.

    Raises
    ------
    InputError
        If an argument is out of range, or no frame is usable.

    Examples
    --------
    >>> import particlelab
    >>> import numpy as np
    >>> from PIL import Image
    >>> frame = np.full((256, 256), 220, np.uint8)
    >>> frame[100:130, 60:100] = 50
    >>> Image.fromarray(frame).save("frame.png")
    >>> particles = particlelab.segment("frame.png", pixel_um=59.5, depth_of_field_cm=50)
    >>> particles.table[["id", "x_px", "y_px", "area_px"]]
                id  x_px   y_px  area_px
    0  frame.png/0  80.0  115.0     1200
    """
    arguments = locals()
    settings = SegmentationSettings.parse_values(
        {name: arguments[name] for name in SegmentationSettings.model_fields}, "segment"
    )
    return collect_particles(segment_in_chunks(frames, settings), "frame", out)
