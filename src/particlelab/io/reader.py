"""Read particles from any supported input."""

import heapq
import itertools
import logging
import os
import random
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.files import require_path
from particlelab.core.parallel import create_progress_bar, map_in_processes
from particlelab.core.particles.crops import Crops
from particlelab.core.particles.labels import LabelMap, map_labels, normalise_labels
from particlelab.core.particles.particle_set import ParticleSet, concat_particles
from particlelab.core.particles.store import is_particle_set, load_particles, save_particles
from particlelab.io.arrays import ArrayInput, iter_array_chunks
from particlelab.io.formats import open_source
from particlelab.io.images import Polarity
from particlelab.io.options import ReadOptions
from particlelab.io.shards import ChunkedSource, Shard, Source

log = logging.getLogger(__name__)

type ParticleInput = str | Path | ParticleSet | ArrayInput

MIN_PARALLEL_SHARDS = 8
_MAX_IN_MEMORY_BYTES = 512 * 2**20
_MAX_LISTED_REJECTS = 10


def describe_rejects(rejects: pd.DataFrame) -> str:
    """Format the number of rejects, and the ids and reasons of the first few."""
    lines = [f"  {row.id}: {row.reason}" for row in rejects.head(_MAX_LISTED_REJECTS).itertuples()]
    if len(rejects) > _MAX_LISTED_REJECTS:
        lines.append(f"  and {len(rejects) - _MAX_LISTED_REJECTS:,} more")
    return "\n".join([f"{len(rejects):,} input(s) were rejected:", *lines])


def report_rejects(source: object, usable_count: int, rejects: pd.DataFrame) -> None:
    """Log a warning that lists `rejects`, or raise `InputError` if `usable_count` is 0."""
    description = describe_rejects(rejects) if len(rejects) else ""
    if usable_count == 0:
        raise InputError(f"{source} contains no usable images. {description}".strip())
    if description:
        log.warning("%s: %s", source, description)


def _concat_chunks(chunks: Iterable[ParticleSet]) -> ParticleSet:
    """Concatenate `chunks` in memory or, if they are too large, in a memory-mapped file."""
    chunks, buffer, buffer_bytes = iter(create_progress_bar(chunks, "Reading", " shards")), [], 0
    for chunk in chunks:
        buffer.append(chunk)
        buffer_bytes += chunk.images.convert_to_arrow().nbytes if chunk.crops else 0
        if buffer_bytes > _MAX_IN_MEMORY_BYTES:
            # A memory mapping remains valid after its file is deleted.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
                save_particles(itertools.chain(buffer, chunks), directory)
                return load_particles(directory)
    return concat_particles(buffer)


class Reader:
    """An input and its read options. A path is opened on first use.

    Parameters
    ----------
    data : str, Path, ParticleSet, or arrays
        Any source that `read_particles` accepts.
    options : mapping
        Values for the fields of `ReadOptions`. None means unset.

    Attributes
    ----------
    options : ReadOptions
    origin : Path or ParticleSet
        Arrays are converted to a particle set immediately.
    name : str
        A short description of the input, for messages.
    """

    def __init__(self, data: ParticleInput | Crops, options: Mapping[str, Any]) -> None:
        self.options = ReadOptions.parse_values(options, "Options")
        self.origin: Path | ParticleSet
        data = list(data) if isinstance(data, Crops) else data
        self._is_array_input = isinstance(data, np.ndarray | list | tuple)
        if isinstance(data, np.ndarray | list | tuple):
            self.origin = _concat_chunks(iter_array_chunks(data, self.options.polarity))
            self.name = f"<{len(data):,} array(s)>"
            if len(self.origin) == 0:
                report_rejects(self.name, 0, self.origin.rejects)
        elif isinstance(data, str | os.PathLike | ParticleSet):
            self.origin = data if isinstance(data, ParticleSet) else require_path(data)
            self.name = str(self.origin)
        else:
            raise InputError(
                f"source has type {type(data).__name__}. Pass a path, a ParticleSet, a list of "
                "2-D NumPy arrays, or a 3-D array."
            )

    @cached_property
    def source(self) -> Source:
        """The opened input."""
        return open_source(self.origin, self.options)

    def map_shards[Result](
        self, function: Callable[[Shard], Result], only: Collection[str] | None = None
    ) -> Iterator[Result]:
        """Apply `function` to each shard in order, in parallel if there are files to decode."""
        shards = self.source.iter_shards(only)
        if isinstance(self.source, ChunkedSource):
            return map(function, shards)
        return map_in_processes(function, shards, MIN_PARALLEL_SHARDS)

    def read_particles(self, only: Collection[str] | None = None) -> ParticleSet:
        """Read all particles, or those with the ids in `only`."""
        if only is None and isinstance(self.origin, ParticleSet):
            particles = self.origin
            if self._is_array_input:
                report_rejects(self.name, len(particles), particles.rejects)
        elif only is None and isinstance(self.origin, Path) and is_particle_set(self.origin):
            particles = load_particles(self.origin)
        else:
            particles = _concat_chunks(self.map_shards(methodcaller("load_particles"), only))
            report_rejects(self.name, len(particles), particles.rejects)
        return self.options.add_size_um(particles)

    def sample_ids(self, max_count: int, seed: int) -> list[str]:
        """Sample up to `max_count` ids, using memory that is independent of the source's size."""
        rng = random.Random(seed)
        return heapq.nsmallest(max_count, self.source.iter_ids(), key=lambda _: rng.random())


