"""Drawing primitives for simulated plankton. Points are complex numbers, ``x + 1j * y``."""

import cv2
import numpy as np

_SUBPIXEL_BITS = 4
_SEGMENTS_PER_PATH = 12


class Canvas:
    """An opacity image that applies one random bend, scaling and rotation to every shape.

    The body's long axis spans x = -1 to 1. Opacity ranges from 0 (transparent) to 1 (opaque),
    and later shapes overwrite earlier ones.

    Parameters
    ----------
    length_px : float
        The length of the body's long axis, before foreshortening.
    rng : numpy.random.Generator
        The source of the transform, and of random variation in the shapes.
    """

    def __init__(self, length_px: float, rng: np.random.Generator) -> None:
        self.rng = rng
        self._px_per_unit = length_px / 2
        self._image = np.zeros((int(length_px * 2) + 16,) * 2, np.uint8)
        self._curvature = rng.normal(0, 0.12)
        self._x_scale = rng.uniform(0.7, 1)
        self._y_scale = rng.choice([-1, 1]) * rng.uniform(0.8, 1.15)
        self._rotation = np.exp(2j * np.pi * rng.random())

    def _transform_points(self, points: np.ndarray) -> np.ndarray:
        """Convert body coordinates to OpenCV's fixed-point pixel coordinates."""
        x, y = np.real(points), np.imag(points)
        deformed = x * self._x_scale + 1j * self._y_scale * (y + self._curvature * x**2)
        points_px = deformed * self._rotation * self._px_per_unit + len(self._image) * (0.5 + 0.5j)
        coordinates = np.column_stack([points_px.real, points_px.imag])
        return np.rint(coordinates * 2**_SUBPIXEL_BITS).astype(np.int32)

    def fill_polygon(self, polygon: np.ndarray, opacity: float) -> None:
        """Draw a filled polygon."""
        vertices = self._transform_points(polygon)
        cv2.fillPoly(self._image, [vertices], int(255 * opacity), cv2.LINE_AA, _SUBPIXEL_BITS)

    def draw_polyline(self, points: np.ndarray, width: float, opacity: float) -> None:
        """Draw an open polyline. `width` is in body coordinates, with a minimum of 2 px."""
        thickness_px = max(round(width * self._px_per_unit), 2)
        vertices, value = self._transform_points(points), int(255 * opacity)
        cv2.polylines(
            self._image, [vertices], False, value, thickness_px, cv2.LINE_AA, _SUBPIXEL_BITS
        )

    def draw_translucent_body(self, polygon: np.ndarray) -> None:
        """Draw a gelatinous body: a faint interior, and an edge that refraction darkens."""
        self.fill_polygon(polygon, self.rng.uniform(0.08, 0.3))
        self.draw_polyline(np.append(polygon, polygon[0]), 0.055, self.rng.uniform(0.55, 0.8))

    def sample_path(
        self, start: complex, heading_rad: float, length: float, heading_std_rad: float
    ) -> np.ndarray:
        """Sample the points of a tentacle, leg or antenna, without drawing it.

        The heading is a random walk whose steps have the standard deviation `heading_std_rad`.
        """
        headings = heading_rad + np.cumsum(self.rng.normal(0, heading_std_rad, _SEGMENTS_PER_PATH))
        return start + np.append(0, np.cumsum(np.exp(1j * headings))) * length / _SEGMENTS_PER_PATH

    def extract_opacity(self) -> np.ndarray:
        """Return the `float32` opacity, cropped to the shapes with a margin for blurring."""
        left, top, width, height = cv2.boundingRect(self._image)
        return np.pad(self._image[top : top + height, left : left + width], 5) / np.float32(255)


def create_ellipse(centre: complex, half_length: float, half_width: float) -> np.ndarray:
    """Return the vertices of an axis-aligned ellipse."""
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return centre + half_length * np.cos(angles) + 1j * half_width * np.sin(angles)


def create_tube(centreline: np.ndarray, half_widths: list[float]) -> np.ndarray:
    """Return the polygon around `centreline`, interpolating evenly spaced `half_widths`."""
    tangents = np.gradient(centreline)
    distances = np.interp(
        np.linspace(0, 1, len(centreline)), np.linspace(0, 1, len(half_widths)), half_widths
    )
    offsets = 1j * tangents / np.abs(tangents) * distances
    return np.concatenate([centreline + offsets, (centreline - offsets)[::-1]])


def create_line(start: complex, end: complex) -> np.ndarray:
    """Return evenly spaced points from `start` to `end`, so that the line can be bent."""
    return np.linspace(complex(start), complex(end), 24)
