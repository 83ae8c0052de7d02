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
from .chains import load_conditions, make_sampler, row_keys
from .sampler import Sampler
from .stack import Model, Stack


class Effort(NamedTuple):
    """Each of `n_chains` runs `burn_in` sweeps, and then `sweeps` that count."""

    n_chains: int
    burn_in: int
    sweeps: int


def _started_chains(r: Recording, rows: int, stack: Stack, kind: type | None) -> None:
    sampler = make_sampler(r, rows, stack, kind)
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
    visits = list(sampler.visits())
    counted = max(n for n, (i, _) in enumerate(visits) if i == 0)
    for n, (i, field) in enumerate(visits):
        if n == counted:
            field = r.let(field)
            r.assign(total, sampler.mean(0, field) + total)
        sampler.draw(i, field)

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
    keys = row_keys(np.hstack([known, evidence])) if seed is None else None
    total, draw = np.empty((2, *known.shape))
    settings = (len(known), model.stack, model.sampler)
    with program(_started_chains, *settings, state=model.state, seed=seed or 0) as chains:
        chains.run("begin", feeds={"X": Feed(known), "evidence": Feed(evidence)})
        for start in starts:
            chains.run("start", 1, {"start": Feed(start)}, keys)
            chains.run("burn in", effort.burn_in, row_keys=keys)
            chains.run("step", effort.sweeps, row_keys=keys)
        chains.run("end", feeds={"total": Feed(total), "draw": Feed(draw)})
    return (total / (effort.n_chains * effort.sweeps)).clip(0, 1) if seed is None else draw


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
