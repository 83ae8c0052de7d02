"""From predicted attributes, or features, to scores for classes that have no examples."""

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from sklearn.utils import assert_all_finite

# Trees and saturated networks answer exactly 0 or 1, which would let one attribute veto a class.
_LEAST_PROBABILITY = 1e-6


def linear_scores(X: np.ndarray, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """X @ coef.T + intercept, in one pass over X: in float32 where that holds X exactly."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = X @ coef.T.astype(np.result_type(X.dtype, np.float32), order="C") + intercept
    # NaN and infinity carry through to the scores, which are far fewer to check.
    if not np.isfinite(scores).all():
        assert_all_finite(X, input_name="X")
        scores = X @ coef.T + intercept  # only float32 overflowed
    return scores


def attribute_evidence(probabilities: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """log p(a | x) - log p(a), with all attributes present and then all absent as columns."""
    present = np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.log(np.hstack([present / prior, (1 - present) / (1 - prior)]))


def dap_scores(evidence: np.ndarray, signatures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each class, the weighted sum of the evidence for its own attribute values."""
    return evidence @ np.hstack([weights * signatures, weights * ~signatures]).T


def class_indicators(table: np.ndarray, seen: np.ndarray, alpha: float) -> np.ndarray:
    """How far each seen class (row) can stand in for each class of the table (column).

    This is the ridge regression of each seen class's indicator on the attributes, so
    attributes that repeat one another count once.
    """
    centred = table - table[seen].mean(axis=0)
    lengths = linalg.norm(centred, axis=1, keepdims=True)
    # Without unit lengths, the classes with the most extreme attributes draw every image.
    directions = centred / np.where(lengths > 0, lengths, 1)
    similarity = directions[seen] @ directions.T
    return linalg.solve(similarity[:, seen] + alpha * np.eye(len(seen)), similarity, assume_a="pos")


def sparse_weights(
    evidence: np.ndarray, signatures: np.ndarray, targets: np.ndarray, alpha: float
) -> np.ndarray:
    """Weights (n_classes, n_attributes), with a mean of 1, for `dap_scores`.

    Each class's score is fitted to its column of `targets` by non-negative ridge regression.
    Evidence that is noisy, or that others already give, gets a small weight or exactly none.
    """
    covariance, cross, _ = _moments(evidence, targets)
    penalty = alpha * np.diag(covariance).mean()
    weights = np.ones(signatures.shape)
    if penalty == 0:  # The attribute predictor gives every row the same answer.
        return weights

    n_attributes = signatures.shape[1]
    for row, signature in enumerate(signatures):
        own = np.arange(n_attributes) + n_attributes * ~signature
        gram = covariance[np.ix_(own, own)]
        root = linalg.cholesky(gram + penalty * np.eye(n_attributes))
        solution, _ = nnls(root, linalg.solve_triangular(root, cross[own, row], trans="T"))
        if solution.any():
            weights[row] = solution
        # Classes compete, so their scores must spread equally.
        weights[row] /= np.sqrt(max(weights[row] @ gram @ weights[row], 0)) or 1
    return weights / weights.mean()


def eszsl_map(
    features: np.ndarray, targets: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (n_classes, n_features) and intercepts of ESZSL on standardised features.

    With `targets` from `class_indicators`, this ridge regression is the closed form
    (X'X + g I)^-1 X' Y S (S'S + l I)^-1, applied to each class's attributes.
    """
    covariance, cross, mean = _moments(features, targets)
    variance = np.diag(covariance)
    # Penalising by the variance is the same as standardising. Constant columns get no weight.
    varies = variance > 1e-24 * mean**2
    scale = np.where(varies, np.sqrt(variance), np.inf)[:, None]
    correlation = covariance / scale / scale.T + alpha * np.eye(len(scale))
    coef = linalg.solve(correlation, cross / scale, assume_a="pos") / scale
    # Scores of unit spread keep their softmax from being flat; the ranking stays the same.
    coef /= np.sqrt(np.sum(coef * (covariance @ coef), axis=0).mean()) or 1
    return coef.T, -mean @ coef


def _moments(X: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The covariance of X, its covariance with Y, and its mean."""
    mean = X.mean(axis=0, dtype=np.float64)
    centred = X - mean
    return centred.T @ centred / len(X), centred.T @ Y / len(X), mean
