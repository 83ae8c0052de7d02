"""Readers and descriptors that turn images into rows of features."""

from skdeep.image._descriptor import ColorTextureShape
from skdeep.image._folders import load_image_folder
from skdeep.image._masks import load_masks

__all__ = ["ColorTextureShape", "load_image_folder", "load_masks"]
