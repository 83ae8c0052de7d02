"""Feed-forward networks: training in torch, and the forward pass on either backend."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from .backends import Torch

# The first optimiser imports much of torch, which no timing should include.
torch.optim.Adam([torch.zeros(1)], fused=True).step()


def train_torch_network(X, y, sizes, batch, n_epochs=1, device="cpu"):
    """Rectifiers and fused Adam, with no DataLoader. Integer `y` are classes; others, values."""
    ops, classes = Torch(device), np.asarray(y).dtype.kind in "iu"
    X = ops.array(X)
    y = torch.as_tensor(y, device=device).long() if classes else ops.array(y).reshape(len(X), -1)
    layers = []
    for shape in pairwise([X.shape[1], *sizes, int(y.max()) + 1 if classes else y.shape[1]]):
        layers += [nn.Linear(*shape), nn.ReLU(inplace=True)]
    network = nn.Sequential(*layers[:-1]).to(device)
    loss = nn.functional.cross_entropy if classes else nn.functional.mse_loss
    adam = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(n_epochs):
        for rows in torch.randperm(len(X), device=device).split(batch):
            adam.zero_grad()
            loss(network(X.index_select(0, rows)), y[rows]).backward()
            adam.step()
    weights = [ops.to_host(layer.weight.detach()).T for layer in network[::2]]
    return LoopNetwork(ops, weights, [ops.to_host(layer.bias.detach()) for layer in network[::2]])


class LoopNetwork:
    def __init__(self, ops, weights, biases, activation="relu_"):
        self.ops, self.activation = ops, getattr(ops, activation)
        self.layers = [(ops.array(w), ops.array(b)) for w, b in zip(weights, biases, strict=True)]

    def _fields(self, X):
        x = self.ops.array(X)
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
