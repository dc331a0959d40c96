"""Simulate in-line holograms, with the ground truth of their particles."""

from typing import Any

import cv2
import numpy as np
from pydantic import Field

from particlelab.core.particles.mask import fit_ellipse
from particlelab.imaging.propagation import Propagator
from particlelab.imaging.reconstruct import Optics
from particlelab.simulate.cloud_particles import (
    SILHOUETTE_SAMPLERS,
    Polygons,
    rasterise_polygons,
    sample_interior_transmission,
)

SIZE_RANGE_UM = (25, 600)
_MARGIN_PX = 64
"""The field extends this far beyond the sensor, so that fringes don't wrap around onto it."""
_MIN_EDGE_DISTANCE_PX = 16
_DEPTH_MARGIN_MM = 0.5


class Cloud(Optics):
    """The settings of a simulated holographic instrument, and of the cloud that it samples.

    Attributes
    ----------
    side_px : int
        The height and width of a hologram.
    particles_per_hologram, scratches_per_hologram : float
        Poisson means. Scratches are on the instrument's window.
    ice_share : float
        The expected fraction of particles that are ice.
    ice_median_um : float
        The median major axis of ice crystals.
    noise : float
        The standard deviation of sensor noise and laser speckle, relative to the beam intensity.
    distortion : float
        The relative radial stretch of a particle in a corner of the hologram.
    """

    side_px: int = Field(512, ge=128, le=4096)
    particles_per_hologram: float = Field(12, ge=0, le=1000)
    ice_share: float = Field(0.2, ge=0, le=1)
    ice_median_um: float = Field(70, gt=25)
    noise: float = Field(0.05, ge=0, le=1)
    scratches_per_hologram: float = Field(1.5, ge=0, le=100)
    distortion: float = Field(0.1, ge=0, lt=1)


def _sample_size_um(is_ice: bool, cloud: Cloud, rng: np.random.Generator) -> float:
    """Sample a shifted log-normal size within `SIZE_RANGE_UM`, by rejection."""
    min_size_um, max_size_um = SIZE_RANGE_UM
    if is_ice:
        median_excess_um, sigma = cloud.ice_median_um - min_size_um, 0.9
    else:
        is_drizzle = rng.random() < 0.03
        median_excess_um, sigma = (50 if is_drizzle else 9), 0.65
    while True:
        size_um = min_size_um + rng.lognormal(np.log(median_excess_um), sigma)
        if size_um <= max_size_um:
            return size_um


def _scale_polygons(polygons: Polygons, size_px: float) -> Polygons:
    """Centre `polygons` on their centroid, and scale them to a major axis of `size_px`."""
    raster_scale = 30 / max(np.abs(polygon).max() for polygon in polygons)
    polygons = [polygon * raster_scale for polygon in polygons]
    ellipse = fit_ellipse(rasterise_polygons(polygons, 64) > 0.5)
    centroid = complex(ellipse.x_px, ellipse.y_px) - (31.5 + 31.5j)
    return [(polygon - centroid) * size_px / ellipse.major_px for polygon in polygons]


def _sample_particle(cloud: Cloud, rng: np.random.Generator) -> tuple[dict[str, Any], np.ndarray]:
    """Sample a particle's ground truth, and its transmission around its integer pixel position."""
    is_ice = rng.random() < cloud.ice_share
    size_um = _sample_size_um(is_ice, cloud, rng)
    # Only large crystals are dendrites or aggregates, and only small ones are nearly round.
    habits = ["plate", "column", "irregular"]
    habits += ["dendrite", "aggregate"] if size_um > 90 else ["nearly_round"]
    habit = str(rng.choice(habits)) if is_ice else "droplet"
    silhouette = SILHOUETTE_SAMPLERS[habit](rng)
    rotation = np.exp(2j * np.pi * rng.random())
    position_px = complex(
        *rng.uniform(_MIN_EDGE_DISTANCE_PX, cloud.side_px - _MIN_EDGE_DISTANCE_PX, 2)
    )

    # The offset from the optical axis, with a magnitude of 1 in the corners.
    radial = (position_px / cloud.side_px - (0.5 + 0.5j)) * np.sqrt(2)
    polygons = [p * rotation for p in _scale_polygons(silhouette, size_um / cloud.pixel_um)]
    polygons = [p + cloud.distortion * radial * (p * np.conj(radial)).real for p in polygons]
    side_px = 2 * int(max(np.abs(polygon).max() for polygon in polygons) + 3)
    subpixel_offset = complex(position_px.real % 1, position_px.imag % 1)
    coverage = rasterise_polygons([polygon + subpixel_offset for polygon in polygons], side_px)
    truth = {
        "label": "ice" if is_ice else "droplet",
        "habit": habit,
        "x_um": position_px.real * cloud.pixel_um,
        "y_um": position_px.imag * cloud.pixel_um,
        "z_mm": rng.uniform(cloud.z_min_mm + _DEPTH_MARGIN_MM, cloud.z_max_mm - _DEPTH_MARGIN_MM),
        "size_um": size_um,
    }
    return truth, 1 - coverage + coverage * sample_interior_transmission(habit, side_px, rng)


