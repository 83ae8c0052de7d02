"""The table and the chart of methods.py."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.stats import gmean


def summary(table):
    slower = (table.ratio < 1).sum()
    return (
        f"{len(table)} cells, geometric mean {gmean(table.ratio):.2f}x (target 3x); "
        f"{slower} slower than the fastest peer (target 0)"
    )


def markdown(table):
    """Worst cells first."""
    lines = [
        "| Method | Condition | skdeep, ms | Fastest peer | Peer, ms | Speed-up |",
        "|---|---|--:|---|--:|--:|",
    ]
    for cell in table.sort_values("ratio").itertuples():
        lines.append(
            f"| {cell.method} | {cell.condition} | {cell.seconds * 1e3:.3f} | {cell.peer} "
            f"| {cell.peer_seconds * 1e3:.3f} | {cell.ratio:.2f} |"
        )
    return lines


def chart(table, title):
    grid = table.pivot_table("ratio", "method", "condition")
    grid = grid.loc[table.method.unique(), table.condition.unique()]
    size = (max(9, 4.5 + 0.5 * grid.shape[1]), 2 + 0.17 * len(grid))
    figure = Figure(size, layout="constrained")
    ax = figure.add_subplot()
    image = ax.imshow(grid, cmap="RdBu", norm=LogNorm(1 / 16, 16), aspect="auto")
    for (row, column), ratio in np.ndenumerate(grid):
        if not np.isnan(ratio):
            text = f"{ratio:.2f}" if ratio < 1 else f"{ratio:.1f}"
            colour = "black" if 1 / 5 < ratio < 5 else "white"
            ax.text(column, row, text, ha="center", va="center", size=7, color=colour)
    ax.set_xticks(range(grid.shape[1]), grid.columns, rotation=45, ha="left", size=8)
    ax.set_yticks(range(len(grid)), grid.index, size=7)
    ax.xaxis.tick_top()
    label = "times faster than the fastest peer"
    ticks = [1 / 16, 1 / 4, 1, 4, 16]
    figure.colorbar(image, location="bottom", pad=0.01, label=label, ticks=ticks, format="%.2g")
    figure.suptitle(title, size=9)
    return figure
