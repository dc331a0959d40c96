"""Read holographic crops from NumPy and HDF5 files: complex arrays, or amplitude and phase."""

import io
import math
import posixpath
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import cv2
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
from particlelab.io.listing import compute_natural_sort_key, validate_unpacked_size
from particlelab.io.shards import PARTICLES_PER_SHARD

ARRAY_SUFFIXES = {".npy", ".npz", ".h5", ".hdf5"}
MAX_CROP_PIXELS = 4096**2
MAX_CROPS_PER_ARRAY = 20_000_000
_PIXELS_PER_BLOCK = 2**21
_NAME_ALIASES = {"amp": "amplitude", "labels": "label", "class": "label", "ids": "id"}


class ComplexCrop(NamedTuple):
    """An unvalidated holographic crop, with its values of the source's `columns`."""

    id: str
    label: str | None
    values: np.ndarray
    columns: Mapping[str, Any] = {}

    def compute_field(self) -> np.ndarray:
        """Return the values as `complex64`, or raise `InputError` if they are unusable.

        Non-finite pixels, such as those outside a mask, are filled with the median amplitude
        and mean phase of the finite region's boundary.
        """
        if self.values.ndim != 2 or self.values.size == 0 or self.values.dtype.kind not in "cf":
            raise InputError(
                "not a non-empty 2-D array of complex numbers "
                f"(shape {self.values.shape}, dtype {self.values.dtype})"
            )
        with np.errstate(over="ignore"):
            field = self.values.astype(np.complex64, order="C")
            is_finite = np.abs(field) < 1e15
        if not is_finite.any():
            raise InputError("no finite pixel values")
        if not is_finite.all():
            is_interior = cv2.erode(is_finite.view(np.uint8), None, borderValue=0).view(bool)
            boundary = field[is_finite & ~is_interior]
            field[~is_finite] = np.median(np.abs(boundary)) * np.exp(1j * np.angle(boundary.sum()))
        return field


def _convert_to_particles(crops: Iterable[ComplexCrop], info: SetInfo) -> ParticleSet:
    fields, rows, rejects = [], [], []
    source_columns: dict[str, Any] = {}
    for crop in crops:
        source_columns |= crop.columns
        try:
            fields.append(crop.compute_field())
        except InputError as error:
            rejects.append((crop.id, str(error)))
        else:
            size_px, area_px = measure_size(fields[-1])
            row = {"id": crop.id, "label": crop.label, "size_px": size_px, "area_px": area_px}
            rows.append({**crop.columns, **row})
    column_names = list(dict.fromkeys(["id", "label", "size_px", "area_px", *source_columns]))
    table = pd.DataFrame(rows, columns=column_names).astype({"size_px": float, "area_px": int})
    return create_particle_set(fields, table, info, rejects=create_reject_table(rejects))


def iter_crop_chunks(crops: Iterable[ComplexCrop], info: SetInfo) -> Iterator[ParticleSet]:
    """Yield a particle set for each shard of `crops`. Unusable crops become rejects."""
    for chunk in batched(crops, PARTICLES_PER_SHARD, strict=False):
        yield _convert_to_particles(chunk, info)


def list_hdf5_datasets(file: Any) -> dict[str, Any]:
    """Return the datasets of an open HDF5 file by path, rejecting external and virtual ones."""
    import h5py

    items = {}
    file.visititems(lambda path, item: items.update({path: item}))
    datasets = {path: item for path, item in items.items() if isinstance(item, h5py.Dataset)}
    if any(dataset.external or dataset.is_virtual for dataset in datasets.values()):
        raise InputError("contains datasets that are stored in other files")
    return datasets


