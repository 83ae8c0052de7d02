"""learnergy's RBMs, where it is installed."""

import logging
from importlib.util import find_spec

import torch
from torch.utils.data import TensorDataset

from .backends import Torch


def learnergy_calls(X, n_hidden, batch, gaussian):
    """By method, a dict that holds learnergy's call, or is empty."""
    if not find_spec("learnergy"):
        return {"fit": {}, "transform": {}}
    logging.disable(logging.INFO)
    from learnergy.models.bernoulli import RBM
    from learnergy.models.gaussian import GaussianReluRBM

    def new():
        if gaussian:
            return GaussianReluRBM(X.shape[1], n_hidden, learning_rate=1e-3, normalize=False)
        return RBM(X.shape[1], n_hidden)

    ops, model = Torch(), new()

    def fit():
        rows = ops.array(X)
        new().fit(TensorDataset(rows, torch.zeros(len(rows))), batch, epochs=1)

    @torch.inference_mode()
    def transform():
        return model(ops.array(X)).numpy()

    return {"fit": {"learnergy": fit}, "transform": {"learnergy": transform}}
