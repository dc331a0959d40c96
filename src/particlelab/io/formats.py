"""Detect the format of an input, and open it with the matching reader."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.models.predictions import SEEN_COLUMN
from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.core.particles.particle_set import ParticleSet, SetInfo
from particlelab.core.particles.store import is_particle_set, stream_particles
from particlelab.io.complex_crops import ARRAY_SUFFIXES, iter_complex_crops, iter_crop_chunks
from particlelab.io.ecotaxa import IMAGE_COLUMN, STATUS_COLUMN, is_ecotaxa_name, open_ecotaxa_source
from particlelab.io.feature_tables import parse_feature_table
from particlelab.io.holosuite import read_holosuite
from particlelab.io.images import IMAGE_SUFFIXES
from particlelab.io.label_tables import (
    FILE_COLUMNS,
    LABEL_COLUMNS,
    find_column,
    open_label_table_source,
)
from particlelab.io.listing import DirectoryFiles, Files, ZipFiles
from particlelab.io.options import ReadOptions
from particlelab.io.particle_files import (
    FileEntry,
    ParticleFiles,
    convert_name_to_id,
    get_suffix,
    is_particle_name,
    iter_class_directory_entries,
)
from particlelab.io.predictions import has_prediction_header
from particlelab.io.shards import PARTICLES_PER_SHARD, ChunkedSource, Source
from particlelab.io.tables import TABLE_SUFFIXES, read_table

_MAX_CANDIDATE_TABLES = 20
_HEADER_BYTES = 16384


def _infer_file_column(table: pd.DataFrame, files: Files) -> str | None:
    """Return the first text column whose first value names an existing particle file."""
    for column in table.select_dtypes("str"):
        file_name = str(table[column].iloc[0]).replace("\\", "/")
        if is_particle_name(file_name) and files.contains_file(file_name):
            return str(column)
    return None


def _open_table(path: Path, options: ReadOptions) -> Source:
    files = DirectoryFiles(path.parent)
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES).lower()
    # Check the raw bytes first: an EcoTaxa table may be Latin-1, which `read_table` rejects.
    is_ecotaxa = b"object_id" in header and IMAGE_COLUMN.encode() in header
    if is_ecotaxa or STATUS_COLUMN in (table := read_table(path, options.column_names)):
        return open_ecotaxa_source(files, [path.name], options.polarity)
    if options.features is None and not set(PAPER_FEATURES) <= set(table):
        file_column = find_column(table, options.file_column, FILE_COLUMNS, "file", path)
        if file_column := file_column or _infer_file_column(table, files):
            return open_label_table_source(
                table,
                files,
                path.name,
                file_column=file_column,
                label_column=options.label_column,
                polarity=options.polarity,
                include_unlisted=False,
            )
    return ChunkedSource.wrap_particles(parse_feature_table(table, path, options.features))


def _read_label_table(files: Files, name: str, options: ReadOptions) -> pd.DataFrame | None:
    """Read the file `name`, or return None if it isn't a label table.

    A file column is required, because particlelab's output tables also have ids and labels.
    """
    header = b""
    try:
        content = files.read_bytes(name)
        header = content[:_HEADER_BYTES].lower()
        if has_prediction_header(header):
            return None
        table = read_table(files.path / name, options.column_names, content)
    except InputError:
        header = header.replace(b"\0", b"")  # Makes ASCII text in UTF-16 searchable.
        has_image_names = any(suffix.encode() in header for suffix in IMAGE_SUFFIXES)
        if has_image_names and get_suffix(name) != ".txt":
            raise
        return None
    has_required_columns = all(
        set([requested_name.lower()] if requested_name else default_names) & set(table)
        for requested_name, default_names in (
            (options.file_column, FILE_COLUMNS),
            (options.label_column, LABEL_COLUMNS),
        )
    )
    return table if has_required_columns and SEEN_COLUMN not in table else None


def _open_directory_or_zip(files: Files, options: ReadOptions) -> Source:
    table_names = [name for name in files.iter_names() if get_suffix(name) in TABLE_SUFFIXES]
    if ecotaxa_names := list(filter(is_ecotaxa_name, table_names)):
        return open_ecotaxa_source(files, ecotaxa_names, options.polarity)

    top_level_names = (n for n in table_names if "/" not in n.removeprefix(files.common_prefix))
    label_tables = {
        name: table
        for name in islice(top_level_names, _MAX_CANDIDATE_TABLES)
        if (table := _read_label_table(files, name, options)) is not None
    }
    if len(label_tables) > 1:
        raise InputError(
            f"{files.path} contains several label tables ({', '.join(label_tables)}). "
            "Pass the path of one."
        )
    if label_tables:
        name, table = label_tables.popitem()
        column = find_column(table, options.file_column, FILE_COLUMNS, "file", files.path / name)
        return open_label_table_source(
            table,
            files,
            name,
            file_column=str(column),
            label_column=options.label_column,
            polarity=options.polarity,
            include_unlisted=True,
        )
    if options.file_column or options.label_column:
        raise InputError(
            f"{files.path} contains no label table that matches "
            f"file_column={options.file_column!r} and label_column={options.label_column!r}."
        )
    return ParticleFiles(files, partial(iter_class_directory_entries, files), options.polarity)


def _iter_array_file_chunks(path: Path) -> Iterator[ParticleSet]:
    try:
        yield from iter_crop_chunks(iter_complex_crops(path, path.name), SetInfo(kind="complex"))
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None


def open_source(origin: Path | ParticleSet, options: ReadOptions) -> Source:
    """Open a particle set, or a path in any supported format, as a source of shards."""
    if isinstance(origin, ParticleSet):
        return ChunkedSource.wrap_particles(origin)
    path, suffix = origin, origin.suffix.lower()
    if is_particle_set(path):
        return ChunkedSource(partial(stream_particles, path, PARTICLES_PER_SHARD))
    if path.is_dir():
        return _open_directory_or_zip(DirectoryFiles(path), options)
    if suffix == ".zip":
        return _open_directory_or_zip(ZipFiles(path), options)
    if suffix in TABLE_SUFFIXES:
        return _open_table(path, options)
    if suffix == ".mat":
        return ChunkedSource.wrap_particles(read_holosuite(path))
    if suffix in ARRAY_SUFFIXES:
        return ChunkedSource(partial(_iter_array_file_chunks, path))
    if suffix in IMAGE_SUFFIXES:
        entries = [FileEntry(convert_name_to_id(path.name), path.name, None)]
        return ParticleFiles(DirectoryFiles(path.parent), partial(iter, entries), options.polarity)
    supported_suffixes = sorted({".zip", ".mat", *TABLE_SUFFIXES, *ARRAY_SUFFIXES})
    raise InputError(
        f"Can't read {path}. Pass a directory, an image, or a file with one of the suffixes "
        f"{', '.join(supported_suffixes)}."
    )
