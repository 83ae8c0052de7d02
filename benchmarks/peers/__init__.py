"""What skdeep is timed against: other libraries, and loops in torch and NumPy.

The loops work in float32 and in place, merge products where they can, and check nothing.
"""

from .backends import BACKENDS, NumPy, Torch, dense_float32
from .deep import LoopDBM, LoopDBN
from .network import LoopNetwork, TorchTrainer
from .rbm import ContinuousLoopRBM, GaussianLoopRBM, LoopRBM

__all__ = [
    "BACKENDS",
    "ContinuousLoopRBM",
    "GaussianLoopRBM",
    "LoopDBM",
    "LoopDBN",
    "LoopNetwork",
    "LoopRBM",
    "NumPy",
    "Torch",
    "TorchTrainer",
    "dense_float32",
]
