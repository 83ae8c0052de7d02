"""28 x 28 images for the timings: MNIST, or without it scikit-learn's digits made to look alike."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits


def add_data_option(parser):
    default = os.environ.get("SKDEEP_DATA")
    parser.add_argument("--data", type=Path, default=default, help="a folder with mnist.npz")


@cache
def _images(folder, split):
    if folder is not None:
        with np.load(Path(folder, "mnist.npz")) as mnist:
            return mnist[f"X_{split}"], mnist[f"y_{split}"].astype(np.int64)
    digits = load_digits()
    part = slice(1500) if split == "train" else slice(1500, None)
    large = ndimage.zoom(digits.images[part] / 16, (1, 2.5, 2.5), order=1)
    images = np.pad(np.clip(2 * large - 0.7, 0, 1), ((0, 0), (4, 4), (4, 4)))
    return (images.reshape(-1, 784) * 255).astype(np.uint8), digits.target[part]


def grey(folder, n_rows, split="train"):
    """Pixels in [0, 1] as float32, and labels. Rows repeat if there are too few."""
    X, y = _images(folder, split)
    rows = np.arange(n_rows) % len(X)
    return X[rows] / np.float32(255), y[rows]


def bits(folder, n_rows, split="train"):
    """About 13% ones."""
    return (grey(folder, n_rows, split)[0] > 0.5).astype(np.float32)


def dense_bits(folder, n_rows, split="train"):
    """Thickened strokes: about 32% ones on MNIST."""
    images = grey(folder, n_rows, split)[0].reshape(-1, 28, 28) > 0.125
    return ndimage.maximum_filter(images, (1, 3, 3)).reshape(-1, 784).astype(np.float32)
