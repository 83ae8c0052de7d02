"""The array executor on torch, where a GPU replays each step as a CUDA graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._extras import require
from .arrays import ArrayExecutor
from .recording import Recording

# Eager steps before a capture. They allocate the buffers and start cuBLAS.
_WARM_UP = 3


class TorchExecutor(ArrayExecutor):
    def __init__(self, recording: Recording, device: str):
        torch = require("torch", "torch")
        if device == "cuda" and not torch.cuda.is_available():
            raise RuntimeError('device="cuda" needs a GPU, but torch finds none. Use device="cpu".')
        super().__init__(recording, torch, torch.float32, device=device)
        self.normal_quantile = torch.special.ndtri
        self._graphs: dict[str, Any] = {}

    def _to_host(self, values: Any) -> np.ndarray:
        return values.cpu().numpy().copy()

    def _stage(self, feed: str, values: Any) -> None:
        # A graph holds addresses, so new rows go where the last ones were if they fit.
        staged = self._feeds.get(feed)
        if staged is None or len(staged) < len(values) or staged.shape[1:] != values.shape[1:]:
            self._feeds[feed] = values
            self._graphs.clear()
        else:
            staged[: len(values)] = values

    def _repeat(self, name: str, step: Callable[[], None], n_steps: int) -> None:
        if self.place["device"] == "cuda" and self._row_keys is None:
            if name not in self._graphs and n_steps > 2 * _WARM_UP:
                self._graphs[name] = self._capture(step)
                n_steps -= _WARM_UP
            if name in self._graphs:
                step = self._graphs[name].replay
        super()._repeat(name, step, n_steps)

    def _capture(self, step: Callable[[], None]) -> Any:
        cuda = self.xp.cuda
        side = cuda.Stream()
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            for _ in range(_WARM_UP):
                step()
        cuda.current_stream().wait_stream(side)
        graph = cuda.CUDAGraph()
        with cuda.graph(graph):
            step()
        return graph
