"""The style, colours and layout of every figure, at journal print widths."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from particlelab.core.errors import InputError
from particlelab.core.files import write_file_atomically

WIDTH_CM = {1: 8.3, 2: 17.0}
"""Figure width by the number of page columns that it spans."""

# Colour-blind-safe versions of the cloud paper's class colours.
_CLOUD_COLOURS = {"artifact": "#1b9e77", "droplet": "#d95f02", "ice": "#7570b3"}


def apply_theme() -> None:
    """Set Matplotlib's global style."""
    font_sizes = dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 7)
    font_sizes |= dict.fromkeys(
        ("font.size", "axes.labelsize", "axes.titlesize", "legend.title_fontsize"), 8
    )
    sns.set_theme(
        "paper",
        "ticks",
        "colorblind",
        rc={
            **font_sizes,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "legend.handlelength": 1.4,
            "legend.handletextpad": 0.5,
            "legend.columnspacing": 1.2,
            "figure.dpi": 130,
            "savefig.dpi": 200,
            "pdf.fonttype": 42,
            "text.parse_math": False,  # A class named "$x$" is not TeX.
        },
    )


def create_panels(
    row_count: int = 1,
    column_count: int = 1,
    *,
    height_cm: float = 6,
    page_columns: int = 2,
    **options: Any,
) -> tuple[Figure, Any]:
    """Create a figure with a grid of axes.

    Parameters
    ----------
    row_count, column_count : int, default 1
        The shape of the grid.
    height_cm : float, default 6
        The height of the whole figure.
    page_columns : {1, 2}, default 2
        The number of page columns that the figure spans.
    **options
        Passed to `matplotlib.pyplot.subplots`.

    Returns
    -------
    figure : matplotlib.figure.Figure
    axes : numpy.ndarray
        Always of shape (row_count, column_count).
    """
    size_in = (WIDTH_CM[page_columns] / 2.54, height_cm / 2.54)
    return plt.subplots(
        row_count, column_count, figsize=size_in, layout="constrained", squeeze=False, **options
    )


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, as PNG, PDF or SVG, and close it."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"Can't write {path}: the file name must end in .png, .pdf or .svg.")
    with write_file_atomically(path) as temporary_path:
        figure.savefig(temporary_path)
    plt.close(figure)


def assign_colours(names: Iterable[str]) -> dict[str, Any]:
    """Map each distinct name to a colour. The same sequence of names gives the same colours."""
    names = list(dict.fromkeys(names))
    if set(names) <= set(_CLOUD_COLOURS):
        return {name: _CLOUD_COLOURS[name] for name in names}
    palette = "colorblind" if len(names) <= 10 else "tab20" if len(names) <= 20 else "husl"
    return dict(zip(names, sns.color_palette(palette, len(names)), strict=True))


def format_percent_axis(axis: Axis) -> None:
    """Label an axis of fractions in percent, without the % sign."""
    axis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.4g}")


def format_log_axis(axis: Axis) -> None:
    """Put a log axis's ticks at 1, 2, 5, 10, or more sparsely if it spans many decades."""
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high > 300 * low else (1, 3) if high > 50 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def rotate_tick_labels(axes: Axes) -> None:
    """Rotate the x tick labels by 30 degrees."""
    plt.setp(axes.get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")


def add_figure_legend(figure: Figure) -> None:
    """Replace the panels' legends with one for the whole figure."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        if legend := axes.get_legend():
            handles, labels = legend.legend_handles, [text.get_text() for text in legend.texts]  # type: ignore[assignment]
            legend.remove()
        entries.update(zip(labels, handles, strict=True))
    characters_per_line = 19 * figure.get_figwidth()
    line_count = 1 + int(sum(len(name) + 8 for name in entries) / characters_per_line)
    column_count = max(math.ceil(len(entries) / line_count), 1)
    figure.legend(
        list(entries.values()), list(entries), loc="outside upper center", ncols=column_count
    )
