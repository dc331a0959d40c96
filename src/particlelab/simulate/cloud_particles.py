"""The silhouettes and complex transmission of simulated droplets and ice crystals."""

from collections.abc import Callable

import cv2
import numpy as np

Polygons = list[np.ndarray]
"""Polygons at an arbitrary scale, with complex vertices ``x + 1j * y``."""

_OVERSAMPLING = 4


def _create_regular_polygon(vertex_count: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.arange(vertex_count) / vertex_count)


def _create_rectangle(start: complex, end: complex, width: float) -> np.ndarray:
    offset = 0.5j * width * (end - start) / abs(end - start)
    return np.array([start + offset, end + offset, end - offset, start - offset])


def _sample_perturbed_circle(rng: np.random.Generator, roughness: float) -> np.ndarray:
    """Sample a unit circle whose log-radius is a sum of random harmonics."""
    circle = _create_regular_polygon(48)
    harmonics = sum(
        rng.normal() * (circle**k * np.exp(6.3j * rng.random())).real / k for k in range(2, 8)
    )
    return circle * np.exp(roughness * harmonics)


def _apply_random_tilt(polygons: Polygons, rng: np.random.Generator, min_scale: float) -> Polygons:
    """Rotate `polygons`, then foreshorten them along y by a factor in [`min_scale`, 1)."""
    rotation, y_scale = np.exp(6.3j * rng.random()), rng.uniform(min_scale, 1)
    return [(p * rotation).real + 1j * y_scale * (p * rotation).imag for p in polygons]


def _sample_plate(rng: np.random.Generator) -> Polygons:
    return _apply_random_tilt([_create_regular_polygon(6) * rng.uniform(0.93, 1.07, 6)], rng, 0.4)


def _sample_column(rng: np.random.Generator) -> Polygons:
    return [_create_rectangle(-1, 1, 2 / rng.uniform(1.2, 4))]


def _sample_dendrite(rng: np.random.Generator) -> Polygons:
    width, branch_length = rng.uniform(0.16, 0.26), rng.uniform(0.2, 0.4)
    arm = [_create_rectangle(0, 1, width)]
    for start in (0.45, 0.7):
        for direction in np.exp([1j * np.pi / 3, -1j * np.pi / 3]):
            arm.append(_create_rectangle(start, start + branch_length * direction, 0.7 * width))
    hexagon = _create_regular_polygon(6)
    arms = [polygon * rotation for rotation in hexagon for polygon in arm]
    return _apply_random_tilt([0.35 * hexagon, *arms], rng, 0.6)


def _sample_irregular_crystal(rng: np.random.Generator) -> Polygons:
    return [_sample_perturbed_circle(rng, rng.uniform(0.25, 0.5))]


def _sample_aggregate(rng: np.random.Generator) -> Polygons:
    polygons, centre = [], 0j
    for _ in range(rng.integers(3, 7)):
        sample_crystal = (_sample_plate, _sample_column, _sample_irregular_crystal)[rng.integers(3)]
        (crystal,) = sample_crystal(rng)
        polygon = crystal * np.exp(6.3j * rng.random()) * rng.uniform(0.7, 1.2) + centre
        polygons.append(polygon)
        # Centre the next crystal near a vertex of this one, so that they overlap.
        centre += 0.8 * (polygon[rng.integers(len(polygon))] - centre)
    return polygons


def _sample_nearly_round_crystal(rng: np.random.Generator) -> Polygons:
    return [_sample_perturbed_circle(rng, rng.uniform(0.04, 0.14))]


def _sample_droplet(rng: np.random.Generator) -> Polygons:
    return [_create_regular_polygon(64)]


SILHOUETTE_SAMPLERS: dict[str, Callable[[np.random.Generator], Polygons]] = {
    "plate": _sample_plate,
    "column": _sample_column,
    "dendrite": _sample_dendrite,
    "irregular": _sample_irregular_crystal,
    "aggregate": _sample_aggregate,
    "nearly_round": _sample_nearly_round_crystal,
    "droplet": _sample_droplet,
}
"""The sampler of each habit. The keys are stored in the `source_label` column."""


def rasterise_polygons(polygons: Polygons, side_px: int) -> np.ndarray:
    """Return the fraction of each pixel that `polygons` cover.

    Vertices are in pixels from the centre of the result, of shape ``(side_px, side_px)``.
    """
    oversampled = np.zeros((side_px * _OVERSAMPLING,) * 2, np.uint8)
    for polygon in polygons:
        points = (polygon + side_px * (0.5 + 0.5j)) * _OVERSAMPLING - (0.5 + 0.5j)
        vertices = np.rint(np.column_stack([points.real, points.imag]) * 16).astype(np.int32)
        cv2.fillPoly(oversampled, [vertices], 255, shift=4)
    coverage = cv2.resize(oversampled, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return np.asarray(coverage) / np.float32(255)


def sample_interior_transmission(habit: str, side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Sample the `complex64` transmission inside a silhouette, of shape ``(side_px, side_px)``.

    A droplet is opaque, as it refracts light out of the camera's aperture. The flat faces of ice
    transmit some light, with a phase delay that depends on their thickness.
    """
    if habit == "droplet":
        return np.zeros((side_px, side_px), np.complex64)
    amplitude = rng.uniform(0, 0.35 if habit in ("plate", "column") else 0.2)
    phase = cv2.resize(
        rng.normal(0, 1.2, (3, 3)), (side_px, side_px), interpolation=cv2.INTER_CUBIC
    )
    return (amplitude * np.exp(1j * (phase + rng.uniform(0, 2 * np.pi)))).astype(np.complex64)
