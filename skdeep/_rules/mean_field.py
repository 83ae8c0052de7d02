"""Mean field in a deep Boltzmann machine of binary units: inference, its bound, and learning."""

from collections.abc import Callable, Sequence

import numpy as np

from .._engine.expressions import Buffer, Expression, Value, isnan, row_sum, softplus, where
from .._engine.recording import Recording
from .._engine.rows import Rows
from .contrast import Contrast, reconstruction_probe
from .forward import map_rows
from .local_fields import loaded_phases
from .sampler import Sampler
from .stack import Model, Network, Stack

T = {}
_LEARNING_SWEEPS = 3
INFERENCE_SWEEPS = 25


def settle(
    net: Network, means: list[Buffer], given: int, n_sweeps: int, missing: bool = False
) -> dict[int, Buffer]:
    """Fit the other `means` to the first or the last layer's. Returns the fields of those fitted.

    Each update maximises the bound over one layer, so the bound never falls. With `missing`, the
    visible layer's NaN entries are fitted too.
    """
    r, sampler = net.r, Sampler(net, means)
    free = [i for i in (net.layers if given == 0 else net.layers[::-1]) if i != given]
    for i in free:
        r.assign(means[i], net.row("centre", i))
    steady: dict[int, Value] = {}
    heard: Sequence[Buffer | None] = means
    if missing:
        sampler.observed = r.let(means[0])
        r.assign(means[0], sampler.clamped(0, net.row("centre", 0)))
        free.append(0)
    else:
        # The given layer's input to its neighbour is the largest product, and never changes.
        alone = [mean if i == given else None for i, mean in enumerate(means)]
        steady[free[0]] = r.let(net.field(free[0], alone) - net.bias[free[0]])
        heard = [None if i == given else mean for i, mean in enumerate(means)]
    fields = {i: Buffer(*means[i].shape) for i in free}
    for _ in range(n_sweeps):
        for i in free:
            r.assign(fields[i], net.field(i, heard) + steady.get(i, 0))
            r.assign(means[i], sampler.mean(i, fields[i]))
    return fields


def _settled_layer(
    r: Recording, rows: int, stack: Stack, given: int, n_sweeps: int, missing: bool
) -> None:
    means = [Buffer(rows, layer.size) for layer in stack]
    r.load("X", means[given])
    settle(Network(r, stack), means, given, n_sweeps, missing)
    r.store("out", means[-1 if given == 0 else 0])


def _bound(r: Recording, rows: int, stack: Stack, given: int, n_sweeps: int, missing: bool) -> None:
    net, means = Network(r, stack), [Buffer(rows, layer.size) for layer in stack]
    unknown = r.let(isnan(r.load("X", means[given])))
    fields = settle(net, means, given, n_sweeps, missing)
    total: Expression = row_sum(means[0] * net.bias[0])
    for i in net.layers[1:]:
        total += row_sum(means[i] * net.field(i, means[:i]))
    for i, field in fields.items():
        entropy = softplus(field) - field * means[i]
        total += row_sum(where(unknown, entropy, 0.0) if i == 0 else entropy)
    r.store("out", total)


def _map_settled(rule: Callable[..., None], model: Model, rows: Rows, given: int, width: int, n_sweeps: int) -> np.ndarray:
    """Apply `rule` to every row, and again in its slower form to the rows with NaN."""

    def run(rows: Rows, missing: bool) -> np.ndarray:
        out = np.empty((len(rows), width))
        widest = max(layer.size for layer in model.stack)
        settings = (model.stack, given, n_sweeps, missing)
        map_rows(rule, *settings, state=model.state, rows=rows, out=out, widest=widest)
        return out

    incomplete, result = rows.incomplete(), run(rows, False)
    if len(incomplete):
        result[incomplete] = run(rows.subset(incomplete), True)
    return result


def top_means(model: Model, rows: Rows) -> np.ndarray:
    """The last layer's means, given each row's known entries."""
    return _map_settled(_settled_layer, model, rows, 0, model.stack[-1].size, INFERENCE_SWEEPS)


def visible_means(model: Model, top: Rows) -> np.ndarray:
    """The first layer's means, given the last layer."""
    last = len(model.stack) - 1
    return _map_settled(_settled_layer, model, top, last, model.stack[0].size, INFERENCE_SWEEPS)


def log_marginal_bounds(model: Model, rows: Rows, n_sweeps: int = INFERENCE_SWEEPS) -> np.ndarray:
    """A lower bound on log p*(known entries) of each row: entropy minus mean energy."""
    return _map_settled(_bound, model, rows, 0, 1, n_sweeps)[:, 0]


def joint_training(r: Recording, stack: Stack, plan: Contrast, local: bool = False) -> None:
    """One step on all layers: mean field with the data clamped, against persistent chains."""
    phases = loaded_phases(r, stack, plan, local)
    net = phases.net
    settle(net, phases.data, 0, T.get("mf", _LEARNING_SWEEPS), plan.missing)

    # Only the odd layers persist, since a sweep draws the even ones from them.
    odd = net.layers[1::2]
    states = [
        r.state(f"chain{i}", *state.shape) if i in odd else state
        for i, state in enumerate(phases.model)
    ]
    chains, fields = Sampler(net, states), {}
    for _ in range(plan.n_gibbs_steps):
        for i in net.layers[::2]:
            chains.draw(i, net.field(i, states))
        fields = chains.odd_fields()
        for i in odd:
            chains.draw(i, fields[i])
    for i in odd:
        r.assign(phases.model[i], net.mean(i, fields[i]))
    phases.learn()
    reconstruction_probe(net)
