"""Assign particles to groups and size bins, and read the volumes that were sampled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.store import is_particle_set, load_particles
from particlelab.io.columns import parse_numbers, validate_no_totals_row
from particlelab.io.tables import read_table

type TableInput = str | Path | pd.DataFrame


def format_group_keys(column: pd.Series) -> pd.Series:
    """Convert values to strings, such that ``2``, ``2.0`` and ``"2"`` give the same key."""
    return column.astype("str").fillna("").str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def read_volumes(source: TableInput, by: Sequence[str], predictions: pd.DataFrame) -> pd.DataFrame:
    """Read sampled volumes from a table or from a saved particle set.

    ``volume_m3`` is parsed as numbers. Values in the `by` columns, except ``frame``, are
    normalised to their spelling in `predictions`.
    """
    if isinstance(source, pd.DataFrame):
        table, path = source, Path("The table of volumes")
    elif is_particle_set(path := Path(source)):
        stored_volumes = load_particles(path).volumes
        table = pd.DataFrame() if stored_volumes is None else stored_volumes
    else:
        table = read_table(path, ("frame", "volume_m3", *(name for name in by if name.islower())))
    volumes_m3 = parse_numbers(table, "volume_m3", path) if "volume_m3" in table else None
    if volumes_m3 is None or not (volumes_m3 >= 0).all():
        raise InputError(
            f"{path} needs a volume_m3 of 0 or more in every row. `segment` computes it from "
            "pixel_um and depth_of_field_cm."
        )
    validate_no_totals_row(table, path)
    # A manually entered column may contain several spellings of one value.
    group_columns = {
        name: normalise_labels(
            format_group_keys(table[name]),
            format_group_keys(predictions[name]).unique() if name in predictions else (),
        )
        for name in by
        if name in table and name != "frame"
    }
    return table.assign(**group_columns, volume_m3=volumes_m3)


def _join_frame_rows(predictions: pd.DataFrame, volumes: pd.DataFrame) -> pd.DataFrame:
    """Return the row of `volumes` for each particle's frame."""
    requirement = "volumes must list each frame of the predictions exactly once"
    frames = pd.Index(format_group_keys(volumes["frame"]))
    if not frames.is_unique:
        raise InputError(f"{requirement}; '{frames[frames.duplicated()][0]}' is duplicated.")
    particle_frames = format_group_keys(predictions["frame"])
    indices = frames.get_indexer(particle_frames)
    if (indices < 0).any():
        raise InputError(f"{requirement}; '{particle_frames.iloc[indices.argmin()]}' is missing.")
    return volumes.iloc[indices].reset_index(drop=True)


def compute_group_keys(
    predictions: pd.DataFrame, volumes: pd.DataFrame | None, by: Sequence[str]
) -> pd.DataFrame:
    """Return each particle's values of the `by` columns, as strings.

    A column that is missing from `predictions` is looked up in `volumes`, by frame.
    """
    frame_rows = pd.DataFrame()
    if volumes is not None and "frame" in volumes and "frame" in predictions:
        frame_rows = _join_frame_rows(predictions, volumes)
    keys = {}
    for name in by:
        if name not in predictions and name not in frame_rows:
            raise InputError(f"Can't count by='{name}': the predictions have no such column.")
        if volumes is not None and name not in volumes:
            raise InputError(
                f"by='{name}' requires that column in volumes too, to divide each group's count "
                "by the group's volume."
            )
        keys[name] = format_group_keys((predictions if name in predictions else frame_rows)[name])
    return pd.DataFrame(keys, predictions.index)


def assign_size_bins(
    predictions: pd.DataFrame, size_bins_um: Sequence[float | str]
) -> tuple[np.ndarray, np.ndarray]:
    """Assign each particle to a size bin, which includes its lower edge.

    Returns
    -------
    edges_um : numpy.ndarray
        `size_bins_um`, extended with 0 or infinity if a particle is outside their range. If
        `size_bins_um` is empty, there is a single bin.
    bin_indices : numpy.ndarray
        The bin of each particle.
    """
    if len(size_bins_um) == 0:
        return np.array([0, np.inf]), np.zeros(len(predictions), int)
    edges_um = pd.to_numeric(pd.Series(size_bins_um), errors="coerce").to_numpy(float)
    if len(edges_um) < 2 or edges_um[0] < 0 or not (np.diff(edges_um) > 0).all():
        raise InputError(
            f"size_bins_um={','.join(map(str, size_bins_um))} must be two or more increasing, "
            "non-negative edges in µm, such as 25,50,100."
        )
    if "size_um" not in predictions or predictions["size_um"].isna().any():
        raise InputError(
            "size_bins_um needs each particle's size_um. Classify again with pixel_um (--pixel-um)."
        )
    sizes_um = predictions["size_um"].to_numpy()
    if sizes_um.min() < edges_um[0]:
        edges_um = np.insert(edges_um, 0, 0)
    if sizes_um.max() >= edges_um[-1]:
        edges_um = np.append(edges_um, np.inf)
    return edges_um, np.searchsorted(edges_um, sizes_um, side="right") - 1
