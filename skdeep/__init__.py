"""Boltzmann machines, deep belief networks and autoencoders for scikit-learn."""

from ._estimators.bernoulli_rbm import BernoulliRBM
from ._estimators.class_split import ClassShuffleSplit
from ._estimators.dbm_shape import DBMShapeModel
from ._estimators.dbn import DBNClassifier, DBNRegressor
from ._estimators.dbn_shape import DBNShapeModel
from ._estimators.gaussian_rbm import GaussianReLURBM
from ._estimators.imputer import RBMImputer
from ._estimators.partition import log_partition
from ._estimators.zero_shot import ZeroShotClassifier
from ._persistence import load, save

__version__ = "0.1.0"

__all__ = [
    "BernoulliRBM",
    "ClassShuffleSplit",
    "DBMShapeModel",
    "DBNClassifier",
    "DBNRegressor",
    "DBNShapeModel",
    "GaussianReLURBM",
    "RBMImputer",
    "ZeroShotClassifier",
    "load",
    "log_partition",
    "save",
]
