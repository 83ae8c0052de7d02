"""Column statistics, and the affine maps between the user's units and a model's."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from . import threads


class Moments(NamedTuple):
    """Per column, over the entries that are not NaN."""

    known: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared deviations from the mean
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, block: Any) -> Moments:
        """Of a CSR matrix, or an array that the kernels can load."""
        with np.errstate(all="ignore"):
            if sparse.issparse(block):
                return _sparse_moments(block)
            # Summing about a value of the column keeps a large mean from swamping the variance.
            origin = np.nan_to_num(np.fmax.reduce(block[:8]).astype(np.float64))
            unseen = np.isnan(block[:8]).all(axis=0)
            origin[unseen] = np.nan_to_num(np.fmax.reduce(block[:, unseen]))
            count, total, squares, low, high = threads.kernels.column_moments(
                np.ascontiguousarray(block), origin
            )
            shift = total / np.maximum(count, 1)
            return cls(count, origin + shift, np.maximum(squares - total * shift, 0), low, high)

    def merged(self, other: Moments) -> Moments:
        known = self.known + other.known
        share = other.known / np.maximum(known, 1)
        with np.errstate(all="ignore"):
            gap = other.mean - self.mean
            return Moments(
                known,
                self.mean + gap * share,
                self.squares + other.squares + gap * (gap * self.known * share),
                np.minimum(self.low, other.low),
                np.maximum(self.high, other.high),
            )

    @property
    def deviation(self) -> np.ndarray:
        """The standard deviation; exactly 0 for a constant column."""
        return np.sqrt(self.squares / np.maximum(self.known, 1)) * (self.low < self.high)


def _sparse_moments(block: Any) -> Moments:
    n_rows, width = block.shape
    missing = np.isnan(block.data)
    columns, values = block.indices[~missing], block.data[~missing].astype(np.float64)
    known = n_rows - np.bincount(block.indices[missing], minlength=width).astype(np.float64)
    zeros = known - np.bincount(columns, minlength=width)
    mean = np.bincount(columns, values, width) / np.maximum(known, 1)
    squares = np.bincount(columns, (values - mean[columns]) ** 2, width) + zeros * mean**2
    low, high = np.where(zeros > 0, 0, np.inf), np.where(zeros > 0, 0, -np.inf)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    return Moments(known, mean, squares, low, high)


@dataclass(frozen=True)
class Scaling:
    """model = (user - offset) / scale, clipped to [0, 1] if `clip`. A scale of 0 gives 0."""

    offset: np.ndarray | None = None
    scale: np.ndarray | None = None
    clip: bool = False

    @classmethod
    def of_range(cls, low: float, high: float, width: int, clip: bool) -> Scaling:
        if (low, high) == (0, 1):
            return cls(clip=clip)
        return cls(np.full(width, float(low)), np.full(width, float(high - low)), clip)

    @cached_property
    def gain(self) -> np.ndarray | None:
        if self.scale is None:
            return None
        return 1 / np.where(self.scale == 0, np.inf, self.scale)

    def to_model(self, values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        if self.offset is not None and (gain := self.gain) is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                values = (values - self.offset[columns]) * gain[columns]
        return np.clip(values, 0, 1) if self.clip else values

    def to_user(self, values: np.ndarray) -> np.ndarray:
        return values if self.offset is None else values * self.scale + self.offset


IDENTITY = Scaling()
