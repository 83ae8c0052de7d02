"""The table and the chart of methods.py."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.stats import gmean


def summary(table):
    return (
        f"{len(table)} cells: geometric mean {gmean(table.ratio):.2f}x (target 3x), "
        f"{(table.ratio < 1).sum()} slower (target 0). With loops as peers everywhere: "
        f"{gmean(table.strict_ratio):.2f}x, {(table.strict_ratio < 1).sum()} slower."
    )


def markdown(table):
    """Worst cells first."""
    lines = [
        "| Method | Condition | skdeep, ms | Peer | Peer, ms | Speed-up | With loops as peers |",
        "|---|---|--:|---|--:|--:|--:|",
    ]
    for cell in table.sort_values("ratio").itertuples():
        lines.append(
            f"| {cell.method} | {cell.condition} | {cell.seconds * 1e3:.3f} | {cell.peer} "
            f"| {cell.peer_seconds * 1e3:.3f} | {cell.ratio:.2f} | {cell.strict_ratio:.2f} |"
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
    label = "times faster than the peer"
    scale = {"ticks": [1 / 16, 1 / 4, 1, 4, 16], "format": "%.2g", "label": label}
    figure.colorbar(image, location="bottom", pad=0.01, fraction=0.03, aspect=40, **scale)
    figure.suptitle(title, size=9)
    return figure
