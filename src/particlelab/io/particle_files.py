"""Read particles from the image files or array files in a directory or a zip archive."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, override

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
from particlelab.io.complex_crops import ARRAY_SUFFIXES, iter_complex_crops
from particlelab.io.greyscale_crops import estimate_default_polarity, extract_crop
from particlelab.io.images import IMAGE_SUFFIXES, Polarity, decode_greyscale
from particlelab.io.listing import Files
from particlelab.io.shards import Shard, Source, hash_table

_FILES_PER_SHARD = 1024
_BYTES_PER_SHARD = 64 * 2**20
_ROW_COLUMNS = ("id", "label", "size_px", "area_px")
_RESERVED_COLUMNS = (*_ROW_COLUMNS, "content_hash")


def get_suffix(name: str) -> str:
    """Return the suffix of a file name in lower case, including the dot."""
    return name[name.rfind(".") :].lower()


def is_particle_name(name: str) -> bool:
    """Return whether `name` has the suffix of an image file or an array file."""
    return get_suffix(name) in IMAGE_SUFFIXES or get_suffix(name) in ARRAY_SUFFIXES


class FileEntry(NamedTuple):
    """A file to read, with its particle's id and label."""

    id: str
    file_name: str
    label: str | None
    row_index: int = -1
    """The index label of its row in the source's table, or -1 if it has none."""
    reject_reason: str = ""
    """Empty unless the entry is known to be unusable before the file is read."""


@dataclass
class EncodedFiles(Shard):
    """A shard of files that have been read but not decoded."""

    polarity: Polarity | None
    default_polarity: Polarity | None
    """The polarity of images whose border is ambiguous."""
    files: list[tuple[str, str | None, bytes]] = field(default_factory=list)
    """The id, label and content of each file."""
    rejects: list[tuple[str, str]] = field(default_factory=list)
    source_columns: pd.DataFrame | None = None
    """The columns of the source's table, with one row per file."""
    has_array_files: bool = False
    encoding_counts: Counter[tuple[Polarity | None, str]] = field(default_factory=Counter)
    """The number of images by detected polarity and bit depth, set by `load_particles`."""

    @override
    def compute_digest(self) -> str:
        metadata = [(file_id, label, len(content)) for file_id, label, content in self.files]
        settings = self.polarity, self.default_polarity, self.has_array_files
        digest = hashlib.sha256(repr((settings, metadata, self.rejects)).encode())
        digest.update(b"".join(content for _, _, content in self.files))
        digest.update(hash_table(self.source_columns))
        return digest.hexdigest()

    @override
    def get_original_files(self) -> dict[str, bytes]:
        return {file_id: content for file_id, _, content in self.files}

    def _decode_file(
        self, file_id: str, label: str | None, content: bytes
    ) -> list[tuple[str, str | None, np.ndarray]]:
        """Return the id, label and canonical crop of each particle in a file."""
        if self.has_array_files:
            crops = iter_complex_crops(content, file_id)
            return [(crop.id, label or crop.label, crop.compute_field()) for crop in crops]
        image, bit_depth = decode_greyscale(content, self.polarity)
        crop, detected_polarity = extract_crop(image, self.polarity, self.default_polarity)
        self.encoding_counts[detected_polarity, bit_depth] += 1
        return [(file_id, label, crop)]

    @override
    def load_particles(self) -> ParticleSet:
        crops, rows, file_indices, rejects = [], [], [], list(self.rejects)
        for file_index, (file_id, file_label, content) in enumerate(self.files):
            try:
                for particle_id, label, crop in self._decode_file(file_id, file_label, content):
                    crops.append(crop)
                    rows.append((particle_id, label, *measure_size(crop)))
                    file_indices.append(file_index)
            except InputError as error:
                rejects.append((file_id, str(error)))
        table = pd.DataFrame(rows, columns=list(_ROW_COLUMNS))
        table = table.astype({"size_px": float, "area_px": int})
        if self.source_columns is not None:
            columns = self.source_columns.iloc[file_indices].reset_index(drop=True)
            columns = columns.rename(columns={name: f"given_{name}" for name in _RESERVED_COLUMNS})
            table = pd.concat([table, columns], axis=1)
        info = SetInfo(kind="complex" if self.has_array_files else "grey")
        return create_particle_set(crops, table, info, rejects=create_reject_table(rejects))


@dataclass
class ParticleFiles(Source):
    """A source of image files or array files, whichever its first shard has more of."""

    files: Files
    iter_entries: Callable[[], Iterator[FileEntry]]
    polarity: Polarity | None
    source_columns: pd.DataFrame | None = None
    """The columns of the source's table, indexed by `FileEntry.row_index`."""

    @override
    def iter_ids(self) -> Iterator[str]:
        return (
            entry.id
            for entry in self.iter_entries()
            if not entry.reject_reason and is_particle_name(entry.file_name)
        )

    def _load_image(self, name: str) -> np.ndarray:
        return decode_greyscale(self.files.read_bytes(name))[0]

    @override
    def iter_shards(self, only: Collection[str] | None = None) -> Iterator[EncodedFiles]:
        entries = self.iter_entries()
        first_entries = list(itertools.islice(entries, _FILES_PER_SHARD))
        names = [entry.file_name for entry in first_entries if not entry.reject_reason]
        image_names = [name for name in names if get_suffix(name) in IMAGE_SUFFIXES]
        array_names = [name for name in names if get_suffix(name) in ARRAY_SUFFIXES]
        has_array_files = len(array_names) > len(image_names)
        default_polarity = self.polarity or estimate_default_polarity(image_names, self._load_image)
        suffixes = ARRAY_SUFFIXES if has_array_files else IMAGE_SUFFIXES
        suffix_reason = f"not an {'array' if has_array_files else 'image'} file, by its suffix"
        if only is not None and has_array_files:
            # The id of a file with several crops is a prefix of their ids.
            only = {name[:end] for name in only for end in range(1, len(name) + 1)}

        selected_entries = (
            entry
            for entry in itertools.chain(first_entries, entries)
            if only is None or entry.id in only
        )
        entry = next(selected_entries, None)
        while True:
            shard = EncodedFiles(self.polarity, default_polarity, has_array_files=has_array_files)
            row_indices: list[int] = []
            shard_bytes = 0
            while entry and len(row_indices) + len(shard.rejects) < _FILES_PER_SHARD:
                try:
                    if entry.reject_reason or get_suffix(entry.file_name) not in suffixes:
                        raise InputError(entry.reject_reason or suffix_reason)
                    content = self.files.read_bytes(entry.file_name)
                except InputError as error:
                    shard.rejects.append((entry.id, str(error)))
                else:
                    shard.files.append((entry.id, entry.label, content))
                    row_indices.append(entry.row_index)
                    shard_bytes += len(content)
                entry = next(selected_entries, None)
                if shard_bytes >= _BYTES_PER_SHARD:
                    break
            if self.source_columns is not None:
                shard.source_columns = self.source_columns.reindex(row_indices)
            yield shard
            if entry is None:
                return


def convert_name_to_id(name: str) -> str:
    """Escape the invalid Unicode in a file name, so that a table can store it."""
    return name.encode(errors="backslashreplace").decode()


def iter_class_directory_entries(files: Files) -> Iterator[FileEntry]:
    """Yield each file, labelled with its top-level directory. Top-level files have no label."""
    for name in files.iter_names():
        file_id = convert_name_to_id(name)
        directory, separator, _ = file_id.removeprefix(files.common_prefix).partition("/")
        yield FileEntry(file_id, name, directory if separator else None)
