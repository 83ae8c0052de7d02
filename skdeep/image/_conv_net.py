"""The arithmetic of a small convolutional network. NumPy arrays go in and come out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._extras import require

# Weights, then biases, of each convolution and lastly of the output layer.
Network = list[np.ndarray]

_KERNEL = 5
_INFERENCE_BATCH = 64


def initialise(
    image_shape: tuple[int, ...], n_filters: Sequence[int], n_outputs: int, rng: Any
) -> Network:
    """Draw a network for images of shape (height, width, channels), with He's variances."""
    height, width, channels = image_shape
    network = []
    for filters in n_filters:
        # On a tiny map, a wider kernel would see only padding.
        kernel = [min(_KERNEL, 2 * side - 1) for side in (height, width)]
        spread = math.sqrt(2 / (channels * math.prod(kernel)))
        network += [rng.normal(0, spread, (filters, channels, *kernel)), np.zeros(filters)]
        height, width, channels = math.ceil(height / 2), math.ceil(width / 2), filters
    network += [np.zeros((n_outputs, height * width * channels)), np.zeros(n_outputs)]
    return [array.astype(np.float32) for array in network]


def _tensor(torch: Any, array: np.ndarray, device: Any) -> Any:
    """In float32, and not copied if it can be helped. Filters keep their channels last."""
    tensor = torch.from_numpy(np.require(array, np.float32, "W")).to(device)
    return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor


def _forward(networks: list[list[Any]], images: Any, drop: Any = None) -> Any:
    """The logits of all the networks side by side, for images (n, height, width, channels)."""
    torch = require("torch", "torch")
    functional = torch.nn.functional
    logits = []
    for *convolutions, output_weights, output_biases in networks:
        maps = images.permute(0, 3, 1, 2)
        for weights, biases in zip(convolutions[::2], convolutions[1::2], strict=True):
            maps = functional.conv2d(maps, weights, biases, padding="same")
            # Pooling commutes with the rectifier, and leaves it a quarter of the work.
            maps = functional.max_pool2d(maps, 2, ceil_mode=True).relu()
        features = maps.permute(0, 2, 3, 1).flatten(1)
        features = drop(features) if drop else features
        logits.append(functional.linear(features, output_weights, output_biases))
    return torch.cat(logits, dim=1)


def infer(networks: list[Network], images: np.ndarray, device: Any) -> np.ndarray:
    """The logits of float32 images."""
    torch = require("torch", "torch")
    with torch.inference_mode():
        tensors = [[_tensor(torch, array, device) for array in network] for network in networks]
        logits = []
        for start in range(0, len(images), _INFERENCE_BATCH):
            batch = torch.from_numpy(images[start : start + _INFERENCE_BATCH]).to(device)
            logits.append(_forward(tensors, batch).cpu().numpy())
    return np.concatenate(logits)


class Trainer:
    """Adam on the cross-entropy of one or more networks, with a generator of its own."""

    def __init__(
        self, networks: list[Network], *, multilabel: bool, dropout: float, device: Any, seed: int
    ) -> None:
        self._torch = torch = require("torch", "torch")
        self._device, self._dropout = device, dropout
        self._networks = [
            [_tensor(torch, array, device).clone().requires_grad_() for array in network]
            for network in networks
        ]
        self._optimiser = torch.optim.Adam(
            [tensor for net in self._networks for tensor in net], fused=True
        )
        self._generator = torch.Generator(device).manual_seed(seed)
        self._loss = torch.nn.BCEWithLogitsLoss() if multilabel else torch.nn.CrossEntropyLoss()

    def step(self, images: np.ndarray, targets: np.ndarray, learning_rate: float) -> Any:
        """Learn from one batch. The loss stays on the device, so that a GPU need not wait."""
        torch = self._torch
        images, targets = (
            torch.as_tensor(array, dtype=torch.float32, device=self._device)
            for array in (images, targets)
        )
        self._optimiser.param_groups[0]["lr"] = float(learning_rate)
        self._optimiser.zero_grad()
        with torch.enable_grad():
            loss = self._loss(_forward(self._networks, images, self._drop), targets)
            loss.backward()
        self._optimiser.step()
        return loss.detach()

    def export(self) -> list[Network]:
        """Copy the current weights."""
        return [[tensor.numpy(force=True).copy("K") for tensor in net] for net in self._networks]

    def _drop(self, features: Any) -> Any:
        noise = self._torch.rand(features.shape, generator=self._generator, device=self._device)
        return features * (noise >= self._dropout) / (1 - self._dropout)
