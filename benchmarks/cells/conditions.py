"""The inputs: one base condition, and others that each change one thing."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from peers import BACKENDS

FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "float64": lambda X: X.astype(np.float64),
    "uint8": lambda X: X.astype(np.uint8),
    "CSR": lambda X: sparse.csr_matrix(X, dtype=np.float32),
    "DataFrame": lambda X: pd.DataFrame(X.astype(np.float32)).add_prefix("x"),
}


@dataclass(frozen=True)
class Condition:
    rows: int = 1000
    image_shape: tuple[int, int] = (28, 28)
    hidden: int = 256
    form: str = "float32"
    ones: float = 0.13
    threads: int = 2
    avx2: bool = False

    @property
    def width(self):
        return self.image_shape[0] * self.image_shape[1]

    @property
    def batch(self):
        return min(100, self.rows)

    @property
    def few_rows(self):
        """For methods that run a chain or a sum for each row."""
        return -(-self.rows // 50)

    @property
    def has_plain_input(self):
        """Only these conditions differ for a method that takes no table of rows."""
        return (self.form, self.ones) == (Condition.form, Condition.ones)

    def labels(self, n_rows=None):
        return np.arange(n_rows or self.rows) % 10

    def bits(self, n_rows):
        """Noisy copies of ten prototypes, so that there is something to learn."""
        rng = np.random.default_rng(0)
        prototypes, fresh = (rng.random((n, self.width), np.float32) for n in (10, n_rows))
        copied = rng.random(fresh.shape, np.float32) < 0.6
        return np.where(copied, prototypes[self.labels(n_rows)], fresh) < self.ones

    def convert(self, X):
        return FORMS[self.form](X)

    def input(self, n_rows=None):
        return self.convert(self.bits(n_rows or self.rows))

    def incomplete(self, n_rows):
        """With 30% NaN. None if the form is not one in which people hold missing values."""
        if self.form in ("uint8", "CSR"):
            return None
        X = self.bits(n_rows)
        return self.convert(np.where(np.random.default_rng(1).random(X.shape) < 0.3, np.nan, X))

    def codes(self, H):
        return H if self.form in ("uint8", "CSR") else self.convert(H)


CONDITIONS = {
    "base": Condition(),
    "one row": Condition(rows=1),
    "small": Condition(rows=100, image_shape=(8, 8), hidden=32),
    "large": Condition(rows=4000, hidden=512),
    "ragged": Condition(rows=997, image_shape=(27, 29), hidden=251),
    **{form: Condition(form=form) for form in FORMS if form != Condition.form},
    "1% ones": Condition(ones=0.01),
    "50% ones": Condition(ones=0.5),
    "90% ones": Condition(ones=0.9),
    "1 thread": Condition(threads=1),
    "AVX2": Condition(avx2=True),
}


def ours(method, *arguments, **options):
    return {"skdeep": partial(method, *arguments, **options)}


def on_backends(make):
    """`make(ops)` gives an object. Returns a function from a use of such an object to its calls."""
    loops = {backend.name: make(backend()) for backend in BACKENDS}
    return lambda use: {name: partial(use, loop) for name, loop in loops.items()}


def hidden_column_errors(X, complete):
    """The score of a model with no likelihood: predict each quarter of the columns in turn."""
    errors = np.zeros(len(X))
    for fold in range(4):
        rest = X.copy()
        rest[:, fold::4] = np.nan
        errors += ((complete(rest) - X) ** 2).sum(axis=1)
    return errors / X.shape[1]
