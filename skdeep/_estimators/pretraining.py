"""What the networks' ways of pre-training share."""

from typing import Any

from .base import auto, within
from .stacking import FEWEST_ROWS


def pretraining_epochs(
    pretrain_iter: Any, n_rows: int, batch: int, n_steps: int = 200, least: int = 3
) -> int:
    """By default, as many as take about `n_steps` steps."""
    default = within(n_steps * batch // n_rows, least, 50)
    return auto(pretrain_iter, default if n_rows >= FEWEST_ROWS else 0)


class KeepsRBMs:
    """A network that was pre-trained by the RBMs in `rbms_`."""

    rbms_: list[Any]

    @property
    def pretrain_loss_curves_(self) -> list[list[float]]:
        """Each RBM's reconstruction error after each of its epochs."""
        return [rbm.loss_curve_ for rbm in self.rbms_]
