"""Path validation, file hashes, atomic writes, and versioned JSON headers."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from particlelab.core.errors import InputError

_SYSTEM_FILE_NAMES = {"__macosx", "thumbs.db", "desktop.ini"}


def is_ignored_file(name: str) -> bool:
    """Return whether a file or directory is hidden, or is operating system metadata."""
    return name.startswith(".") or name.lower() in _SYSTEM_FILE_NAMES


def require_path(path: str | Path) -> Path:
    """Return `path` with ``~`` expanded, or raise `InputError` if it doesn't exist."""
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} doesn't exist.")
    return path


def validate_output_path(output_path: Path, *inputs: object) -> None:
    """Raise `InputError` if `output_path` is one of `inputs`, which need not all be paths."""
    input_paths = (Path(source) for source in inputs if isinstance(source, str | Path))
    if any(path.resolve() == output_path.resolve() for path in input_paths):
        raise InputError(f"out={output_path} is the input. Choose a different output path.")


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_directory(directory: Path) -> str:
    """Return a hash of the names and contents of all files below `directory`."""
    digest = hashlib.sha256()
    for path in sorted(directory.rglob("[!.]*.*")):
        digest.update(path.relative_to(directory).as_posix().encode() + hash_file(path).encode())
    return digest.hexdigest()


def _create_temporary_path(path: Path) -> Path:
    """Return a unique hidden path in `path`'s directory, so that renaming it is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")


@contextmanager
def write_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` unless the block raises."""
    temporary_path = _create_temporary_path(path)
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Write `content` atomically, as indented JSON."""
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def validate_output_directory(directory: Path, output_names: Collection[str]) -> None:
    """Raise `InputError` unless `directory` is new, empty, or an earlier output of this format.

    `output_names` are the format's file names, starting with its required header.
    """
    if not directory.exists():
        return
    if not directory.is_dir():
        raise InputError(f"The output path {directory} is a file. Choose a directory.")
    names = {path.name for path in directory.iterdir()} - {".DS_Store", "Thumbs.db"}
    has_header = next(iter(output_names)) in names
    if unrelated_names := names - set(output_names) if has_header else names:
        raise InputError(
            f"The output directory {directory} contains other files ({min(unrelated_names)}), "
            "which writing there would delete. Choose a new or empty directory."
        )


@contextmanager
def write_directory_atomically(directory: Path, output_names: Collection[str]) -> Iterator[Path]:
    """Yield an empty temporary directory, which replaces `directory` unless the block raises."""
    directory = directory.resolve()
    validate_output_directory(directory, output_names)
    temporary_directory = _create_temporary_path(directory)
    backup_directory = _create_temporary_path(directory)
    temporary_directory.mkdir()
    try:
        yield temporary_directory
        validate_output_directory(directory, output_names)
        if directory.exists():
            directory.rename(backup_directory)
        temporary_directory.rename(directory)
        shutil.rmtree(backup_directory, ignore_errors=True)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


@contextmanager
def open_partial_directory(output_path: Path) -> Iterator[Path]:
    """Yield a hidden path for partial results, which is deleted unless the block raises."""
    output_path = output_path.resolve()
    directory = output_path.with_name(f".{output_path.name}.partial")
    try:
        yield directory
    finally:
        with suppress(OSError):
            directory.rmdir()  # Succeeds only if there are no partial results to resume from.
    shutil.rmtree(directory, ignore_errors=True)


def read_header(path: Path, format_name: str, max_version: int) -> tuple[dict[str, Any], int]:
    """Return a JSON header's fields and its format version, which is at most `max_version`."""
    if not path.is_file():
        directory = require_path(path.parent)
        raise InputError(f"{directory} isn't a {format_name}: {path.name} is missing.")
    try:
        header = json.loads(path.read_bytes())
        version = int(header.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    if version > max_version:
        raise InputError(
            f"The {format_name} {path.parent} has format_version={version}, and this release "
            f"reads up to {max_version}. Upgrade particlelab."
        )
    return header, version
