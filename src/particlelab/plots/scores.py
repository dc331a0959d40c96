"""Plots of the tables that `score_predictions` returns."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from particlelab.core.metrics.scores import ALL_CLASSES
from particlelab.plots.theme import (
    add_figure_legend,
    assign_colours,
    create_panels,
    format_percent_axis,
    rotate_tick_labels,
)

METRIC_LABELS = {"accuracy": "Accuracy (%)", "fdr": "False discovery rate (%)"}


def plot_score_boxes(scores: pd.DataFrame, by: str) -> Figure:
    """Plot overall accuracy, and each class's accuracy and FDR, for each value of column `by`."""
    figure, axes = create_panels(1, 2, height_cm=7)
    for panel, metric in zip(axes[0], METRIC_LABELS, strict=True):
        rows = scores if metric == "accuracy" else scores[scores["class"] != ALL_CLASSES]
        options = {"data": rows, "x": "class", "y": metric, "hue": by, "ax": panel}
        options["palette"] = assign_colours(scores[by])
        sns.boxplot(**options, fill=False, showfliers=False, linewidth=0.9, gap=0.2)
        sns.stripplot(**options, dodge=True, jitter=False, size=2.2, alpha=0.7, legend=False)
        panel.set(xlabel="Class", ylabel=METRIC_LABELS[metric])
        format_percent_axis(panel.yaxis)
        if rows["class"].nunique() > 4:
            rotate_tick_labels(panel)
    add_figure_legend(figure)
    return figure
