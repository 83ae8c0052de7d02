"""From a continuous RBM to a layer of an encoder and the layer of the decoder that mirrors it."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.executor import State
from .._engine.expressions import sigmoid
from .._engine.rows import Rows
from .._rules.forward import Dense, propagate
from .._units import Linear
from .base import within
from .continuous_rbm import ContinuousRBM


class _Affine(NamedTuple):
    """x @ weights + bias."""

    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # BLAS would make the last bits depend on the number of threads.
        layer = Dense(Linear(), self.weights.shape[0], len(self.bias), "weights", "bias")
        return propagate((layer,), self._asdict(), Rows(x))[0]

    def after(self, gain: Any, shift: Any) -> "_Affine":
        """The same map of x * gain + shift."""
        gain, shift = (np.full(len(self.weights), v, np.float32) for v in (gain, shift))
        return _Affine(
            self.weights * gain[:, None], self.bias + np.einsum("i,ij", shift, self.weights)
        )

    def then(self, gain: Any, shift: Any = 0.0) -> "_Affine":
        gain, shift = (np.asarray(v, np.float32) for v in (gain, shift))
        return _Affine(self.weights * gain, self.bias * gain + shift)


def unrolled(rbm: ContinuousRBM, up: Dense, down: Dense, inputs: Rows) -> State:
    """The parameters with which `up` and `down` repeat the RBM's passes over `inputs`.

    Slopes and scalings are folded into the weights. Where the network has a linear unit, a
    least-squares line stands for the RBM's sigmoid.
    """
    # The RBM's visible states are x * gain + shift, where x is what the layer takes.
    shift, at_one = (
        rbm._scaling().to_model(inputs.scaling.to_user(np.full(inputs.width, x))) for x in (0, 1)
    )
    encode = _Affine(rbm.components_.T, rbm.intercept_hidden_).then(rbm.slope_hidden_)
    encode = encode.after(at_one - shift, shift)
    decode = _Affine(rbm.components_, rbm.intercept_visible_).then(rbm.slope_visible_)

    x = inputs.spread_sample(within(inputs.dense_block_rows // 2, 64, 512)).values()
    x = np.where(np.isnan(x), Rows(x).moments().mean, x)
    field = encode(x)
    if up.unit == Linear():
        gain = 1 / np.maximum(field.std(axis=0), 1e-3)
        shift = -field.mean(axis=0) * gain
        encode, output = encode.then(gain, shift), field * gain + shift
    else:
        output = up.unit.mean(field)
    decode = decode.after(*_line(output, sigmoid(field)))
    if down.unit == Linear():
        decode = decode.then(*_line(decode(output), x))
    return {
        up.weights: encode.weights,
        up.bias: encode.bias,
        down.weights: decode.weights,
        down.bias: decode.bias,
    }


def _line(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Column by column, the gain and the shift that best take x to y."""
    centred = x - x.mean(axis=0)
    gain = (centred * y).mean(axis=0) / ((centred * centred).mean(axis=0) + 1e-6)
    return gain, y.mean(axis=0) - gain * x.mean(axis=0)
