"""The kernels' counter-based noise, on NumPy arrays or torch tensors, for many steps at once.

torch has no arithmetic on uint32, so the bits are held as int32, which wraps in the same way.
"""

from typing import Any

import numpy as np

_GOLDEN = 0x9E3779B1 - 2**32


def row_seeds(seed: int, clocks: np.ndarray, stream: int, keys: np.ndarray) -> np.ndarray:
    """Two numbers for each step and row, as (2, steps, rows, 1). They decide all of its draws."""
    moment = _scramble(_low_bits(clocks + seed % 2**32))[:, None]
    place = _scramble(_low_bits([stream + (seed >> 32)]))
    keys = _low_bits(keys)
    low = _scramble(_scramble(keys ^ moment) + place)
    high = _scramble(_scramble(keys + place) ^ moment)
    return np.stack([low * _GOLDEN, high])[..., None]


def draw_uniform(seeds: Any, columns: Any, out: Any) -> None:
    """Fill `out`, of shape (steps, rows, columns), with 23 bits centred in their interval."""
    bits = columns * _GOLDEN + seeds[0]
    bits ^= seeds[1]
    out[:] = _shifted(_scramble(bits), 9)
    out += 0.5
    out *= 2.0**-23


def _low_bits(values: Any) -> np.ndarray:
    return np.asarray(values).astype(np.int32)


def _shifted(x: Any, places: int) -> Any:
    """A shift to the right that brings in zeros, whatever the sign."""
    x = x >> places
    x &= 2 ** (32 - places) - 1
    return x


def _scramble(x: Any) -> Any:
    """The 32-bit finaliser of MurmurHash3, in place."""
    for places, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x ^= _shifted(x, places)
        x *= factor - 2**32
    x ^= _shifted(x, 16)
    return x