def _sample_window_transmission(cloud: Cloud, side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Sample the complex transmission of the instrument's scratched window."""
    scratches = np.zeros((side_px, side_px), np.uint8)
    for _ in range(rng.poisson(cloud.scratches_per_hologram)):
        headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.5, rng.integers(2, 7)))
        start = complex(*rng.uniform(0, side_px, 2))
        path = start + np.cumsum(rng.uniform(3, 8) * np.exp(1j * headings))
        points = np.column_stack([path.real, path.imag]).astype(np.int32)
        value, thickness_px = int(rng.uniform(130, 255)), int(rng.integers(2, 6))
        cv2.polylines(scratches, [points], False, value, thickness_px)
    depth = cv2.GaussianBlur(scratches / np.float32(255), (0, 0), 1.2)
    depth *= 1 + 1.2 * cv2.GaussianBlur(rng.standard_normal(depth.shape, np.float32), (0, 0), 1.5)
    return (1 - 0.6 * depth) * (np.cos(1.2 * depth) + 1j * np.sin(1.2 * depth))


def _apply_transmission(field: np.ndarray, transmission: np.ndarray, x_px: int, y_px: int) -> None:
    """Multiply `field` in-place by `transmission`, centred at the position and wrapping around."""
    radius_px = len(transmission) // 2
    rows, columns = (
        np.arange(centre - radius_px, centre + radius_px) % len(field) for centre in (y_px, x_px)
    )
    field[np.ix_(rows, columns)] *= transmission


def simulate_hologram(
    cloud: Cloud, rng: np.random.Generator
) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """Simulate one hologram, by propagating a plane wave through each particle in turn.

    Returns
    -------
    hologram : ndarray of uint8, of shape (cloud.side_px, cloud.side_px)
    truth : list of dict
        Each particle's `label`, `habit`, `x_um`, `y_um`, `z_mm` and `size_um`.
    """
    particle_count = rng.poisson(cloud.particles_per_hologram)
    particles = [_sample_particle(cloud, rng) for _ in range(particle_count)]
    side_px = cv2.getOptimalDFTSize(cloud.side_px + 2 * _MARGIN_PX)
    propagate = Propagator((side_px, side_px), cloud.pixel_um, cloud.wavelength_nm / 1000)

    # The window lies just inside the depth range, so its scratches are reconstructed too.
    z_mm = cloud.z_max_mm - _DEPTH_MARGIN_MM
    field = _sample_window_transmission(cloud, side_px, rng).astype(np.complex64)
    for truth, transmission in sorted(particles, key=lambda particle: -particle[0]["z_mm"]):
        field = propagate(field, (z_mm - truth["z_mm"]) * 1000)
        z_mm = truth["z_mm"]
        x_px, y_px = (int(truth[axis] / cloud.pixel_um) + _MARGIN_PX for axis in ("x_um", "y_um"))
        _apply_transmission(field, transmission, x_px, y_px)
    sensor = slice(_MARGIN_PX, _MARGIN_PX + cloud.side_px)
    intensity = np.abs(propagate(field, z_mm * 1000)[sensor, sensor]) ** 2

    coordinates = np.linspace(-1, 1, cloud.side_px, dtype=np.float32)
    y_offsets, x_offsets = (coordinates - rng.normal(0, 0.2) for _ in range(2))
    beam_profile = np.exp(-0.2 * np.add.outer(y_offsets**2, x_offsets**2))
    sensor_noise, speckle = rng.standard_normal((2, *intensity.shape), np.float32)
    speckle = cv2.GaussianBlur(speckle, (0, 0), 2.5)
    noise = cloud.noise * (0.5 * sensor_noise + speckle / speckle.std())
    hologram = np.clip(np.rint(100 * beam_profile * (intensity + noise)), 0, 255).astype(np.uint8)
    return hologram, [truth for truth, _ in particles]
