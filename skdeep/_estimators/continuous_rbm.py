"""The RBM whose units all take real values within a range."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from .._engine.executor import State
from .._engine.rows import Rows
from .._engine.scaling import Moments, Scaling
from .._rules.epochs import Schedule
from .._rules.stack import Layer, Stack
from .._sklearn import StrOptions
from .._units.continuous import Continuous
from .base import NON_NEGATIVE, auto
from .greedy_autoencoders import A
from .rbm import BaseRBM
from .validation import fitted_array, fitted_scaling
from .value_range import extremes, given_range, looks_like_intensities


def column_ranges(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lowest value and its span; 0 for a column with no known value."""
    low, high = (np.where(moments.known > 0, end, 0.0) for end in (moments.low, moments.high))
    return low, high - low


class ContinuousRBM(BaseRBM):
    """DOC"""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseRBM._parameter_constraints,
        "noise": [NON_NEGATIVE],
        "value_range": [None, "array-like"],
        "algorithm": [StrOptions({"cd", "pcd"})],
        "solver": [StrOptions({"sgd", "adam"})],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        noise: float = 0.2,
        value_range: tuple[float, float] | None = None,
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        algorithm: str = "cd",
        n_gibbs_steps: int = 1,
        solver: str = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        sparsity_target: float | None = None,
        centering: bool = True,
        schedule: str = "quadratic",
        shuffle: bool = True,
        warm_start: bool = False,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ):
        self._keep_parameters(locals())

    noise: float
    value_range: tuple[float, float] | None

    def _stack(self, n_visible: int, n_hidden: int) -> Stack:
        unit = Continuous(noise=float(self.noise))
        return Layer(unit, n_visible), Layer(unit, n_hidden)

    def _schedule(self, stack: Stack, batch: int, streaming: bool) -> Schedule:
        schedule = super()._schedule(stack, batch, streaming)
        # Bounded units cannot drive each other away, as Gaussians and rectifiers can.
        return replace(schedule, rate=auto(self.learning_rate, A.get("rr", 6) * schedule.rate))

    def _learn_scaling(self, rows: Rows, seen: Moments, new: Moments) -> None:
        if self.value_range is not None:
            low, high = given_range(self.value_range)
        else:
            if not hasattr(self, "shared_range_"):
                self.shared_range_ = looks_like_intensities(rows, seen)
            if not self.shared_range_:
                self.offset_, self.scale_ = column_ranges(seen)
                return
            low, high = extremes(seen)
        self.offset_, self.scale_ = np.full(rows.width, low), np.full(rows.width, high - low)

    def _scaling(self) -> Scaling:
        return fitted_scaling(self, "offset_", "scale_", self._n_visible())

    def _shapes_to_state(self) -> State:
        visible = fitted_array(self, "slope_visible_", (self._n_visible(),))
        hidden = fitted_array(self, "slope_hidden_", (len(self.components_),))
        return {"log_shape0": np.log(visible), "log_shape1": np.log(hidden)}

    def _shapes_to_attributes(self, state: State) -> dict[str, Any]:
        visible, hidden = (np.exp(state[f"log_shape{i}"][0].astype(np.float64)) for i in (0, 1))
        return {"slope_visible_": visible, "slope_hidden_": hidden}
