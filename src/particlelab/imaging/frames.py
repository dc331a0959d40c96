"""Read raw frames or holograms, in order, from image files, multi-page TIFFs and video."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageSequence

from particlelab.core.errors import InputError
from particlelab.core.files import require_path
from particlelab.io.images import IMAGE_SUFFIXES, MAX_IMAGE_PIXELS, convert_to_greyscale, open_image
from particlelab.io.listing import compute_natural_sort_key, walk_directory

VIDEO_SUFFIXES = {".avi", ".mkv", ".mov", ".mp4"}
MIN_SIDE_PX = 32


@dataclass(frozen=True)
class Frame:
    """A named frame. Decoding is deferred to `read_pixels`, so that a worker thread can do it."""

    name: str
    decode: Callable[[], np.ndarray]

    def read_pixels(self) -> np.ndarray:
        """Decode the frame to a 2-D array at its original bit depth.

        Raises
        ------
        InputError
            If the frame is unreadable, isn't 2-D, is too small, or has non-finite values.
        """
        pixels = self.decode()
        if pixels.ndim != 2 or min(pixels.shape) < MIN_SIDE_PX:
            raise InputError(
                f"shape={pixels.shape}; expected a 2-D image with sides >= {MIN_SIDE_PX} px"
            )
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise InputError("contains NaN or infinite values")
        return pixels

    @classmethod
    def wrap_pixels(cls, name: str, pixels: np.ndarray) -> Frame:
        """Create a frame from an array that is already in memory."""
        return cls(name, lambda: pixels)

    @classmethod
    def create_unreadable(cls, name: str, error_message: str) -> Frame:
        """Create a frame whose `read_pixels` raises `InputError` with `error_message`."""

        def raise_error() -> np.ndarray:
            raise InputError(error_message)

        return cls(name, raise_error)


def _decode_file(path: Path) -> np.ndarray:
    with open_image(path) as image:
        image.draft("L", None)  # Decode only the luma channel of a colour JPEG.
        return convert_to_greyscale(image)


def _iter_tiff_pages(path: Path, name: str) -> Iterator[Frame]:
    page_name = name
    try:
        with open_image(path) as image:
            is_multi_page = getattr(image, "is_animated", False)
            page: Image.Image
            for index, page in enumerate(ImageSequence.Iterator(image)):
                page_name = f"{name}#{index}" if is_multi_page else name
                yield Frame.wrap_pixels(page_name, convert_to_greyscale(page))
                # An error while seeking belongs to the next page.
                page_name = f"{name}#{index + 1}"
    except InputError as error:
        yield Frame.create_unreadable(page_name, str(error))


def _iter_video_frames(path: Path, name: str) -> Iterator[Frame]:
    video = cv2.VideoCapture(str(path.resolve()))
    try:
        pixel_count = video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixel_count > MAX_IMAGE_PIXELS:
            yield Frame.create_unreadable(
                name, f"{pixel_count:,.0f} pixels exceed the limit of {MAX_IMAGE_PIXELS:,} pixels"
            )
            return
        frame_count = 0
        while (bgr_pixels := video.read()[1]) is not None:
            decode = partial(cv2.cvtColor, bgr_pixels, cv2.COLOR_BGR2GRAY)
            yield Frame(f"{name}#{frame_count}", decode)
            frame_count += 1
        if frame_count == 0:
            yield Frame.create_unreadable(name, "not a readable video")
        elif frame_count < (expected_count := int(video.get(cv2.CAP_PROP_FRAME_COUNT))):
            yield Frame.create_unreadable(
                f"{name}#{frame_count}",
                f"the video ends after {frame_count} of {expected_count} frames",
            )
    finally:
        video.release()


class FrameFiles:
    """A reusable iterable of the frames in a file, or in a directory tree in natural sort order."""

    def __init__(self, source: str | Path) -> None:
        path = require_path(source)
        self._directory = path if path.is_dir() else path.parent
        suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
        names = walk_directory(path) if path.is_dir() else [path.name]
        self._names = sorted(
            (name for name in names if Path(name).suffix.lower() in suffixes),
            key=compute_natural_sort_key,
        )
        if not self._names:
            raise InputError(f"{path} contains no images or video ({', '.join(sorted(suffixes))}).")

    def __iter__(self) -> Iterator[Frame]:
        for name in self._names:
            path = self._directory / name
            if path.suffix.lower() in VIDEO_SUFFIXES:
                yield from _iter_video_frames(path, name)
            elif path.suffix.lower() in (".tif", ".tiff"):
                yield from _iter_tiff_pages(path, name)
            else:
                yield Frame(name, partial(_decode_file, path))


FrameSource = str | Path | Iterable[Frame]


def open_frames(source: FrameSource) -> Iterable[Frame]:
    """Return the frames at the path `source`, or `source` itself if it is already frames."""
    return FrameFiles(source) if isinstance(source, str | Path) else source