@contextmanager
def _open_arrays(source: bytes | Path) -> Iterator[Mapping[str, Any]]:
    """Yield the file's arrays by name, lazily loaded if the format allows it."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    size_bytes = len(source) if isinstance(source, bytes) else source.stat().st_size
    with io.BytesIO(source[:8]) if isinstance(source, bytes) else source.open("rb") as header:
        magic = header.read(6)
    try:
        if magic == b"\x93NUMPY":
            yield {"": np.load(file, mmap_mode="r" if isinstance(file, Path) else None)}
        elif magic.startswith(b"PK"):
            with np.load(file) as archive:
                unpacked_bytes = sum(member.file_size for member in archive.zip.infolist())
                validate_unpacked_size(unpacked_bytes, size_bytes, is_in_memory=True)
                yield dict(archive)
        else:
            import h5py

            with h5py.File(file) as hdf5_file:
                datasets = list_hdf5_datasets(hdf5_file)
                validate_unpacked_size(sum(item.nbytes for item in datasets.values()), size_bytes)
                yield datasets
    except InputError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        reason = "contains pickled objects, which can run code" if "pickle" in str(error) else error
        raise InputError(f"can't be read as arrays ({reason})") from None


def _count_channels(array: Any, phase: Any) -> int:
    """Return 2 if `array` stores amplitude and phase along a channel axis, and otherwise 1."""
    return 2 if phase is None and array.dtype.kind != "c" else 1


def _iter_fields(array: Any, phase: Any) -> Iterator[np.ndarray]:
    """Yield each crop of a complex array, an amplitude array and `phase`, or two channels."""
    channel_count = _count_channels(array, phase)
    crop_shape = array.shape[-3:] if channel_count == 2 else array.shape[-2:]
    if math.prod(crop_shape) > MAX_CROP_PIXELS * channel_count or len(array) > MAX_CROPS_PER_ARRAY:
        raise InputError(
            f"an array of shape {array.shape} exceeds the limit of {MAX_CROP_PIXELS:,} pixels "
            f"per crop or {MAX_CROPS_PER_ARRAY:,} crops"
        )
    block_size = max(_PIXELS_PER_BLOCK // max(math.prod(crop_shape), 1), 1)
    is_single_crop = array.ndim == len(crop_shape)
    blocks = (slice(start, start + block_size) for start in range(0, len(array), block_size))
    for block in [...] if is_single_crop else blocks:
        values, phase_rad = array[block], None if phase is None else phase[block]
        if channel_count == 2:
            values, phase_rad = np.moveaxis(values, -3 if crop_shape[0] == 2 else -1, 0)
        if phase_rad is not None:
            if (np.abs(phase_rad) > 4 * np.pi).mean() > 0.5:
                raise InputError("the phase isn't in radians")
            with np.errstate(invalid="ignore"):
                values = values * np.exp(1j * phase_rad.astype(np.float32))
        yield from [values] if is_single_crop else values


def _is_crop_array(array: Any) -> bool:
    if array.dtype.kind == "c":
        return array.ndim in (2, 3)
    return array.dtype.kind == "f" and array.ndim in (3, 4) and 2 in array.shape[-3::2]


def _read_column(array: Any) -> list[Any]:
    values = np.atleast_1d(array[()]).tolist()
    return [v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in values]


def _iter_group_crops(
    file_name: str, group: str, arrays: Mapping[str, Any]
) -> Iterator[ComplexCrop]:
    """Yield the crops in one HDF5 group. The arrays of a NumPy file are in the group ``""``."""
    by_name = {_NAME_ALIASES.get(key.lower(), key.lower()): array for key, array in arrays.items()}
    if {"amplitude", "phase"} <= set(by_name):
        amplitude, phase = by_name["amplitude"], by_name["phase"]
        if amplitude.shape != phase.shape or phase.ndim not in (2, 3):
            raise InputError(
                f"amplitude {amplitude.shape} and phase {phase.shape} must have the same "
                "2-D or 3-D shape"
            )
        stacks = {"": (amplitude, phase)}
    else:
        keys = sorted(arrays, key=compute_natural_sort_key)
        stacks = {key: (arrays[key], None) for key in keys if _is_crop_array(arrays[key])}
    is_only_stack = len(stacks) == 1
    for key, (array, phase) in stacks.items():
        is_single_crop = array.ndim == (3 if _count_channels(array, phase) == 2 else 2)
        crop_count = 1 if is_single_crop else len(array)
        columns = {
            name: _read_column(values)
            for name, values in (by_name if is_only_stack else {}).items()
            if values.ndim <= 1 and values.size == crop_count and values.dtype.kind in "biufOSU"
        }
        if "label" in by_name and "label" not in columns:
            raise InputError("'label' must have one value per crop of a single array")
        array_name = key if group or not is_only_stack else ""
        path = "/".join(filter(None, [file_name, group, array_name]))
        # A top-level group with one amplitude and phase pair names a particle, not a class.
        is_class_group = bool(key) or "/" in group or not is_single_crop
        group_label = group.partition("/")[0] if is_class_group else ""
        for index, values in enumerate(_iter_fields(array, phase)):
            row = {name: cells[index] for name, cells in columns.items()}
            label = str(row.pop("label", group_label)).strip() or None
            particle_id = str(row.pop("id", path if is_single_crop else f"{path}/{index}"))
            yield ComplexCrop(particle_id, label, values, row)


def iter_complex_crops(source: bytes | Path, file_name: str) -> Iterator[ComplexCrop]:
    """Yield the crops of one file.

    Parameters
    ----------
    source : bytes or Path
        The file's content or path.
    file_name : str
        The prefix of the crops' ids, unless the file has an ``id`` array.

    Yields
    ------
    ComplexCrop
        With its value from each array that has one value per crop, such as ``label``.
    """
    with _open_arrays(source) as arrays:
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, array in arrays.items():
            if getattr(array, "shape", None) is not None:
                groups[posixpath.dirname(path)][posixpath.basename(path)] = array
        crops = (
            crop
            for group, group_arrays in groups.items()
            for crop in _iter_group_crops(file_name, group, group_arrays)
        )
        if (first_crop := next(crops, None)) is None:
            raise InputError("contains no complex arrays, and no amplitude and phase")
        yield first_crop
        yield from crops
