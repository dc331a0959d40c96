"""List and read the files in a directory or a zip archive through one interface."""

import itertools
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from particlelab.core.errors import InputError
from particlelab.core.files import is_ignored_file

MAX_FILE_BYTES = 512 * 2**20
MAX_ZIP_EXPANSION = 1000
"""The maximum compression ratio of an archive that unpacks to more than `MAX_FILE_BYTES`."""
MAX_IN_MEMORY_BYTES = 2**30
"""The maximum unpacked size for formats that can't be read incrementally."""
_MAX_SORTED_NAMES = 200_000
"""Further names in a directory are listed in file system order, to bound memory use."""


def compute_natural_sort_key(name: str) -> list[int | str]:
    """Return a key that sorts embedded numbers by value: ``frame2`` before ``frame10``."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def walk_directory(
    directory: Path, prefix: str = "", ancestors: tuple[Path, ...] = ()
) -> Iterator[str]:
    """Yield the sorted relative POSIX paths of the files below `directory`.

    Hidden and system files are skipped. `prefix` and `ancestors` are set by the recursion.
    """
    resolved_directory = directory.resolve()
    if resolved_directory in ancestors:  # A symbolic link cycle.
        return
    with os.scandir(directory) as listing:
        entries = ((entry.name, entry.is_dir()) for entry in listing)
        sorted_entries = sorted(itertools.islice(entries, _MAX_SORTED_NAMES))
        for name, is_directory in itertools.chain(sorted_entries, entries):
            if is_ignored_file(name):
                continue
            if is_directory:
                yield from walk_directory(
                    directory / name, f"{prefix}{name}/", (*ancestors, resolved_directory)
                )
            else:
                yield prefix + name


class DirectoryFiles:
    """The files below a directory, named by their relative POSIX paths."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.common_prefix = ""

    def iter_names(self) -> Iterator[str]:
        """Iterate over the file names in sorted order."""
        return walk_directory(self.path)

    def _get_path(self, name: str) -> str:
        return os.path.join(self.path, name)  # noqa: PTH118 (creating a Path per file is slow)

    def contains_file(self, name: str) -> bool:
        """Return whether the file `name` exists."""
        return os.path.isfile(self._get_path(name))  # noqa: PTH113

    def read_bytes(self, name: str) -> bytes:
        """Read the file `name`, or raise `InputError` with a reject reason."""
        try:
            with open(self._get_path(name), "rb", buffering=0) as file:  # noqa: PTH123
                _validate_file_size(os.fstat(file.fileno()).st_size)
                return file.read()
        except OSError as error:
            raise InputError(f"can't be read ({error.strerror})") from None


class ZipFiles:
    """The files in a zip archive, named by their POSIX paths within it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise InputError(f"{path} is damaged, or isn't a zip archive.") from None
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self._archive.infolist():
            name = member.filename.replace("\\", "/").removeprefix("./")
            if ".." in name.split("/") or name.startswith("/"):
                raise InputError(f"{path} has a member that points outside it: {name}")
            if not name.endswith("/") and name and not any(map(is_ignored_file, name.split("/"))):
                if name in self._members:
                    raise InputError(f"{path} has two members named {name}.")
                self._members[name] = member
        unpacked_bytes = sum(member.file_size for member in self._members.values())
        try:
            validate_unpacked_size(unpacked_bytes, path.stat().st_size)
        except InputError as error:
            raise InputError(f"{path} {error}.") from None
        parents = [name.split("/")[:-1] for name in self._members if "/" in name]
        common_parents = os.path.commonprefix(parents)  # noqa: RUF071
        self.common_prefix = "".join(f"{part}/" for part in common_parents)
        """The leading directories that all nested members have. They aren't class names."""

    def iter_names(self) -> Iterator[str]:
        """Iterate over the file names in sorted order."""
        return iter(sorted(self._members, key=lambda name: name.split("/")))

    def contains_file(self, name: str) -> bool:
        """Return whether the file `name` exists."""
        return name in self._members

    def read_bytes(self, name: str) -> bytes:
        """Read the file `name`, or raise `InputError` with a reject reason."""
        _validate_file_size(self._members[name].file_size)
        try:
            with self._archive.open(self._members[name]) as member:
                # Decompress no more than the declared size, which has been validated.
                return member.read(self._members[name].file_size)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(f"can't be unzipped ({error})") from None


type Files = DirectoryFiles | ZipFiles


def validate_unpacked_size(
    unpacked_bytes: int, packed_bytes: int, *, is_in_memory: bool = False
) -> None:
    """Reject a decompression bomb and, if `is_in_memory`, a file that is too large to load."""
    if unpacked_bytes > max(MAX_FILE_BYTES, MAX_ZIP_EXPANSION * packed_bytes):
        raise InputError(f"unpacks to over {MAX_ZIP_EXPANSION} times its compressed size")
    if is_in_memory and unpacked_bytes > MAX_IN_MEMORY_BYTES:
        raise InputError(
            f"unpacks to over the limit of {MAX_IN_MEMORY_BYTES // 2**20} MB; split it"
        )


def _validate_file_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MB per file")
