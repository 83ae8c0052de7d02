"""What a rule may ask of a unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from .._engine.expressions import Value

Draw = Callable[[str], Value]  # gives "uniform" or "normal" noise


@dataclass(frozen=True)
class Unit:
    """A unit's `field` is its bias plus its weighted input.

    With an energy, p(state | field) = exp(field * state - own_energy - log_normaliser).
    `shape` is a learnt positive number per unit, such as a precision; 1 where there is none.
    A unit defines the methods that the rules it is used with call.
    """

    has_energy: ClassVar[bool] = True
    is_unbounded: ClassVar[bool] = False
    # The variance of a network's random starting weights, times the number of inputs.
    starting_gain: ClassVar[float] = 1
    shape_range: ClassVar[tuple[float, float] | None] = None

    def mean(self, field: Value, shape: Value = 1) -> Value:
        raise NotImplementedError

    def sample(self, field: Value, shape: Value, draw: Draw) -> Value:
        raise NotImplementedError

    def log_normaliser(self, field: Value, shape: Value = 1) -> Value:
        raise NotImplementedError

    def own_energy(self, state: Value, shape: Value = 1) -> Value:
        return 0

    def shape_statistic(self, state: Value, shape: Value) -> Value:
        """The logarithm of `shape` follows this, on the data minus on the model."""
        raise NotImplementedError

    def derivative(self, mean: Value) -> Value:
        """d mean / d field, in terms of the mean."""
        raise NotImplementedError

    def loss(self, field: Value, mean: Value, target: Value) -> Value:
        """The loss of an output unit. Its gradient in the field must be mean - target."""
        raise NotImplementedError

    def field_for(self, mean: Value) -> Value:
        """The field at which the unit has this mean."""
        return mean
