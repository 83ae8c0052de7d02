"""Every later version must load these files, which tests/saved_models/write.py wrote."""

import numpy as np
import pytest
from catalogue import assert_finite, assert_same, exact_outputs, learnt, public_estimators
from fuzzing import SAVED

import skdeep
import skdeep.image

FILES = sorted(SAVED.glob("*.skdeep"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_file_gives_its_outputs_and_goes_on_training(path, monkeypatch):
    monkeypatch.chdir(SAVED)  # ConvFeatures names its backbone by a relative path
    with np.load(path.with_suffix(".npz")) as arrays:
        expected = dict(arrays)
    model, X, y = skdeep.load(path), expected.pop("X"), expected.pop("y", None)
    assert_same(exact_outputs(model, X), expected, 1e-4)
    if hasattr(model, "partial_fit"):
        assert_finite(learnt(model.partial_fit(X, y)))
        assert not np.array_equal(model.transform(X), skdeep.load(path).transform(X))


def test_every_estimator_has_a_file():
    estimators = public_estimators(skdeep) + public_estimators(skdeep.image)
    assert {type(skdeep.load(path)) for path in FILES} == set(estimators)
