"""Sources and their shards: small, self-contained parts that any process can decode."""

import hashlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import override

import numpy as np
import pandas as pd

from particlelab.core.particles.particle_set import ParticleSet

PARTICLES_PER_SHARD = 2048


def hash_table(table: pd.DataFrame | None) -> bytes:
    """Return the column names and row hashes of `table`, as input for a digest."""
    if table is None or table.empty:
        return b""
    row_hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return repr(list(table)).encode() + bytes(row_hashes)


class Shard(ABC):
    """A picklable part of a source."""

    @abstractmethod
    def compute_digest(self) -> str:
        """Hash everything that determines the particles, without loading them."""

    @abstractmethod
    def load_particles(self) -> ParticleSet:
        """Return the shard's particles and rejects."""

    def get_original_files(self) -> dict[str, bytes]:
        """Return the content of each particle's file by id, if it has a separate file."""
        return {}


@dataclass
class InMemoryShard(Shard):
    """A shard of particles that are already in memory."""

    particles: ParticleSet

    @override
    def compute_digest(self) -> str:
        digest = hashlib.sha256(self.particles.info.model_dump_json().encode())
        for table in (self.particles.table, self.particles.rejects, self.particles.volumes):
            digest.update(hash_table(table))
        return digest.hexdigest()

    @override
    def load_particles(self) -> ParticleSet:
        return self.particles


class Source(ABC):
    """An opened input of any format."""

    @abstractmethod
    def iter_shards(self, only: Collection[str] | None = None) -> Iterator[Shard]:
        """Yield one or more shards in order, restricted to the ids in `only` unless it is None."""

    @abstractmethod
    def iter_ids(self) -> Iterator[str]:
        """Yield every particle's id, without decoding image files."""


@dataclass
class ChunkedSource(Source):
    """A source that is fast enough to read in the calling process."""

    iter_chunks: Callable[[], Iterator[ParticleSet]]

    @override
    def iter_shards(self, only: Collection[str] | None = None) -> Iterator[Shard]:
        for chunk in self.iter_chunks():
            if only is not None:
                is_selected = np.array([name in only for name in chunk.table["id"].tolist()], bool)
                chunk = replace(chunk[is_selected].copy_pixels(), rejects=chunk.rejects)
            yield InMemoryShard(chunk)

    @override
    def iter_ids(self) -> Iterator[str]:
        return (name for chunk in self.iter_chunks() for name in chunk.table["id"].tolist())

    @classmethod
    def wrap_particles(cls, particles: ParticleSet) -> ChunkedSource:
        """Wrap a particle set. The first chunk contains only its rejects and volumes."""
        first = replace(particles[[]], rejects=particles.rejects, volumes=particles.volumes)
        return cls(lambda: itertools.chain([first], particles.iter_chunks(PARTICLES_PER_SHARD)))
