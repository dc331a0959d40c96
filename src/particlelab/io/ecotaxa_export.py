"""Write predictions and their images as an archive that EcoTaxa can import."""

import re
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.models.predictions import (
    GIVEN_LABEL_COLUMN,
    PROBABILITY_PREFIX,
    REVIEW_COLUMN,
    SEEN_COLUMN,
)
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.io.ecotaxa import CATEGORY_COLUMN, IMAGE_COLUMN, STATUS_COLUMN, VALIDATED
from particlelab.io.images import render_crop
from particlelab.io.tables import encode_csv

IMAGE_BYTES_COLUMN = "_picture"
"""The column of the predictions that contains each particle's encoded image."""
_MAX_VALUE_CHARACTERS = 250
_MAX_FREE_TEXT_COLUMNS = 20
_COLUMN_PREFIXES = ("object_", "sample_", "acq_", "process_")
_STANDARD_COLUMN = re.compile(r"object_(id|date|time|link|lat|lon|depth_m(in|ax)|annotation_.*)")
_OUTPUT_COLUMNS = {"label", "confidence", "size_px", "size_um", "area_px", "novelty"}
_SUFFIX_BY_MAGIC = {b"\xff\xd8": "jpg", b"\x89P": "png"}


def add_image_bytes(particles: ParticleSet, original_files: Mapping[str, bytes]) -> ParticleSet:
    """Add `IMAGE_BYTES_COLUMN`: the original file if it is JPEG or PNG, else the crop as PNG."""
    encoded_images = [
        original_files[particle_id]
        if original_files.get(particle_id, b"")[:2] in _SUFFIX_BY_MAGIC
        else cv2.imencode(".png", render_crop(crop))[1].tobytes()
        for particle_id, crop in zip(particles.table["id"], particles.images, strict=True)
    ]
    return particles.assign_columns(**{IMAGE_BYTES_COLUMN: pd.Series(encoded_images, dtype=object)})


def _create_annotations(table: pd.DataFrame) -> pd.DataFrame:
    """Mark labels as predicted, but preserve validations, which an import would overwrite."""
    annotations = table.filter(regex="^object_annotation_").astype("str")
    annotations = annotations.drop(columns=annotations.filter(regex="hierarchy|parent"))
    statuses = annotations.get(STATUS_COLUMN, pd.Series("", table.index))
    is_validated = statuses.str.lower() == VALIDATED
    annotations = annotations.where(is_validated)
    categories = annotations.get(CATEGORY_COLUMN, table["label"])
    annotations[CATEGORY_COLUMN] = categories.where(is_validated, table["label"])
    annotations[STATUS_COLUMN] = np.where(is_validated, VALIDATED, "predicted")
    return annotations


def _convert_to_ecotaxa_rows(table: pd.DataFrame, image_names: list[str]) -> pd.DataFrame:
    if (is_too_long := table["id"].str.len() > _MAX_VALUE_CHARACTERS).any():
        raise InputError(
            f"The id '{table['id'][is_too_long].iloc[0]}' exceeds EcoTaxa's limit of "
            f"{_MAX_VALUE_CHARACTERS} characters."
        )
    columns = {IMAGE_COLUMN: image_names, "object_id": table["id"], **_create_annotations(table)}
    for name in table.columns.drop(
        ["id", IMAGE_BYTES_COLUMN, SEEN_COLUMN, REVIEW_COLUMN], errors="ignore"
    ):
        if name.startswith(_COLUMN_PREFIXES):
            columns.setdefault(name, table[name])
        elif name in _OUTPUT_COLUMNS:
            columns[f"object_particlelab_{name}"] = table[name]
        elif not name.startswith((PROBABILITY_PREFIX, "img_")) and not (
            name == GIVEN_LABEL_COLUMN and STATUS_COLUMN in table
        ):
            identifier = re.sub(r"\W+", "_", name.lower())
            # EcoTaxa would validate a column such as `date` or `lat` against its standard format.
            is_standard = _STANDARD_COLUMN.fullmatch(f"object_{identifier}")
            prefix = "object_given_" if is_standard else "object_"
            columns.setdefault(prefix + identifier, table[name])
    rows = pd.DataFrame(columns)
    rows = rows.drop(columns=rows.filter(regex="^object_annotation_.*(hierarchy|parent)"))
    for prefix in _COLUMN_PREFIXES:
        if f"{prefix}id" not in rows and any(name.startswith(prefix) for name in rows):
            rows[f"{prefix}id"] = rows.get("sample_id", "particlelab")
    text_columns = rows.columns.difference(rows.select_dtypes("number").columns, sort=False)
    free_text_columns = [
        name
        for name in text_columns
        if name.startswith("object_") and not _STANDARD_COLUMN.fullmatch(name)
    ]
    for name in text_columns:
        cells = rows[name].astype("str").str.replace(r"[\t\r\n]", " ", regex=True)
        # Reserve one character for the apostrophe that escapes a formula. Ids aren't truncated.
        max_length = _MAX_VALUE_CHARACTERS if name == "object_id" else _MAX_VALUE_CHARACTERS - 1
        rows[name] = cells.str.slice(stop=max_length)
    return rows.drop(columns=free_text_columns[_MAX_FREE_TEXT_COLUMNS:])


def _encode_header(rows: pd.DataFrame) -> bytes:
    numeric_columns = rows.select_dtypes("number").columns
    type_markers = ["[f]" if name in numeric_columns else "[t]" for name in rows]
    header = "".join("\t".join(cells) + "\n" for cells in (rows.columns, type_markers))
    return header.encode("utf-8-sig")  # Without a byte-order mark, EcoTaxa assumes Latin-1.


def write_ecotaxa(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """Write chunks of predictions, each with an `IMAGE_BYTES_COLUMN`, as a zip archive."""
    row_count = 0
    with zipfile.ZipFile(path, "w") as archive, tempfile.TemporaryFile(dir=path.parent) as tsv_file:
        for table in filter(len, chunks):
            image_names = []
            for index, content in enumerate(table[IMAGE_BYTES_COLUMN], row_count):
                suffix = _SUFFIX_BY_MAGIC[content[:2]]
                image_names.append(f"images/{index // 1000}/{index}.{suffix}")
                archive.writestr(zipfile.ZipInfo(image_names[-1]), content)
            rows = _convert_to_ecotaxa_rows(table, image_names)
            if row_count == 0:
                tsv_file.write(_encode_header(rows))
            tsv_file.write(encode_csv(rows, delimiter="\t", include_header=False))
            row_count += len(table)
        if row_count == 0:
            raise InputError("There are no particles to export.")
        member = zipfile.ZipInfo("ecotaxa_particlelab.tsv")
        member.compress_type = zipfile.ZIP_DEFLATED
        tsv_file.seek(0)
        with archive.open(member, "w", force_zip64=True) as member_file:
            member_file.writelines(tsv_file)
