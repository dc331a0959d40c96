"""Grids of particle images."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from particlelab.core.errors import InputError
from particlelab.core.models.predictions import REVIEW_COLUMN
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.training.inputs import pad_and_resize_crop
from particlelab.plots.theme import create_panels

_TILE_PX = 96
_GAP_PX = 4
_WHITE_AMPLITUDE = 0.6


def convert_to_brightness(channel: np.ndarray) -> np.ndarray:
    """Convert a network's first input channel to brightness (0 to 1), with the particle dark."""
    return 1 - channel / 255 if channel.dtype == np.uint8 else channel / _WHITE_AMPLITUDE


def show_image(axes: Axes, brightness: np.ndarray, title: str = "") -> None:
    """Draw a greyscale image of values from 0 to 1, with a thin border and no ticks."""
    axes.imshow(brightness, cmap="gray", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[], title=title)
    axes.spines[:].set(visible=True, linewidth=0.4, color="0.6")


def plot_gallery(rows: Mapping[str, ParticleSet], per_row: int = 12) -> Figure:
    """Plot a row for each named set: its first `per_row` images, resized to the same size."""
    stride_px = _TILE_PX + _GAP_PX
    montage = np.full((len(rows) * stride_px, per_row * stride_px), np.nan)
    for row, particles in enumerate(rows.values()):
        for column in range(min(per_row, len(particles))):
            tile = convert_to_brightness(pad_and_resize_crop(particles.images[column], _TILE_PX)[0])
            montage[row * stride_px :, column * stride_px :][:_TILE_PX, :_TILE_PX] = tile
    figure, axes = create_panels(height_cm=0.4 + len(rows) * 13.5 / per_row)
    panel = axes[0, 0]
    panel.imshow(montage, cmap="gray", vmin=0, vmax=1)
    names = [name if len(name) <= 30 else f"{name[:29]}…" for name in rows]
    panel.set_yticks((np.arange(len(rows)) + 0.5) * stride_px, names)
    panel.set(xticks=[], facecolor="0.9", anchor="E")
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    return figure


def unfamiliar_gallery(predictions: pd.DataFrame, particles: ParticleSet, rows: int = 12) -> Figure:
    """Plot the particles that are flagged for review, in a row for each predicted class.

    Each row shows up to 12 particles, in descending order of novelty. Its label has the number
    of flagged particles in the class.

    Parameters
    ----------
    predictions : pandas.DataFrame
        The table that `classify` returns for a ``compact`` model, with the columns ``id``,
        ``label``, ``novelty`` and ``review``.
    particles : ParticleSet
        The classified particles. A prediction whose ``id`` isn't in this set isn't drawn.
    rows : int, default 12
        The maximum number of rows. The classes with the most flagged particles are drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `predictions` has no ``review`` column.

    Examples
    --------
    A constructed table replaces a ``compact`` model's predictions here.

    >>> import particlelab
    >>> particles = particlelab.simulate_particles(2)
    >>> predictions = particles.table.assign(novelty=[0.2, 0.5, 1.4, 2.0, 0.3, 1.1])
    >>> predictions["review"] = predictions["novelty"] > 1
    >>> figure = particlelab.unfamiliar_gallery(predictions, particles)
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['as copepod (2)', 'as hydromedusa (1)']
    """
    if REVIEW_COLUMN not in predictions:
        raise InputError(
            "predictions has no 'review' column. Only model=compact estimates novelty."
        )
    flagged = predictions[predictions[REVIEW_COLUMN]].sort_values("novelty", ascending=False)
    index_by_id = pd.Series(range(len(particles)), particles.table["id"]).groupby(level=0).first()
    gallery_rows = {}
    for name, flagged_count in flagged["label"].value_counts().head(rows).items():
        ids = flagged.loc[flagged["label"] == name, "id"]
        indices = index_by_id.reindex(ids).dropna().astype(int)
        gallery_rows[f"as {name} ({flagged_count:,})"] = particles[indices]
    return plot_gallery(gallery_rows or {"none is flagged": particles[[]]})
