"""Read EcoTaxa archives: tables of objects, with their images."""

import codecs
import posixpath
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from particlelab.core.errors import InputError
from particlelab.io.columns import infer_dtypes
from particlelab.io.images import Polarity
from particlelab.io.label_tables import create_missing_images_error
from particlelab.io.listing import Files
from particlelab.io.particle_files import FileEntry, ParticleFiles
from particlelab.io.tables import TEXT_SUFFIXES, read_table

STATUS_COLUMN = "object_annotation_status"
CATEGORY_COLUMN = "object_annotation_category"
IMAGE_COLUMN = "img_file_name"
VALIDATED = "validated"
_STATUSES = ("", "noid", "unclassified", "predicted", "dubious", VALIDATED)
_KEY_COLUMNS = ("object_id", STATUS_COLUMN, CATEGORY_COLUMN, IMAGE_COLUMN)


def is_ecotaxa_name(name: str) -> bool:
    """Return whether the file name matches ``ecotaxa*.tsv``, ignoring case."""
    return name[-4:].lower() == ".tsv" and posixpath.basename(name).lower().startswith("ecotaxa")


def _read_object_table(files: Files, name: str) -> pd.DataFrame:
    path = files.path / name
    try:
        content = files.read_bytes(name)
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None
    if path.suffix.lower() in TEXT_SUFFIXES and not content.startswith(codecs.BOM_UTF8):
        # The format specifies Latin-1 unless there is a byte-order mark.
        content = content.decode("latin-1").encode()
    table = read_table(path, _KEY_COLUMNS, content)
    table = table.rename(columns=str.lower).astype("str")
    if "object_id" not in table or not table.columns.is_unique:
        raise InputError(f"{path} must have unique column names, including object_id.")
    table = table.assign(**{column: "" for column in _KEY_COLUMNS if column not in table})
    table = table[table["object_id"] != "[t]"].fillna("")  # The optional row of type markers.
    for is_invalid, error_message in (
        (table["object_id"] == "", "has no object_id"),
        (
            ~table[STATUS_COLUMN].str.lower().isin(_STATUSES),
            f"has an {STATUS_COLUMN} that isn't one of {', '.join(filter(None, _STATUSES))}",
        ),
    ):
        if is_invalid.any():
            raise InputError(f"{path}, line {is_invalid.idxmax()} {error_message}.")
    return table.assign(_directory=posixpath.dirname(name))


def _create_entry(
    files: Files, row_index: int, object_id: str, directory: str, image_name: str, label: object
) -> FileEntry:
    image_name = image_name.replace("\\", "/")
    file_name = posixpath.normpath(posixpath.join(directory, image_name))
    reject_reason = ""
    if file_name.startswith(("/", "../")):
        reject_reason = f"its image '{image_name}' points outside the archive"
    elif not files.contains_file(file_name):
        reject_reason = f"its image '{image_name}' is missing"
    return FileEntry(
        object_id, file_name, label if isinstance(label, str) else None, row_index, reject_reason
    )


def open_ecotaxa_source(
    files: Files, table_names: Sequence[str], polarity: Polarity | None
) -> ParticleFiles:
    """Open the EcoTaxa tables `table_names` in `files` as one source.

    Each object is one particle, represented by its image of lowest rank. Only validated
    categories become labels.
    """
    table = pd.concat([_read_object_table(files, name) for name in table_names], ignore_index=True)
    path = Path(files.path, table_names[0])
    if table.empty:
        raise InputError(f"{path} has no rows.")
    is_validated = (table[STATUS_COLUMN].str.lower() == VALIDATED) & (table[CATEGORY_COLUMN] != "")
    table["_label"] = table[CATEGORY_COLUMN].where(is_validated)
    validated = table[is_validated].drop_duplicates(["object_id", "_label"]).set_index("object_id")
    if not validated.index.is_unique:
        conflicting_id = validated.index[validated.index.duplicated()][0]
        raise InputError(f"{files.path}: '{conflicting_id}' is validated under two categories.")
    ranks = pd.to_numeric(table.get("img_rank", pd.Series(0, table.index)), errors="coerce")
    table = table.loc[ranks.sort_values(kind="stable").index]
    table = table.drop_duplicates("object_id").sort_index()

    columns = [table[name].tolist() for name in ("object_id", "_directory", IMAGE_COLUMN)]
    labels = table["object_id"].map(validated["_label"]).tolist()
    entries = list(map(partial(_create_entry, files), table.index, *columns, labels, strict=True))
    if all(entry.reject_reason for entry in entries):
        raise create_missing_images_error(path, table[IMAGE_COLUMN].iloc[0])

    text_columns = (*_KEY_COLUMNS, *table.filter(regex="_(date|time)$"))
    source_columns = infer_dtypes(table.drop(columns=["_directory", "_label"]), path, text_columns)
    return ParticleFiles(files, partial(iter, entries), polarity, source_columns)
