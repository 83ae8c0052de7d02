"""Rows that are copied to a device once, and then gathered and scaled there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .feeds import Feed

_BLOCK_BYTES = 2**25
_NARROW = [np.dtype(name) for name in ("uint8", "int8", "int16", "float16")]
_WIDE = [np.dtype(name) for name in ("int32", "int64", "float32", "float64")]
Upload = Callable[[np.ndarray], Any]


class DenseCopy:
    """A feed's `values`: as they are if that takes less room, or else scaled, as float32."""

    def __init__(self, upload: Upload, feed: Feed):
        self.upload, X = upload, feed.values
        self.scaling = [upload(v) for v in (feed.offset, feed.gain) if v is not None]
        self.is_scaled = X.dtype not in _NARROW
        size = max(1, _BLOCK_BYTES // (8 * X.shape[1]))
        for start in range(0, len(X), size):
            block = X[start : start + size]
            block = upload(block if X.dtype in _NARROW + _WIDE else block.astype(np.float64))
            block = self._scaled(block) if self.is_scaled else block
            if len(block) == len(X):
                self.values = block
                break
            if not start:
                self.values = block.new_empty(X.shape)
            self.values[start : start + size] = block

    @staticmethod
    def bytes_for(X: np.ndarray) -> int:
        return X.size * (X.itemsize if X.dtype in _NARROW else 4)

    def _scaled(self, block: Any) -> Any:
        if self.scaling:
            offset, gain = self.scaling  # float64, as the difference then is
            block = (block - offset).mul_(gain)
        return block.float()

    def rows(self, index: np.ndarray | None = None) -> Any:
        """Scaled, but not yet clipped."""
        block = self.values if index is None else self.values.index_select(0, self.upload(index))
        return block if self.is_scaled else self._scaled(block)


class SparseCopy:
    """A CSR feed. Only the rows asked for are made dense."""

    def __init__(self, torch: Any, upload: Upload, feed: Feed):
        assert feed.pointers is not None and feed.indices is not None
        assert feed.background is not None
        self.torch, self.upload, self.pointers = torch, upload, feed.pointers
        self.values, self.indices = upload(feed.values), upload(feed.indices)
        self.background = upload(feed.background)

    @staticmethod
    def bytes_for(X: Any) -> int:
        return 8 * X.nnz

    def rows(self, index: np.ndarray) -> Any:
        # The host has the pointers, so it knows each size without waiting for the device.
        starts = self.pointers[index]
        counts = self.pointers[index + 1] - starts
        total, shifts = int(counts.sum()), starts - (counts.cumsum() - counts)
        dense = self.background.repeat(len(index), 1)
        if total:
            row = self.torch.repeat_interleave(self.upload(counts), output_size=total)
            entries = self.upload(shifts)[row] + self.torch.arange(total, device=row.device)
            dense[row, self.indices[entries].long()] = self.values[entries]
        return dense


@dataclass(slots=True, kw_only=True)
class KeptFeed(Feed):
    """The rows `order` of a copy that is already on the device."""

    copy: DenseCopy | SparseCopy
