"""`RBMImputer` in a Pipeline."""

import numpy as np
import pandas as pd
import pytest
from catalogue import clusters
from enumeration import with_gaps
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skdeep import BernoulliRBM, GaussianReLURBM, RBMImputer


@pytest.mark.parametrize(("binary", "kind"), [(True, BernoulliRBM), (False, GaussianReLURBM)])
def test_the_default_model_suits_the_data(binary, kind):
    X = with_gaps(clusters(30, binary=binary)[0])
    assert type(RBMImputer(random_state=0).fit(X).estimator_) is kind


def test_it_beats_the_column_mean_on_a_raw_table():
    X = load_wine().data
    rows = with_gaps(X)
    ours, mean = (
        np.mean(((imputer.fit_transform(rows) - X) / X.std(axis=0)) ** 2)
        for imputer in (RBMImputer(random_state=0), SimpleImputer())
    )
    assert ours < 0.7 * mean


def test_a_pipeline_keeps_the_columns_and_the_known_entries():
    X, y = clusters(90)
    frame = pd.DataFrame(with_gaps(X)).add_prefix("x").convert_dtypes()
    given = GaussianReLURBM(8, n_iter=20)
    pipeline = make_pipeline(RBMImputer(given, random_state=0), LogisticRegression())
    assert pipeline.set_output(transform="pandas").fit(frame, y).score(frame, y) > 0.95
    complete, known = pipeline[0].transform(frame), frame.notna().to_numpy()
    assert_array_equal(complete.columns, frame.columns)
    assert_array_equal(complete.to_numpy()[known], X[known])
    assert given.random_state is None and not hasattr(given, "components_")
