"""The zero-shot paper's baseline: a chi-squared-kernel SVM per attribute."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC


class Chi2SVM(ClassifierMixin, BaseEstimator):
    """Multi-label SVMs with Platt's probabilities, over one shared kernel matrix."""

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def fit(self, X: np.ndarray, Y: np.ndarray) -> Self:
        # The kernel needs non-negative input.
        self.scaler_ = MinMaxScaler(clip=True).fit(X)
        self.rows_ = self.scaler_.transform(X)
        distances = -additive_chi2_kernel(self.rows_)
        self.width_ = distances.mean()
        kernel = np.exp(-distances / self.width_)
        # Over a few classes many attributes coincide, and can share an SVM.
        patterns, self.pattern_of_ = np.unique(Y.reshape(len(Y), -1), axis=1, return_inverse=True)
        svm = SVC(kernel="precomputed", C=self.C)
        folds = StratifiedKFold(3, shuffle=True, random_state=0)  # The rows come sorted by class.
        self.svms_ = [
            CalibratedClassifierCV(svm, cv=folds, ensemble=False).fit(kernel, y) for y in patterns.T
        ]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        kernel = np.exp(additive_chi2_kernel(self.scaler_.transform(X), self.rows_) / self.width_)
        probabilities = np.column_stack([svm.predict_proba(kernel)[:, 1] for svm in self.svms_])
        return probabilities[:, self.pattern_of_.ravel()]
