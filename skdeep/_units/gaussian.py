import math

from .._engine.expressions import Value, log, sqrt
from .base import Draw, Unit


class Gaussian(Unit):
    """Normal, with precision `shape` and mean field / precision. Data is standardised for it."""

    is_unbounded = True
    # Without a ceiling, a constant or repeated column would drive its variance to 0.
    shape_range = (0.25, 100.0)

    def mean(self, field: Value, shape: Value = 1) -> Value:
        return field / shape

    def sample(self, field: Value, shape: Value, draw: Draw) -> Value:
        return (field + sqrt(shape) * draw("normal")) / shape

    def log_normaliser(self, field: Value, shape: Value = 1) -> Value:
        return 0.5 * (field * field / shape + log(2 * math.pi / shape))

    def own_energy(self, state: Value, shape: Value = 1) -> Value:
        return 0.5 * shape * (state * state)

    def shape_statistic(self, state: Value, shape: Value) -> Value:
        return -0.5 * shape * (state * state)


class Linear(Unit):
    """The field itself: a code, or an output under squared error."""

    def mean(self, field: Value, shape: Value = 1) -> Value:
        return field

    def derivative(self, mean: Value) -> Value:
        return 1

    def loss(self, field: Value, mean: Value, target: Value) -> Value:
        error = mean - target
        return 0.5 * (error * error)
