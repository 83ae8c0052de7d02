"""What skdeep is timed against: other libraries, and loops in torch and NumPy.

The loops work in float32 and in place, merge products where they can, and check nothing.
"""

from .backends import BACKENDS, NumPy, Torch
from .network import LoopNetwork, train_torch_network
from .rbm import GaussianLoopRBM, LoopRBM

__all__ = [
    "BACKENDS",
    "GaussianLoopRBM",
    "LoopNetwork",
    "LoopRBM",
    "NumPy",
    "Torch",
    "train_torch_network",
]
