"""Feed-forward networks: training in torch, and the forward pass on either backend."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from .backends import Torch

# The first optimiser imports much of torch, which no timing should include.
torch.optim.Adam([torch.zeros(1)], fused=True).step()


class TorchTrainer:
    """Fused Adam on a module, with no DataLoader. Integer `y` are classes; others, values."""

    def __init__(self, module, device="cpu"):
        self.module, self.ops = module.to(device), Torch(device)
        self.adam = torch.optim.Adam(module.parameters(), fused=True)

    @classmethod
    def dense(cls, sizes, device="cpu"):
        layers = [part for shape in pairwise(sizes) for part in (nn.Linear(*shape), nn.ReLU(True))]
        return cls(nn.Sequential(*layers[:-1]), device)

    def fit(self, X, y, batch, n_epochs=1):
        device, same = self.ops.device, y is X
        X = self.ops.array(X)
        if not same and np.asarray(y).dtype.kind in "iu":
            y, loss = torch.as_tensor(y, device=device).long(), nn.functional.cross_entropy
        else:
            y, loss = X if same else self.ops.array(y).reshape(len(X), -1), nn.functional.mse_loss
        for _ in range(n_epochs):
            for rows in torch.randperm(len(X), device=device).split(batch):
                self.adam.zero_grad()
                loss(self.module(X.index_select(0, rows)), y.index_select(0, rows)).backward()
                self.adam.step()
        if device == "cuda":
            torch.cuda.synchronize()
        return self

    @torch.inference_mode()
    def outputs(self, X):
        return self.module(self.ops.array(X))

    def predict(self, X):
        return self.ops.to_host(self.outputs(X).argmax(1))


class LoopNetwork:
    def __init__(self, ops, weights, biases, activation="relu_"):
        self.ops, self.activation = ops, getattr(ops, activation)
        self.layers = [(ops.array(w), ops.array(b)) for w, b in zip(weights, biases, strict=True)]

    def _fields(self, X):
        x = self.ops.operand(X)
        for layer in self.layers[:-1]:
            x = self.activation(self.ops.affine(x, *layer))
        return self.ops.affine(x, *self.layers[-1])

    def linear_output(self, X):
        return self.ops.to_host(self._fields(X))

    def transform(self, X):
        return self.ops.to_host(self.activation(self._fields(X)))

    def predict_proba(self, X):
        return self.ops.to_host(self.ops.softmax(self._fields(X)))

    def predict(self, X):
        return self.linear_output(X).argmax(1)

    def fill(self, X, n_passes):
        """For an autoencoder: replace each NaN by its reconstruction, again and again."""
        unknown, values = np.isnan(X), np.nan_to_num(X)
        for _ in range(n_passes):
            values = np.where(unknown, self.transform(values), X)
        return values
