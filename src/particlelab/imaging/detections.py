"""Convert per-frame detections to a particle set, with its reject and volume tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from particlelab.core.parallel import create_progress_bar
from particlelab.core.particles.particle_set import (
    ParticleSet,
    SetInfo,
    concat_particles,
    create_particle_set,
    create_reject_table,
)
from particlelab.core.particles.store import load_particles, save_particles
from particlelab.io.reader import report_rejects


@dataclass
class Detections:
    """The particles detected in one frame or hologram.

    A rejected frame has an `error_message`, and a `volume_m3` of 0.
    """

    frame_name: str
    volume_m3: float = 0.0
    error_message: str = ""
    crops: list[np.ndarray] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)


def convert_to_particles(
    batch: Sequence[Detections], column_dtypes: Mapping[str, str], info: SetInfo
) -> ParticleSet:
    """Convert the detections of several frames to one particle set.

    Its table has `id`, `frame`, and the columns in `column_dtypes` (name to dtype).
    """
    rows = [
        {"id": f"{detections.frame_name}/{index}", "frame": detections.frame_name, **row}
        for detections in batch
        for index, row in enumerate(detections.rows)
    ]
    dtypes = {"id": "str", "frame": "str", **column_dtypes}
    volumes = pd.DataFrame(
        [(d.frame_name, len(d.rows), d.volume_m3, d.error_message or "ok") for d in batch],
        columns=["frame", "particles", "volume_m3", "status"],
    )
    rejects = [(d.frame_name, d.error_message) for d in batch if d.error_message]
    return create_particle_set(
        [crop for detections in batch for crop in detections.crops],
        pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes),
        info,
        rejects=create_reject_table(rejects),
        volumes=volumes,
    )


def _report_progress(chunks: Iterable[ParticleSet], unit: str) -> Iterator[ParticleSet]:
    """Yield `chunks` under a progress bar, then report the rejected frames."""
    reject_tables, valid_frame_count = [create_reject_table()], 0
    with create_progress_bar(None, "Detecting", f" {unit}s") as progress_bar:
        for chunk in chunks:
            assert chunk.volumes is not None
            valid_frame_count += len(chunk.volumes) - len(chunk.rejects)
            if len(chunk.rejects):
                reject_tables.append(chunk.rejects)
            progress_bar.update(len(chunk.volumes))
            yield chunk
    report_rejects(f"The set of {unit}s", valid_frame_count, pd.concat(reject_tables))


def collect_particles(
    chunks: Iterable[ParticleSet], unit: str, output_directory: str | Path | None
) -> ParticleSet:
    """Concatenate `chunks`, reporting progress and rejected frames.

    Parameters
    ----------
    chunks : iterable of ParticleSet
        Each has a volume table with one row per frame.
    unit : str
        The noun for one input in messages: "frame" or "hologram".
    output_directory : str or Path or None
        The directory to stream the chunks to. If None, they are concatenated in memory.
    """
    if output_directory is None:
        return concat_particles(list(_report_progress(chunks, unit)))
    save_particles(_report_progress(chunks, unit), output_directory)
    return load_particles(output_directory)
