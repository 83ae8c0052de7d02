from dataclasses import dataclass

import numpy as np

from .._engine.expressions import Value, sigmoid
from .base import Draw, Unit
from .bernoulli import Bernoulli


@dataclass(frozen=True)
class Continuous(Unit):
    """Chen and Murray's unit: low + (1 - low) * sigmoid(slope * (field + noise * normal)).

    `shape` is the slope. As a feature, the unit has no noise.
    """

    low: float = 0.0
    noise: float = 0.2

    has_energy = False
    starting_gain = 8
    shape_range = (0.25, 20.0)

    def mean(self, field: Value, shape: Value = 1) -> Value:
        return sigmoid(field * shape) * (1 - self.low) + self.low

    def sample(self, field: Value, shape: Value, draw: Draw) -> Value:
        return self.mean(draw("normal") * self.noise + field, shape)

    def shape_statistic(self, state: Value, shape: Value) -> Value:
        # A steeper slope moves a state away from the middle of its range, so that is the origin.
        # The slope moves by s² / slope², and so its logarithm by s² / slope³.
        centred = state - (1 + self.low) / 2
        return centred * centred / (shape * shape * shape)

    def derivative(self, mean: Value) -> Value:
        return (mean - self.low) * (1 - mean) * (1 / (1 - self.low))

    def field_for(self, mean: np.ndarray) -> np.ndarray:
        return Bernoulli().field_for((mean - self.low) / (1 - self.low))
