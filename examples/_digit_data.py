"""Binary digits for the examples on RBMs: MNIST, or without it scikit-learn's 8 x 8 ones."""

import argparse
import os
from pathlib import Path

import numpy as np
from _figures import add_output_option
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch


def parse_and_load(description):
    """The command line's options, and the images as rows of 0 and 1."""
    parser = argparse.ArgumentParser(description=description)
    default = os.environ.get("SKDEEP_DATA")
    parser.add_argument("data", nargs="?", type=Path, default=default, help="holds mnist.npz")
    parser.add_argument("--hidden", type=int, help="units: 500 for MNIST, otherwise 64")
    add_output_option(parser)
    args = parser.parse_args()
    args.hidden = args.hidden or (500 if args.data else 64)

    if args.data is None:
        X, y = load_digits(return_X_y=True)
        X_train, X_test, y_train, y_test = train_test_split(X > 7, y, random_state=0)
    else:
        with np.load(args.data / "mnist.npz") as mnist:
            X_train, X_test = mnist["X_train"] > 127, mnist["X_test"] > 127
            y_train, y_test = mnist["y_train"], mnist["y_test"]
    X_train, X_test = X_train.astype(np.float32), X_test.astype(np.float32)
    return args, Bunch(X_train=X_train, X_test=X_test, y_train=y_train, y_test=y_test)
