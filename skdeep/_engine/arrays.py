"""The executor that replays a recording on whole arrays: torch tensors, or NumPy's as a check."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from .executor import Executor, check_shape
from .expressions import EAGER, Apply, Buffer, Constant, Expression, Factor, Noise, Product
from .feeds import Feed
from .recording import Descend, Primitive, Recording, Reduce, Transfer, nodes

_LOW_32 = 0xFFFFFFFF


def scramble(x: Any) -> Any:
    """The kernels' 32-bit hash, on int64."""
    x = x & _LOW_32
    x = (x ^ (x >> 16)) * 0x85EBCA6B & _LOW_32
    x = (x ^ (x >> 13)) * 0xC2B2AE35 & _LOW_32
    return x ^ (x >> 16)


class ArrayExecutor(Executor):
    """Everything that varies between steps is in an array, so a step can be a CUDA graph."""

    normal_quantile = staticmethod(special.ndtri)

    def __init__(self, recording: Recording, xp: Any = np, dtype: Any = np.float64, **place: Any):
        super().__init__(recording)
        self.xp, self.dtype, self.place = xp, dtype, place
        self._memory = {b: self._full(b.shape, 1) for b in recording.ones.values()}
        self._constants: dict[float, Any] = {}
        self._feeds: dict[str, Any] = {}
        # The step within the run, the clock, and the two halves of the seed.
        self._counters = xp.zeros(4, dtype=xp.int64, **place)
        self._row_keys: Any = None

    def _full(self, shape: tuple[int, ...], value: float) -> Any:
        return self.xp.full(shape, value, dtype=self.dtype, **self.place)

    def _to_device(self, values: np.ndarray) -> Any:
        return self.xp.asarray(values.copy(), **self.place)

    def _to_host(self, values: Any) -> np.ndarray:
        return np.array(values)

    def view(self, buffer: Buffer) -> Any:
        if buffer.base not in self._memory:
            self._memory[buffer.base] = self._full(buffer.base.shape, 0)
        return self._memory[buffer.base][buffer.start : buffer.start + buffer.shape[0]]

    def write(self, name: str, values: np.ndarray | None) -> None:
        buffer = (self.recording.states | self.recording.borrowed)[name]
        self.view(buffer)[:] = (
            0 if values is None else self._to_device(check_shape(name, values, buffer.shape))
        )

    def read(self, name: str) -> np.ndarray:
        return self._to_host(self.view(self.recording.states[name]))

    def _run(
        self, name: str, n_steps: int, feeds: dict[str, Feed], row_keys: np.ndarray | None
    ) -> bool:
        primitives = self.recording.sections[name]
        stored = {p.feed for p in primitives if isinstance(p, Transfer) and p.kind == "store"}
        saw_odd_value = False
        for feed, rows in _rows_per_step(primitives).items():
            feeds[feed].check(feed, self.recording.feeds[feed], feed in stored)
            if feed in stored:
                values = np.zeros((n_steps * rows, self.recording.feeds[feed]), np.float32)
            else:
                values, odd = feeds[feed].loaded(n_steps * rows)
                saw_odd_value |= odd
            self._stage(feed, self._to_device(values.reshape(n_steps, rows, -1)))
        counters = [0, self.clock, self.seed & _LOW_32, self.seed >> 32]
        self._counters[:] = self._to_device(np.array(counters, np.int64))
        self._row_keys = None if row_keys is None else self._to_device(row_keys.astype(np.int64))

        def step() -> None:
            for primitive in primitives:
                self._execute(primitive)
            self._counters[:2] += 1

        self._repeat(name, step, n_steps)
        for feed in stored:
            target = feeds[feed]
            values = self._to_host(self._feeds[feed][:n_steps])
            values = values.reshape(-1, self.recording.feeds[feed])[: target.length]
            if target.offset is not None and target.gain is not None:
                values = values * target.gain + target.offset
            target.values[: len(values)] = values
        return saw_odd_value

    def _stage(self, feed: str, values: Any) -> None:
        self._feeds[feed] = self.xp.asarray(values, dtype=self.dtype)

    def _repeat(self, name: str, step: Callable[[], None], n_steps: int) -> None:
        with np.errstate(all="ignore"):
            for _ in range(n_steps):
                step()

    def _execute(self, primitive: Primitive) -> None:
        if isinstance(primitive, Transfer):
            if primitive.kind == "load":
                self.view(primitive.buffer)[:] = self._feeds[primitive.feed][self._counters[:1]][0]
            else:
                self._feeds[primitive.feed][self._counters[:1]] = self.view(primitive.buffer)
        elif isinstance(primitive, Reduce):
            reduce = self.xp.sum if primitive.kind == "row_sum" else self.xp.amax
            self.view(primitive.target)[:, 0] = reduce(self.view(primitive.source), 1)
        elif isinstance(primitive, Descend):
            self._descend(primitive, self._evaluate(primitive.value))
        else:
            self.view(primitive.target)[:] = self._evaluate(primitive.value)

    def _descend(self, step: Descend, gradient: Any) -> None:
        weights = self.view(step.target)
        move = gradient = gradient + step.penalty * weights if step.penalty else gradient
        if step.velocity is not None:
            move = self.view(step.velocity)
            move += (1 - step.optimiser.momentum) * (gradient - move)
        if step.power is not None:
            power = self.view(step.power)
            power += (1 - step.optimiser.memory) * (gradient * gradient - power)
            move = move / self.xp.sqrt(power + 1e-16)
        move = self.view(step.rate) * move
        if step.keep is not None:
            weights *= self.view(step.keep)
        weights -= move

    def _evaluate(self, formula: Expression) -> Any:
        values: dict[Expression, Any] = {}
        for node in nodes(formula):
            if isinstance(node, Apply):
                value = EAGER[node.operation](self.xp, *(values[a] for a in node.arguments))
            elif isinstance(node, Product):
                first, *rest = (self._side(left) @ self._side(right) for left, right in node.terms)
                value = sum(rest, first)
            elif isinstance(node, Noise):
                value = self._draw(node)
            elif isinstance(node, Constant):
                if node.value not in self._constants:
                    self._constants[node.value] = self._full((1, 1), node.value)
                value = self._constants[node.value]
            else:
                assert isinstance(node, Buffer)
                value = self.view(node)
            values[node] = value
        return values[formula]

    def _side(self, factor: Factor) -> Any:
        if not isinstance(factor.matrix, Buffer):
            return self._feeds[factor.matrix.feed][self._counters[:1]][0]
        matrix = self.view(factor.matrix)
        if factor.centre is not None:
            matrix = matrix - self.view(factor.centre)
        return matrix.T if factor.transposed else matrix

    def _draw(self, noise: Noise) -> Any:
        rows, columns = (self.xp.arange(n, **self.place) for n in noise.shape)
        keys = (rows if self._row_keys is None else self._row_keys[: len(rows)])[:, None]
        moment = scramble(self._counters[1] + self._counters[2])
        place = scramble(noise.stream + self._counters[3])
        low = scramble(scramble(keys ^ moment) + place)
        high = scramble(scramble(keys + place) ^ moment)
        bits = scramble((columns + low) * 0x9E3779B1 ^ high)
        uniform = (self.xp.asarray(bits >> 9, dtype=self.dtype) + 0.5) / 2**23
        return uniform if noise.kind == "uniform" else self.normal_quantile(uniform)


def _rows_per_step(primitives: list[Primitive]) -> dict[str, int]:
    rows = {}
    for primitive in primitives:
        if isinstance(primitive, Transfer):
            rows[primitive.feed] = primitive.buffer.shape[0]
        elif not isinstance(primitive, Reduce):
            for node in nodes(primitive.value):
                for left, _ in node.terms if isinstance(node, Product) else ():
                    if not isinstance(left.matrix, Buffer):
                        rows[left.matrix.feed] = left.shape[0]
    return rows
