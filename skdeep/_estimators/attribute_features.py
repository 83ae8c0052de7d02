"""Features as the linear zero-shot models read them: standardised to fit, in place to predict."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.utils import assert_all_finite

from .._engine.rows import Rows
from .._rules.forward import Dense, propagate
from .._units import Bernoulli, Linear, Softmax, Unit
from .blas import lower_gram, product

# With fewer entries than this, NumPy is done before the kernels have started.
_FEW_ENTRIES = 2**14
# From this share of non-zeros on, dense products are the faster.
_DENSE = 0.05


def _softmax(fields: np.ndarray) -> np.ndarray:
    odds = np.exp(fields - fields.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


# Each as a unit for the kernels, and as a function of float64 arrays.
OUTPUTS: dict[str, tuple[Unit, Callable[[np.ndarray], np.ndarray]]] = {
    "linear": (Linear(), np.asarray),
    "logistic": (Bernoulli(), expit),
    "softmax": (Softmax(), _softmax),
}


class Standardised:
    """The matrix Z = (X - mean) / deviation, with 0 in constant columns. Sparse rows stay so."""

    def __init__(self, rows: Rows, dtype: Any):
        X, self.shape = rows.X, rows.X.shape
        assert_all_finite(X, input_name="X")
        moments = rows.moments()
        self._mean, deviation = moments.mean, moments.deviation
        self._gain = 1 / np.where(deviation > 1e-12 * np.abs(self._mean), deviation, np.inf)
        self._is_sparse = rows.is_sparse and X.nnz < _DENSE * math.prod(self.shape)
        if self._is_sparse:
            self.dtype = np.dtype(np.float64)
            self._values = sparse.csr_array(X) @ sparse.diags_array(self._gain)
            self._centre = self._mean * self._gain
        else:
            X = X.toarray() if rows.is_sparse else X
            self.dtype = np.dtype(dtype)
            exact = np.result_type(X.dtype, dtype if self.suits_float32 else np.float64)
            centred = np.subtract(X, self._mean.astype(exact))
            centred *= self._gain.astype(exact)
            self._values = centred.astype(dtype, copy=False)

    @property
    def suits_float32(self) -> bool:
        """Whether float32 keeps four digits of each column's variation, and of its weight."""
        gain = self._gain[self._gain > 0]
        in_range = ((gain > 1e-12) & (gain < 1e12)).all()
        return bool(in_range and (np.abs(self._mean) * self._gain).max() < 300)

    def outputs(self, weights: np.ndarray) -> np.ndarray:
        """weights @ Z.T"""
        if self._is_sparse:
            return (self._values @ weights.T - weights @ self._centre).T
        return product(weights, self._values.T)

    def weighted_sums(self, factors: np.ndarray) -> np.ndarray:
        """factors @ Z"""
        if self._is_sparse:
            return factors @ self._values - np.outer(factors.sum(axis=1), self._centre)
        return product(factors, self._values)

    def smaller_gram(self) -> np.ndarray:
        """The lower triangle of Z.T @ Z, or of Z @ Z.T if dense and that is smaller."""
        n_rows, width = self.shape
        if self._is_sparse:
            uncentred = (self._values.T @ self._values).toarray()
            return uncentred - n_rows * np.outer(self._centre, self._centre)
        return lower_gram(self._values.T if n_rows < width else self._values)

    def unscaled(self, weights: np.ndarray, bias: Any = 0) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and intercepts on X that equal these on Z."""
        coef = weights * self._gain
        return coef, bias - (coef * self._mean).sum(axis=1)


def linear_outputs(
    rows: Rows, coef: np.ndarray, intercept: np.ndarray, output: str, suits_float32: bool
) -> np.ndarray:
    """One of `OUTPUTS` of X @ coef.T + intercept, as float64. Raises on NaN and infinity."""
    unit, function = OUTPUTS[output]
    if suits_float32 and rows.X.size > _FEW_ENTRIES:
        layer = Dense(unit, rows.width, len(coef), "coef", "intercept")
        state = {"coef": coef.T, "intercept": intercept, "fill": np.zeros(rows.width)}
        # What the kernels refuse is explained, or computed after all, below.
        with contextlib.suppress(ValueError):
            outputs, incomplete = propagate((layer,), state, rows, np.float64)
            if not len(incomplete):
                return outputs

    with np.errstate(over="ignore", invalid="ignore"):
        fields = rows.X.dot(coef.T) + intercept
        # NaN and infinity carry through to the fields, which are far fewer to check.
        if not math.isfinite(fields.sum()):
            assert_all_finite(rows.X, input_name="X")
            raise ValueError("The input contains a value too large to use.")
    return function(fields)
