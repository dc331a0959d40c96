"""Variable-size images in Arrow buffers, in memory or memory-mapped."""

from collections.abc import Iterator, Sequence
from typing import Any, Self, overload

import numpy as np
import pyarrow as pa

SCHEMA = pa.schema([("pixels", pa.large_binary()), ("height", pa.int32()), ("width", pa.int32())])
_DTYPE_BY_ITEM_BYTES = {1: np.uint8, 8: np.complex64}


class Crops:
    """A sequence of 2-D arrays, ``uint8`` or ``complex64``.

    An integer index returns one image. A slice, index array or boolean mask returns a `Crops`,
    without copying pixels.

    Examples
    --------
    >>> crops = Crops.pack_images([np.zeros((2, width), np.uint8) for width in (3, 4, 5)])
    >>> crops[-1].shape
    (2, 5)
    >>> crops[:2]
    <Crops: 2 uint8 images of 3 to 4 px>
    """

    def __init__(self, storage: pa.Table, rows: np.ndarray | None = None) -> None:
        self._storage = storage
        self._rows = np.arange(len(storage)) if rows is None else rows
        self._pixels = storage["pixels"]
        self._heights = storage["height"].to_numpy()
        self._widths = storage["width"].to_numpy()

    @classmethod
    def pack_images(cls, images: Sequence[np.ndarray]) -> Self:
        """Copy `images` into one buffer."""
        columns = {
            "pixels": [image.tobytes() for image in images],
            "height": [image.shape[0] for image in images],
            "width": [image.shape[1] for image in images],
        }
        return cls(pa.table(columns, schema=SCHEMA))

    @classmethod
    def concat_parts(cls, parts: Sequence[Crops]) -> Self:
        """Concatenate `parts` without copying pixels."""
        offsets = np.cumsum([0] + [len(part._storage) for part in parts[:-1]])
        rows = [part._rows + offset for part, offset in zip(parts, offsets, strict=True)]
        return cls(pa.concat_tables(part._storage for part in parts), np.concatenate(rows))

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        if len(self) == 0:
            return "<Crops: no images>"
        sides_px = np.maximum(self._heights[self._rows], self._widths[self._rows])
        return (
            f"<Crops: {len(self):,} {self[0].dtype} images of {sides_px.min()} to "
            f"{sides_px.max()} px>"
        )

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> Self: ...
    def __getitem__(self, index: int | slice | np.ndarray) -> np.ndarray | Self:
        row: Any = self._rows[index]
        if row.ndim:
            subset = object.__new__(type(self))
            subset.__dict__.update(self.__dict__, _rows=row)
            return subset
        row = int(row)
        pixels = self._pixels[row].as_buffer()
        height, width = int(self._heights[row]), int(self._widths[row])
        dtype = _DTYPE_BY_ITEM_BYTES[pixels.size // (height * width)]
        return np.frombuffer(pixels, dtype).reshape(height, width)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> tuple[type[Self], tuple[pa.Table]]:
        """Pickle only the selected images, not the whole shared buffer."""
        return type(self), (Crops.pack_images(list(self))._storage,)

    def convert_to_arrow(self) -> pa.Table:
        """Return a table of only the selected images, in order."""
        if np.array_equal(self._rows, np.arange(len(self._storage))):
            return self._storage
        # Table.take would first concatenate a memory-mapped file's chunks in memory.
        return Crops.pack_images(list(self))._storage
