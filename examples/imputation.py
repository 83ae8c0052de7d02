"""Fills in missing values with an RBM, in images and in a table, beside scikit-learn's imputers."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from _digit_data import parse_and_load
from _figures import save
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from skdeep import BernoulliRBM, RBMImputer
from skdeep.plot import plot_completions

MISSING = 0.3


def compare(title, imputers, X_train, X_test):
    """Every imputer learns from incomplete rows. Returns the test rows as each sees them."""
    rng = np.random.default_rng(0)
    train, test = (np.where(rng.random(X.shape) < MISSING, np.nan, X) for X in (X_train, X_test))
    print(f"{title}: root mean squared error on the {MISSING:.0%} of entries that are missing")
    for name, imputer in imputers.items():
        errors = (imputer.fit(train).transform(test) - X_test)[np.isnan(test)]
        print(f"  {name:<18}{np.sqrt(np.mean(errors**2)):.3f}")
    return test


def baselines():
    return {"column means": SimpleImputer(), "KNNImputer": KNNImputer()}


def main():
    args, digits = parse_and_load(__doc__)
    warnings.simplefilter("ignore", ConvergenceWarning)

    # The RBM needs no scaling, but the neighbours' distances and the error do.
    train, test = train_test_split(load_breast_cancer().data, random_state=0)
    scaler = StandardScaler().fit(train)
    imputers = baselines() | {
        "IterativeImputer": IterativeImputer(random_state=0),
        "RBMImputer": RBMImputer(random_state=0),
    }
    compare("Breast cancer", imputers, scaler.transform(train), scaler.transform(test))

    imputers = baselines() | {"RBMImputer": RBMImputer(BernoulliRBM(args.hidden), random_state=0)}
    truth = digits.X_test[:500]
    scattered = compare("Digits", imputers, digits.X_train[:10_000], truth)[:10]
    halves = truth[:10].copy()
    halves[:, halves.shape[1] // 2 :] = np.nan
    figure, axes = plt.subplots(1, 2, figsize=(13, 3.2), layout="constrained")
    for given, ax in zip((scattered, halves), axes, strict=True):
        completed = {name: imputer.transform(given) for name, imputer in imputers.items()}
        plot_completions(given, completed, X_true=truth[:10], ax=ax)
    save(figure, args.output / "imputation.png")


if __name__ == "__main__":
    main()
