"""Simulate line-scan shadowgraph frames, with the ground truth of their animals."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from pydantic import Field, field_validator

from particlelab.core.errors import create_unknown_name_error
from particlelab.core.settings import Settings
from particlelab.imaging.frames import Frame
from particlelab.simulate.plankton import GROUPS, draw_animal

PIXEL_UM = 59.5
DEPTH_OF_FIELD_CM = 50.0


class Site(Settings):
    """The settings of a simulated sampling site and its tows.

    Attributes
    ----------
    seed : int
    frames_per_tow : tuple of int
        The number of frames in each tow.
    side_px : int
        The height and width of a frame.
    animals_per_frame : float
        A Poisson mean.
    absent : tuple of str
        The keys of `GROUPS` to exclude.
    size_scale : float
        A multiplier of every animal's length.
    turbidity : float
        Scales the debris density, the background variation and the sensor noise.
    min_area_px : int
        Passed to `segment`.
    """

    seed: int = Field(ge=0)
    frames_per_tow: tuple[int, ...] = Field(min_length=1)
    side_px: int = Field(2048, ge=256, le=4096)
    animals_per_frame: float = Field(12, ge=0, le=1000)
    absent: tuple[str, ...] = ()
    size_scale: float = Field(1, gt=0, le=4)
    turbidity: float = Field(1, ge=0, le=5)
    min_area_px: int = Field(750, ge=1)

    @field_validator("absent")
    @classmethod
    def _validate_group_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in set(names) - set(GROUPS):
            raise create_unknown_name_error("group", name, GROUPS)
        return names


@dataclass(frozen=True)
class Animal:
    """A simulated animal. `left` and `top` locate its `transmission` in the tow's whole strip."""

    group: str
    form: str
    left: int
    top: int
    transmission: np.ndarray


class Tow:
    """A line-scan strip of uniformly distributed animals, which may overlap or cross seams.

    Parameters
    ----------
    site : Site
    index : int
        The tow's index in `site.frames_per_tow`.

    Attributes
    ----------
    name : str
    frame_count : int
    animals : list of Animal
        The ground truth.
    """

    def __init__(self, site: Site, index: int) -> None:
        self.name = f"tow-{index + 1}"
        self.frame_count = site.frames_per_tow[index]
        self._site, self._seed = site, [site.seed, index]
        rng = np.random.default_rng(self._seed)
        groups = [group for group in GROUPS if group not in site.absent]
        group_probabilities = rng.dirichlet(np.full(len(groups), 8.0))
        animal_count = rng.poisson(site.animals_per_frame * self.frame_count)
        self.animals = []
        for group in rng.choice(groups, animal_count, p=group_probabilities):
            form, transmission = draw_animal(group, site.size_scale, rng)
            transmission = transmission[: site.side_px, : site.side_px]
            top = rng.integers(self.frame_count * site.side_px - transmission.shape[0] + 1)
            left = rng.integers(site.side_px - transmission.shape[1] + 1)
            self.animals.append(Animal(str(group), form, int(left), int(top), transmission))

        # Each column is one sensor element, whose gain combines vignetting, dirt and sensitivity.
        x = np.linspace(-1, 1, site.side_px)
        has_dirt = rng.random(site.side_px) < 0.006
        optical_depth = np.where(has_dirt, rng.uniform(0.5, 2.5, site.side_px), 0.0)
        dirt_transmission = np.exp(-cv2.GaussianBlur(optical_depth[None], (0, 0), 2)[0])
        gain = 225 * (1 - 0.4 * x**2) * dirt_transmission * rng.normal(1, 0.015, site.side_px)
        self._column_gain = gain.astype(np.float32)

    def render_frame(self, index: int) -> np.ndarray:
        """Render frame `index` as `uint8`. The result is independent of the rendering order."""
        side_px, turbidity = self._site.side_px, self._site.turbidity
        shape = (side_px, side_px)
        rng = np.random.default_rng([*self._seed, index + 1])
        debris = np.zeros(shape, np.uint8)
        for _ in range(rng.poisson(turbidity * side_px**2 / 4000)):
            centre = rng.integers(side_px, size=2)
            radii = np.minimum(rng.lognormal(0.7, 0.5, 2), 10)
            ellipse = (centre.tolist(), (2 * radii).tolist(), rng.uniform(0, 180))
            cv2.ellipse(debris, ellipse, int(rng.uniform(40, 190)), cv2.FILLED)
        intensity = 1 - cv2.GaussianBlur(debris, (5, 5), 1) / np.float32(255)
        coarse_noise = rng.standard_normal((side_px // 16, side_px // 16), np.float32)
        intensity *= cv2.resize(1 + 0.025 * turbidity * coarse_noise, shape)
        for animal in self.animals:
            top, (height, width) = animal.top - index * side_px, animal.transmission.shape
            if -height < top < side_px:
                visible = animal.transmission[max(-top, 0) : side_px - top]
                intensity[max(top, 0) : top + height, animal.left : animal.left + width] *= visible
        intensity *= self._column_gain
        intensity += (1.5 + 2 * turbidity) * rng.standard_normal(shape, np.float32)
        return np.clip(intensity, 0, 255).astype(np.uint8)

    def list_frames(self) -> list[Frame]:
        """List the tow's frames, each of which is rendered when it is read."""
        return [
            Frame(f"{self.name}/{index}", partial(self.render_frame, index))
            for index in range(self.frame_count)
        ]
