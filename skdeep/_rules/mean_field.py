"""Mean field in a deep Boltzmann machine of binary units: inference, its bound, and learning."""

from collections.abc import Callable

import numpy as np

from .._engine.expressions import Buffer, Expression, Value, isnan, row_sum, softplus, where
from .._engine.recording import Recording
from .._engine.rows import Rows
from .contrast import Contrast, reconstruction_probe
from .forward import map_rows
from .local_fields import loaded_phases
from .overrelaxation import OverrelaxedSampler
from .remembering import remembered
from .sampler import Sampler
from .stack import Model, Network, Stack

LEARNING_SWEEPS = 3
_INFERENCE_SWEEPS = 25
# When weights are inverted, directions this much weaker than the strongest are left at their mean.
_WEAKEST_DIRECTION = 1e-3


def settle(net: Network, means: list[Buffer], n_sweeps: int, missing: bool) -> dict[int, Buffer]:
    """Fit the hidden `means` to the visible ones. Returns the fields of the layers fitted.

    Each update maximises the bound over one layer, so the bound never falls. With `missing`, the
    visible layer's NaN entries are fitted too.
    """
    r, sampler, free = net.r, Sampler(net, means), list(net.layers[1:])
    for i in free:
        r.assign(means[i], net.row("centre", i))
    heard: list[Buffer | None] = list(means)
    steady: Value = 0
    if missing:
        sampler.observed = r.let(means[0])
        r.assign(means[0], sampler.clamped(0, net.row("centre", 0)))
        free.append(0)
    else:
        # The visible layer's input is the largest product, and it never changes.
        heard[0], steady = None, r.let(net.field(1, means[:1]) - net.bias[1])
    fields = {i: Buffer(*means[i].shape) for i in free}
    for _ in range(n_sweeps):
        for i in free:
            r.assign(fields[i], net.field(i, heard) + (steady if i == 1 else 0))
            r.assign(means[i], sampler.mean(i, fields[i]))
    return fields


def _top_layer(r: Recording, rows: int, stack: Stack, n_sweeps: int, missing: bool) -> None:
    means = [Buffer(rows, layer.size) for layer in stack]
    r.load("X", means[0])
    settle(Network(r, stack), means, n_sweeps, missing)
    r.store("out", means[-1])


def _bound(r: Recording, rows: int, stack: Stack, n_sweeps: int, missing: bool) -> None:
    net, means = Network(r, stack), [Buffer(rows, layer.size) for layer in stack]
    unknown = r.let(isnan(r.load("X", means[0])))
    fields = settle(net, means, n_sweeps, missing)
    total: Expression = row_sum(means[0] * net.bias[0])
    for i in net.layers[1:]:
        total += row_sum(means[i] * net.field(i, means[:i]))
    for i, field in fields.items():
        entropy = softplus(field) - field * means[i]
        total += row_sum(where(unknown, entropy, 0.0) if i == 0 else entropy)
    r.store("out", total)


def _map_settled(
    rule: Callable[..., None], model: Model, rows: Rows, width: int, n_sweeps: int
) -> np.ndarray:
    """Apply `rule` to every row, and again in its slower form to the rows with NaN."""

    def run(rows: Rows, missing: bool) -> np.ndarray:
        out = np.empty((len(rows), width))
        widest = max(layer.size for layer in model.stack)
        settings = (model.stack, n_sweeps, missing)
        map_rows(rule, *settings, state=model.state, rows=rows, out=out, widest=widest)
        return out

    incomplete, result = rows.incomplete(), run(rows, False)
    if len(incomplete):
        result[incomplete] = run(rows.subset(incomplete), True)
    return result


def top_means(model: Model, rows: Rows) -> np.ndarray:
    """The last layer's means, given each row's known entries."""
    return _map_settled(_top_layer, model, rows, model.stack[-1].size, _INFERENCE_SWEEPS)


def log_marginal_bounds(model: Model, rows: Rows, n_sweeps: int = _INFERENCE_SWEEPS) -> np.ndarray:
    """A lower bound on log p*(known entries) of each row: entropy minus mean energy."""
    return _map_settled(_bound, model, rows, 1, n_sweeps)[:, 0]


@remembered(most=4)
def _upper_inverses(model: Model) -> dict[int, np.ndarray]:
    """A damped pseudo-inverse of the weights above each hidden layer."""
    inverses = {}
    for i in range(1, len(model.stack) - 1):
        left, strengths, right = np.linalg.svd(model.parameter(f"weights{i}"), full_matrices=False)
        gains = strengths / (strengths**2 + (_WEAKEST_DIRECTION * strengths[0]) ** 2 + 1e-12)
        inverses[i] = (right.T * gains) @ left.T
    return inverses


def visible_means(model: Model, top: np.ndarray) -> np.ndarray:
    """The visible means that go with `top_means`.

    A layer's means fix its field, which is linear in the layer below, so each layer is a least
    squares solution. Sampling downward would keep far less: one state of the top says little.
    """
    last = len(model.stack) - 1
    means, from_above, inverses = top, 0.0, _upper_inverses(model)
    for i in range(last - 1, 0, -1):
        weights, centre = model.parameter(f"weights{i}"), model.parameter(f"centre{i}")
        field = model.stack[i + 1].unit.field_for(means) - model.parameter(f"bias{i + 1}")
        shift = (field - from_above - centre @ weights) @ inverses[i]
        means, from_above = (centre + shift).clip(0, 1), means @ weights.T
    field = means @ model.parameter("weights0").T + model.parameter("bias0")
    return model.stack[0].unit.mean(field)


def joint_training(r: Recording, stack: Stack, plan: Contrast, local: bool = False) -> None:
    """One step on all layers: mean field with the data clamped, against persistent chains."""
    phases = loaded_phases(r, stack, plan, local)
    net = phases.net
    settle(net, phases.data, LEARNING_SWEEPS, plan.missing)
    chains = OverrelaxedSampler.of_chains(net, plan.n_chains)
    for _ in range(plan.n_gibbs_steps):
        for i in net.layers[::2]:
            chains.draw(i, net.field(i, chains.states))
        fields = chains.odd_fields()
        for i, field in fields.items():
            chains.draw(i, field)
    for i, state in enumerate(chains.states):
        # The odd layers count by their means, which are less noisy than their states.
        r.assign(phases.model[i], net.mean(i, fields[i]) if i in fields else state)
    phases.learn()
    reconstruction_probe(net)
