"""Conditional means and draws of binary pixels, by chains that start at likely images.

A sharp model of several kinds of shape has modes between which no chain moves, and annealing often
freezes into the wrong one. So each chain starts in a mode that fits what is known.
"""

import numpy as np

from .._engine.expressions import Buffer, less
from .._engine.recording import Recording
from .._engine.rows import Rows
from .._units import Linear
from .conditionals import Effort, conditionals
from .forward import Dense, filled, map_rows, propagate
from .stack import Model


def _bits(r: Recording, rows: int, width: int) -> None:
    chance = filled(r, r.load("X", Buffer(rows, width)))
    r.store("out", less(r.noise("uniform", chance.shape), chance))


def drawn_bits(rows: Rows, mean: np.ndarray, seed: int) -> np.ndarray:
    """Images for a pool: bits that are on with the rows' values, or with `mean` for NaN."""
    out, width = np.empty((len(rows), rows.width), np.uint8), rows.width
    map_rows(_bits, width, state={"fill": mean}, rows=rows, out=out, widest=width, seed=seed)
    return out.view(bool)


def _ranking(known: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """For each row, the `pool` images from the nearest to the farthest in its known pixels."""
    # Whole numbers make the sums exact, so a row's ranking cannot depend on the other rows.
    votes = np.where(np.isnan(known), 0, np.rint(8 - 16 * known))
    # In the kernels, since BLAS's threads would go on spinning beside the chains.
    layer = Dense(Linear(), pool.shape[1], len(known), "votes", "zeros", transposed=True)
    distances = propagate((layer,), {"votes": votes}, Rows(pool))[0]
    return np.argsort(distances.T, axis=1, kind="stable")


def completed(
    model: Model, known: np.ndarray, pool: np.ndarray, effort: Effort, seed: int | None = None
) -> np.ndarray:
    """Means, or with a `seed` draws, by chains from the `pool` images nearest to each row."""
    ranks = np.arange(effort.n_chains)[None]
    if seed is not None:
        ranks = np.random.default_rng(seed).integers(effort.n_chains, size=(len(known), 1))
        effort = effort._replace(n_chains=1)
    starts = Rows(pool, np.take_along_axis(_ranking(known, pool), ranks % len(pool), 1).ravel())
    return conditionals(model, Rows(known), effort, starts=starts, seed=seed).clip(0, 1)
