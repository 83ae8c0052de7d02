"""A sampler for binary units that keeps Gibbs sampling's distribution, and moves faster."""

from .._engine.expressions import Expression, Value, exp, less, maximum, sigmoid
from .sampler import Sampler

# Below 1, so that a unit with no field does not just alternate.
_STRENGTH = 0.95


class OverrelaxedSampler(Sampler):
    """Each unit leans away from its last state.

    On with probability p - c (state - p), a unit is still on a share p of the time. That is a
    probability for any c up to exp(-|field|).
    """

    def draw(self, i: int, field: Expression, beta: Value = 1) -> None:
        field, _ = self.tempered(i, field, beta)
        state, mean = self.states[i], sigmoid(field)
        lean = exp(-maximum(field, -field)) * _STRENGTH
        drawn = less(self.r.noise("uniform", state.shape), mean - (state - mean) * lean)
        self.r.assign(state, self.clamped(i, drawn))
