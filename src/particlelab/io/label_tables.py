"""Read a label table: a list of image files, with their labels and any other columns."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath

import pandas as pd

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.core.particles.labels import normalise_labels
from particlelab.io.columns import infer_dtypes
from particlelab.io.images import Polarity
from particlelab.io.label_files import UNSURE
from particlelab.io.listing import Files
from particlelab.io.particle_files import (
    FileEntry,
    ParticleFiles,
    convert_name_to_id,
    is_particle_name,
)

FILE_COLUMNS = (
    *("file", "filename", "file_name", "file name", "path", "filepath", "file_path"),
    *("image", "image_file", "image_name", "image_path", "img", "img_file_name"),
)
LABEL_COLUMNS = ("label", "class", "category", "taxon", "species", "habit")


def find_column(
    table: pd.DataFrame,
    requested_name: str | None,
    default_names: Iterable[str],
    role: str,
    path: Path,
) -> str | None:
    """Find the file or label column of a table.

    Parameters
    ----------
    table : DataFrame
    requested_name : str or None
        The user's choice, which is matched ignoring case and must exist.
    default_names : iterable of str
        The names to search for if `requested_name` is None.
    role : {"file", "label"}
        If several default names match, the column with this name takes precedence.
    path : Path
        The table's path, for error messages.

    Returns
    -------
    str or None
        None if no default name matches.
    """
    if requested_name:
        for name in table:
            if name.lower() == requested_name.lower():
                return str(name)
        raise create_unknown_name_error(f"column of {path}", requested_name, table.columns)
    matches = [name for name in default_names if name in table]
    if len(matches) > 1 and matches[0] != role:
        raise InputError(
            f"{path} has the columns {' and '.join(matches)}. Select one with {role}_column."
        )
    return matches[0] if matches else None


def _normalise_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _FileResolver:
    """Resolves a table's file names, which may omit directories or the suffix, or be absolute."""

    def __init__(self, files: Files, table_directory: str) -> None:
        self._files, self._table_directory = files, table_directory

    @cached_property
    def _names_by_basename(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in filter(is_particle_name, self._files.iter_names()):
            basename = _normalise_name(posixpath.basename(name))
            index[basename].append(name)
            index[posixpath.splitext(basename)[0]].append(name)
        return index

    def find_files(self, listed_name: str) -> list[str]:
        exact_name = posixpath.normpath(posixpath.join(self._table_directory, listed_name))
        if self._files.contains_file(exact_name):
            return [exact_name]
        query = f"/{_normalise_name(listed_name)}"
        is_absolute = bool(PureWindowsPath(listed_name).root)

        def is_match(name: str) -> bool:
            path = f"/{_normalise_name(name.removeprefix(self._table_directory).lstrip('/'))}"
            return any(
                variant.endswith(query) or (is_absolute and query.endswith(variant))
                for variant in (path, posixpath.splitext(path)[0])
            )

        return list(filter(is_match, self._names_by_basename.get(posixpath.basename(query), [])))


def create_missing_images_error(path: Path, example_name: str) -> InputError:
    """Create the error for a table at `path` whose listed files are all missing."""
    return InputError(
        f"No images were found for {path}: none of the files that it lists, such as "
        f"'{example_name}', is in its directory or a subdirectory."
    )


def _parse_labels(table: pd.DataFrame, label_column: str | None) -> list[str | None]:
    if not label_column:
        return [None] * len(table)
    labels = normalise_labels(table[label_column].astype("str"), [UNSURE])
    labels = labels.mask(labels == UNSURE)
    return labels.astype(object).where(labels.notna(), None).tolist()


def _parse_ids(table: pd.DataFrame, file_column: str) -> list[str] | None:
    """Return the `id` column if it has a unique, non-empty value in every row."""
    if "id" not in table or file_column == "id":
        return None
    ids = table["id"].astype("str")
    return ids.tolist() if ids.is_unique and (ids.fillna("") != "").all() else None


def open_label_table_source(
    table: pd.DataFrame,
    files: Files,
    table_name: str,
    *,
    file_column: str,
    label_column: str | None,
    polarity: Polarity | None,
    include_unlisted: bool,
) -> ParticleFiles:
    """Open the files that a label table lists. Missing and ambiguous files become rejects.

    Parameters
    ----------
    table : DataFrame
        A table from `read_table`, indexed by line number.
    files : Files
    table_name : str
        The table's name in `files`. Listed names are relative to its directory.
    file_column : str
    label_column : str or None
        If None, the column is found among `LABEL_COLUMNS`.
    polarity : {"dark", "light"} or None
    include_unlisted : bool
        Whether to include the other files in `files`, without labels.
    """
    path = files.path / table_name
    listed_names = table[file_column].astype("str").fillna("").str.replace("\\", "/").tolist()
    label_column = find_column(table, label_column, LABEL_COLUMNS, "label", path)
    labels, ids = _parse_labels(table, label_column), _parse_ids(table, file_column)

    resolver = _FileResolver(files, posixpath.dirname(table_name))
    entries: dict[str, FileEntry] = {}
    rejected_entries, has_ambiguous_name = [], False
    rows = zip(table.index, listed_names, labels, ids or [""] * len(table), strict=True)
    for line_number, name, label, particle_id in rows:
        matches = resolver.find_files(name) if name else []
        if len(matches) != 1:
            has_ambiguous_name |= bool(matches)
            reason = "matches several files" if matches else "no such file"
            reason += f" (line {line_number})"
            rejected_entries.append(FileEntry(name or path.name, name, None, line_number, reason))
            continue
        (file_name,) = matches
        particle_id = particle_id or convert_name_to_id(file_name)
        entry = FileEntry(particle_id, file_name, label, line_number)
        if entries.setdefault(file_name, entry).label != label:
            raise InputError(
                f"{path}, line {line_number} assigns '{name}' a second, different label."
            )
    if not entries and not has_ambiguous_name:
        raise create_missing_images_error(path, listed_names[0])

    def iter_entries() -> Iterator[FileEntry]:
        yield from entries.values()
        yield from rejected_entries
        for name in files.iter_names() if include_unlisted else ():
            if name not in entries and posixpath.basename(name) != path.name:
                yield FileEntry(convert_name_to_id(name), name, None)

    parsed_columns = [name for name in (file_column, label_column, "id" if ids else None) if name]
    source_columns = infer_dtypes(table.drop(columns=parsed_columns), path)
    return ParticleFiles(files, iter_entries, polarity, source_columns)
