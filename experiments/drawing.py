"""Picture grids and network diagrams."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from denoisenet.arrays import Array, with_channels


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def picture_grid(figure: Figure | SubFigure, rows: Sequence[Sequence[tuple[str, Array]]]) -> None:
    """Rows of titled 8-bit pictures. Titles are shown as plain text."""
    grid = figure.subplots(len(rows), max(map(len, rows)), squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for row, panels in zip(grid, rows, strict=True):
        for axes, (title, image) in zip(row, panels, strict=False):
            axes.imshow(with_channels(np.atleast_3d(image), 3))
            axes.set_title(title, fontsize=9, parse_math=False)


def network(axes: Axes, layers: Sequence[tuple[str, int]], title: str) -> None:
    """Fully connected layers, each a label and its number of units; large ones are drawn short."""
    counts = [min(units, 2 + int(np.log2(units) / 2)) for _, units in layers]
    heights = [np.arange(count) - (count - 1) / 2 for count in counts]
    for x, (left, right) in enumerate(itertools.pairwise(heights)):
        for ends in itertools.product(left, right):
            axes.plot([x, x + 1], ends, color="silver", linewidth=0.6, zorder=1)
    for x, ((name, units), ys) in enumerate(zip(layers, heights, strict=True)):
        axes.scatter(np.full(len(ys), x), ys, s=260, facecolor="white", edgecolor="tab:blue")
        axes.text(x, -max(counts) / 2 - 0.2, f"{name}\n{units:,} units", ha="center", va="top")
    axes.set(
        title=title, xlim=(-0.5, len(layers) - 0.5), ylim=(-max(counts) / 2 - 1.6, max(counts) / 2)
    )
    axes.set_axis_off()
