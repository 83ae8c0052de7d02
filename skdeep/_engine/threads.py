"""The choice of kernel build and of the number of threads."""

import importlib
import os
from typing import Any

from .. import _gibbs  # type: ignore[attr-defined]


def load_kernels(instruction_set: str) -> Any:
    runnable = _gibbs.instruction_sets()
    if instruction_set not in runnable:
        raise ValueError(f"SKDEEP_ISA is {instruction_set!r}, but this processor runs {runnable}.")
    if instruction_set == "baseline":
        return _gibbs
    return importlib.import_module(f"{__package__}.kernels.{instruction_set}")


INSTRUCTION_SET = os.environ.get("SKDEEP_ISA") or _gibbs.instruction_sets()[0]
kernels = load_kernels(INSTRUCTION_SET)

# An entry for each Python thread that is running a section.
callers: list[None] = []
_forked = False


def _after_fork() -> None:
    # GNU OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def available(useful: float) -> int:
    """Up to `useful` threads. Python threads that call at once share OpenMP's limit."""
    if useful < 2 or _forked:
        return 1
    return max(1, min(int(useful), kernels.max_threads() // (1 + len(callers))))