def read_particles(
    source: ParticleInput,
    *,
    classes: LabelMap | None = None,
    only: Iterable[str] | None = None,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> ParticleSet:
    """Read particles from files or arrays.

    Parameters
    ----------
    source : str, Path, ParticleSet, list or tuple of ndarray, or ndarray
        The path of a directory or zip archive of class directories, an image, a label table,
        an EcoTaxa archive, a file of complex crops, a HOLOSuite file, a feature table, or a
        saved particle set. docs/your-data.md describes each format.

        Alternatively, 2-D arrays or a stack of shape (particle_count, height, width). Real
        arrays are processed like image files, and complex arrays like holographic crops. They
        are unlabelled, and their ids are their indices as text.
    classes : mapping of str to sequence of str, optional
        For each class, the source's labels that belong to it, in which ``*`` is a wildcard.
        Particles in no class are dropped.
    only : iterable of str, optional
        The ids of the particles to read. By default, all are read.
    polarity : {"dark", "light"}, optional
        Whether particles are darker or lighter than the background. By default it is inferred
        from each image's border.
    pixel_um : float, optional
        The pixel size in micrometres, from which the column ``size_um`` is computed.
    features : sequence of str, optional
        The columns of a feature table to train on. By default, the cloud paper's 32 features
        if the table has all of them, and otherwise every numeric column.
    file_column : str, optional
        The column of a label table that contains the file names, if it has a non-standard name.
    label_column : str, optional
        The column of a label table that contains the labels, if it has a non-standard name.

    Returns
    -------
    ParticleSet
        Its `rejects` table lists each unusable file or array, with the reason.

    Raises
    ------
    InputError
        If `source` is missing, has an unsupported format, or contains no usable particle.

    Examples
    --------
    >>> import particlelab
    >>> import numpy as np
    >>> stack = np.full((2, 32, 32), 255, np.uint8)
    >>> stack[0, 10:14, 5:25] = 0
    >>> stack[1, 8:18, 8:18] = 0
    >>> particlelab.read_particles(stack, pixel_um=10).table[["id", "area_px", "size_um"]].round()
      id  area_px  size_um
    0  0       80    231.0
    1  1      100    115.0

    Read a saved particle set, merging two classes and dropping the third:

    >>> particlelab.save_particles(particlelab.simulate_particles(5), "plankton")
    >>> classes = {"gelatinous": ["chaetognath", "hydro*"]}
    >>> particles = particlelab.read_particles("plankton", classes=classes)
    >>> len(particles), particles.classes
    (10, ['gelatinous'])
    """
    options = {
        "polarity": polarity,
        "pixel_um": pixel_um,
        "features": features,
        "file_column": file_column,
        "label_column": label_column,
    }
    reader = Reader(source, options)
    particles = reader.read_particles(None if only is None else set(only))
    particles = particles.assign_columns(label=normalise_labels(particles.table["label"]))
    return select_classes(particles, classes, reader.name) if classes else particles


def select_classes(particles: ParticleSet, classes: LabelMap, source_name: str) -> ParticleSet:
    """Map labels to `classes`, and drop the particles that match none."""
    mapped = map_labels(particles, classes)
    if len(mapped) == 0:
        raise InputError(
            f"No label in {source_name} matches the classes {', '.join(classes)}. "
            f"Its labels are: {', '.join(particles.classes) or 'none'}."
        )
    if dropped_count := len(particles) - len(mapped):
        log.info("%s: %d particles are in none of the classes.", source_name, dropped_count)
    return mapped
