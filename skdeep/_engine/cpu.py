"""The executor that runs a recording in the Cython kernels."""

from typing import Any

import numpy as np

from . import threads
from .executor import Executor, check_shape
from .feeds import Feed
from .recording import Recording
from .tables import Matrices, translate

# In estimated cycles: the least work that repays a thread each wait for the team, the least
# that repays waking it, and the work between two looks at Ctrl-C.
_PER_WAIT = 6_000
_PER_RUN = 50_000
_BETWEEN_SIGNALS = 2e8
# With fewer rows than this a thread, threads share out columns, and so read fewer weights each.
_ROWS_PER_THREAD = 24


class CpuExecutor(Executor):
    def __init__(self, recording: Recording, kernels: Any = None):
        super().__init__(recording)
        self._matrices = matrices = Matrices(recording)
        self._feed_names = list(recording.feeds)
        self._sections = {
            name: translate(primitives, matrices, self._feed_names)
            for name, primitives in recording.sections.items()
        }
        self._tables = {name: section.arrays() for name, section in self._sections.items()}
        named = recording.states | recording.borrowed
        self._numbers = {name: matrices.number(buffer) for name, buffer in named.items()}
        left_shapes = [s for section in self._sections.values() for s in section.left_shapes]
        self._machine = (kernels or threads.kernels).Machine(
            matrices.layouts, len(self._feed_names), left_shapes
        )
        self._lent: dict[str, np.ndarray] = {}
        self._buffer_bytes = sum(memory.nbytes for memory in matrices.memory.values())

    @property
    def nbytes(self) -> int:
        return self._buffer_bytes + self._machine.scratch_size

    def write(self, name: str, values: np.ndarray | None) -> None:
        if values is None:
            self._matrices.memory_of(self.recording.states[name]).fill(0)
        elif name in self.recording.borrowed:
            self._lent[name] = check_shape(name, values, self.recording.borrowed[name].shape)
            self._machine.borrow(self._numbers[name], self._lent[name])
        else:
            values = check_shape(name, values, self.recording.states[name].shape)
            self._machine.write(self._numbers[name], values)

    def read(self, name: str) -> np.ndarray:
        values = np.empty(self.recording.states[name].shape, np.float32)
        self._machine.read(self._numbers[name], values)
        return values

    def release(self) -> None:
        self._lent.clear()

    def _run(
        self, name: str, n_steps: int, feeds: dict[str, Feed], row_keys: np.ndarray | None
    ) -> bool:
        section = self._sections[name]
        if len(self._lent) != len(self.recording.borrowed):
            raise ValueError(f"The arrays {list(self.recording.borrowed)} are not all given.")
        for feed, written in section.feeds.items():
            feeds[feed].check(feed, self.recording.feeds[feed], written)
            self._machine.attach(self._feed_names.index(feed), feeds[feed])
        cycles = section.cycles + 1
        useful = min(cycles / (_PER_WAIT * section.waits + 1), cycles * n_steps / _PER_RUN)
        with threads.team(useful) as n_threads:
            return self._machine.run(
                self._tables[name],
                n_steps,
                1 + int(_BETWEEN_SIGNALS / cycles),
                self.seed,
                self.clock,
                row_keys,
                n_threads,
                section.independent_rows >= _ROWS_PER_THREAD * n_threads,
            )
