"""Learning curves."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._display import Display, given_or_new, plain_legend


def plot_learning_curves(estimator: Any, *, ax: Any = None) -> Display:
    """Draw the loss after each epoch, with a panel for each stage of training.

    An RBM or a shape model has one panel. A network has one for each pre-trained layer, then one
    for fine-tuning, which also shows the validation loss if there is one.

    Parameters
    ----------
    estimator : fitted estimator
        A model with `loss_curve_`.
    ax : matplotlib Axes or sequence of them, default=None
        One Axes, whose space the stages share, or one for each stage. By default, a new figure.

    Returns
    -------
    display : Display
        With `axes_`, `figure_` and `lines_`.
    """
    stages = _stages(estimator)
    display = Display(_panels(ax, len(stages)))
    for panel, (title, curves) in zip(display.axes_, stages.items(), strict=True):
        lines = [
            panel.plot(range(1, len(y) + 1), y, marker="." if len(y) < 30 else "", label=name)[0]
            for name, y in curves.items()
        ]
        panel.set(title=title, xlabel="epoch")
        panel.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
        if len(lines) > 1:
            plain_legend(panel, lines, list(curves))
        display.lines_ += lines
    display.axes_[0].set_ylabel("loss")
    return display


def _stages(estimator: Any) -> dict[str, dict[str, Any]]:
    check_is_fitted(estimator)
    stages = {
        f"pre-training layer {i + 1}": {"training": curve}
        for i, curve in enumerate(getattr(estimator, "pretrain_loss_curves_", []))
    }
    if len(getattr(estimator, "loss_curve_", [])):
        curves = {"training": estimator.loss_curve_}
        if len(getattr(estimator, "validation_loss_curve_", [])):
            curves["validation"] = estimator.validation_loss_curve_
        stages["fine-tuning" if stages else "training"] = curves
    if not stages:
        raise ValueError(f"{type(estimator).__name__} has no loss_curve_ to draw.")
    return stages


def _panels(ax: Any, n_stages: int) -> list[Any]:
    given = list(np.ravel(given_or_new(ax, (1 + 3 * n_stages, 3))))
    if len(given) == n_stages:
        return given
    if len(given) != 1:
        raise ValueError(f"The model has {n_stages} stage(s), but ax holds {len(given)} Axes.")
    (whole,) = given
    whole.set_axis_off()
    if (cell := whole.get_subplotspec()) is None:  # placed by hand, and so in no grid
        return [whole.inset_axes((i / n_stages, 0, 0.75 / n_stages, 1)) for i in range(n_stages)]
    return [whole.figure.add_subplot(part) for part in cell.subgridspec(1, n_stages)]
