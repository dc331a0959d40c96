"""Reconstruct in-line holograms, and extract a focused crop of each particle."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, override

import cv2
import numpy as np
from pydantic import Field, model_validator

from particlelab.core.errors import InputError
from particlelab.core.parallel import map_in_threads
from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.core.particles.features import compute_image_features, compute_phase_features
from particlelab.core.particles.mask import fit_ellipse
from particlelab.core.particles.particle_set import ParticleSet, SetInfo, compute_content_hash
from particlelab.core.settings import Settings
from particlelab.imaging.detections import Detections, collect_particles, convert_to_particles
from particlelab.imaging.frames import Frame, FrameSource, open_frames
from particlelab.imaging.illumination import estimate_illumination
from particlelab.imaging.propagation import Propagator
from particlelab.imaging.traces import Focus, find_foci, suppress_non_maxima
from particlelab.io.shards import Shard

MAX_PLANES = 20_000
_MIN_BACKGROUND_HOLOGRAMS = 5
_MAX_BACKGROUND_HOLOGRAMS = 15
_COLUMN_DTYPES = dict.fromkeys(
    ("x_um", "y_um", "z_mm", "size_px", "size_um", *PAPER_FEATURES), "float64"
)


class Optics(Settings):
    """The instrument's geometry. Distances are from the hologram plane towards the laser."""

    wavelength_nm: float = Field(ge=100, le=20_000)
    pixel_um: float = Field(ge=0.01)
    z_min_mm: float = Field(gt=0)
    z_max_mm: float = Field(gt=0)


class ReconstructionSettings(Optics):
    """The defaults and valid ranges of the keyword arguments that `reconstruct` documents."""

    step_um: float = Field(100, gt=0)
    threshold: float = Field(0.5, gt=0, lt=1)
    min_edge: float = Field(0.2, ge=0, lt=1)
    min_size_um: float = Field(0, ge=0)
    band_px: int = Field(3, ge=0, le=100)
    border_px: int = Field(8, ge=0)
    background: Literal["smooth", "median"] = "smooth"
    background_amplitude: float = Field(0.4, gt=0, le=1)

    @property
    def plane_count(self) -> int:
        """The number of planes from `z_min_mm` to `z_max_mm`, inclusive."""
        return int((self.z_max_mm - self.z_min_mm) * 1000 / self.step_um + 1e-6) + 1

    @model_validator(mode="after")
    def _validate_depth_range(self) -> Self:
        if self.z_max_mm <= self.z_min_mm:
            raise ValueError(
                f"z_max_mm={self.z_max_mm:g} must be greater than z_min_mm={self.z_min_mm:g}"
            )
        if self.plane_count > MAX_PLANES:
            raise ValueError(
                f"z_min_mm={self.z_min_mm:g}, z_max_mm={self.z_max_mm:g} and "
                f"step_um={self.step_um:g} produce {self.plane_count:,} planes, and the maximum "
                f"is {MAX_PLANES:,}; check the units, or increase step_um"
            )
        return self


_DEFAULTS = {name: field.default for name, field in ReconstructionSettings.model_fields.items()}


class _Particle(NamedTuple):
    crop: np.ndarray
    row: dict[str, Any]
    central_focus: Focus
    """Its focus, with a box of half the mask's width and height around the centroid."""


def _normalise_hologram(hologram: np.ndarray) -> np.ndarray:
    """Divide `hologram` by its estimated illumination, and scale it to a median of 1."""
    if hologram.max() <= 0:
        raise InputError("the hologram is black: no pixel is above 0")
    corrected = hologram / estimate_illumination(hologram, hologram.shape, degree=4)
    return (corrected / np.median(corrected[::4, ::4])).astype(np.float32)


def _compute_median_background(holograms: Iterable[Frame]) -> np.ndarray:
    """Return the pixelwise median of the first readable holograms, after normalisation."""
    stack: list[np.ndarray] = []
    for frame in holograms:
        with suppress(InputError):
            hologram = _normalise_hologram(frame.read_pixels())
            if not stack or hologram.shape == stack[0].shape:
                stack.append(hologram)
        if len(stack) == _MAX_BACKGROUND_HOLOGRAMS:
            break
    if len(stack) < _MIN_BACKGROUND_HOLOGRAMS:
        raise InputError(
            f"background='median' requires at least {_MIN_BACKGROUND_HOLOGRAMS} readable "
            f"holograms of the same shape; found {len(stack)}."
        )
    return np.maximum(np.median(stack, axis=0), 0.05)


def _compute_particle_mask(
    amplitude: np.ndarray, seed_box: np.ndarray, threshold: float
) -> np.ndarray:
    """Return the filled mask of the particle in `seed_box`.

    Its contour is at half the particle's contrast, so its size is independent of `threshold`.
    """
    left, top, right, bottom = seed_box
    seed = amplitude[top:bottom, left:right]
    is_dark = seed < threshold
    level = max((1 + np.percentile(seed[is_dark], 10)) / 2, seed.min() + 1e-3)
    _, component_labels = cv2.connectedComponents((amplitude < level).view(np.uint8))
    overlaps_px = np.bincount(component_labels[top:bottom, left:right][is_dark], minlength=2)
    mask = (component_labels == overlaps_px[1:].argmax() + 1).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(mask, contours, -1, 1, cv2.FILLED)).view(bool)


