"""Readers, descriptors and convolutional networks that turn images into rows of features."""

from ._attribute_cnn import AttributeCNN
from ._conv_features import ConvFeatures
from ._descriptor import ColorTextureShape
from ._folders import load_image_folder
from ._masks import load_masks
from ._whitening import ZCAWhitening

__all__ = [
    "AttributeCNN",
    "ColorTextureShape",
    "ConvFeatures",
    "ZCAWhitening",
    "load_image_folder",
    "load_masks",
]
