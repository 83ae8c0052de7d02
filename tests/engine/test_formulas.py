"""Elementwise operations and row reductions against NumPy and SciPy."""

import numpy as np
import pytest
from harness import evaluate, matrix, on_every_executor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from skdeep._engine import expressions as ex

SHAPES = [(1, 1), (1, 67), (35, 1), (5, 15), (17, 64), (33, 131)]
OPERATIONS = {
    "add": (lambda a, b: a + b, np.add),
    "subtract": (lambda a, b: a - b, np.subtract),
    "multiply": (lambda a, b: a * b, np.multiply),
    "divide": (lambda a, b: a / b, np.divide),
    "multiply_add": (lambda a, b: a * b + a, lambda a, b: a * b + a),
    "constants": (lambda a, b: (2 - a) / 3 + 1 / b - (-b), lambda a, b: (2 - a) / 3 + 1 / b + b),
    "maximum": (lambda a, b: ex.maximum(a, b), np.maximum),
    "minimum": (lambda a, b: ex.minimum(a, b), np.minimum),
    "less": (lambda a, b: ex.less(a, b), np.less),
    "where": (lambda a, b: ex.where(a, b, 7.0), lambda a, b: np.where(a > 0, b, 7)),
}


@on_every_executor
@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_broadcasts_as_in_numpy(kind, name):
    formula, truth = OPERATIONS[name]
    for rows, columns in SHAPES:
        for shape in {(rows, columns), (1, columns), (rows, 1), (1, 1)}:
            full, part = matrix(0, rows, columns), matrix(1, *shape)
            for a, b in [(full, part), (part, full)]:
                expected = truth(a.astype(float), b.astype(float))
                assert_allclose(evaluate(kind, formula, a=a, b=b), expected, rtol=1e-5, atol=1e-6)


@on_every_executor
@pytest.mark.parametrize(
    ("function", "truth", "x", "atol"),
    [
        (ex.exp, np.exp, np.linspace(-87, 87, 4001), 0),
        (ex.log, np.log, np.geomspace(1e-37, 1e38, 4001), 0),
        (ex.log, np.log, np.linspace(0.5, 2, 4001), 1e-7),
        (ex.sqrt, np.sqrt, np.r_[0, np.geomspace(1e-37, 1e38, 4000)], 0),
        (ex.sigmoid, special.expit, np.linspace(-85, 85, 4001), 0),
        (ex.softplus, lambda x: np.logaddexp(0, x), np.linspace(-85, 85, 4001), 0),
    ],
)
def test_functions_are_accurate_to_float32(kind, function, truth, x, atol):
    x = x.astype(np.float32)[None]
    assert_allclose(evaluate(kind, lambda x: function(x), x=x), truth(x.astype(float)), 1e-6, atol)


@on_every_executor
def test_huge_fields_saturate(kind):
    x = np.array([[-1e30, -1000, 1000, 1e30]])
    assert_allclose(evaluate(kind, lambda x: ex.sigmoid(x), x=x), [[0, 0, 1, 1]], atol=1e-30)
    assert_allclose(evaluate(kind, lambda x: ex.softplus(x), x=x), x.clip(0), 1e-6, 1e-30)


@on_every_executor
def test_isnan_finds_only_nan(kind):
    x = np.array([[np.nan, -np.nan, np.inf, -np.inf, 0, -1, -3e38, 1e-40]])
    assert_array_equal(evaluate(kind, lambda x: ex.isnan(x), x=x), np.isnan(x))
    filled = evaluate(kind, lambda x: ex.where(ex.isnan(x), 5.0, x), x=x[:, :6])
    assert_array_equal(filled, [[5, 5, np.inf, -np.inf, 0, -1]])


@on_every_executor
@pytest.mark.parametrize(
    "function",
    [
        *[ex.exp, ex.log, ex.sqrt, ex.sigmoid, ex.softplus],
        lambda x: ex.maximum(x, 0.0),
        lambda x: ex.minimum(x, 0.0),
    ],
)
def test_nan_is_passed_on_so_that_divergence_shows(kind, function):
    assert np.isnan(evaluate(kind, lambda x: function(x), x=np.full((1, 3), np.nan))).all()


@on_every_executor
def test_row_reductions(kind):
    for shape in SHAPES:
        x = matrix(0, *shape) - 5  # all negative, so a 0 from the padding would be the maximum
        sums, maxima = x.sum(1, float, keepdims=True), x.max(1, keepdims=True)
        assert_allclose(evaluate(kind, lambda x: ex.row_sum(x + 1), x=x), sums + shape[1], 1e-5)
        assert_array_equal(evaluate(kind, lambda x: ex.row_max(x), x=x), maxima)
        assert_allclose(evaluate(kind, lambda x: x / ex.row_sum(x), x=x), x / sums, 1e-5)


@on_every_executor
def test_a_long_formula_reuses_its_registers(kind):
    def formula(x):
        shared, total = ex.sigmoid(x), x
        for i in range(40):
            total = ex.sigmoid(total * shared + (x - i) * 0.1) - shared * shared
        return total

    x = matrix(0, 19, 70)
    assert_allclose(evaluate(kind, formula, x=x), formula(x.astype(float)), atol=1e-5)
