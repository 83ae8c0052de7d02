"""What the plots share: their axes, their legends and their result."""

from dataclasses import dataclass, field
from typing import Any

from .._extras import require


@dataclass
class Display:
    """What a plot drew, for changing or saving it.

    Attributes
    ----------
    axes_ : list of matplotlib Axes
        One for each panel.
    image_ : matplotlib AxesImage or None
        The picture, if the plot is a grid of images.
    lines_ : list of matplotlib Line2D
        The curves, in the order drawn.
    """

    axes_: list[Any]
    image_: Any = None
    lines_: list[Any] = field(default_factory=list)

    @property
    def ax_(self) -> Any:
        """The Axes of the last panel, which for most plots is the only one."""
        return self.axes_[-1]

    @property
    def figure_(self) -> Any:
        """The matplotlib Figure."""
        return self.ax_.figure


def given_or_new(ax: Any, size: tuple[float, float] | None = None, **options: Any) -> Any:
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plot")
    return pyplot.figure(figsize=size, layout="constrained").add_subplot(**options)


def plain_legend(ax: Any, lines: list[Any], labels: list[str]) -> None:
    # The labels go in afterwards: matplotlib may skip one that starts with "_".
    legend = ax.legend(lines, [" "] * len(lines), fontsize="small", ncols=-(-len(lines) // 10))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, usetex=False)
