"""Classify one shard, and cache its result so that an interrupted run can resume."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from particlelab.core.errors import InputError
from particlelab.core.files import hash_directory, write_file_atomically
from particlelab.core.models.classifier import Classifier
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import ParticleSet, create_reject_table
from particlelab.io.ecotaxa_export import add_image_bytes
from particlelab.io.options import ReadOptions
from particlelab.io.shards import Shard
from particlelab.registry.run_key import compute_run_key
from particlelab.registry.store import load_model

_METADATA_KEY = b"accounts"
"""The Arrow schema metadata that stores the rejects and volumes, as JSON."""


class ShardResult(NamedTuple):
    """One shard's predictions, rejected files and sampled volumes."""

    predictions: pd.DataFrame
    rejects: pd.DataFrame
    volumes: pd.DataFrame | None

    def write_file(self, path: Path) -> None:
        """Write the result atomically, as an Arrow file."""
        table = pa.Table.from_pandas(self.predictions, preserve_index=False)
        volumes = None if self.volumes is None else self.volumes.to_dict("list")
        metadata = json.dumps([self.rejects.to_numpy().tolist(), volumes])
        schema = table.schema.with_metadata({_METADATA_KEY: metadata})
        with (
            write_file_atomically(path) as temporary_path,
            pa.ipc.new_file(str(temporary_path), schema) as writer,
        ):
            writer.write_table(table)

    @classmethod
    def read_file(cls, path: Path) -> ShardResult | None:
        """Read a result, or return None if the file is missing or truncated."""
        try:
            table = pa.ipc.open_file(path.read_bytes()).read_all()
        except OSError, pa.ArrowException:
            return None
        rejects, volumes = json.loads(table.schema.metadata[_METADATA_KEY])
        return cls(
            table.to_pandas(),
            create_reject_table(rejects),
            pd.DataFrame(volumes) if volumes else None,
        )


class PendingShard(NamedTuple):
    """The particles of a shard that has no cached result."""

    particles: ParticleSet
    cache_path: Path | None


@lru_cache(maxsize=1)
def _load_worker_model(model_directory: Path, expected_digest: str) -> Classifier:
    if hash_directory(model_directory) != expected_digest:
        raise InputError(
            f"model={model_directory} has changed since this run started. Start the run again."
        )
    return load_model(model_directory)


@dataclass(frozen=True)
class ShardJob:
    """The picklable configuration with which any worker can classify a shard."""

    model_directory: Path | None
    """None if the model is only used in this process."""
    model_digest: str
    read_options: ReadOptions
    cache_directory: Path | None
    """Where results are stored and reused. None disables the cache."""
    needs_image_bytes: bool
    """Whether the predictions include each encoded image, for an EcoTaxa archive."""

    def _compute_cache_path(self, shard: Shard) -> Path | None:
        if self.cache_directory is None:
            return None
        options = self.read_options.model_dump()
        key = compute_run_key(self.model_digest, options, shard.compute_digest())
        return self.cache_directory / f"{key}.arrow"

    def load_shard(self, shard: Shard) -> ShardResult | PendingShard:
        """Return the shard's cached result or, if there is none, load its particles."""
        cache_path = self._compute_cache_path(shard)
        if cache_path and (cached_result := ShardResult.read_file(cache_path)):
            return cached_result
        particles = self.read_options.add_size_um(shard.load_particles())
        if self.needs_image_bytes:
            particles = add_image_bytes(particles, shard.get_original_files())
        return PendingShard(particles, cache_path)

    def compute_result(self, loaded: ShardResult | PendingShard, model: Classifier) -> ShardResult:
        """Classify a pending shard and cache its result. A cached result is returned unchanged."""
        if isinstance(loaded, ShardResult):
            return loaded
        particles, cache_path = loaded
        particles = particles.assign_columns(
            label=normalise_labels(particles.table["label"], model.classes)
        )
        result = ShardResult(model.predict(particles), particles.rejects, particles.volumes)
        if cache_path and (len(particles) or particles.volumes is not None):
            result.write_file(cache_path)
        return result

    def classify_shard(self, shard: Shard) -> ShardResult:
        """Load and classify a shard, with this process's copy of the model."""
        loaded = self.load_shard(shard)
        model = _load_worker_model(self.model_directory, self.model_digest)
        return self.compute_result(loaded, model)
