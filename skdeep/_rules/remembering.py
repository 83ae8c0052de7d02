"""Costly functions of a model's parameters, computed once and again after any edit."""

import functools
import hashlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .stack import Model

Result = TypeVar("Result")


def _fingerprint(model: Model) -> bytes:
    digest = hashlib.sha256(repr(model.stack).encode())
    for name in sorted(model.state):
        bits = np.ascontiguousarray(model.state[name], np.float32).view(np.uint32)
        # Hashing all the weights would take longer than scoring a row; sums both ways will do.
        for part in [bits.sum(axis, np.uint32) for axis in (0, 1)] if bits.ndim == 2 else [bits]:
            digest.update(part.data)
    return digest.digest()


def remembered(most: int) -> Callable[[Callable[[Model], Result]], Callable[[Model], Result]]:
    """Keeps the results for up to `most` models, outside the estimators."""

    def decorate(compute: Callable[[Model], Result]) -> Callable[[Model], Result]:
        known: dict[bytes, Result] = {}

        @functools.wraps(compute)
        def recall(model: Model) -> Result:
            key = _fingerprint(model)
            if (result := known.get(key)) is None:
                result = compute(model)
                if len(known) >= most:
                    known.clear()
                known[key] = result
            return result

        return recall

    return decorate
