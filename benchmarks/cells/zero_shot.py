"""Cells of the zero-shot classifier, with its default method."""

import numpy as np
from scipy import linalg
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from peers import LoopNetwork, dense_float32

from .conditions import on_backends, ours

N_ATTRIBUTES = 8


def zero_shot(kind, c):
    table = np.random.default_rng(0).integers(2, size=(15, N_ATTRIBUTES)).astype(np.float32)
    X, y = c.input(), c.labels()
    model = kind(class_attributes=table).fit(c.input(100), c.labels(100))

    def fit():
        """Attribute classifiers, and the closed form of ESZSL."""
        with threadpool_limits(1, "blas"):  # L-BFGS is far slower with more
            OneVsRestClassifier(LogisticRegression(C=1 / c.width)).fit(X, table[y])
        rows, seen = dense_float32(X), table[:10]
        left = linalg.solve(rows.T @ rows + np.eye(c.width), rows.T @ table[y], assume_a="pos")
        return left @ np.linalg.inv(seen.T @ seen + np.eye(N_ATTRIBUTES))

    if c.rows > 1:
        yield "fit", ours(clone(model).fit, X, y) | {"scikit-learn": fit}

    def linear(size):
        weights, bias = np.ones((c.width, size)) / c.width, np.zeros(size)
        return on_backends(lambda ops: LoopNetwork(ops, [weights], [bias], "sigmoid_"))

    yield "predict", ours(model.predict, X) | linear(5)(lambda m: m.predict(X))
    yield "predict_proba", ours(model.predict_proba, X) | linear(5)(lambda m: m.predict_proba(X))
    peers = linear(N_ATTRIBUTES)(lambda m: m.transform(X))
    yield "predict_attributes", ours(model.predict_attributes, X) | peers
    if c.rows > 1:
        yield "score", ours(model.score, X, y) | linear(10)(lambda m: np.mean(m.predict(X) == y))
