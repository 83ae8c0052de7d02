"""The user's rows, handed to programs block by block and never copied whole."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from .feeds import LARGEST, LOADABLE, Feed, is_loadable
from .scaling import IDENTITY, Moments, Scaling

Positions = np.ndarray | slice
_BLOCK_BYTES = 4 * 2**20
_IN_PLACE_ROWS = 2**16


class Rows:
    """Rows `index` of a numeric array or a valid, canonical CSR matrix, with a scaling."""

    def __init__(self, X: Any, index: np.ndarray | None = None, scaling: Scaling = IDENTITY):
        self.is_sparse = sparse.issparse(X)
        if not self.is_sparse and X.size * 8 <= _BLOCK_BYTES:
            X = _loadable(X)
        elif not self.is_sparse and X.dtype == bool:
            X = X.view(np.uint8)
        self.X, self.index, self.scaling = X, index, scaling
        (self._total, self.width), self.dtype = X.shape, X.dtype
        self._in_place = not self.is_sparse and is_loadable(X)

    def __len__(self) -> int:
        return self._total if self.index is None else len(self.index)

    def subset(self, positions: np.ndarray) -> Self:
        rows = copy.copy(self)
        rows.index = positions if self.index is None else self.index[positions]
        return rows

    def scaled(self, scaling: Scaling) -> Self:
        rows = copy.copy(self)
        rows.scaling = scaling
        return rows

    def spread_sample(self, count: int) -> Self:
        """At most `count` rows, evenly spaced."""
        return self.subset(np.linspace(0, len(self) - 1, min(count, len(self))).astype(np.int64))

    @property
    def dense_block_rows(self) -> int:
        return max(1, _BLOCK_BYTES // (8 * self.width))

    @property
    def block_rows(self) -> int:
        """How many rows `feed` should be asked for at once."""
        if self.is_sparse:
            return max(1, _BLOCK_BYTES // (16 * (1 + self.X.nnz // self._total)))
        return _IN_PLACE_ROWS if self._in_place else self.dense_block_rows

    def blocks(self, size: int) -> Iterator[slice]:
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))

    def raw(self, positions: Positions) -> Any:
        """Rows in the user's units, as CSR or as an array that the kernels can load."""
        return self._take(positions if self.index is None else self.index[positions])

    def _take(self, index: Positions) -> Any:
        if self.is_sparse:
            whole = isinstance(index, slice) and index.indices(self._total) == (0, self._total, 1)
            return self.X if whole else self.X[index]
        return _loadable(self.X[index])

    def dense(self, positions: Positions = slice(None)) -> np.ndarray:
        """A few rows in the user's units, as an array."""
        block = self.raw(positions)
        return block.toarray() if self.is_sparse else block

    def values(self, positions: Positions = slice(None)) -> np.ndarray:
        """A few rows in the model's units, as a float64 array."""
        block = self.dense(positions)
        self._refuse_extremes(block)
        return self.scaling.to_model(block.astype(np.float64))

    def feed(self, positions: Positions) -> Feed:
        scaling = self.scaling
        if self.is_sparse:
            block = self.raw(positions)
            with np.errstate(over="ignore"):
                values = scaling.to_model(block.data, block.indices).astype(np.float32)
            return Feed(
                values,
                pointers=block.indptr.astype(np.int64),
                indices=block.indices.astype(np.int32),
                background=scaling.to_model(np.zeros(self.width)).astype(np.float32),
            )
        index = positions if self.index is None else self.index[positions]
        if self._in_place and isinstance(index, np.ndarray):
            values, order = self.X, np.ascontiguousarray(index, np.int64)
        else:
            values, order = self._take(index), None
        return Feed(values, order, scaling.offset, scaling.gain, scaling.clip)

    def moments(self) -> Moments:
        size = self.block_rows if self.is_sparse else self.dense_block_rows
        moments = reduce(Moments.merged, (Moments.of(self.raw(b)) for b in self.blocks(size)))
        extremes = np.concatenate([moments.low, moments.high])[np.tile(moments.known > 0, 2)]
        _refuse_beyond(1e150, extremes, extremes)
        return moments

    def incomplete(self) -> np.ndarray:
        """The positions of the rows with NaN. Raises if a value is infinite or too large."""
        found = []
        for positions in self.blocks(self.block_rows if self.is_sparse else self.dense_block_rows):
            block = self.raw(positions)
            if self.is_sparse:
                self._refuse_extremes(block.data, block.indices)
                entries = np.flatnonzero(np.isnan(block.data))
                rows = np.unique(np.searchsorted(block.indptr, entries, "right") - 1)
            else:
                self._refuse_extremes(block)
                rows = np.flatnonzero(np.isnan(block).any(axis=1))
            found.append(rows + positions.start)
        return np.concatenate(found)

    def _refuse_extremes(self, values: np.ndarray, columns: Any = slice(None)) -> None:
        _refuse_beyond(LARGEST, values, self.scaling.to_model(values, columns))


class ComputedRows(Rows):
    """Rows that a function makes from their numbers, as they are needed."""

    def __init__(self, compute: Callable[[np.ndarray], np.ndarray], n_rows: int, width: int):
        self._compute, self._total, self.width = compute, n_rows, width
        self.index, self.scaling, self.dtype = None, IDENTITY, np.dtype(np.float64)
        self.is_sparse = self._in_place = False

    def _take(self, index: Positions) -> np.ndarray:
        if isinstance(index, slice):
            index = np.arange(*index.indices(self._total))
        return _loadable(self._compute(index))


def joined(first: Rows, second: Rows) -> Rows:
    """One set of unscaled rows after another."""
    if first.is_sparse or second.is_sparse:
        parts = [sparse.csr_array(rows.raw(slice(None))) for rows in (first, second)]
        return Rows(sparse.vstack(parts, format="csr"))

    def take(index: np.ndarray) -> np.ndarray:
        early = index < len(first)
        head, tail = first.raw(index[early]), second.raw(index[~early] - len(first))
        block = np.empty((len(index), first.width), np.result_type(head, tail))
        block[early], block[~early] = head, tail
        return block

    return ComputedRows(take, len(first) + len(second), first.width)


def _loadable(array: np.ndarray) -> np.ndarray:
    if array.dtype == bool:
        array = array.view(np.uint8)
    if is_loadable(array):
        return array
    return np.array(array, array.dtype if array.dtype in LOADABLE else np.float64, order="C")


def _refuse_beyond(limit: float, values: np.ndarray, scaled: np.ndarray) -> None:
    if np.isinf(values).any():
        raise ValueError("The input contains infinity. Use NaN for a value that is unknown.")
    too_large = np.abs(scaled) >= np.float64(limit)
    if too_large.any():
        raise ValueError(f"The input contains a value too large to use: {values[too_large][0]:g}.")
