"""Boltzmann machines, deep belief networks and autoencoders for scikit-learn."""

from ._estimators.autoencoder_classifier import StackedAutoencoderClassifier
from ._estimators.bernoulli_rbm import BernoulliRBM
from ._estimators.dbn import DBNClassifier, DBNRegressor
from ._estimators.gaussian_rbm import GaussianReLURBM
from ._estimators.imputer import RBMImputer
from ._estimators.partition import log_partition

__version__ = "0.1.0"

__all__ = [
    "BernoulliRBM",
    "DBNClassifier",
    "DBNRegressor",
    "GaussianReLURBM",
    "RBMImputer",
    "StackedAutoencoderClassifier",
    "log_partition",
]
