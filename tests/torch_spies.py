"""Stand-ins for a GPU, which watch torch's operations on the CPU."""

import contextlib
from types import SimpleNamespace

import pytest

from skdeep._engine import programs, torch_executor

torch = pytest.importorskip("torch")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402


class Operations(TorchDispatchMode):
    """Hands each operation to `handle(operation, args, kwargs)`."""

    def __init__(self, handle):
        super().__init__()
        self.handle = handle

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return self.handle(operation, args, kwargs or {})


class Graph:
    """As a CUDA graph does, it notes each operation with its addresses, and computes nothing.

    It refuses all but writes to existing tensors: so allocations, uploads and reads by the host.
    """

    def capture_begin(self, capture_error_mode):
        self.calls, self.replays, self.mode = [], 0, Operations(self.note)
        self.mode.__enter__()

    def note(self, operation, args, kwargs):
        assert operation._schema.is_mutable, f"{operation} does not belong in a graph"
        self.calls.append((operation, args, kwargs))
        return kwargs.get("out", args[0])

    def capture_end(self):
        self.mode.__exit__(None, None, None)

    def replay(self):
        self.replays += 1
        for operation, args, kwargs in self.calls:
            operation(*args, **kwargs)


@contextlib.contextmanager
def pretended_graphs():
    """Makes "torch-cpu" capture and replay as "cuda" does. Yields the graphs as they are made."""
    graphs, stream = [], SimpleNamespace(wait_stream=lambda other: None)

    def new_graph():
        graphs.append(Graph())
        return graphs[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "_shelves", {})
        patch.setattr(torch_executor, "_GRAPH_DEVICES", {"cpu"})
        patch.setattr(torch_executor, "_side_stream", lambda cuda, device: stream)
        patch.setattr(torch.cuda, "current_stream", lambda: stream)
        patch.setattr(torch.cuda, "stream", contextlib.nullcontext)
        patch.setattr(torch.cuda, "device", contextlib.nullcontext)
        patch.setattr(torch.cuda, "CUDAGraph", new_graph)
        yield graphs


@contextlib.contextmanager
def uploads():
    """Yields the size in bytes of each array that torch takes from NumPy."""
    sizes, from_numpy = [], torch.from_numpy

    def counted(values):
        sizes.append(values.nbytes)
        return from_numpy(values)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "from_numpy", counted)
        yield sizes
