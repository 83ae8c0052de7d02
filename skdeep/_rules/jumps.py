"""Metropolis jumps between an RBM's modes, for barriers that tempering cannot cross.

A jump proposes the hidden state that some anchor, such as a data row, would give. The proposal is
the mixture q(h) of p(h | anchor) over the anchors, and is accepted by p(h') q(h) / p(h) q(h'). So
the model's distribution is kept, whatever the anchors are.
"""

import numpy as np

from .._engine.expressions import (
    Buffer,
    Expression,
    Ones,
    exp,
    less,
    log,
    row_max,
    row_sum,
    where,
)
from .._engine.feeds import Feed
from .._engine.programs import program
from .._engine.recording import Recording
from .sampler import Sampler
from .stack import Model, Network, Stack

_ROUNDS = 50


def jump(net: Network, h: Buffer, anchors: Buffer, chosen: Buffer) -> None:
    """`anchors` holds hidden fields, and `chosen` one of them at random for each row of `h`."""
    r, (visible, hidden) = net.r, (layer.unit for layer in net.stack)
    normalisers = r.let(Ones(1, h.shape[1]) @ hidden.log_normaliser(anchors).T)

    def log_p_over_q(state: Buffer) -> Expression:
        summed_out = visible.log_normaliser(net.field(0, [None, state]), net.shape(0))
        terms = r.let(state @ anchors.T - normalisers)
        largest = r.let(row_max(terms))
        log_q = largest + log(row_sum(exp(terms - largest)))
        return r.let(row_sum(state * net.plain_bias(1)) + row_sum(summed_out) - log_q)

    proposal = r.let(net.sample(1, chosen))
    gain = log_p_over_q(proposal) - log_p_over_q(h)
    r.assign(h, where(less(log(r.noise("uniform", gain.shape)), gain), proposal, h))


def jumping_chains(r: Recording, rows: int, stack: Stack, n_anchors: int) -> None:
    chains = Sampler.of_chains(Network(r, stack), rows)
    chosen = r.load("chosen", Buffer(rows, stack[1].size))
    chains.draw(1, chains.net.field(1, chains.states))
    jump(chains.net, chains.states[1], r.state("anchors", n_anchors, stack[1].size), chosen)
    chains.draw(0, chains.net.field(0, chains.states))


def after_jumps(model: Model, visible: np.ndarray, anchors: np.ndarray, seed: int) -> np.ndarray:
    """Visible states, each after some rounds of a sweep and a jump."""
    rng, result = np.random.default_rng(seed), []
    for n, part in enumerate(np.array_split(visible, -(-len(visible) // 2048))):
        state = model.state | {"chain0": part, "anchors": anchors}
        settings = (len(part), model.stack, len(anchors))
        with program(
            jumping_chains, *settings, state=state, seed=seed, clock=n * _ROUNDS
        ) as chains:
            order = rng.integers(len(anchors), size=_ROUNDS * len(part))
            chains.run("step", _ROUNDS, {"chosen": Feed(anchors, order)})
            result.append(chains.read("chain0"))
    return np.concatenate(result)
