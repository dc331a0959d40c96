"""Read a labelled particle set that HOLOSuite saved as a MAT v7 or v7.3 file."""

import struct
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.core.particles.particle_set import ParticleSet, SetInfo, concat_particles
from particlelab.io.complex_crops import ComplexCrop, iter_crop_chunks, list_hdf5_datasets
from particlelab.io.listing import MAX_IN_MEMORY_BYTES, validate_unpacked_size

_CLASS_BY_LABEL = {
    "particle_round": "droplet",
    "water": "droplet",
    "particle_nubbly": "ice",
    "ice": "ice",
    "artifact": "artifact",
    "artefact": "artifact",
    **dict.fromkeys(("", "unsure", "unknown", "out_of_focus", "<undefined>")),
}
_LABEL_FIELDS = ("class", "cpType", "label")
_HEADER_BYTES = 128
_COMPRESSED_ELEMENT_TYPE = 15


def _compute_unpacked_bytes(path: Path) -> int:
    """Return the uncompressed size of a MAT file, without loading its variables."""
    import h5py

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return sum(dataset.nbytes for dataset in list_hdf5_datasets(file).values())
    total_bytes = 0
    with path.open("rb") as stream:
        tag_format = "<II" if stream.read(_HEADER_BYTES).endswith(b"IM") else ">II"
        while total_bytes <= MAX_IN_MEMORY_BYTES and len(tag := stream.read(8)) == 8:
            element_type, size_bytes = struct.unpack(tag_format, tag)
            end_offset = stream.tell() + size_bytes
            if element_type == _COMPRESSED_ELEMENT_TYPE:
                # The compressed data start with the tag of the uncompressed element.
                inner_tag = zlib.decompressobj().decompress(stream.read(min(size_bytes, 4096)), 8)
                size_bytes = struct.unpack(tag_format, inner_tag)[1]
            total_bytes += size_bytes
            stream.seek(end_offset)
    return total_bytes


def _get_fields(variable: Any) -> Mapping[str, Any]:
    """Return the fields of a MATLAB struct or object. Other variables have none."""
    if isinstance(properties := getattr(variable, "properties", None), dict):
        return properties
    names = getattr(getattr(variable, "dtype", None), "names", None)
    return {name: variable[name].flat[0] for name in names} if names and variable.size == 1 else {}


def _convert_to_strings(values: Any) -> list[str]:
    """Convert a cell array, padded character matrix, string array or categorical to strings."""
    cells = (np.ravel(cell).tolist() for cell in np.asarray(values, object).ravel(order="F"))
    return ["".join(str(part) for part in cell if not pd.isna(part)).strip() for cell in cells]


def _load_set_fields(path: Path) -> Mapping[str, Any]:
    import matio

    try:
        unpacked_bytes = _compute_unpacked_bytes(path)
        validate_unpacked_size(unpacked_bytes, path.stat().st_size, is_in_memory=True)
        with warnings.catch_warnings(action="ignore"):
            variables = matio.load_from_mat(path)
    except Exception as error:  # matio's exceptions have no common base class.
        raise InputError(f"{path} can't be read as a MAT file: {error}") from None
    sets = [fields for fields in map(_get_fields, variables.values()) if "prtclIm" in fields]
    if not sets and "prtclIm" in variables:
        return variables
    if len(sets) != 1:
        names = ", ".join(name for name in variables if not name.startswith("__")) or "none"
        raise InputError(
            f"{path} must contain one HOLOSuite set (a variable with the field prtclIm), but "
            f"contains {len(sets)}. Its variables are: {names}."
        )
    return sets[0]


def _map_label(label: str) -> str | None:
    return "ice" if label.lower().startswith("ice_") else _CLASS_BY_LABEL.get(label.lower(), label)


def read_holosuite(path: Path) -> ParticleSet:
    """Read the crops, labels and metrics of a HOLOSuite file.

    HOLOSuite's labels are mapped to droplet, ice and artifact, and preserved in `source_label`.
    """
    fields = _load_set_fields(path)
    images = np.asarray(fields["prtclIm"]).ravel(order="F")
    image_count = len(images)
    if images.dtype != object or image_count == 0:
        raise InputError(f"{path}: prtclIm must be a cell array of one or more images.")
    label_lists = (_convert_to_strings(fields[name]) for name in _LABEL_FIELDS if name in fields)
    labels = next(filter(any, label_lists), [""] * image_count)
    ids = _convert_to_strings(fields.get("prtclID", []))
    ids = ids if any(ids) else [f"{path.name}/{index}" for index in range(image_count)]
    metric_names = [name.lower() for name in _convert_to_strings(fields.get("metricnames", []))]
    metrics = np.asarray(
        fields.get("metricmat", []) if metric_names else np.empty((image_count, 0))
    )
    expected_shape = (image_count, len(metric_names))
    if not len(labels) == len(ids) == image_count or metrics.shape != expected_shape:
        raise InputError(
            f"{path} has {image_count} images, {len(labels)} labels, {len(ids)} ids, "
            f"{len(metric_names)} metricnames, and a metricmat of shape {metrics.shape}. "
            "These sizes must match."
        )
    table = pd.DataFrame(metrics.real, columns=metric_names, dtype=float)
    table = table.replace([np.inf, -np.inf], np.nan).loc[:, ~table.columns.duplicated()]
    if "majsiz" in table:
        table["size_um"] = table["majsiz"] * 1e6
    table["source_label"] = pd.Series(labels, dtype="str").replace("", None)

    features = tuple(name for name in PAPER_FEATURES if name in table)
    columns = list(table)
    rows = (dict(zip(columns, row, strict=True)) for row in table.itertuples(index=False))
    crops = map(
        ComplexCrop, ids, map(_map_label, labels), map(np.asarray, images), rows, strict=True
    )
    features_by = "source" if features else "particlelab"
    info = SetInfo(kind="complex", features=features, features_by=features_by)
    particles = concat_particles(list(iter_crop_chunks(crops, info)))
    return particles.assign_columns(source_label=particles.table["source_label"].astype("str"))
