"""Plots. Matplotlib is imported on first use."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headspan.errors import require_extra
from headspan.files import replace_atomically
from headspan.reports.escaping import escape_unprintable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_bars(categories: Sequence[str], series: Mapping[str, Sequence[float]], x_label: str, y_label: str) -> str:
    """Plot a grouped bar chart.

    Args:
        categories: The label of each group.
        series: The bar heights by series name, one per category.
        x_label: The label of the x axis.
        y_label: The label of the y axis.

    Returns:
        An SVG element.
    """
    width = 0.8 / len(series)

    def draw_axes(axes: "Axes") -> None:
        for index, (name, heights) in enumerate(series.items()):
            x_positions = [position - 0.4 + width * (index + 0.5) for position in range(len(categories))]
            axes.bar(
                x_positions, heights, width, label=f" {escape_unprintable(name)}"
            )  # a label that starts with _ is hidden
        axes.set_xticks(range(len(categories)), map(escape_unprintable, categories), fontsize=8)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.legend()

    return _render_svg(draw_axes, 3.4)


def plot_intervals(rows: Sequence[tuple[str, float, float, float]], x_label: str) -> str:
    """Plot estimates with their confidence intervals, and a reference line at 0.

    Args:
        rows: The name, estimate, lower bound and upper bound of each row.
        x_label: The label of the x axis.

    Returns:
        An SVG element.
    """
    names, estimates, lows, highs = zip(*rows, strict=True)

    def draw_axes(axes: "Axes") -> None:
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.hlines(range(len(rows)), lows, highs)
        axes.plot(estimates, range(len(rows)), "o")
        axes.set_yticks(range(len(rows)), map(escape_unprintable, names), fontsize=9)
        axes.set(xlabel=x_label, ylim=(len(rows) - 0.5, -0.5))

    return _render_svg(draw_axes, 0.8 + 0.28 * len(rows))


def plot_runs(series: Mapping[str, Sequence[Sequence[tuple[float, float]]]], x_label: str, y_label: str) -> str:
    """Plot the mean of each set of runs, with a band from the minimum to the maximum.

    The y range ignores the first quarter of each run, so early values may be clipped.

    Args:
        series: Points of shape [run, point, 2] by name. The runs of one series have the same x values.
        x_label: The label of the x axis.
        y_label: The label of the y axis.

    Returns:
        An SVG element.
    """
    import numpy as np

    points = {name: np.array(runs) for name, runs in series.items()}  # [run, point, axis]
    late_values = np.concatenate([runs[:, runs.shape[1] // 4 :, 1].ravel() for runs in points.values()])

    def draw_axes(axes: "Axes") -> None:
        for name, runs in points.items():
            x_positions, y_values = runs[0, :, 0], runs[:, :, 1]
            axes.plot(x_positions, y_values.mean(0), marker="o", markersize=3, label=f" {escape_unprintable(name)}")
            axes.fill_between(x_positions, y_values.min(0), y_values.max(0), alpha=0.15)
        axes.set(
            xlabel=x_label, ylabel=escape_unprintable(y_label), ylim=(late_values.min() - 2, late_values.max() + 0.5)
        )
        axes.grid(alpha=0.3)
        axes.legend()

    return _render_svg(draw_axes, 3.4)


def _render_svg(draw: Callable[["Axes"], None], height: float) -> str:
    require_extra("plots", ["matplotlib"], "plotting")
    import matplotlib
    from matplotlib.figure import Figure

    stream = io.StringIO()
    # The browser renders the text, so warnings about glyphs missing from matplotlib's font are irrelevant.
    settings = matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "headspan"})
    with settings, warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(figsize=(9, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return stream.getvalue()[stream.getvalue().index("<svg") :]


def plot_curves(target: Path, x_label: str, curves: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    """Plot each curve in a separate subplot, and save the figure as PNG.

    Args:
        target: The output file.
        x_label: The label of the shared x axis.
        curves: The (x, y) points by subplot title.

    Raises:
        FileError: If `target` can't be written.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(curves), 3.4), layout="constrained")
    all_axes = figure.subplots(1, len(curves), sharex=True, squeeze=False)[0]
    for axes, (name, points) in zip(all_axes, curves.items(), strict=True):
        axes.plot(*zip(*points, strict=True), marker="o", markersize=3)
        axes.set(title=name, xlabel=x_label)
        axes.grid(alpha=0.3)
    with replace_atomically(target) as path:
        figure.savefig(path, format="png", dpi=130)
