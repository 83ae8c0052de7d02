"""Gibbs chains that start at given rows, and means given the known part of a row."""

import zlib
from collections.abc import Iterator

import numpy as np

from .._engine.expressions import Buffer
from .._engine.feeds import Feed, column
from .._engine.programs import program
from .._engine.recording import Recording
from .._engine.rows import Rows
from .._units import Bernoulli
from .forward import chunk_rows
from .sampler import FlipSampler, Sampler
from .stack import Model, Network, Stack

# Chains of this many steps repay packing the weights; flipping ones refresh this often.
_LONG = 16
_BETWEEN_REFRESHES = 256


def make_sampler(
    r: Recording, rows: int, stack: Stack, sampler: type | None, packed: bool = False
) -> Sampler:
    """A sampler on anonymous states, which are never copied in or out."""
    return (sampler or Sampler)(
        Network(r, stack, packed=packed), [Buffer(rows, layer.size) for layer in stack]
    )


def load_conditions(sampler: Sampler, clamped: bool, evidence: bool = False) -> None:
    """Load the feed "X", NaN where unknown, and the feed "evidence" of added visible fields."""
    shape = sampler.states[0].shape
    if clamped:
        sampler.observed = sampler.r.load("X", Buffer(*shape))
    if evidence:
        sampler.evidence = sampler.r.load("evidence", Buffer(*shape))


def clear(sampler: Sampler) -> None:
    for state in sampler.states:
        sampler.r.assign(state, 0.0)


def free_chains(r: Recording, rows: int, stack: Stack, kind: type | None, long: bool) -> None:
    sampler = make_sampler(r, rows, stack, kind, packed=long)
    sampler.sweep()
    r.section("refresh")
    if isinstance(sampler, FlipSampler):
        sampler.refresh()
    r.section("begin")
    clear(sampler)
    r.load("X", sampler.states[0])
    # Only a deep stack needs a start for more than its visible layer.
    for i in range(1, len(stack)) if len(stack) > 2 else ():
        sampler.draw(i, sampler.net.field(i, sampler.states[:i]))
    r.section("end")
    r.store("out", sampler.states[0])


def run_chains(
    model: Model, rows: Rows, n_steps: int, seed: int, out: np.ndarray, device: str = "cpu"
) -> None:
    """Run a chain from each row, and put its last visible state in `out`, in the rows' units."""
    chunk = chunk_rows(len(rows), max(layer.size for layer in model.stack))
    long = n_steps >= _LONG
    binary = all(layer.unit == Bernoulli() for layer in model.stack)
    kind = model.sampler or (FlipSampler if long and binary and device == "cpu" else None)
    state = model.packed_state() if long else model.state
    with program(
        free_chains, chunk, model.stack, kind, long, state=state, seed=seed, device=device
    ) as chains:
        for block in rows.blocks(chunk):
            odd = chains.run("begin", feeds={"X": rows.feed(block)}) or rows.is_sparse
            if odd and len(rows.subset(np.arange(block.start, block.stop)).incomplete()):
                raise ValueError("A chain cannot start at a row with NaN. Call impute first.")
            for done in range(0, n_steps, _BETWEEN_REFRESHES):
                if kind is FlipSampler:
                    chains.run("refresh")
                    chains.clock -= 1  # so that both samplers draw the same noise
                chains.run("step", min(_BETWEEN_REFRESHES, n_steps - done))
            target = Feed(out[block], offset=rows.scaling.offset, gain=rows.scaling.scale)
            chains.run("end", feeds={"out": target})


def chain_memory(model: Model, rows: Rows, seed: int, n_steps: int = 100) -> float:
    """The correlation between some rows and where their chains end: near 0 if chains mix."""
    starts = rows.spread_sample(48).values()
    starts = np.where(np.isnan(starts), model.state["centre0"], starts)
    ends = np.empty_like(starts)
    run_chains(model, Rows(starts), n_steps, seed, ends)
    starts, ends = starts - starts.mean(axis=0), ends - ends.mean(axis=0)
    return float((starts * ends).sum() / (np.sqrt((starts**2).sum() * (ends**2).sum()) + 1e-12))


