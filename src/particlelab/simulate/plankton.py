"""Simulated shadowgraph images of IchthyNet's eleven groups, each in two or three forms."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from particlelab.simulate.canvas import Canvas, create_ellipse, create_line, create_tube


def _draw_appendicularian(canvas: Canvas, form: str) -> None:
    centreline = create_line(-0.7, 1)
    amplitude, wavenumber = canvas.rng.uniform(0.05, 0.25), canvas.rng.uniform(2, 4)
    centreline = centreline + 1j * amplitude * np.sin((centreline.real + 0.7) * wavenumber)
    if form == "in_house":
        canvas.fill_polygon(create_ellipse(-0.3, 0.75, 0.6), canvas.rng.uniform(0.1, 0.2))
    canvas.fill_polygon(create_tube(centreline, [0.07, 0.1, 0.09, 0.03]), 0.65)
    canvas.fill_polygon(create_ellipse(-0.78 + 0.08j, 0.2, 0.17), 0.95)


def _draw_chaetognath(canvas: Canvas, form: str) -> None:
    width = 0.085 if form == "stout" else 0.055
    half_widths = [0.7 * width, width, width, width, 0.2 * width]
    canvas.fill_polygon(create_tube(create_line(-1, 1), half_widths), 0.7)
    canvas.draw_polyline(create_line(-0.85, 0.5), 0.4 * width, 0.45)
    canvas.fill_polygon(create_ellipse(-0.95, 0.08, 0.9 * width), 0.9)


def _draw_copepod(canvas: Canvas, form: str) -> None:
    antenna_angle_rad = 1.5 if form == "antennae_out" else 0.55
    for side in (-1, 1):
        heading = side * (antenna_angle_rad + canvas.rng.normal(0, 0.15))
        canvas.draw_polyline(canvas.sample_path(-0.7, heading, 1.1, 0.06), 0.04, 0.7)
    canvas.draw_polyline(create_line(0.3, 0.95), 0.12, 0.85)
    canvas.fill_polygon(create_ellipse(-0.2, 0.6, canvas.rng.uniform(0.22, 0.32)), 0.95)


def _draw_ctenophore(canvas: Canvas, form: str) -> None:
    length, width = (1.0, 0.55) if form == "lobate" else (0.7, 0.6)
    canvas.draw_translucent_body(create_ellipse(0, length, width))
    for width_fraction in (0.35, 0.7):
        canvas.draw_polyline(create_ellipse(0, length, width * width_fraction), 0.04, 0.6)
    for side in (-1, 1):
        if form == "lobate":
            canvas.draw_translucent_body(create_ellipse(0.6 + 0.3j * side, 0.45, 0.25))
        elif form == "cydippid_tentacles":
            tentacle = canvas.sample_path(0.1 + 0.2j * side, 0.6 * side, 1.4, 0.25)
            canvas.draw_polyline(tentacle, 0.03, 0.65)


def _draw_diatom(canvas: Canvas, form: str) -> None:
    width = 0.085 if form == "tube" else 0.06
    canvas.draw_polyline(create_line(-1, 1), width, 0.7)
    for x in np.linspace(-1, 1, canvas.rng.integers(6, 14)):
        canvas.fill_polygon(create_ellipse(x, 0.04, width * (0.6 if form == "tube" else 1.1)), 0.95)


def _draw_hydromedusa(canvas: Canvas, form: str) -> None:
    if form == "from_above":
        canvas.draw_translucent_body(create_ellipse(0, 0.7, 0.65))
        starts = create_ellipse(0, 0.7, 0.65)[:: canvas.rng.choice([2, 4, 8])]
        headings = np.angle(starts)
        canvas.draw_polyline(create_line(-0.7, 0.7), 0.03, 0.55)
        canvas.fill_polygon(create_ellipse(0, 0.15, 0.15), 0.8)
    else:
        angles = np.linspace(np.pi / 2, 3 * np.pi / 2, 20)
        canvas.draw_translucent_body(0.15 + np.cos(angles) + 0.65j * np.sin(angles))
        canvas.draw_polyline(create_line(-0.85, 0.1), 0.12, 0.75)
        starts = 0.15 + 1j * np.linspace(-0.62, 0.62, canvas.rng.integers(2, 7))
        headings = starts.imag / 2
    for start, heading in zip(starts, headings, strict=True):
        tentacle = canvas.sample_path(start, heading, canvas.rng.uniform(0.2, 0.8), 0.2)
        canvas.draw_polyline(tentacle, 0.03, 0.6)


def _draw_invertebrate_larva(canvas: Canvas, form: str) -> None:
    if form == "pluteus":
        for heading in np.linspace(-0.6, 0.6, canvas.rng.choice([4, 6])):
            arm = canvas.sample_path(-0.6, heading, canvas.rng.uniform(1.1, 1.6), 0.02)
            canvas.draw_polyline(arm, 0.08, 0.8)
        canvas.fill_polygon(np.array([-1, -0.1 + 0.4j, -0.1 - 0.4j]), 0.9)
    else:
        body = create_ellipse(0, 0.75, 0.55)
        lobe_count = canvas.rng.integers(4, 7)
        canvas.fill_polygon(body * (1 + 0.2 * np.cos(lobe_count * np.angle(body))), 0.6)
        canvas.fill_polygon(create_ellipse(0.1, 0.25, 0.2), 0.9)


def _draw_shrimp(canvas: Canvas, form: str) -> None:
    centreline = create_line(-0.8, 0.9)
    curvature = 0.7 if form == "flexed" else 0.15
    centreline = centreline + 1j * curvature * np.maximum(centreline.real, 0) ** 2
    for x in np.linspace(-0.55, 0.2, 6):
        canvas.draw_polyline(canvas.sample_path(x, 1.8, 0.38, 0.12), 0.025, 0.65)
    for side in (-1, 1):
        canvas.draw_polyline(canvas.sample_path(-0.8, np.pi + 0.3 * side, 0.55, 0.08), 0.02, 0.65)
        canvas.fill_polygon(create_ellipse(-0.78 + 0.11j * side, 0.06, 0.06), 1)
    canvas.fill_polygon(create_tube(centreline, [0.1, 0.19, 0.15, 0.11, 0.05, 0.13]), 0.9)


def _draw_siphonophore(canvas: Canvas, form: str) -> None:
    if form == "calycophoran":
        canvas.draw_translucent_body(create_tube(create_line(-1, 0.5), [0.02, 0.24, 0.32, 0.28]))
        canvas.draw_polyline(create_line(-0.3 + 0.1j, 0.5 + 0.1j), 0.07, 0.8)
        stem = canvas.sample_path(0.5 + 0.1j, 0, canvas.rng.uniform(0.2, 0.9), 0.2)
    else:
        for index, x in enumerate(np.linspace(-0.85, -0.1, 4)):
            canvas.draw_translucent_body(create_ellipse(x + 0.13j * (-1) ** index, 0.2, 0.17))
        stem = canvas.sample_path(-0.1, 0, 1.2, 0.25)
    canvas.draw_polyline(stem, 0.04, 0.75)
    for zooid_centre in stem[::2]:
        canvas.fill_polygon(create_ellipse(zooid_centre, 0.05, 0.05), 0.85)


def _draw_marine_snow(canvas: Canvas, form: str) -> None:
    path = canvas.sample_path(-0.6, 0, 1.9, 0.25 if form == "stringy" else 0.9)
    radius = 0.11 if form == "stringy" else 0.19
    for point in np.repeat(path, 3):
        centre = point + complex(*canvas.rng.normal(0, 0.6 * radius, 2))
        semi_axes = canvas.rng.uniform(0.5, 1.2, 2) * radius
        canvas.fill_polygon(create_ellipse(centre, *semi_axes), canvas.rng.uniform(0.45, 0.95))


def _draw_veliger(canvas: Canvas, form: str) -> None:
    if form == "lobes_out":
        for side in (-1, 1):
            canvas.draw_translucent_body(create_ellipse(-0.45 + 0.45j * side, 0.4, 0.38))
    canvas.fill_polygon(create_tube(create_line(-0.45, 0.95), [0.3, 0.55, 0.55, 0.38, 0.08]), 0.97)


class Group(NamedTuple):
    """A plankton group: its drawing function, the forms that it accepts, and its size."""

    draw: Callable[[Canvas, str], None]
    forms: tuple[str, ...]
    median_length_px: float


GROUPS = {
    "APP": Group(_draw_appendicularian, ("free", "in_house"), 125),
    "CHA": Group(_draw_chaetognath, ("slender", "stout"), 190),
    "COP": Group(_draw_copepod, ("antennae_out", "antennae_folded"), 85),
    "CTE": Group(_draw_ctenophore, ("cydippid", "cydippid_tentacles", "lobate"), 95),
    "DIA": Group(_draw_diatom, ("beaded", "tube"), 165),
    "HYD": Group(_draw_hydromedusa, ("from_above", "from_the_side"), 100),
    "INV": Group(_draw_invertebrate_larva, ("pluteus", "lobed"), 72),
    "SHR": Group(_draw_shrimp, ("stretched", "flexed"), 120),
    "SIP": Group(_draw_siphonophore, ("calycophoran", "physonect"), 140),
    "SNO": Group(_draw_marine_snow, ("clumped", "stringy"), 100),
    "VEL": Group(_draw_veliger, ("lobes_out", "withdrawn"), 66),
}


def draw_animal(group: str, size_scale: float, rng: np.random.Generator) -> tuple[str, np.ndarray]:
    """Draw one member of `group`, with a random form, size, orientation and defocus.

    Parameters
    ----------
    group : str
        A key of `GROUPS`.
    size_scale : float
        A multiplier of the group's median length.
    rng : numpy.random.Generator

    Returns
    -------
    form : str
    transmission : ndarray of float32
        The fraction of light transmitted at each pixel.
    """
    draw, forms, median_length_px = GROUPS[group]
    form = forms[rng.integers(len(forms))]
    canvas = Canvas(min(median_length_px * size_scale * rng.lognormal(0, 0.28), 450), rng)
    draw(canvas, form)
    opacity = canvas.extract_opacity() * np.float32(rng.uniform(0.75, 1))
    texture = cv2.GaussianBlur(rng.standard_normal(opacity.shape, np.float32), (0, 0), 1.5)
    opacity *= 1 + 0.5 * texture
    return form, 1 - np.clip(cv2.GaussianBlur(opacity, (0, 0), rng.uniform(0.6, 1.5)), 0, 1)
