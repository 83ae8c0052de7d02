"""The cells of the table of methods: for each estimator, what to call and what to call beside it.

A family takes an estimator's class and a `Condition`. It yields a method's name, and a dict of
calls in which "skdeep" is ours and the rest are peers that do the same work.
"""

from . import images, networks, rbms, shapes, zero_shot
from .conditions import CONDITIONS

FAMILIES = {
    "BernoulliRBM": rbms.rbm,
    "GaussianReLURBM": rbms.rbm,
    "ContinuousRBM": rbms.rbm,
    "RBMImputer": rbms.imputer,
    "DBNClassifier": networks.supervised,
    "DBNRegressor": networks.supervised,
    "StackedAutoencoderClassifier": networks.supervised,
    "StackedAutoencoder": networks.autoencoder,
    "AutoencoderEmbedding": networks.autoencoder,
    "DBNShapeModel": shapes.shape_model,
    "DBMShapeModel": shapes.shape_model,
    "ZeroShotClassifier": zero_shot.zero_shot,
    "ZCAWhitening": images.whitening,
    "ColorTextureShape": images.descriptor,
    "AttributeCNN": images.attribute_cnn,
    "ConvFeatures": images.conv_features,
}

__all__ = ["CONDITIONS", "FAMILIES"]
