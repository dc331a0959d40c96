"""Detect, read and measure particles with NumPy, Pillow and scikit-image."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.filters import sobel
from skimage.measure import label, regionprops, regionprops_table

_PROPERTIES = (
    *("area", "axis_major_length", "axis_minor_length", "orientation"),
    *("intensity_min", "intensity_max", "intensity_mean", "intensity_std"),
)


def segment_frame(frame: np.ndarray, background: np.ndarray) -> list[tuple]:
    """Divide by a known `background`, and return each region's crop, centroid and length."""
    corrected = frame / background
    regions = regionprops(label(corrected <= 185 / 255))
    return [(corrected[r.slice], r.centroid, r.axis_major_length) for r in regions if r.area >= 750]


def reconstruct_hologram(hologram: np.ndarray, optics: Mapping[str, float]) -> int:
    """Count the connected components of the thresholded planes, with no focusing or measuring."""
    wavelength_um = optics["wavelength_nm"] / 1000
    fy, fx = (np.fft.fftfreq(side_px, optics["pixel_um"]) for side_px in hologram.shape)
    cosines = np.sqrt(1 - wavelength_um**2 * np.add.outer(fy**2, fx**2))
    spectrum = np.fft.fft2(hologram / hologram.mean())
    masks = [
        np.abs(np.fft.ifft2(spectrum * np.exp(-2j * np.pi * z_um / wavelength_um * cosines))) < 0.5
        for z_um in np.arange(optics["z_min_mm"] * 1000, optics["z_max_mm"] * 1000 + 1, 100)
    ]
    return len(ndimage.find_objects(ndimage.label(np.array(masks))[0]))


def _compute_mask(image: np.ndarray) -> np.ndarray:
    return (image < 255 - 0.2 * (255 - image.min())).view(np.uint8)


def compute_features(image: np.ndarray) -> dict[str, np.ndarray]:
    """Return the shape of the particle's mask, and statistics of its intensity and gradient."""
    return regionprops_table(_compute_mask(image), np.dstack([image, sobel(image)]), _PROPERTIES)


def read_images(directory: Path) -> list[tuple]:
    """Return the class, pixels and particle length of each file in the class subdirectories."""
    images = ((path, np.asarray(Image.open(path).convert("L"))) for path in directory.glob("*/*"))
    return [
        (path.parent.name, image, [r.axis_major_length for r in regionprops(_compute_mask(image))])
        for path, image in images
    ]
