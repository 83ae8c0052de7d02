"""Accuracy of the deep belief networks, with and without pre-training.

python benchmarks/networks.py [tables mnist mnist-long few-labels stream] [--data FOLDER]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from _pixel_data import add_data_option
from skdeep import DBNClassifier, DBNRegressor

TABLES = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "breast cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "diabetes": lambda **options: datasets.load_diabetes(scaled=False, **options),
}
DEEP = (500, 500, 2000)


def tables(_):
    """Defaults on unscaled tables; 5 folds, 3 times. The score of diabetes is R2."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = {}
    for table, load in TABLES.items():
        X, y = load(return_X_y=True)
        regression = table == "diabetes"
        ours, mlp = (DBNRegressor, MLPRegressor) if regression else (DBNClassifier, MLPClassifier)
        splitter = RepeatedKFold if regression else RepeatedStratifiedKFold
        scoring = {"score": "r2"} if regression else {"score": "accuracy", "loss": "neg_log_loss"}
        models = {
            "DBN": ours(random_state=0),
            "pretrain_iter=0": ours(pretrain_iter=0, random_state=0),
            "scaler + MLP": make_pipeline(StandardScaler(), mlp(max_iter=5000, random_state=0)),
        }
        for name, model in models.items():
            folds = splitter(n_splits=5, n_repeats=3, random_state=0)
            scores = cross_validate(model, X, y, cv=folds, scoring=scoring)
            loss = -np.mean(scores.get("test_loss", np.nan))
            row = (100 * scores["test_score"].mean(), loss, scores["fit_time"].mean())
            results.setdefault(name, []).append(row)
            print(
                "{:<14}{:<16} score {:.2f}  log-loss {:.3f}  fit {:.3f} s".format(table, name, *row)
            )
    for name, rows in results.items():
        means = np.nanmean(rows, axis=0)
        print(
            "{:<14}{:<16} score {:.2f}  log-loss {:.3f}  fit {:.3f} s".format("mean", name, *means)
        )


def load_mnist(data):
    if not data:
        raise SystemExit("This case needs mnist.npz: give --data or set SKDEEP_DATA.")
    with np.load(Path(data) / "mnist.npz") as arrays:
        return [arrays[name] for name in ("X_train", "y_train", "X_test", "y_test")]


def report(model, X, y, X_test, y_test, **options):
    start = time.perf_counter()
    model.set_params(random_state=0).fit(X, y, **options)
    seconds = time.perf_counter() - start
    log_p = model.predict_log_proba(X_test)
    error, loss = np.mean(log_p.argmax(1) != y_test), -log_p[np.arange(len(y_test)), y_test].mean()
    print(f"error {error:.2%}  log-loss {loss:.3f}  fit {seconds:.0f} s  {model}", flush=True)


def mnist(data):
    """All 60,000 labels."""
    for pretrain_iter in ("auto", 0):
        report(DBNClassifier(DEEP, pretrain_iter=pretrain_iter), *load_mnist(data))


def mnist_long(data):
    """The same with four times the epochs."""
    report(DBNClassifier(DEEP, max_iter=240), *load_mnist(data))


def few_labels(data):
    """The first 100 training images of each class keep their labels."""
    X, y, X_test, y_test = load_mnist(data)
    labelled = np.concatenate([np.flatnonzero(y == digit)[:100] for digit in range(10)])
    rest = np.delete(X, labelled, axis=0)
    for pretrain_iter in ("auto", 0):
        for self_training in (True, False):
            model = DBNClassifier(DEEP, pretrain_iter=pretrain_iter, self_training=self_training)
            report(model, X[labelled], y[labelled], X_test, y_test, X_unlabeled=rest)


def stream(data):
    """Five passes over MNIST, whole and in chunks of 1,000 rows."""
    X, y, X_test, y_test = load_mnist(data)
    report(DBNClassifier(max_iter=5, early_stopping=False), X, y, X_test, y_test)
    model = DBNClassifier(random_state=0)
    for start in list(range(0, len(X), 1000)) * 5:
        model.partial_fit(X[start : start + 1000], y[start : start + 1000], classes=range(10))
    print(f"error {1 - model.score(X_test, y_test):.2%}  partial_fit")


if __name__ == "__main__":
    cases = {
        c.__name__.replace("_", "-"): c for c in (tables, mnist, mnist_long, few_labels, stream)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    add_data_option(parser)
    args = parser.parse_args()
    for case in args.cases or cases:
        print(f"{case}: {cases[case].__doc__}")
        cases[case](args.data)
