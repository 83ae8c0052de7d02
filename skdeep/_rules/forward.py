"""Deterministic passes through layers: what `transform` and `predict` run."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.expressions import Buffer, Expression, Factor, exp, isnan, where
from .._engine.feeds import Feed
from .._engine.programs import program
from .._engine.recording import Recording
from .._engine.rows import Rows
from .._engine.scaling import IDENTITY, Scaling
from .._units import Unit

_CHUNK_ROWS = 256
_CHUNK_FLOATS = 2**22


@dataclass(frozen=True)
class Dense:
    """A directed layer. Its parameters are given by name, so two layers can share weights."""

    unit: Unit
    n_inputs: int
    size: int
    weights: str
    bias: str
    transposed: bool = False
    log_shape: str | None = None

    def matrix(self, declare: Callable[[str, int, int], Buffer]) -> Factor:
        """The weights, as (n_inputs, size)."""
        if self.transposed:
            return declare(self.weights, self.size, self.n_inputs).T
        return Factor(declare(self.weights, self.n_inputs, self.size))


def filled(r: Recording, x: Expression) -> Expression:
    """`x` with the state "fill" in place of NaN."""
    return where(isnan(x), r.state("fill", 1, x.shape[1]), x)


def forward(r: Recording, rows: int, layers: tuple[Dense, ...], source: str) -> None:
    width = layers[0].n_inputs
    x: Expression
    if source == "sparse":
        x = r.sparse_rows("X", rows, width)
    else:
        x = r.load("X", Buffer(rows, width))
        x = filled(r, x) if source == "incomplete" else x
    for layer in layers:
        shape = exp(r.state(layer.log_shape, 1, layer.size)) if layer.log_shape else 1
        field = x @ layer.matrix(r.borrow) + r.state(layer.bias, 1, layer.size)
        x = r.let(layer.unit.mean(field, shape))
    r.store("out", x)


def chunk_rows(n_rows: int, width: int, most: int = _CHUNK_ROWS) -> int:
    """Rows to a step: even chunks, of few distinct sizes so that programs are reused."""
    most = max(1, min(most, _CHUNK_FLOATS // width))
    if n_rows <= most:
        return n_rows
    return min(most, -(-n_rows // (16 * -(-n_rows // most))) * 16)


def map_rows(
    rule: Callable[..., None],
    *settings: Hashable,
    state: Mapping[str, np.ndarray],
    rows: Rows,
    out: np.ndarray,
    widest: int,
    out_scaling: Scaling = IDENTITY,
) -> bool:
    """Fill `out` by `rule(r, n_rows, *settings)`, which reads the feed "X" and stores "out".

    Returns whether a dense row had NaN or an extreme value.
    """
    chunk = chunk_rows(len(rows), widest)
    saw_odd_value = False
    with program(rule, chunk, *settings, state=state) as executor:
        for block in rows.blocks(max(1, rows.block_rows // chunk) * chunk):
            target = Feed(out[block], offset=out_scaling.offset, gain=out_scaling.scale)
            feeds = {"X": rows.feed(block), "out": target}
            saw_odd_value |= executor.run("step", -(-target.length // chunk), feeds)
    return saw_odd_value


def propagate(
    layers: tuple[Dense, ...],
    state: Mapping[str, np.ndarray],
    rows: Rows,
    dtype: Any = np.float32,
    out_scaling: Scaling = IDENTITY,
) -> tuple[np.ndarray, np.ndarray]:
    """The last layer's means, and the positions of the rows whose NaN was read as "fill"."""
    out = np.empty((len(rows), layers[-1].size), dtype)
    widest = max(layer.size for layer in layers)

    def run(source: str, rows: Rows, out: np.ndarray) -> bool:
        width = widest if source == "sparse" else max(widest, rows.width)
        return map_rows(
            forward,
            layers,
            source,
            state=state,
            rows=rows,
            out=out,
            widest=width,
            out_scaling=out_scaling,
        )

    offset = rows.scaling.offset
    zeros_stay = (
        rows.is_sparse and not layers[0].transposed and (offset is None or not offset.any())
    )
    if not run("sparse" if zeros_stay else "dense", rows, out) and not rows.is_sparse:
        return out, np.empty(0, np.int64)
    incomplete = rows.incomplete()
    if len(incomplete):
        mended = np.empty((len(incomplete), out.shape[1]), dtype)
        run("incomplete", rows.subset(incomplete), mended)
        out[incomplete] = mended
    return out, incomplete
