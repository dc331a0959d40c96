"""Plots of the tables that `count` returns."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from particlelab.core.errors import InputError
from particlelab.plots import theme

MAX_PANELS = 24
_MAX_TICK_LABELS = 25
# In order of preference for the default measure.
_AXIS_LABELS = {
    "water_g_per_m3": "Water content (g/m³)",
    "biovolume_mm3_per_m3": "Biovolume (mm³/m³)",
    "per_m3_um": "dN/dD (per m³ and µm)",
    "per_m3": "Concentration (per m³)",
    "count": "Count",
}


def _draw_intervals(
    panel: Axes, x: np.ndarray, rows: pd.DataFrame, measure: str, **style: object
) -> None:
    """Draw points with error bars. A zero is drawn as a triangle at its upper bound."""
    bounds = ("low", "high") if measure == "count" else (f"{measure}_low", f"{measure}_high")
    value, low, high = (rows[name].to_numpy(float) for name in (measure, *bounds))
    is_positive = value > 0
    errors = np.abs([value - low, high - value])[:, is_positive]
    panel.errorbar(x[is_positive], value[is_positive], errors, marker="o", ms=3, lw=0.8, **style)  # type: ignore[arg-type]
    is_zero = ~is_positive
    panel.plot(x[is_zero], high[is_zero], "v", ms=3, mfc="none", mew=0.6, color=style["color"])  # type: ignore[arg-type]


def _draw_spectrum(
    panel: Axes, rows: pd.DataFrame, measure: str, palette: dict[str, object]
) -> None:
    """Draw each class's `measure` against particle size."""
    for class_index, (name, class_rows) in enumerate(rows.groupby("label")):
        low, high = class_rows["size_from_um"].to_numpy(), class_rows["size_to_um"].to_numpy()
        # Offset each class within its bin, so that the error bars don't overlap.
        fraction = 0.3 + 0.4 * (class_index + 0.5) / rows["label"].nunique()
        x = np.where(low > 0, low, high / 2) ** (1 - fraction) * high**fraction
        _draw_intervals(panel, x, class_rows, measure, color=palette[str(name)], label=name)
    panel.set(xscale="log", xlabel="Major axis (µm)")
    theme.format_log_axis(panel.xaxis)


def _draw_categories(
    panel: Axes, rows: pd.DataFrame, keys: list[str], measure: str, palette: dict[str, object]
) -> None:
    """Draw `measure` against the groups of the columns `keys` or, without any, the classes."""
    categories = rows[keys or ["label"]].astype("str").agg(", ".join, axis=1)
    names = pd.Index(categories.unique())
    for class_index, (name, class_rows) in enumerate(rows.groupby("label")):
        offset = 0.6 * ((class_index + 0.5) / rows["label"].nunique() - 0.5) if keys else 0.0
        x = names.get_indexer(categories[class_rows.index]) + offset
        style = {"color": palette[str(name)], "label": name if keys else None, "ls": ""}
        _draw_intervals(panel, x, class_rows, measure, **style)
    step = math.ceil(len(names) / _MAX_TICK_LABELS)
    panel.set_xticks(range(len(names))[::step], names[::step])
    panel.set(xlabel=", ".join(keys) or "Class")
    theme.rotate_tick_labels(panel)


def plot_counts(counts: pd.DataFrame, measure: str | None = None) -> Figure:
    """Plot estimated counts or concentrations with their 95 % intervals, on a log scale.

    A table with size bins is drawn as size spectra, with a panel for each group. A zero is drawn
    as a triangle at its upper bound. This also sets Matplotlib's global style.

    Parameters
    ----------
    counts : pandas.DataFrame
        The table that `count` returns.
    measure : str, optional
        The column to plot: ``water_g_per_m3``, ``biovolume_mm3_per_m3``, ``per_m3_um``,
        ``per_m3`` or ``count``. The default is the first of these that `counts` has.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `measure` isn't available, or there would be more than 24 spectra.

    Examples
    --------
    >>> import particlelab
    >>> import pandas as pd
    >>> counts = pd.DataFrame(
    ...     {"label": ["droplet", "ice"], "count": [900, 40], "low": [870, 25], "high": [930, 60]}
    ... )
    >>> figure = particlelab.plot_counts(counts)
    >>> figure.axes[0].get_ylabel()
    'Count'
    """
    theme.apply_theme()
    measure = measure or next(name for name in _AXIS_LABELS if name in counts)
    if measure not in _AXIS_LABELS or measure not in counts:
        raise InputError(
            f"measure={measure} must be a column of counts, and one of {', '.join(_AXIS_LABELS)}."
        )
    keys = [name for name in counts.loc[:, :"label"].columns[:-1] if not name.startswith("size_")]
    palette = theme.assign_colours(sorted(counts["label"].unique()))
    counts = counts.dropna(subset=measure)
    if "size_to_um" in counts:
        counts = counts[np.isfinite(counts["size_to_um"])]
        groups = list(counts.groupby(keys, sort=False)) if keys else [((), counts)]
        if len(groups) > MAX_PANELS:
            raise InputError(
                f"by={keys} produces {len(groups)} spectra; the maximum is {MAX_PANELS}. "
                "Count by a column with fewer values."
            )
        column_count = min(len(groups), 3)
        row_count = math.ceil(len(groups) / column_count)
        figure, axes = theme.create_panels(
            row_count, column_count, height_cm=2 + 5.5 * row_count, sharey=True
        )
        for panel, (values, rows) in zip(axes.flat, groups, strict=False):
            _draw_spectrum(panel, rows, measure, palette)
            pairs = zip(keys, values, strict=True)
            panel.set_title(", ".join(f"{key} {value}" for key, value in pairs))
        for panel in axes.flat[len(groups) :]:
            panel.axis("off")
    else:
        figure, axes = theme.create_panels(height_cm=7.5)
        _draw_categories(axes[0, 0], counts, keys, measure, palette)
    for panel in axes[:, 0]:
        panel.set(yscale="log", ylabel=_AXIS_LABELS[measure])
    theme.format_log_axis(axes[0, 0].yaxis)
    if keys or "size_to_um" in counts:
        theme.add_figure_legend(figure)
    return figure
