"""The on-disk format of a particle set: a few large files, written in chunks and memory-mapped."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from particlelab.core.errors import InputError
from particlelab.core.files import read_header, write_directory_atomically, write_json
from particlelab.core.particles.crops import SCHEMA, Crops
from particlelab.core.particles.particle_set import ParticleSet, SetInfo

FORMAT_VERSION = 1
HEADER = "particles.json"
FILE_NAMES = (HEADER, "table.parquet", "pixels.arrow", "rejects.parquet", "volumes.parquet")
_ROW_GROUP_SIZE = 16_384
_CROPS_PER_BATCH = 2048


def is_particle_set(path: Path) -> bool:
    """Return whether `path` is a directory that `save_particles` wrote."""
    return (path / HEADER).is_file()


class _TableWriter:
    """A Parquet writer that buffers small tables into large row groups."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._buffer: list[pd.DataFrame] = []
        self._buffered_row_count = 0
        self._writer: pq.ParquetWriter | None = None

    def append_table(self, table: pd.DataFrame) -> None:
        # One empty table is buffered, so that a file without rows still has a schema.
        if len(table) or not self._buffer:
            self._buffer.append(table)
            self._buffered_row_count += len(table)
        if self._buffered_row_count >= _ROW_GROUP_SIZE:
            self._flush_buffer()

    def _flush_buffer(self) -> None:
        tables = [table for table in self._buffer if len(table)] or self._buffer
        rows = pa.Table.from_pandas(pd.concat(tables), preserve_index=False)
        self._writer = self._writer or pq.ParquetWriter(self._path, rows.schema)
        if len(rows):
            self._writer.write_table(rows.cast(self._writer.schema), 4 * _ROW_GROUP_SIZE)
        self._buffer, self._buffered_row_count = [], 0

    def close_file(self) -> None:
        if self._buffer:
            self._flush_buffer()
        if self._writer:
            self._writer.close()


def save_particles(chunks: ParticleSet | Iterable[ParticleSet], folder: str | Path) -> None:
    """Write a particle set to a directory that `read_particles` opens without decoding images.

    Parameters
    ----------
    chunks : ParticleSet or iterable of ParticleSet
        The set, or one or more consecutive chunks of it with the same kind and columns. Chunks
        are written as they arrive, so the whole set need not fit in memory.
    folder : str or pathlib.Path
        The output directory. A particle set that is already there is replaced, once the new one
        is complete. docs/formats.md describes the files.

    Raises
    ------
    InputError
        If `folder` is a file, or contains anything other than a particle set.

    Examples
    --------
    >>> import particlelab
    >>> particles = particlelab.simulate_particles(5)
    >>> particlelab.save_particles(particles, "particles")
    >>> len(particlelab.read_particles("particles"))
    15

    Write chunks from a generator, replacing that set:

    >>> chunks = (particlelab.simulate_particles(5, seed) for seed in range(2))
    >>> particlelab.save_particles(chunks, "particles")
    >>> len(particlelab.read_particles("particles"))
    30
    """
    with write_directory_atomically(Path(folder), FILE_NAMES) as directory, ExitStack() as stack:
        table, rejects, volumes = (
            _TableWriter(directory / f"{name}.parquet") for name in ("table", "rejects", "volumes")
        )
        for writer in (table, rejects, volumes):
            stack.callback(writer.close_file)
        pixels = stack.enter_context(pa.ipc.new_file(str(directory / "pixels.arrow"), SCHEMA))
        for chunk in [chunks] if isinstance(chunks, ParticleSet) else chunks:
            table.append_table(chunk.table)
            rejects.append_table(chunk.rejects)
            if chunk.volumes is not None:
                volumes.append_table(chunk.volumes)
            if chunk.crops is not None:
                for batch in chunk.iter_chunks(_CROPS_PER_BATCH):
                    pixels.write_table(batch.images.convert_to_arrow())
        write_json(directory / HEADER, {"format_version": FORMAT_VERSION, **dict(chunk.info)})


@contextmanager
def _open_stored_set(directory: Path) -> Iterator[tuple[SetInfo, dict[str, pd.DataFrame]]]:
    """Yield a set's info and ingest metadata. A read error in the block becomes `InputError`."""
    header, _ = read_header(directory / HEADER, "particle set", FORMAT_VERSION)
    info = SetInfo.parse_values(header, str(directory / HEADER))
    try:
        names = ["rejects", "volumes"] if (directory / "volumes.parquet").exists() else ["rejects"]
        yield info, {name: pd.read_parquet(directory / f"{name}.parquet") for name in names}
    except (OSError, KeyError, StopIteration, pa.ArrowException) as error:
        raise InputError(f"The particle set {directory} is damaged: {error}") from None


def load_particles(directory: str | Path) -> ParticleSet:
    """Open a stored set, with its pixels memory-mapped."""
    directory = Path(directory)
    with _open_stored_set(directory) as (info, metadata):
        table = pd.read_parquet(directory / "table.parquet")
        if info.kind == "features":
            return ParticleSet(table, None, info, **metadata)
        pixels = pa.ipc.open_file(pa.memory_map(str(directory / "pixels.arrow"))).read_all()
        if len(pixels) != len(table):
            raise OSError(f"table.parquet has {len(table)} rows, and pixels.arrow {len(pixels)}")
        return ParticleSet(table, Crops(pixels), info, **metadata)


def stream_particles(directory: Path, chunk_size: int) -> Iterator[ParticleSet]:
    """Yield a stored set in bounded memory. The first chunk has only `rejects` and `volumes`."""
    pixel_path = directory / "pixels.arrow"
    with _open_stored_set(directory) as (info, metadata), pa.OSFile(str(pixel_path)) as file:
        table, pixels = pq.ParquetFile(directory / "table.parquet"), pa.ipc.open_file(file)
        batches = (pixels.get_batch(index) for index in range(pixels.num_record_batches))
        buffer = SCHEMA.empty_table()
        has_images = info.kind != "features"
        empty_table = table.schema_arrow.empty_table().to_pandas()
        yield ParticleSet(empty_table, Crops(buffer) if has_images else None, info, **metadata)
        for group_index in range(table.num_row_groups):
            for rows in table.read_row_group(group_index).to_batches(chunk_size):
                while has_images and len(buffer) < len(rows):
                    buffer = pa.concat_tables([buffer, pa.table(next(batches))])
                crops = Crops(buffer.slice(0, len(rows))) if has_images else None
                buffer = buffer.slice(min(len(rows), len(buffer)))
                yield ParticleSet(rows.to_pandas(), crops, info)
