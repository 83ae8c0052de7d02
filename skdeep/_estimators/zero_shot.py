"""Classification into classes that are known only by their attributes."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
)

from .._sklearn import HasMethods, Interval, StrOptions
from . import attribute_scoring as scoring
from .attribute_logistic import AttributeLogistic
from .attribute_table import find_rows, find_twins, read_table
from .base import fitting
from .validation import check_fitted, check_rows


class ZeroShotClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Recognise classes that have no training examples, from a table of their attributes.

    The estimator learns to predict the attributes on the seen classes. A row then goes to
    the candidate class whose attributes fit it best.

    Parameters
    ----------
    estimator : multi-label classifier with `predict_proba`, default=None
        Predicts the attributes; it may be a Pipeline that starts from images. None is a
        logistic regression per attribute on standardised features, with
        ``C = 1 / n_features``.
    class_attributes : DataFrame or array-like of shape (n_classes, n_attributes), default=None
        Seen and unseen classes: a DataFrame indexed by label, or an array whose row i is
        class i. Values are binary, or continuous on one scale. A class has an attribute if
        its value is above the mean of the seen classes. None gives each class in `y` an
        attribute of its own, which is ordinary classification.
    method : {"eszsl", "sparse_dap", "dap"}, default="eszsl"
        How classes are scored.

        - "dap" (direct attribute prediction) adds up the log-probabilities of a class's
          attribute values, each less its prior.
        - "sparse_dap" gives those terms sparse, non-negative weights.
        - "eszsl" is a closed-form bilinear map between features and attributes. The features
          are `X`, after the transformers if `estimator` is a Pipeline, so the classifier
          itself serves only `predict_attributes`. Where they are not a dense table of finite
          numbers, as with images, the predicted attributes take their place.
    alpha : float, default=1.0
        The ridge penalty on the features ("eszsl") or on the weights ("sparse_dap"),
        relative to the variance of what they multiply.
    attribute_alpha : float, default=1.0
        The ridge penalty on the table's side, for the same two methods. The smaller it is,
        the more attributes that repeat one another are discounted.

    Attributes
    ----------
    classes_ : ndarray of shape (n_candidates,)
        The default candidates: the table's unseen classes, or the seen ones if it has none.
    seen_classes_ : ndarray of shape (n_seen,)
        The classes in `y`.
    table_classes_ : ndarray of shape (n_classes,)
        All the table's labels, sorted. The rows of the arrays below follow them.
    table_ : ndarray of shape (n_classes, n_attributes)
        The table's values.
    signatures_ : ndarray of shape (n_classes, n_attributes)
        Whether each class has each attribute.
    support_ : ndarray of shape (n_attributes,)
        Which attributes are used. Those that are equal in all seen classes cannot be learnt.
    prior_ : ndarray of shape (n_attributes,)
        The share of the seen classes that have each attribute.
    weights_ : ndarray of shape (n_classes, n_attributes)
        The weight of each term, for the DAP methods. All ones is plain DAP.
    coef_, intercept_ : ndarray of shape (n_classes, n_features) and (n_classes,)
        The linear score of each class, for "eszsl".
    estimator_ : estimator
        The fitted predictor of the attributes in `support_`.
    n_features_in_ : int
        The number of features, if `estimator_` records it.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `estimator_` records them.

    Examples
    --------
    >>> from skdeep import ZeroShotClassifier
    >>> table = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1]]
    >>> X, y = [[9, 0, 1], [1, 8, 0], [0, 1, 9]], [0, 1, 2]
    >>> model = ZeroShotClassifier(class_attributes=table).fit(X, y)
    >>> model.predict([[8, 9, 0], [1, 9, 8]])
    array([3, 4])
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [HasMethods(["fit", "predict_proba"]), None],
        "class_attributes": ["array-like", None],
        "method": [StrOptions({"dap", "sparse_dap", "eszsl"})],
        "alpha": [Interval(Real, 0, None, closed="neither")],
        "attribute_alpha": [Interval(Real, 0, None, closed="neither")],
    }

    def __init__(
        self,
        estimator: Any = None,
        class_attributes: Any = None,
        method: str = "eszsl",
        *,
        alpha: float = 1.0,
        attribute_alpha: float = 1.0,
    ) -> None:
        self.estimator = estimator
        self.class_attributes = class_attributes
        self.method = method
        self.alpha = alpha
        self.attribute_alpha = attribute_alpha

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the attributes from examples of the seen classes.

        Parameters
        ----------
        X : object
            Whatever `estimator` takes.
        y : array-like of shape (n_samples,)
            Class labels, each with a row in `class_attributes`.

        Returns
        -------
        self : ZeroShotClassifier
        """
        estimator = AttributeLogistic() if self.estimator is None else clone(self.estimator)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        check_consistent_length(X, y)
        self.seen_classes_, codes = np.unique(y, return_inverse=True)
        seen = self._learn_table()
        self._candidate_rows(None)

        signatures = self.signatures_[:, self.support_]
        features = self._fit_estimator(estimator, X, signatures[seen][codes].astype(int))
        self.weights_ = np.tile(self.support_.astype(float), (len(signatures), 1))
        if self.method == "dap":
            return self

        table = self.table_[:, self.support_]
        targets = scoring.class_indicators(table, seen, self.attribute_alpha)[codes]
        if self.method == "sparse_dap":
            self.weights_[:, self.support_] = scoring.sparse_weights(
                self._evidence(features), signatures, targets, self.alpha
            )
        else:
            del self.weights_
            self._on_features = _is_numeric_table(features)
            inputs = self._eszsl_inputs(features)
            self.coef_, self.intercept_ = scoring.eszsl_map(inputs, targets, self.alpha)
        return self

    def predict(self, X: Any, classes: Any = None) -> np.ndarray:
        """Give the best candidate for each row.

        Parameters
        ----------
        X : object
            Whatever `estimator` takes.
        classes : array-like of shape (n_candidates,), default=None
            The candidates, seen or unseen. None means `classes_`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Class labels.
        """
        rows = self._candidate_rows(classes)
        return self.table_classes_[rows][self._scores(X, rows).argmax(axis=1)]

    def predict_proba(self, X: Any, classes: Any = None) -> np.ndarray:
        """Give the softmax of the candidates' scores. It ranks them, but is not calibrated.

        Parameters
        ----------
        X : object
            Whatever `estimator` takes.
        classes : array-like of shape (n_candidates,), default=None
            The candidates, seen or unseen. None means `classes_`.

        Returns
        -------
        ndarray of shape (n_samples, n_candidates)
            The columns follow the candidates.
        """
        return softmax(self._scores(X, self._candidate_rows(classes)), axis=1)

    def predict_attributes(self, X: Any) -> np.ndarray:
        """Give the probability that each row has each attribute.

        Parameters
        ----------
        X : object
            Whatever `estimator` takes.

        Returns
        -------
        ndarray of shape (n_samples, n_attributes)
            The columns follow the table. An attribute that is equal in all seen classes is
            1 if that value is positive, and 0 otherwise.
        """
        check_fitted(self, "table_")
        learnt = self._probabilities(self._features(X))
        probabilities = np.tile(self.prior_, (len(learnt), 1))
        probabilities[:, self.support_] = learnt
        return probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the mean accuracy per class, with the classes in `y` as the candidates.

        Parameters
        ----------
        X : object
            Whatever `estimator` takes.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows within their classes. A class with no weight does not count.

        Returns
        -------
        float
        """
        y = column_or_1d(y)
        classes, codes = np.unique(y, return_inverse=True)
        predicted = self.predict(X, classes)
        check_consistent_length(y, predicted, sample_weight)
        weights = np.ones(len(y)) if sample_weight is None else column_or_1d(sample_weight)
        assert_all_finite(weights, input_name="sample_weight")
        right, totals = np.bincount(codes, weights * (predicted == y)), np.bincount(codes, weights)
        if weights.min() < 0 or not totals.any():
            raise ValueError("sample_weight must not be negative, or all zero.")
        return float(np.mean(right[totals > 0] / totals[totals > 0]))

    def _learn_table(self) -> np.ndarray:
        """Set all that follows from the table, and return the rows of the seen classes."""
        if len(self.seen_classes_) < 2:
            raise ValueError(f"y needs 2 classes or more, got {len(self.seen_classes_)} class.")
        if self.class_attributes is None:
            self.table_classes_, self.table_ = self.seen_classes_, np.eye(len(self.seen_classes_))
        else:
            self.table_classes_, self.table_ = read_table(self.class_attributes)
        seen = find_rows(self.table_classes_, self.seen_classes_)
        unseen = np.delete(self.table_classes_, seen)
        self.classes_ = unseen if len(unseen) else self.table_classes_

        varies = np.ptp(self.table_[seen], axis=0) > 0
        self.signatures_ = self.table_ > np.where(varies, self.table_[seen].mean(axis=0), 0)
        self.prior_ = self.signatures_[seen].mean(axis=0)
        self.support_ = (self.prior_ > 0) & (self.prior_ < 1)
        if not self.support_.any():
            raise ValueError(
                f"The seen classes {self.seen_classes_.tolist()} have the same attributes, "
                "so none can be learnt."
            )
        return seen

    def _candidate_rows(self, classes: Any) -> np.ndarray:
        """The table's rows for these candidates, once it is clear that they can be told apart."""
        check_fitted(self, "table_")
        labels = self.classes_ if classes is None else column_or_1d(classes)
        rows = find_rows(self.table_classes_, labels)
        if not 0 < len(rows) == len(set(rows)):
            raise ValueError(f"classes must list one or more labels, once each; got {classes}.")
        if twins := find_twins(labels, self.table_[rows]):
            raise ValueError(
                f"These candidate classes have the same attributes: {twins}. Add an attribute "
                "that tells them apart, or merge them."
            )
        visible = self.signatures_ if self.method == "dap" else self.table_
        if twins := find_twins(labels, visible[rows][:, self.support_]):
            warnings.warn(
                f"These candidate classes have the same attributes, among those that "
                f"{self.method} can learn from the seen classes: {twins}. The first of each "
                "group always wins.",
                stacklevel=3,
            )
        return rows

    def _fit_estimator(self, estimator: Any, X: Any, attributes: np.ndarray) -> Any:
        """Fit `estimator_`, and return what its last step was fitted on."""
        if attributes.shape[1] == 1:
            attributes = attributes.ravel()
        if isinstance(estimator, Pipeline):
            # In two parts, so that costly features are computed once.
            name, classifier = estimator.steps[-1]
            X = estimator.set_params(**{name: "passthrough"}).fit_transform(X, attributes)
            estimator.set_params(**{name: classifier.fit(X, attributes)})
        else:
            estimator.fit(X, attributes)
        self.estimator_ = estimator
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimator, name):
                setattr(self, name, getattr(estimator, name))
        return X

    def _features(self, X: Any) -> Any:
        if isinstance(self.estimator_, Pipeline):
            for _, step in self.estimator_.steps[:-1]:
                X = X if step in (None, "passthrough") else step.transform(X)
        return X

    def _probabilities(self, features: Any) -> np.ndarray:
        """The probability of each attribute in `support_`."""
        in_pipeline = isinstance(self.estimator_, Pipeline)
        answer = (self.estimator_[-1] if in_pipeline else self.estimator_).predict_proba(features)
        if isinstance(answer, list):  # Forests and MultiOutputClassifier give an array each.
            answer = np.column_stack([pair[:, 1] for pair in answer])
        # A lone attribute is a binary problem, whose last column is the one we want.
        return np.asarray(answer, np.float64)[:, -self.support_.sum() :]

    def _evidence(self, features: Any) -> np.ndarray:
        return scoring.attribute_evidence(self._probabilities(features), self.prior_[self.support_])

    def _eszsl_inputs(self, features: Any) -> np.ndarray:
        if not self._on_features:
            return self._evidence(features)
        if isinstance(self.estimator_, Pipeline) and len(self.estimator_) > 1:
            return check_array(features, input_name="X")
        # No step has yet compared these columns with those of the fit.
        return check_rows(self, features).X

    def _scores(self, X: Any, rows: np.ndarray) -> np.ndarray:
        features = self._features(X)
        if hasattr(self, "coef_"):
            inputs = self._eszsl_inputs(features)
            return scoring.linear_scores(inputs, self.coef_[rows], self.intercept_[rows])
        used = np.ix_(rows, self.support_)
        return scoring.dap_scores(
            self._evidence(features), self.signatures_[used], self.weights_[used]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _is_numeric_table(X: Any) -> bool:
    try:
        check_array(X, dtype=np.float64)
    except (TypeError, ValueError):
        return False
    return True
