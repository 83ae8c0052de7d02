"""Test log-likelihoods and imputation errors of the RBMs.

python benchmarks/likelihood.py [mnist silhouettes density imputation] [--data FOLDER]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import neural_network
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.preprocessing import scale

from _pixel_data import add_data_option
from skdeep import BernoulliRBM, RBMImputer, log_partition


def mnist_bits(data):
    with np.load(data / "mnist.npz") as arrays:
        return arrays["X_train"] > 127, arrays["X_test"] > 127


def report(name, rbm, X_train, X_test):
    start = time.perf_counter()
    if X_train is not None:
        rbm.fit(X_train)
    line = f"{name:<44} fit {time.perf_counter() - start:6.1f} s  "
    unnormalised = -rbm.free_energy(X_test).mean()
    log_z, error = log_partition(rbm, random_state=0)
    if not error:
        print(f"{line}exact {unnormalised - log_z:.2f}", flush=True)
        return
    reverse = log_partition(rbm, "reverse_ais", random_state=0)
    print(
        f"{line}AIS {unnormalised - log_z:.2f} +- {error:.2f}  "
        f"reverse AIS {unnormalised - reverse.log_z:.2f} +- {reverse.standard_error:.2f}",
        flush=True,
    )


def mnist(data):
    train, test = mnist_bits(data)
    small = BernoulliRBM(16, n_iter=50, random_state=0)
    report("MNIST, 16 hidden, n_iter=50", small, train, test)
    report("the same, inverted", small, ~train, ~test)
    report("MNIST, 500 hidden", BernoulliRBM(500, random_state=0), train, test)
    report(
        "MNIST, 500 hidden, n_iter=50", BernoulliRBM(500, n_iter=50, random_state=0), train, test
    )


def silhouettes(data):
    arrays = np.load(data / "caltech101_silhouettes_28_split1.npz")
    train, valid, test = (arrays[f"X_{part}"] for part in ("train", "valid", "test"))
    report("silhouettes, 500 hidden", BernoulliRBM(500, random_state=0), train, test)
    settings = {"n_iter": 300, "n_gibbs_steps": 8, "weight_decay": 0.002, "random_state": 0}
    candidates = [
        BernoulliRBM(size, l1_penalty=l1, **settings)
        for size, l1 in ((1000, 0.0007), (1000, 0.0012), (2000, 0.0012))
    ]
    scores = [rbm.fit(train).score(valid) for rbm in candidates]
    for rbm, score in zip(candidates, scores, strict=True):
        print(f"  validation {score:.2f}: {rbm}")
    report("silhouettes, chosen on validation", candidates[np.argmax(scores)], None, test)


def density(data):
    for name in ("nltcs", "mushrooms", "nips"):
        arrays = np.load(data / "density" / f"{name}.npz")
        train, test = arrays["X_train"], arrays["X_test"]
        report(f"{name}, 20 hidden", BernoulliRBM(20, random_state=0), train, test)
        theirs = neural_network.BernoulliRBM(20, random_state=0).fit(train)
        copy = BernoulliRBM(20)
        for attribute in ("components_", "intercept_visible_", "intercept_hidden_"):
            setattr(copy, attribute, getattr(theirs, attribute))
        print(f"{'  scikit-learn':<58}exact {copy.score(test):.2f}")


def imputation(data):
    """Each imputer sees only the incomplete table. The error is over the hidden entries."""
    tables = {
        "mushrooms": np.load(data / "density" / "mushrooms.npz")["X_train"],
        "MNIST, 3,000 images": mnist_bits(data)[0][:3000],
        "breast cancer, standardised": scale(load_breast_cancer().data),
    }
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, X in tables.items():
        hidden = np.random.default_rng(0).random(X.shape) < 0.3
        incomplete = np.where(hidden, np.nan, X)
        # All 784 predictors for each of 784 pixels would take hours.
        nearest = 40 if X.shape[1] > 200 else None
        imputers = [
            RBMImputer(random_state=0),
            KNNImputer(),
            KNNImputer(n_neighbors=15, weights="distance"),
            IterativeImputer(n_nearest_features=nearest, random_state=0),
            SimpleImputer(),
        ]
        print(name)
        for imputer in imputers:
            start = time.perf_counter()
            error = (imputer.fit_transform(incomplete) - X)[hidden]
            seconds = time.perf_counter() - start
            print(
                f"  RMSE {np.sqrt(np.mean(error**2)):.4f} {seconds:6.1f} s  {imputer}", flush=True
            )


if __name__ == "__main__":
    cases = {case.__name__: case for case in (mnist, silhouettes, density, imputation)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    add_data_option(parser)
    args = parser.parse_args()
    if not args.data:
        parser.error("these figures need the data sets: give --data or set SKDEEP_DATA")
    for case in args.cases or cases:
        cases[case](Path(args.data))
