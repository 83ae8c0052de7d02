"""From a rule to an executor that is ready to run it."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from .cpu import CpuExecutor
from .executor import Executor
from .recording import Recording
from .torch_executor import TorchExecutor

DEVICES: set[str] = {"cpu", "cuda", "torch-cpu"}

# Recording a rule takes longer than predicting one row or learning from a small chunk, so idle
# programs are kept, up to these limits. A program in use belongs to one thread.
_MAX_IDLE = 32
_MAX_IDLE_BYTES = 64 * 2**20
_idle: dict[Hashable, tuple[CpuExecutor, int]] = {}
_lock = threading.Lock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def record(rule: Callable[..., None], *settings: Hashable) -> Recording:
    recording = Recording()
    rule(recording, *settings)
    return recording


@contextmanager
def program(
    rule: Callable[..., None],
    *settings: Hashable,
    state: Mapping[str, np.ndarray],
    seed: int = 0,
    clock: int = 0,
    device: str = "cpu",
) -> Iterator[Executor]:
    """An executor for `rule(recording, *settings)`, which must depend on nothing else."""
    key = (rule, settings)
    executor: Executor
    if device == "cpu":
        with _lock:
            idle = _idle.pop(key, None)
        executor = idle[0] if idle else CpuExecutor(record(rule, *settings))
    else:
        executor = TorchExecutor(record(rule, *settings), device.removeprefix("torch-"))
    executor.reset(state, seed, clock)
    yield executor
    if isinstance(executor, CpuExecutor) and executor.nbytes <= _MAX_IDLE_BYTES:
        executor.release()
        with _lock:
            _idle[key] = executor, executor.nbytes
            while len(_idle) > _MAX_IDLE or sum([n for _, n in _idle.values()]) > _MAX_IDLE_BYTES:
                del _idle[next(iter(_idle))]
