"""The one table of estimators that take rows of numbers, with quick settings and data for each."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, is_classifier, is_regressor

import skdeep

WIDTH = 16
CLASSES = np.array(["z", "a", "m"])
DETERMINISTIC_METHODS = [
    *["transform", "predict", "predict_proba", "predict_log_proba"],
    *["impute", "denoise", "score_samples", "free_energy"],
]


def clusters(n_rows=60, width=WIDTH, binary=False, seed=0):
    """Rows around three prototypes, in turn, and the number of each row's prototype."""
    prototypes = np.random.default_rng(width).permuted(np.eye(3)[np.arange(width) % 3], axis=0).T
    rng, kinds = np.random.default_rng(seed), np.arange(n_rows) % 3
    if binary:
        return np.abs(prototypes[kinds] - (rng.random((n_rows, width)) < 0.05)), kinds
    return 2 * prototypes[kinds] + rng.normal(3, 0.5, (n_rows, width)), kinds


@dataclass(frozen=True)
class Entry:
    name: str
    settings: dict
    binary: bool = False
    # For a wrapper, the entry whose estimator it holds and passes all settings to.
    inner: "Entry | None" = None
    # Hidden layers that can hold `clusters`, but cannot just copy their noise.
    ample: tuple = (16, 16)

    def __str__(self):
        return self.name + "-" + self.settings.get("hidden_units", "default")

    def make(self, **settings):
        if self.inner:
            return getattr(skdeep, self.name)(self.inner.make(**settings))
        return getattr(skdeep, self.name)(**{"random_state": 0} | self.settings | settings)

    def has(self, name):
        """Whether it has this parameter or method."""
        return hasattr(self.make(), name)

    def epochs(self, count):
        """The settings for exactly so many epochs of the last stage."""
        settings = {"n_iter": count, "max_iter": count, "early_stopping": False}
        return {name: settings[name] for name in settings if (self.inner or self).has(name)}

    def layers(self, *sizes):
        """The setting for these hidden layers; an RBM takes the first."""
        if (self.inner or self).has("hidden_layer_sizes"):
            return {"hidden_layer_sizes": sizes}
        return {"n_components": sizes[0]}

    def capable(self, **settings):
        """With ample layers, and otherwise trained as by default."""
        defaults = {
            name: "auto" for name in (self.inner or self).settings if name.endswith("_iter")
        }
        return self.make(**self.layers(*self.ample) | defaults | settings)

    def targets(self, kinds):
        model = self.make()
        return (
            CLASSES[kinds] if is_classifier(model) else 1.0 * kinds if is_regressor(model) else None
        )

    def data(self, n_rows=60, width=WIDTH, seed=0):
        X, kinds = clusters(n_rows, width, self.binary, seed)
        return X, self.targets(kinds)

    def fitted(self, **settings):
        return self.make(**settings).fit(*self.data())


_RBM = {"n_components": 5, "n_iter": 3}
_DEEP = {"hidden_layer_sizes": (6, 5), "pretrain_iter": 2, "max_iter": 3}
_TABLE = [
    Entry("BernoulliRBM", _RBM, binary=True),
    Entry("BernoulliRBM", _RBM | {"hidden_units": "relu"}, binary=True),
    Entry("GaussianReLURBM", _RBM),
    Entry("GaussianReLURBM", _RBM | {"hidden_units": "bernoulli"}),
    Entry("ContinuousRBM", _RBM),
    Entry("RBMImputer", {}, inner=Entry("GaussianReLURBM", _RBM)),
    Entry("DBNClassifier", _DEEP),
    Entry("DBNClassifier", _DEEP | {"hidden_units": "bernoulli"}, binary=True),
    Entry("DBNRegressor", _DEEP),
    Entry("DBNShapeModel", _DEEP, binary=True),
    Entry("DBMShapeModel", _DEEP, binary=True),
    Entry("StackedAutoencoder", _DEEP, ample=(32, 3)),
    Entry("AutoencoderEmbedding", _DEEP),
    Entry("StackedAutoencoderClassifier", _DEEP),
]
ENTRIES = [entry for entry in _TABLE if entry.name in skdeep.__all__]


def public_estimators(package):
    members = (getattr(package, name) for name in package.__all__)
    return [m for m in members if isinstance(m, type) and issubclass(m, BaseEstimator)]


def every_entry(*needs, where=bool):
    """Runs a test on each entry that has these parameters or methods."""
    chosen = [entry for entry in ENTRIES if all(map(entry.has, needs)) and where(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=str)


every_classifier = every_entry(where=lambda entry: is_classifier(entry.make()))
every_supervised = every_entry("predict")


def feed(model, X, y, rows=slice(None), **options):
    """`partial_fit` on some of the rows, for any estimator."""
    options |= {"classes": CLASSES} if is_classifier(model) else {}
    return model.partial_fit(X[rows], None if y is None else y[rows], **options)


def outputs(model, X):
    """What each method that gives one fixed answer a row says about X."""
    return {name: getattr(model, name)(X) for name in DETERMINISTIC_METHODS if hasattr(model, name)}


def exact_outputs(model, X):
    """Outputs that involve no draws, and so are the same on any processor, up to rounding."""
    names = ["transform", "predict", "predict_proba", "predict_attributes", "free_energy"]
    found = {name: getattr(model, name)(X) for name in names if hasattr(model, name)}
    if hasattr(model, "inverse_transform"):
        found["inverse_transform"] = model.inverse_transform(found["transform"])
    return {name: x.astype(str) if x.dtype == object else x for name, x in found.items()}


def learnt(value, path=""):
    """Every fitted attribute, those of nested estimators too, as arrays by their path."""
    if isinstance(value, BaseEstimator):
        parts = {name: part for name, part in vars(value).items() if name.endswith("_")}
    elif isinstance(value, list) and value and not np.isscalar(value[0]):
        parts = dict(enumerate(value))
    else:
        return {path: np.array(value)}
    return {k: v for name, part in parts.items() for k, v in learnt(part, f"{path}.{name}").items()}


def assert_same(ours, theirs, tolerance=0):
    """For two results of `outputs` or `learnt`. By default, bit for bit."""
    assert ours and ours.keys() == theirs.keys()
    for name, values in ours.items():
        if tolerance and np.asarray(values).dtype.kind == "f":
            assert_allclose(values, theirs[name], tolerance, tolerance, err_msg=name)
        else:
            assert_array_equal(values, theirs[name], err_msg=name)


def assert_finite(arrays):
    for name, values in arrays.items():
        assert values.dtype.kind != "f" or np.isfinite(values).all(), name


def quality(entry, model):
    """1 if the model has learnt `clusters` perfectly, and 0 or less if not at all."""
    X, y = entry.data(150, seed=1)
    if y is not None:
        return 1.5 * model.score(X, y) - 0.5 if is_classifier(model) else model.score(X, y)
    # The share of the variance between the prototypes that a reconstruction keeps.
    truth = np.tile([X[kind::3].mean(axis=0) for kind in range(3)], (50, 1))
    model = getattr(model, "estimator_", model)
    errors = model.inverse_transform(model.transform(X)) - truth
    return 1 - np.mean(errors**2) / truth.var(axis=0).mean()
