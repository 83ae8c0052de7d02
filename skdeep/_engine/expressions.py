"""Symbolic matrices, in which units and rules write their formulas.

Every value has two dimensions, and a dimension of 1 broadcasts as in NumPy. The functions at the
end also take NumPy arrays or torch tensors and then compute at once, so a formula is written once.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Shape = tuple[int, int]
Value = Any  # an Expression, a number, an array or a tensor


class Expression:
    shape: Shape

    def __add__(self, other: Value) -> Expression:
        if isinstance(self, Product) and isinstance(other, Product):
            return Product(self.terms + other.terms)
        return self if _equals(other, 0) else Apply("add", self, other)

    def __mul__(self, other: Value) -> Expression:
        return self if _equals(other, 1) else Apply("multiply", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: Value) -> Expression:
        return self if _equals(other, 0) else Apply("subtract", self, other)

    def __rsub__(self, other: Value) -> Expression:
        return Apply("subtract", other, self)

    def __truediv__(self, other: Value) -> Expression:
        return self if _equals(other, 1) else Apply("divide", self, other)

    def __rtruediv__(self, other: Value) -> Expression:
        return Apply("divide", other, self)

    def __neg__(self) -> Expression:
        return Apply("subtract", 0.0, self)

    def __matmul__(self, other: Expression | Factor) -> Product:
        return Factor(self) @ other

    @property
    def T(self) -> Factor:
        return Factor(self, transposed=True)

    def centred(self, centre: Buffer | None) -> Factor:
        """`self - centre` as the left side of a product, which stays as sparse as `self`."""
        return Factor(self, centre=centre)


def _equals(value: Value, number: float) -> bool:
    return not isinstance(value, Expression) and value == number


class Buffer(Expression):
    """Preallocated float32 memory, or some consecutive rows of it."""

    def __init__(self, rows: int, columns: int, base: Buffer | None = None, start: int = 0):
        self.shape = (rows, columns)
        self.base = base or self
        self.start = start

    def __getitem__(self, rows: slice) -> Buffer:
        start, stop, _ = rows.indices(self.shape[0])
        return Buffer(stop - start, self.shape[1], self.base, self.start + start)

    def overlaps(self, other: Buffer) -> bool:
        return (
            self.base is other.base
            and self.start < other.start + other.shape[0]
            and other.start < self.start + self.shape[0]
        )

    def coincides(self, other: Buffer) -> bool:
        return self.base is other.base and (self.start, self.shape) == (other.start, other.shape)


class SparseRows(Expression):
    """A step's rows of a CSR feed, read where they are. Only the left side of a product."""

    def __init__(self, feed: str, rows: int, columns: int):
        self.feed = feed
        self.shape = (rows, columns)


class Constant(Expression):
    shape = (1, 1)

    def __init__(self, value: float):
        self.value = float(value)


class Noise(Expression):
    """Uniform or normal draws: new at each step, the same wherever one step uses them."""

    def __init__(self, kind: str, shape: Shape, stream: int):
        self.kind, self.shape, self.stream = kind, shape, stream


class Apply(Expression):
    """An elementwise operation."""

    def __init__(self, operation: str, *arguments: Value):
        self.operation = operation
        self.arguments = [a if isinstance(a, Expression) else Constant(a) for a in arguments]
        shapes = [argument.shape for argument in self.arguments]
        self.shape = (max(rows for rows, _ in shapes), max(columns for _, columns in shapes))
        if not all(broadcasts(shape, self.shape) for shape in shapes):
            raise ValueError(f"Cannot {operation} shapes {shapes}.")


def broadcasts(shape: Shape, to: Shape) -> bool:
    return shape[0] in (1, to[0]) and shape[1] in (1, to[1])


class Reduction(Expression):
    """The sum or the maximum of each row."""

    def __init__(self, kind: str, argument: Expression):
        self.kind, self.argument = kind, argument
        self.shape = (argument.shape[0], 1)


@dataclass
class Factor:
    """One side of a product."""

    matrix: Any
    transposed: bool = False
    centre: Buffer | None = None

    @property
    def shape(self) -> Shape:
        return self.matrix.shape[::-1] if self.transposed else self.matrix.shape

    @property
    def T(self) -> Factor:
        return Factor(self.matrix, not self.transposed)

    def __matmul__(self, other: Expression | Factor) -> Product:
        return Product([(self, other if isinstance(other, Factor) else Factor(other))])


class Product(Expression):
    """A sum of matrix products."""

    def __init__(self, terms: list[tuple[Factor, Factor]]):
        self.terms = terms
        self.shape = (terms[0][0].shape[0], terms[0][1].shape[1])
        for left, right in terms:
            if left.shape[1] != right.shape[0] or (left.shape[0], right.shape[1]) != self.shape:
                raise ValueError(f"Cannot multiply {left.shape} by {right.shape}.")


def row_sum(x: Value) -> Value:
    return Reduction("row_sum", x) if isinstance(x, Expression) else x.sum(axis=1, keepdims=True)


def row_max(x: Expression) -> Expression:
    return Reduction("row_max", x)


def column_sum(x: Expression) -> Expression:
    return Factor(Ones(1, x.shape[0])) @ x


class Ones(Expression):
    def __init__(self, rows: int, columns: int):
        self.shape = (rows, columns)


def _sigmoid(xp: Any, x: Value) -> Value:
    return 1 / (1 + xp.exp(-xp.clip(x, -87, None)))


def _softplus(xp: Any, x: Value) -> Value:
    return xp.clip(x, 0, None) + xp.log1p(xp.exp(-xp.abs(x)))


def _indicator(xp: Any, truth: Value, like: Value) -> Value:
    return xp.asarray(truth, dtype=like.dtype)


# What each operation means, for xp = numpy or torch. The kernels' versions are in formulas.pxi.
EAGER: dict[str, Callable[..., Value]] = {
    "add": lambda xp, a, b: a + b,
    "subtract": lambda xp, a, b: a - b,
    "multiply": lambda xp, a, b: a * b,
    "divide": lambda xp, a, b: a / b,
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "minimum": lambda xp, a, b: xp.minimum(a, b),
    "less": lambda xp, a, b: _indicator(xp, a < b, a),
    "where": lambda xp, condition, a, b: xp.where(condition > 0, a, b),
    "isnan": lambda xp, x: _indicator(xp, xp.isnan(x), x),
    "exp": lambda xp, x: xp.exp(x),
    "log": lambda xp, x: xp.log(x),
    "sqrt": lambda xp, x: xp.sqrt(x),
    "sigmoid": _sigmoid,
    "softplus": _softplus,
}


def _function(operation: str) -> Callable[..., Value]:
    def function(*arguments: Value) -> Value:
        for argument in arguments:
            if isinstance(argument, Expression):
                return Apply(operation, *arguments)
        return EAGER[operation](np, *arguments)

    return function


maximum, minimum = _function("maximum"), _function("minimum")
less, where, isnan = _function("less"), _function("where"), _function("isnan")
exp, log, sqrt = _function("exp"), _function("log"), _function("sqrt")
sigmoid, softplus = _function("sigmoid"), _function("softplus")
