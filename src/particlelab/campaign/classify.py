"""Classify a campaign: stream it in shards from files to a table, on all cores or a cluster."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import pandas as pd

from particlelab.campaign.cluster import map_on_cluster
from particlelab.campaign.run_statistics import RunStatistics
from particlelab.campaign.shard_job import ShardJob, ShardResult
from particlelab.core.errors import InputError
from particlelab.core.files import (
    hash_directory,
    open_partial_directory,
    require_path,
    validate_output_path,
)
from particlelab.core.models.classifier import Classifier
from particlelab.core.parallel import map_in_processes, map_in_threads
from particlelab.core.particles.crops import Crops
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.particles.store import is_particle_set
from particlelab.io.ecotaxa_export import write_ecotaxa
from particlelab.io.images import Polarity
from particlelab.io.reader import MIN_PARALLEL_SHARDS, ParticleInput, Reader
from particlelab.io.shards import ChunkedSource, InMemoryShard, Shard
from particlelab.io.tables import validate_table_path, write_table
from particlelab.registry.store import load_model, save_model

_map_shards_in_processes = partial(map_in_processes, min_parallel_items=MIN_PARALLEL_SHARDS)


class _ShardStream(NamedTuple):
    shards: Iterable[Shard]
    map_function: Callable[..., Iterable[Any]]
    """The implementation of `map` that loads these shards fastest."""
    is_raw: bool = False
    """Whether the input is frames or holograms, whose particle detection uses every core."""


def _open_shard_stream(
    reader: Reader, segment: Mapping[str, Any] | None, reconstruct: Mapping[str, Any] | None
) -> _ShardStream:
    origin, pixel_um = reader.origin, reader.options.pixel_um
    if isinstance(origin, ParticleSet) or (segment is None and reconstruct is None):
        needs_decoding = not isinstance(reader.source, ChunkedSource)
        map_function = _map_shards_in_processes if needs_decoding else map
        return _ShardStream(reader.source.iter_shards(), map_function)
    if segment is not None and reconstruct is not None:
        raise InputError(
            "segment (--frames) and reconstruct (--holograms) are mutually exclusive: the input "
            "is either frames or holograms."
        )
    defaults = {"pixel_um": pixel_um} if pixel_um else {}
    if segment is not None:
        from particlelab.imaging.segment import SegmentationSettings, segment_in_chunks

        segmentation = SegmentationSettings.parse_values({**defaults, **segment}, "segment")
        chunks = segment_in_chunks(origin, segmentation)
        return _ShardStream(map(InMemoryShard, chunks), map, is_raw=True)
    from particlelab.imaging.reconstruct import ReconstructionSettings, iter_hologram_shards

    values = {**defaults, **(reconstruct or {})}
    reconstruction = ReconstructionSettings.parse_values(values, "reconstruct")
    return _ShardStream(iter_hologram_shards(origin, reconstruction), map_in_threads, is_raw=True)


def _classify_shards(
    job: ShardJob, stream: _ShardStream, model: Classifier, scheduler: str | None
) -> Iterable[ShardResult]:
    if scheduler:
        return map_on_cluster(job.classify_shard, stream.shards, scheduler)
    if model.uses_process_pool and not stream.is_raw:
        return _map_shards_in_processes(job.classify_shard, stream.shards)
    loaded_shards = stream.map_function(job.load_shard, stream.shards)
    return (job.compute_result(loaded, model) for loaded in loaded_shards)


def _prepare_model(
    model: str | Path | Classifier, scheduler: str | None, stack: ExitStack
) -> tuple[Classifier, Path | None]:
    """Return the model and the directory that workers load it from, which `stack` may remove."""
    if not isinstance(model, Classifier):
        return load_model(model), require_path(model)
    if not model.uses_process_pool and not scheduler:
        return model, None
    # A cluster's workers can access the working directory, but not the temporary directory.
    temporary = tempfile.TemporaryDirectory(prefix=".model-", dir="." if scheduler else None)
    model_directory = Path(stack.enter_context(temporary))
    save_model(model, model_directory)
    return model, model_directory


@overload
def classify(
    model: str | Path | Classifier,
    source: ParticleInput,
    out: None = ...,
    *,
    segment: Mapping[str, Any] | None = ...,
    reconstruct: Mapping[str, Any] | None = ...,
    scheduler: str | None = ...,
    polarity: Polarity | None = ...,
    pixel_um: float | None = ...,
    features: Sequence[str] | None = ...,
    file_column: str | None = ...,
    label_column: str | None = ...,
) -> pd.DataFrame: ...


@overload
def classify(
    model: str | Path | Classifier,
    source: ParticleInput,
    out: str | Path,
    *,
    segment: Mapping[str, Any] | None = ...,
    reconstruct: Mapping[str, Any] | None = ...,
    scheduler: str | None = ...,
    polarity: Polarity | None = ...,
    pixel_um: float | None = ...,
    features: Sequence[str] | None = ...,
    file_column: str | None = ...,
    label_column: str | None = ...,
) -> None: ...


def classify(
    model: str | Path | Classifier,
    source: ParticleInput,
    out: str | Path | None = None,
    *,
    segment: Mapping[str, Any] | None = None,
    reconstruct: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> pd.DataFrame | None:
    """Predict each particle's class.

    Parameters
    ----------
    model : str, pathlib.Path or Classifier
        A model or its directory.
    source : str, pathlib.Path, ParticleSet or arrays
        Any source that `read_particles` accepts, or the path of raw frames or holograms.
    out : str or pathlib.Path, optional
        The file to stream the predictions to: .csv, .parquet, or .zip for EcoTaxa. Any rejected
        files and sampled volumes are listed in ``<stem>.rejects.csv`` and ``<stem>.volumes.csv``.
        With `out`, an interrupted run resumes when the call is repeated.
    segment : mapping, optional
        If `source` is raw frames, the keyword arguments of `particlelab.segment`, or ``{}``.
    reconstruct : mapping, optional
        If `source` is holograms, the keyword arguments of `particlelab.reconstruct`.
    scheduler : str, optional
        The address of a Dask scheduler. By default, this machine's cores are used.
    polarity, pixel_um, features, file_column, label_column : optional
        How to read `source`; see `read_particles`.

    Returns
    -------
    pandas.DataFrame or None
        A row for each particle, with the columns in docs/formats.md. None if `out` is provided.

    Raises
    ------
    InputError
        If `source` has no usable particles, they aren't of the kind that the model was trained
        on, or `out` is `source`.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "svm")
    >>> particles = particlelab.simulate_particles(5, seed=1)
    >>> predictions = particlelab.classify(model, particles)
    >>> len(predictions), predictions.columns[:3].tolist()
    (15, ['id', 'label', 'confidence'])
    >>> particlelab.classify(model, particles, "predictions.csv")
    """
    if isinstance(source, np.ndarray | list | tuple | Crops) and (segment, reconstruct) != (
        None,
        None,
    ):
        raise InputError(
            "segment and reconstruct require source to be a path. Arrays are read as the crops "
            "of single particles."
        )
    read_options = {
        "polarity": polarity,
        "pixel_um": pixel_um,
        "features": features,
        "file_column": file_column,
        "label_column": label_column,
    }
    reader = Reader(source, read_options)
    origin, source_name = reader.origin, reader.name
    output_path = None if out is None else Path(out)
    is_ecotaxa = output_path is not None and output_path.suffix.lower() == ".zip"
    if output_path:
        validate_table_path(output_path, extra_suffixes=[".zip"])
        validate_output_path(output_path, origin)

    with ExitStack() as stack:
        classifier, model_directory = _prepare_model(model, scheduler, stack)
        if features is None and classifier.card.kind == "features":
            reader = Reader(origin, read_options | {"features": classifier.card.features})
        cache_directory = output_path and stack.enter_context(open_partial_directory(output_path))
        job = ShardJob(
            model_directory and model_directory.resolve(),
            hash_directory(model_directory) if model_directory else classifier.card.run_key,
            reader.options,
            cache_directory,
            needs_image_bytes=is_ecotaxa,
        )
        stream = _open_shard_stream(reader, segment, reconstruct)
        allow_empty = isinstance(origin, ParticleSet) or is_particle_set(origin)
        statistics = RunStatistics(source_name, classifier, allow_empty)
        tables = statistics.iter_predictions(_classify_shards(job, stream, classifier, scheduler))
        if output_path and cache_directory:
            # Write inside the cache directory, so that a killed run leaves no other partial file.
            cache_directory.mkdir(parents=True, exist_ok=True)
            temporary_path = cache_directory / output_path.name
            write_predictions = write_ecotaxa if is_ecotaxa else write_table
            write_predictions(tables, temporary_path)
            temporary_path.replace(output_path)
            statistics.write_sidecar_tables(output_path)
            predictions = None
        else:
            predictions = pd.concat(tables, ignore_index=True)
    statistics.log_summary()
    return predictions
