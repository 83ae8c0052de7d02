"""Inference in a deep belief network of binary units: an RBM on top of directed layers.

Its `Model` reads as any stack, but below the top RBM `weights{i}` and `bias{i}` only generate
layer i from layer i + 1. `up_weights{i}` and `up_bias{i}` recognise layer i + 1 from layer i.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import logsumexp

from .._engine.executor import State
from .._engine.expressions import Buffer, Expression, Value, isnan, row_sum, softplus, where
from .._engine.feeds import Feed
from .._engine.programs import program
from .._engine.recording import Recording
from .._engine.rows import Rows
from .chains import row_keys
from .forward import Dense, chunk_rows, filled, propagate
from .sampler import Sampler
from .stack import Model, Network, Stack, base_name

_FILLING_PASSES = 5
_DETAIL_PASSES = 2
_IMPORTANCE_DRAWS = 64


def up_layers(stack: Stack) -> tuple[Dense, ...]:
    """The recognition layers, from the visible layer to the top RBM's lower one."""
    return tuple(
        Dense(stack[i + 1].unit, stack[i].size, stack[i + 1].size, f"up_weights{i}", f"up_bias{i}")
        for i in range(len(stack) - 2)
    )


def down_layers(stack: Stack, prefix: str = "") -> tuple[Dense, ...]:
    """The generative layers: entry i makes layer i, so a pass runs through them backwards."""
    return tuple(
        Dense(
            stack[i].unit,
            stack[i + 1].size,
            stack[i].size,
            f"{prefix}weights{i}",
            f"{prefix}bias{i}",
            transposed=True,
        )
        for i in range(len(stack) - 2)
    )


def top_rbm(model: Model) -> Model:
    i, state = len(model.stack) - 2, model.state
    parameters = {
        "weights0": state[f"weights{i}"],
        "bias0": state[f"bias{i}"],
        "bias1": state[f"bias{i + 1}"],
        **{base_name(j): state[base_name(i + j)] for j in (0, 1)},
    }
    return Model(model.stack[i:], parameters)


def directed_field(
    r: Recording, layer: Dense, x: Expression, declare: Callable[[str, int, int], Buffer]
) -> Expression:
    return x @ layer.matrix(declare) + r.state(layer.bias, 1, layer.size)


def directed_draw(r: Recording, layer: Dense, field: Expression) -> Buffer:
    return r.let(layer.unit.sample(field, 1, lambda kind: r.noise(kind, field.shape)))


def guessed(
    r: Recording, x: Buffer, up: Dense, down: Dense, declare: Callable[[str, int, int], Buffer]
) -> Buffer:
    """`x` with each NaN replaced by its reconstruction from the rest."""
    guess = r.let(filled(r, x))
    for _ in range(_FILLING_PASSES):
        hidden = r.let(up.unit.mean(directed_field(r, up, guess, declare)))
        r.assign(
            guess, where(isnan(x), down.unit.mean(directed_field(r, down, hidden, declare)), x)
        )
    return guess


def drawn_pass(
    layers: tuple[Dense, ...], state: State, rows: Rows, rng: np.random.Generator
) -> np.ndarray:
    """The last layer's state, when each layer in turn is drawn given the one before."""
    for layer in layers:
        means = propagate((layer,), state, rows)[0]
        states = rng.random(means.shape, np.float32) < means
        rows = Rows(states)
    return states


class FirstLayerSampler(Sampler):
    """Up one layer and down again. No detail is lost on the way, but outlines move slowly."""

    def visits(self) -> Iterator[tuple[int, Expression]]:
        up = up_layers(self.net.stack)[0]
        yield 1, directed_field(self.r, up, self.states[0], self.r.borrow)
        yield 0, self.net.field(0, self.states)


class UpDownSampler(FirstLayerSampler):
    """Up through the recognition weights, one step in the top RBM, and down again.

    That moves whole outlines, but loses detail. Passes through the first layer then restore it.
    """

    def visits(self) -> Iterator[tuple[int, Expression]]:
        net, states, top = self.net, self.states, len(self.states) - 1
        for i, layer in enumerate(up_layers(net.stack)):
            yield i + 1, directed_field(self.r, layer, states[i], self.r.borrow)
        yield top, net.field(top, states)
        for i in reversed(range(top)):
            yield i, net.field(i, [*[None] * (i + 1), *states[i + 1 :]])
        for _ in range(_DETAIL_PASSES):
            yield from super().visits()


def _importance_draw(r: Recording, rows: int, stack: Stack, missing: bool) -> None:
    """One draw of log p*(known entries, h) - log q(h | x), with the top layer summed out."""
    net, ups, downs = Network(r, stack), up_layers(stack), down_layers(stack)
    r.section("begin")
    x = r.load("X", Buffer(rows, stack[0].size))
    start = guessed(r, x, ups[0], downs[0], r.borrow) if missing else x
    first = r.let(directed_field(r, ups[0], start, r.borrow))

    r.section("step")
    states, total = [x], 0
    for i, (up, down) in enumerate(zip(ups, downs, strict=True)):
        field = r.let(directed_field(r, up, states[i], r.borrow)) if i else first
        states.append(directed_draw(r, up, field))
        generated = _log_probabilities(states[i], directed_field(r, down, states[-1], r.borrow))
        total += row_sum(where(isnan(states[i]), 0.0, generated))
        total -= row_sum(_log_probabilities(states[-1], field))
    top = len(stack) - 1
    total += row_sum(states[-1] * net.bias[top - 1]) + row_sum(softplus(net.field(top, states)))
    r.store("out", total)


def _log_probabilities(state: Value, field: Value) -> Expression:
    return state * field - softplus(field)


def log_marginal_bounds(model: Model, rows: Rows, n_draws: int = _IMPORTANCE_DRAWS) -> np.ndarray:
    """log p*(known entries) of each row, by importance sampling: too low in expectation."""
    result = np.empty(len(rows))
    chunk = chunk_rows(len(rows), max(layer.size for layer in model.stack), 256)
    settings = (chunk, model.stack, len(rows.incomplete()) > 0)
    with program(_importance_draw, *settings, state=model.state) as draws:
        for block in rows.blocks(chunk):
            x, log_weights = rows.values(block), np.empty((n_draws * chunk, 1))
            draws.clock = 0
            draws.run("begin", feeds={"X": Feed(x)})
            draws.run("step", n_draws, {"out": Feed(log_weights)}, np.resize(row_keys(x), chunk))
            result[block] = logsumexp(log_weights.reshape(n_draws, chunk), axis=0)[: len(x)]
    return result - np.log(n_draws)
