"""Read particles from NumPy arrays in memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.particles.mask import measure_size
from particlelab.core.particles.particle_set import (
    ParticleSet,
    SetInfo,
    create_particle_set,
    create_reject_table,
)
from particlelab.io.complex_crops import ComplexCrop, iter_crop_chunks
from particlelab.io.greyscale_crops import estimate_default_polarity, extract_crop
from particlelab.io.images import Polarity, scale_to_uint8
from particlelab.io.shards import PARTICLES_PER_SHARD

type ArrayInput = np.ndarray | list[np.ndarray] | tuple[np.ndarray, ...]
"""A sequence of 2-D arrays, or a stack of shape (particle_count, height, width)."""

_REAL_DTYPE_KINDS = "biuf"
_COLOUR_CHANNEL_COUNTS = (3, 4)


def _validate_stack(stack: np.ndarray) -> None:
    if stack.ndim != 3:
        raise InputError(
            f"source is an array of shape {stack.shape}. Pass a stack of shape (particle_count, "
            "height, width), or a list of 2-D arrays, such as [image] for one particle."
        )
    if stack.dtype.kind != "c" and stack.shape[-1] in _COLOUR_CHANNEL_COUNTS:
        raise InputError(
            f"source is an array of shape {stack.shape}, which could be one colour image. Convert "
            f"it to greyscale or, for a stack of images {stack.shape[-1]} pixels wide, pass "
            "list(source)."
        )


def _validate_sequence(arrays: Sequence[object]) -> None:
    first_index_by_kind: dict[str, int] = {}
    for index, array in enumerate(arrays):
        if not isinstance(array, np.ndarray):
            raise InputError(
                f"source[{index}] has type {type(array).__name__}. A list or tuple must contain "
                "only NumPy arrays."
            )
        kind = "real" if array.dtype.kind in _REAL_DTYPE_KINDS else array.dtype.kind
        first_index_by_kind.setdefault(kind, index)
    if "real" in first_index_by_kind and "c" in first_index_by_kind:
        raise InputError(
            f"source[{first_index_by_kind['real']}] is real and source[{first_index_by_kind['c']}] "
            "is complex. Read greyscale images and holographic crops separately."
        )


def _convert_to_uint8(array: np.ndarray) -> np.ndarray:
    """Scale a real array like an image file with the same pixels."""
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in _REAL_DTYPE_KINDS:
        raise InputError(
            f"not a non-empty 2-D array of real numbers (shape {array.shape}, dtype {array.dtype})"
        )
    # Images of any other depth are decoded to float32, so the rounding is the same.
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(array, np.uint8 if array.dtype == np.uint8 else np.float32)
    return scale_to_uint8(values, is_float_image=array.dtype.kind == "f")


def _convert_to_particles(
    indexed_arrays: Iterable[tuple[int, np.ndarray]],
    polarity: Polarity | None,
    default_polarity: Polarity | None,
) -> ParticleSet:
    crops, rows, rejects = [], [], []
    for index, array in indexed_arrays:
        try:
            crop, _ = extract_crop(_convert_to_uint8(array), polarity, default_polarity)
        except InputError as error:
            rejects.append((str(index), str(error)))
        else:
            crops.append(crop)
            rows.append((str(index), *measure_size(crop)))
    table = pd.DataFrame(rows, columns=["id", "size_px", "area_px"])
    table = table.astype({"size_px": float, "area_px": int})
    info = SetInfo(kind="grey")
    return create_particle_set(crops, table, info, rejects=create_reject_table(rejects))


def iter_array_chunks(arrays: ArrayInput, polarity: Polarity | None) -> Iterator[ParticleSet]:
    """Yield unlabelled particle sets, in which each array's id is its index as text.

    Real arrays are processed like image files, and complex arrays like holographic crops.
    Unusable arrays become rejects.

    Raises
    ------
    InputError
        If `arrays` is empty, isn't an `ArrayInput`, or mixes real and complex arrays.
    """
    if isinstance(arrays, np.ndarray):
        _validate_stack(arrays)
    else:
        _validate_sequence(arrays)
    if len(arrays) == 0:
        raise InputError("source contains no arrays.")
    if any(array.dtype.kind == "c" for array in arrays):
        crops = (ComplexCrop(str(i), None, np.asarray(array)) for i, array in enumerate(arrays))
        yield from iter_crop_chunks(crops, SetInfo(kind="complex"))
    else:
        default_polarity = polarity or estimate_default_polarity(arrays, _convert_to_uint8)
        for chunk in batched(enumerate(arrays), PARTICLES_PER_SHARD, strict=False):
            yield _convert_to_particles(chunk, polarity, default_polarity)
