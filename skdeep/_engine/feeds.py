"""Host rows as a program sees them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

LARGEST = 1e15  # after scaling; the kernels have the same limit
LOADABLE = frozenset(map(np.dtype, [np.float32, np.float64, np.uint8, np.int64]))


@dataclass(slots=True)
class Feed:
    """Step t of a run loads or stores the rows at positions t * batch, ..., (t + 1) * batch - 1.

    Dense rows are `values[order]`, stored row after row or, to be loaded, column after column.
    A load gives (x - offset) * gain, computed in float64 and clipped to [0, 1] if `clip`; a store
    gives x * gain + offset. Past the end, loads repeat the last row and stores do nothing.

    CSR rows come already scaled, with float32 `values`, int64 `pointers` and int32 `indices`.
    `background` is the row that stands for zeros.
    """

    values: np.ndarray
    order: np.ndarray | None = None
    offset: np.ndarray | None = None
    gain: np.ndarray | None = None
    clip: bool = False
    pointers: np.ndarray | None = None
    indices: np.ndarray | None = None
    background: np.ndarray | None = None

    @property
    def length(self) -> int:
        if self.pointers is not None:
            return len(self.pointers) - 1
        return len(self.values if self.order is None else self.order)

    def loaded(self, count: int) -> tuple[np.ndarray, bool]:
        """In NumPy: what the first `count` positions load, and whether a value is odd."""
        positions = np.minimum(np.arange(count), self.length - 1)
        if self.pointers is not None:
            assert self.background is not None
            shape = (self.length, len(self.background))
            entries = sparse.csr_array((self.values, self.indices, self.pointers), shape).tocoo()
            values = np.tile(self.background, (self.length, 1))
            values[entries.row, entries.col] = entries.data
            return values[positions], False
        values = self.values[positions if self.order is None else self.order[positions]]
        with np.errstate(over="ignore", invalid="ignore"):
            if self.offset is not None:
                values = (values - self.offset) * self.gain
            values = values.astype(np.float32, copy=False)
        odd = not (np.abs(values) < LARGEST).all()
        return np.clip(values, 0, 1) if self.clip else values, odd


def is_loadable(array: np.ndarray) -> bool:
    """Whether the kernels can read the rows of a 2-D array where they are."""
    return (
        array.dtype in LOADABLE
        and array.flags.aligned
        and (array.strides[1] == array.itemsize or array.shape[1] == 1)
    )


def column(values: np.ndarray) -> Feed:
    """A feed of one number for each position."""
    return Feed(values.reshape(-1, 1))