def clamped_chains(
    r: Recording, rows: int, stack: Stack, kind: type | None, layer: int, evidence: bool
) -> None:
    """Sweeps at the feed "beta", which add `layer`'s mean to a total at the feed "weight"."""
    sampler = make_sampler(r, rows, stack, kind)
    total = Buffer(rows, stack[layer].size)
    r.section("begin")
    load_conditions(sampler, clamped=True, evidence=evidence)
    clear(sampler)
    r.assign(total, 0.0)

    r.section("step")
    beta, weight = r.load("beta", Buffer(1, 1)), r.load("weight", Buffer(1, 1))
    sampler.tallied_sweep(layer, total, beta, weight)

    r.section("end")
    r.store("mean", total)
    r.store("draw", sampler.states[layer])


def row_keys(values: np.ndarray) -> np.ndarray:
    """A hash of each row, the same for every way of writing it. Noise is keyed by these."""
    canonical = np.ascontiguousarray(values, np.float32) + np.float32(0)  # -0 becomes 0
    canonical[np.isnan(canonical)] = np.nan
    return np.array([zlib.crc32(row) for row in canonical], np.uint32)


def chain_keys(values: np.ndarray, per_row: int, n_rows: int) -> np.ndarray:
    """Keys for `per_row` chains of each row, padded to `n_rows` rows."""
    keys = row_keys(values)[:, None] + np.arange(per_row, dtype=np.uint32)
    return np.resize(keys, n_rows * per_row)


def default_restarts(model: Model) -> int:
    """Small models can afford more. The number depends on the model alone, never on the rows."""
    return int(np.clip(1e6 / (model.n_weights + 10_000), 4, 64))


def conditional_blocks(
    model: Model,
    rows: Rows,
    layer: int = 0,
    *,
    restarts: int | None = None,
    warming: int = 12,
    sweeps: int = 12,
    evidence: Rows | None = None,
    seed: int | None = None,
) -> Iterator[tuple[slice, np.ndarray]]:
    """Block by block, the mean of `layer` given each row's known entries, in the model's units.

    Each restart anneals from the base model for `warming` sweeps, so that different modes are
    found, and then averages over `sweeps`. With a `seed`, the result is a fresh draw instead.
    """
    restarts = 1 if seed is not None else restarts or default_restarts(model)
    schedule = {
        "beta": column(np.r_[np.sqrt(np.linspace(0, 1, warming)), np.ones(sweeps)]),
        "weight": column(np.r_[np.zeros(warming), np.full(sweeps, 1 / sweeps)]),
    }
    # A row's restarts run side by side, so that even one row fills a batch.
    widest = max(each.size for each in model.stack)
    chunk = chunk_rows(len(rows), widest * restarts, max(1, 256 // restarts))
    settings = (chunk * restarts, model.stack, model.sampler, layer, evidence is not None)
    with program(clamped_chains, *settings, state=model.state, seed=seed or 0) as chains:
        for block in rows.blocks(chunk):
            given = {"X": rows.values(block)}
            if evidence is not None:
                given["evidence"] = evidence.values(block)
            keys, order = None, np.arange(block.stop - block.start).repeat(restarts)
            if seed is None:
                keys, chains.clock = chain_keys(np.hstack([*given.values()]), restarts, chunk), 0
            chains.run("begin", feeds={name: Feed(values, order) for name, values in given.items()})
            chains.run("step", warming + sweeps, schedule, keys)
            mean, draw = np.empty((2, len(order), model.stack[layer].size), np.float32)
            chains.run("end", feeds={"mean": Feed(mean), "draw": Feed(draw)})
            result = (mean if seed is None else draw).reshape(-1, restarts, mean.shape[1])
            yield block, result.mean(axis=1, dtype=np.float64)
