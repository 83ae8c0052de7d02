"""Paths of sequences through an embedding."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from ._display import Display, given_or_new, plain_legend

_MOST_IN_LEGEND = 20


def plot_trajectories(codes: Any, sequences: Any = None, *, ax: Any = None) -> Display:
    """Join the codes of each sequence's frames by a line.

    Parameters
    ----------
    codes : array-like of shape (n_frames, 2) or (n_frames, 3)
        The result of `transform`, with each sequence's frames in time order.
    sequences : array-like of shape (n_frames,), default=None
        The label of each frame's sequence; a legend names up to 20. By default, all are one.
    ax : matplotlib Axes, default=None
        Where to draw: made with ``projection="3d"`` for 3-D codes. By default, in a new figure.

    Returns
    -------
    display : Display
        With `ax_`, `figure_`, and `lines_` in the order in which the sequences first appear.
    """
    points = check_array(codes, input_name="codes")
    n_frames, n_dimensions = points.shape
    if n_dimensions not in (2, 3):
        raise ValueError(f"codes must have 2 or 3 columns, not {n_dimensions}.")
    labels = np.zeros(n_frames, str) if sequences is None else np.asarray(sequences).astype(str)
    if labels.shape not in ((n_frames,), (n_frames, 1)):
        raise ValueError(f"sequences must have shape ({n_frames},), not {labels.shape}.")
    ax = given_or_new(ax, projection="3d" if n_dimensions == 3 else None)
    if (ax.name == "3d") != (n_dimensions == 3):
        raise ValueError('3-D codes need an ax with projection="3d", and 2-D codes one without.')

    labels = labels.ravel()
    names = list(dict.fromkeys(labels.tolist()))
    style = {"marker": ".", "markersize": 4, "linewidth": 1}
    lines = [ax.plot(*points[labels == name].T, **style)[0] for name in names]
    ax.set(**{f"{axis}label": f"code {i + 1}" for i, axis in enumerate("xyz"[:n_dimensions])})
    if sequences is not None and len(names) <= _MOST_IN_LEGEND:
        plain_legend(ax, lines, names)
    return Display([ax], lines_=lines)
