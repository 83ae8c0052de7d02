"""The attribute predictor that `ZeroShotClassifier` uses by default."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from .attribute_scoring import linear_scores
from .validation import check_rows


class AttributeLogistic(BaseEstimator):
    """A logistic regression for each attribute. It keeps only arrays, so that it can be saved."""

    def fit(self, X: Any, attributes: np.ndarray) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        scaler = StandardScaler().set_output(transform="default")
        rows = scaler.fit_transform(X)
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        # L-BFGS alternates between SciPy's BLAS and NumPy's, whose threads spin against each other.
        with threadpool_limits(1, "blas"):
            # Standardised rows grow with the number of features, so the penalty does too.
            fits = [
                LogisticRegression(C=1 / X.shape[1], max_iter=1000).fit(rows, present)
                for present in attributes.reshape(len(X), -1).T
            ]
        self.coef_ = np.vstack([fit.coef_ for fit in fits])
        self.intercept_ = np.hstack([fit.intercept_ for fit in fits])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability that each attribute is present."""
        coef = self.coef_ / self.scale_
        intercept = self.intercept_ - coef @ self.mean_
        return expit(linear_scores(check_rows(self, X).X, coef, intercept))
