"""Each library's fastest way to do what the loops need, so that a loop is written once."""

import numpy as np
import torch
from scipy import sparse


def dense_float32(X):
    if sparse.issparse(X):
        return X.astype(np.float32, copy=False).toarray()
    return np.asarray(X, np.float32)


class NumPy:
    name = "NumPy loop"
    xp = np

    def __init__(self):
        self.rng = np.random.default_rng(0)

    array = staticmethod(dense_float32)
    to_host = staticmethod(np.asarray)

    def operand(self, X):
        """For the left side of a product, where CSR can stay as it is."""
        return X.astype(np.float32, copy=False) if sparse.issparse(X) else dense_float32(X)

    def uniform(self, like):
        return self.rng.random(like.shape, np.float32)

    def normal(self, like):
        return self.rng.standard_normal(like.shape, np.float32)

    def coin(self, p):
        u = self.uniform(p)
        return np.less(u, p, out=u)

    def affine(self, x, weights, bias):
        out = x @ weights
        out += bias
        return out

    def add_product(self, target, left, right, rate):
        target += left @ (right * np.float32(rate))

    def sigmoid_(self, x):
        # scipy's expit is not vectorised; NumPy's tanh is.
        x *= 0.5
        np.tanh(x, out=x)
        x += 1
        x *= 0.5
        return x

    def relu_(self, x):
        return np.maximum(x, np.float32(0), out=x)

    def softplus(self, x):
        return np.log(1 + np.exp(-np.abs(x))) + np.maximum(x, np.float32(0))

    def softmax(self, x):
        x = np.exp(x - x.max(1, keepdims=True))
        return x / x.sum(1, keepdims=True)


class Torch:
    name = "torch loop"
    xp = torch

    def __init__(self, device="cpu"):
        self.device = device
        torch.manual_seed(0)

    def array(self, X):
        X = dense_float32(X)
        return torch.from_numpy(X if X.flags.writeable else X.copy()).to(self.device)

    operand = array

    def to_host(self, x):
        return x.cpu().numpy()

    uniform = staticmethod(torch.rand_like)
    normal = staticmethod(torch.randn_like)
    sigmoid_ = staticmethod(torch.sigmoid_)
    relu_ = staticmethod(torch.relu_)
    softplus = staticmethod(torch.nn.functional.softplus)

    def coin(self, p):
        # On a CPU torch.bernoulli is the slower; on a GPU it saves a launch.
        return torch.rand_like(p).lt_(p) if self.device == "cpu" else torch.bernoulli(p)

    def affine(self, x, weights, bias):
        return torch.addmm(bias, x, weights)

    def add_product(self, target, left, right, rate):
        target.addmm_(left, right, alpha=rate)

    def softmax(self, x):
        return torch.softmax(x, 1)


BACKENDS = [Torch, NumPy]
