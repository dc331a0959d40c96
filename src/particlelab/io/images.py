"""Decode images of any bit depth and polarity, and normalise them to canonical 8-bit crops."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from particlelab.core.errors import InputError
from particlelab.core.particles.mask import extract_border

Polarity = Literal["dark", "light"]
"""The particle's intensity: `dark` on a light background, or `light` on a dark one."""

IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp"}
MAX_IMAGE_PIXELS = 80_000_000
_PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
_MIN_BACKGROUND_BORDER_FRACTION = 0.9
_JPEG_END_MARKER = b"\xff\xd9"
_BIT_DEPTH_BY_MODE = {
    "1": "1-bit",
    "L": "8-bit grey",
    "P": "palette",
    "I": "16-bit or more",
    "F": "float",
}

# MAX_IMAGE_PIXELS is below Pillow's limit, and exceeding it gives an error that names the file.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def open_image(source: bytes | Path) -> Iterator[Image.Image]:
    """Open an image, converting each decoding error to an `InputError` with a reject reason."""
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_PILLOW_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"larger than the limit of {MAX_IMAGE_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError("empty file" if source == b"" else "not a readable image") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"damaged image ({error})") from None


def convert_to_greyscale(image: Image.Image) -> np.ndarray:
    """Return one unscaled channel: `uint8`, or `float32` for more than 8 bits per pixel."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image).astype(np.float32)
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def scale_to_uint8(values: np.ndarray, is_float_image: bool) -> np.ndarray:
    """Scale an image to `uint8` by the smallest full scale that fits: 1, 255, 4095 or 65535.

    Parameters
    ----------
    values : ndarray of shape (height, width), uint8 or float32
        Non-finite values become the background level.
    is_float_image : bool
        Whether the source stored floats, which may overshoot the full scale after resampling.
    """
    if values.dtype == np.uint8:
        return values
    is_finite = np.isfinite(values)
    if not is_finite.any():
        raise InputError("no finite pixel values")
    if not is_finite.all():
        border = extract_border(values)
        border = border[np.isfinite(border)]
        background = np.median(border) if border.size else values[is_finite].max()
        values = np.where(is_finite, values, background)
    min_value, max_value = float(values.min()), float(values.max())
    upper_limits = (2, 300, 4095, 65535) if is_float_image else (1, 255, 4095, 65535)
    for full_scale, upper_limit in zip((1, 255, 4095, 65535), upper_limits, strict=True):
        if -0.2 * full_scale <= min_value and max_value <= upper_limit:
            return np.rint(np.clip(values * (255 / full_scale), 0, 255)).astype(np.uint8)
    raise InputError(
        f"pixel values from {min_value:g} to {max_value:g} fit no scale from 0 to 65535"
    )


def compute_light_border_fraction(image: np.ndarray) -> float:
    """Return the fraction of border pixels that are above the midpoint of the image's range."""
    min_value, max_value, _, _ = cv2.minMaxLoc(image)
    if min_value == max_value:
        return float(max_value > 127)
    border = extract_border(image)
    return np.count_nonzero(border > (min_value + max_value) / 2) / border.size


def _decode_jpeg(content: bytes) -> np.ndarray:
    """Decode with OpenCV, which is faster than Pillow and gives the same pixels."""
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError("damaged image")
    first_channel, *other_channels = cv2.split(pixels)
    if all(channel.tobytes() == first_channel.tobytes() for channel in other_channels):
        return np.asarray(first_channel)
    return convert_to_greyscale(Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)))


def decode_greyscale(content: bytes, polarity: Polarity | None = None) -> tuple[np.ndarray, str]:
    """Decode an image file to 8-bit greyscale, without changing its polarity.

    Parameters
    ----------
    content : bytes
    polarity : {"dark", "light"}, optional
        Determines the background level of transparent pixels. By default it is inferred.

    Returns
    -------
    image : ndarray of shape (height, width), uint8
    bit_depth : str
        A description of the file's pixel format, such as ``"8-bit grey"``.
    """
    with open_image(content) as image:
        bit_depth = _BIT_DEPTH_BY_MODE.get(image.mode.partition(";")[0], f"8-bit {image.mode}")
        if image.format == "JPEG" and image.mode != "CMYK" and content.endswith(_JPEG_END_MARKER):
            return _decode_jpeg(content), bit_depth
        if not image.has_transparency_data or image.mode.startswith("I"):
            values = convert_to_greyscale(image)
            return scale_to_uint8(values, is_float_image=image.mode == "F"), bit_depth
        rgba = image.convert("RGBA")
        values, opacity = convert_to_greyscale(rgba), np.asarray(rgba.getchannel("A")) / 255
    if polarity is None:
        polarity = "light" if (values[opacity > 0] >= 250).all() else "dark"
    background = 0 if polarity == "light" else 255
    return np.rint(values * opacity + background * (1 - opacity)).astype(np.uint8), bit_depth


def detect_polarity(image: np.ndarray) -> Polarity | None:
    """Infer the polarity from the image's border, or return None if the border is ambiguous."""
    light_fraction = compute_light_border_fraction(image)
    if max(light_fraction, 1 - light_fraction) < _MIN_BACKGROUND_BORDER_FRACTION:
        return None
    return "dark" if light_fraction > 0.5 else "light"


def normalise_crop(image: np.ndarray, polarity: Polarity) -> np.ndarray:
    """Convert a `uint8` image to dark on light, and trim blank margins to one pixel."""
    contrast = image if polarity == "light" else cv2.bitwise_not(image)
    left, top, width, height = cv2.boundingRect(contrast)
    if width == 0:
        return np.full((1, 1), 255, np.uint8)
    return cv2.bitwise_not(
        contrast[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    )


def render_crop(crop: np.ndarray) -> np.ndarray:
    """Render a canonical crop as a `uint8` image for display. Complex crops show amplitude."""
    if crop.dtype == np.uint8:
        return crop
    amplitude = np.abs(crop)
    gain = 200 / (extract_border(amplitude).mean() or 1)
    return np.asarray(amplitude * gain).clip(0, 255).astype(np.uint8)