def _measure_particle(
    field: np.ndarray, focus: Focus, settings: ReconstructionSettings
) -> _Particle | None:
    """Crop and measure the particle at `focus`. Return None if it is too small or on the border."""
    margin_px = max(8, int((focus.box[2:] - focus.box[:2]).max()) // 2)
    origin = np.maximum(focus.box[:2] - margin_px, 0)
    window = field[origin[1] : focus.box[3] + margin_px, origin[0] : focus.box[2] + margin_px]
    seed_box = focus.box - np.tile(origin, 2)
    mask = _compute_particle_mask(np.abs(window), seed_box, settings.threshold)
    ellipse = fit_ellipse(mask)
    centre = origin + np.array([ellipse.x_px, ellipse.y_px]) + 0.5
    edge_distance_px = min(*centre, *(field.shape[::-1] - centre))
    size_um = ellipse.major_px * settings.pixel_um
    if size_um < settings.min_size_um or edge_distance_px < settings.border_px:
        return None

    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    padding_px, scale = settings.band_px, settings.background_amplitude
    mask = np.pad(mask[top : top + height, left : left + width], padding_px)
    # The DFT is periodic, so padding beyond the edge of the field wraps around.
    rows = np.arange(-padding_px, height + padding_px) + origin[1] + top
    columns = np.arange(-padding_px, width + padding_px) + origin[0] + left
    crop = field[np.ix_(rows % field.shape[0], columns % field.shape[1])] * np.float32(scale)
    row = {
        "x_um": centre[0] * settings.pixel_um,
        "y_um": centre[1] * settings.pixel_um,
        "z_mm": settings.z_min_mm + focus.plane_index * settings.step_um / 1000,
        "size_px": ellipse.major_px,
        "size_um": size_um,
        **compute_image_features(
            np.abs(crop), mask, scale, settings.threshold * scale, settings.pixel_um
        ),
        **compute_phase_features(crop),
        "numzs": focus.plane_count,
        "phfl": focus.phase_range_rad,
    }
    quarter_size = np.array([width, height]) / 4
    central_box = np.append(centre - quarter_size, centre + quarter_size)
    return _Particle(crop, row, focus._replace(box=central_box))


def _detect_particles(
    hologram: np.ndarray, name: str, settings: ReconstructionSettings
) -> Detections:
    """Detect and measure the particles in a normalised hologram."""
    height, width = hologram.shape
    padding = [(0, cv2.getOptimalDFTSize(side) - side) for side in hologram.shape]
    padded = np.pad(hologram, padding, constant_values=1)
    wavelength_um = settings.wavelength_nm / 1000
    iter_planes = partial(
        Propagator(padded.shape, settings.pixel_um, wavelength_um).iter_planes,
        padded,
        -settings.z_min_mm * 1000,
        -settings.step_um,
        settings.plane_count,
    )
    planes_per_px2 = settings.pixel_um**2 / wavelength_um / settings.step_um
    unpadded_planes = ((index, field[:height, :width]) for index, field in iter_planes())
    ranks_by_plane = defaultdict(list)
    foci = find_foci(unpadded_planes, settings.threshold, settings.min_edge)
    for rank in suppress_non_maxima(foci, planes_per_px2):
        # A particle that is sharpest in the first or last plane lies outside the depth range.
        if 0 < foci[rank].plane_index < settings.plane_count - 1:
            ranks_by_plane[foci[rank].plane_index].append(rank)
    # Recompute the planes that contain a focus, as the whole volume wouldn't fit in memory.
    candidates_by_rank = {
        rank: _measure_particle(field[:height, :width], foci[rank], settings)
        for index, field in iter_planes(indices=ranks_by_plane)
        for rank in ranks_by_plane[index]
    }
    candidates = [particle for _, particle in sorted(candidates_by_rank.items()) if particle]
    # Fragments and defocused shadows of a particle can produce masks centred on it. A central box
    # has half the particle's width, so the suppression depth is multiplied by 4 to compensate,
    # and by 2 more because overlapping centres are stronger evidence of a duplicate.
    central_foci = [particle.central_focus for particle in candidates]
    particles = [candidates[i] for i in suppress_non_maxima(central_foci, 8 * planes_per_px2)]

    area_px = max(height - 2 * settings.border_px, 0) * max(width - 2 * settings.border_px, 0)
    depth_um = max(settings.plane_count - 2, 0) * settings.step_um
    volume_m3 = area_px * settings.pixel_um**2 * depth_um * 1e-18
    return Detections(
        name, volume_m3, crops=[p.crop for p in particles], rows=[p.row for p in particles]
    )


@dataclass
class HologramShard(Shard):
    """One hologram. Reconstruction can take minutes, so each result is cached separately."""

    frame: Frame
    settings: ReconstructionSettings
    median_background: np.ndarray | None

    @override
    def compute_digest(self) -> str:
        digest = hashlib.sha256(f"{self.frame.name} {self.settings!r}".encode())
        if self.median_background is not None:
            digest.update(self.median_background.tobytes())
        try:
            digest.update(str(compute_content_hash(self.frame.read_pixels())).encode())
        except InputError as error:
            digest.update(str(error).encode())
        return digest.hexdigest()

    @override
    def load_particles(self) -> ParticleSet:
        try:
            hologram = _normalise_hologram(self.frame.read_pixels())
            if self.median_background is not None:
                if self.median_background.shape != hologram.shape:
                    raise InputError(
                        f"shape={hologram.shape} differs from the median background's "
                        f"{self.median_background.shape}"
                    )
                hologram /= self.median_background
            detections = _detect_particles(hologram, self.frame.name, self.settings)
        except InputError as error:
            detections = Detections(self.frame.name, error_message=str(error))
        info = SetInfo(kind="complex", features=PAPER_FEATURES)
        return convert_to_particles([detections], _COLUMN_DTYPES, info)


def iter_hologram_shards(
    holograms: FrameSource, settings: ReconstructionSettings
) -> Iterator[HologramShard]:
    """Return one shard per hologram, after computing the median background if it is requested."""
    frames, median_background = open_frames(holograms), None
    if settings.background == "median":
        frames = list(frames) if isinstance(frames, Iterator) else frames
        median_background = _compute_median_background(frames)
    return (HologramShard(frame, settings, median_background) for frame in frames)


def reconstruct(
    holograms: FrameSource,
    out: str | Path | None = None,
    *,
    wavelength_nm: float,
    pixel_um: float,
    z_min_mm: float,
    z_max_mm: float,
    step_um: float = _DEFAULTS["step_um"],
    threshold: float = _DEFAULTS["threshold"],
    min_edge: float = _DEFAULTS["min_edge"],
    min_size_um: float = _DEFAULTS["min_size_um"],
    band_px: int = _DEFAULTS["band_px"],
    border_px: int = _DEFAULTS["border_px"],
    background: Literal["smooth", "median"] = _DEFAULTS["background"],
    background_amplitude: float = _DEFAULTS["background_amplitude"],
) -> ParticleSet:
    """Detect, focus and measure the particles in in-line holograms.

    Each hologram is propagated to evenly spaced planes by the angular-spectrum method. Dark
    regions are linked across planes, and each particle is cropped from its sharpest plane.

    Parameters
    ----------
    holograms : str or Path or iterable of Frame
        An image, multi-page TIFF or video, or a directory of them.
    out : str or Path, optional
        The directory to stream the particle set to. By default, it stays in memory.
    wavelength_nm : float
        The laser's wavelength.
    pixel_um : float
        The side of a pixel, after any magnification.
    z_min_mm, z_max_mm : float
        The distances from the hologram plane to the nearest and farthest reconstructed planes.
    step_um : float, optional
        The distance between planes.
    threshold : float, optional
        Regions below this fraction of the background amplitude are detected.
    min_edge : float, optional
        The change in amplitude between adjacent pixels, as a fraction of the background, that a
        particle must reach. This excludes other particles' fringes, which are never in focus.
    min_size_um : float, optional
        The minimum major axis of a particle.
    band_px : int, optional
        The width of the background around the particle in each crop.
    border_px : int, optional
        Particles centred within this distance of an edge are excluded, as is that part of the
        sampled volume.
    background : {"smooth", "median"}, optional
        "smooth" divides each hologram by its estimated illumination. "median" also divides by
        the median of the first 15 holograms (at least 5), which removes static objects such
        as dirt.
    background_amplitude : float, optional
        The amplitude of the background in the crops.

    Returns
    -------
    ParticleSet
        `complex64` crops. The table has each particle's `frame`, position (`x_um`, `y_um`,
        `z_mm`), size and 32 features. `volumes` has one row per hologram, and `rejects` lists
        the holograms that couldn't be processed.

    Raises
    ------
    InputError
        If an argument is out of range, or no hologram is usable.

    Examples
    --------
    >>> import particlelab
    >>> import numpy as np
    >>> from PIL import Image
    >>> from particlelab.simulate.holograms import Cloud, simulate_hologram
    >>> optics = {"wavelength_nm": 355, "pixel_um": 3.1, "z_min_mm": 20, "z_max_mm": 24}
    >>> cloud = Cloud(**optics, side_px=256, particles_per_hologram=3, scratches_per_hologram=0)
    >>> hologram, truth = simulate_hologram(cloud, np.random.default_rng(0))
    >>> Image.fromarray(hologram).save("hologram.png")
    >>> particles = particlelab.reconstruct("hologram.png", **optics, min_size_um=20)
    >>> len(particles), len(truth)
    (2, 2)
    >>> particles.images[0].dtype
    dtype('complex64')
    """
    arguments = locals()
    settings = ReconstructionSettings.parse_values(
        {name: arguments[name] for name in ReconstructionSettings.model_fields}, "reconstruct"
    )
    shards = iter_hologram_shards(holograms, settings)
    return collect_particles(map_in_threads(HologramShard.load_particles, shards), "hologram", out)
