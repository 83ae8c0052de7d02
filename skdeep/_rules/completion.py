"""Conditional means and draws of binary pixels, by chains that start at likely images.

A sharp model of several kinds of shape has modes between which no chain moves, and annealing often
freezes into the wrong one. So each chain starts in a mode that fits what is known.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._engine.expressions import Buffer
from .._engine.feeds import Feed
from .._engine.programs import program
from .._engine.recording import Recording
from .chains import chain_keys, load_conditions, make_sampler
from .sampler import Sampler
from .stack import Model, Stack

_CHAINS_AT_ONCE = 256


class Effort(NamedTuple):
    """Each of `n_chains` runs `burn_in` sweeps, and then `sweeps` that count."""

    n_chains: int
    burn_in: int
    sweeps: int


def _started_chains(r: Recording, rows: int, stack: Stack, kind: type | None) -> None:
    sampler = make_sampler(r, rows, stack, kind, packed=True)
    total = Buffer(rows, stack[0].size)
    r.section("begin")
    load_conditions(sampler, clamped=True, evidence=True)
    r.assign(total, 0.0)

    r.section("start")
    r.assign(sampler.states[0], sampler.clamped(0, r.load("start", Buffer(*total.shape))))
    for i in sampler.net.layers[1:]:
        r.assign(sampler.states[i], sampler.net.row("centre", i))
    for i, field in (*sampler.visits(), *sampler.visits()):
        if i > 0:
            Sampler.draw(sampler, i, field)

    r.section("burn in")
    sampler.sweep()

    r.section("step")
    sampler.tallied_sweep(0, total)

    r.section("end")
    r.store("total", total)
    r.store("draw", sampler.states[0])


def run_started_chains(
    model: Model,
    known: np.ndarray,
    evidence: np.ndarray,
    starts: Iterable[np.ndarray],
    effort: Effort,
    seed: int | None = None,
) -> np.ndarray:
    """The pixels' means given `known` (NaN elsewhere) and the added fields `evidence`.

    `starts` has an image for each row, for each chain. With a `seed`, the result is a fresh draw.
    """
    by_chain, n_rows = list(starts), len(known)
    n_chains = len(by_chain)
    result = np.empty(known.shape)
    # A row's chains run side by side, so that even one row fills a batch.
    chunk = min(n_rows, max(1, _CHAINS_AT_ONCE // n_chains))
    settings = (chunk * n_chains, model.stack, model.sampler)
    state = model.packed_state()
    with program(_started_chains, *settings, state=state, seed=seed or 0) as chains:
        for first in range(0, n_rows, chunk):
            part, keys = slice(first, first + chunk), None
            order = np.arange(n_rows)[part].repeat(n_chains)
            if seed is None:
                keys = chain_keys(np.hstack([known[part], evidence[part]]), n_chains, chunk)
                chains.clock = 0
            start = np.stack([images[part] for images in by_chain], 1).reshape(len(order), -1)
            chains.run("begin", feeds={"X": Feed(known, order), "evidence": Feed(evidence, order)})
            chains.run("start", 1, {"start": Feed(start)}, keys)
            chains.run("burn in", effort.burn_in, row_keys=keys)
            chains.run("step", effort.sweeps, row_keys=keys)
            total, draw = np.empty((2, *start.shape), np.float32)
            chains.run("end", feeds={"total": Feed(total), "draw": Feed(draw)})
            each = total / effort.sweeps if seed is None else draw
            result[part] = each.reshape(-1, n_chains, each.shape[1]).mean(axis=1, dtype=np.float64)
    return result.clip(0, 1)


def completed(
    model: Model, known: np.ndarray, pool: np.ndarray, effort: Effort, seed: int | None = None
) -> np.ndarray:
    """Means, or with a `seed` draws, by chains from the `pool` images nearest to each row."""
    # Whole numbers make the sums exact, so a row's ranking cannot depend on the other rows.
    votes = np.rint(np.nan_to_num(8 - 16 * known)).astype(np.float32)
    nearest = np.argsort(votes @ pool.T.astype(np.float32), axis=1, kind="stable")
    ranks: Iterable[int | np.ndarray] = np.arange(effort.n_chains) % len(pool)
    if seed is not None:
        ranks = [np.random.default_rng(seed).integers(effort.n_chains, size=len(known)) % len(pool)]
    starts = (pool[nearest[np.arange(len(known)), rank]].view(np.uint8) for rank in ranks)
    return run_started_chains(model, known, np.zeros_like(known), starts, effort, seed)
