"""Answers about an RBM, each by the exact way if the model is small enough, else by sampling."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._engine.rows import ComputedRows, Rows
from .annealing import LogPartition, annealed_log_marginals, annealed_log_partition
from .chains import conditional_blocks, default_restarts
from .exact import (
    enumerable_layer,
    exact_conditionals,
    exact_log_partition,
    has_exact_conditionals,
    log_marginals,
)
from .remembering import remembered
from .stack import Model

AIS_CHAINS = 100
AIS_TEMPERATURES = 10_000
_FOLDS = 4


@remembered(most=1000)
def default_log_partition(model: Model) -> LogPartition:
    """log Z of any stack."""
    if len(model.stack) == 2 and (i := enumerable_layer(model)) is not None:
        return LogPartition(exact_log_partition(model, i), 0.0)
    # A very large model gets fewer temperatures, or each score would take minutes.
    n_temperatures = int(np.clip(1e10 / model.n_weights, 1000, AIS_TEMPERATURES))
    return annealed_log_partition(model, AIS_CHAINS, n_temperatures, seed=0)


def conditional_means(model: Model, rows: Rows, layer: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Block by block, the mean of `layer` given each row's known entries."""
    if has_exact_conditionals(model):
        return ((block, means[layer]) for block, _, means in exact_conditionals(model, rows))
    return conditional_blocks(model, rows, layer)


def free_energies(model: Model, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """-log p*(known entries) of each row, and the positions of the rows that have NaN."""
    result, incomplete = log_marginals(model, rows)
    if len(incomplete) and has_exact_conditionals(model):
        for block, log_marginal, _ in exact_conditionals(model, rows.subset(incomplete)):
            result[incomplete[block]] = log_marginal
    elif len(incomplete):
        result[incomplete] = annealed_log_marginals(model, rows.subset(incomplete))
    return -result, incomplete


def prediction_errors(model: Model, rows: Rows) -> np.ndarray:
    restarts = max(1, default_restarts(model) // 16)
    complete = partial(conditional_blocks, model, restarts=restarts, warming=6)
    return hidden_column_errors(rows, complete)


def hidden_column_errors(
    rows: Rows, complete: Callable[[Rows], Iterator[tuple[slice, np.ndarray]]]
) -> np.ndarray:
    """Each row's mean squared error when `complete` predicts a quarter of the columns at a time.

    It needs no energy, and unlike a reconstruction it does not reward a wide model for copying.
    """
    folds = np.random.RandomState(0).permutation(rows.width) % _FOLDS
    n_folds = min(_FOLDS, rows.width)
    squares, known = np.zeros((2, len(rows)))

    # Each row stands once for each fold, so that even one row's folds run side by side.
    def hidden(positions: np.ndarray) -> np.ndarray:
        return folds == positions[:, None] % n_folds

    def masked(positions: np.ndarray) -> np.ndarray:
        return np.where(hidden(positions), np.nan, rows.values(positions // n_folds))

    for block, means in complete(ComputedRows(masked, len(rows) * n_folds, rows.width)):
        positions = np.arange(block.start, block.stop)
        errors = means - rows.values(positions // n_folds)
        counted = hidden(positions) & ~np.isnan(errors)
        np.add.at(squares, positions // n_folds, (errors * errors).sum(axis=1, where=counted))
        np.add.at(known, positions // n_folds, counted.sum(axis=1))
    return squares / np.maximum(known, 1)
