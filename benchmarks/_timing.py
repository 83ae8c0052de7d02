"""Fair timings, and the machine that gave them."""

import gc
import platform
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

from skdeep._engine.threads import INSTRUCTION_SET

warnings.simplefilter("ignore", ConvergenceWarning)  # every fit here has a fixed number of epochs


def wait_until_idle():
    """A thread pool spins for a while after its last job, on a core that the next library needs."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            return


def timed(call, budget=1.0, *, wait=True, least_calls=1):
    """The least seconds that `call` takes, over as many calls as fill `budget`; and its result.

    A first call warms up, unless it alone takes twice the budget and 0.2 s.
    """
    if wait:
        wait_until_idle()
    limits = max(2 * budget, 0.2), budget
    times, began = [], time.perf_counter()
    gc.disable()  # as timeit does: a full collection takes 0.25 s, whoever's call it falls in
    try:
        while len(times) < least_calls or time.perf_counter() - began < limits[len(times) > 1]:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    finally:
        gc.enable()
    return min(times), result


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    with threadpool_limits(count):
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def peak_gflops(budget=0.3):
    """The best float32 rate of NumPy's and torch's BLAS, on a product that suits them."""
    square = np.ones((1536, 1536), np.float32)
    seconds = min(timed(lambda x=x: x @ x, budget)[0] for x in (square, torch.from_numpy(square)))
    return 2 * len(square) ** 3 / seconds / 1e9


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    blas = {pool.get("architecture") for pool in threadpool_info()} - {None}
    return (
        f"{names[0] if names else platform.processor()}; kernels: skdeep {INSTRUCTION_SET}, "
        f"OpenBLAS {'/'.join(sorted(blas)) or 'absent'}, "
        f"torch {torch.backends.cpu.get_cpu_capability()}"
    )
