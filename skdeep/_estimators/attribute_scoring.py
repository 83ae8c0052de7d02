"""From predicted attributes, or features, to scores for classes that have no examples."""

import numpy as np
from scipy import linalg
from scipy.optimize import nnls

from .._engine.rows import Rows
from .attribute_features import Standardised

# Trees and saturated networks answer exactly 0 or 1, which would let one attribute veto a class.
_LEAST_PROBABILITY = 1e-6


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
    centred = evidence - evidence.mean(axis=0)
    covariance, cross = centred.T @ centred / len(centred), centred.T @ targets / len(centred)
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


def eszsl_map(rows: Rows, targets: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """ESZSL's coefficients (n_classes, n_features) and intercepts, and if they suit float32.

    With `targets` from `class_indicators`, this ridge regression on standardised features is the
    closed form (X'X + g I)^-1 X' Y S (S'S + l I)^-1, applied to each class's attributes.
    """
    # The condition number is at most width / alpha, and float32 must keep three digits.
    single = np.can_cast(rows.dtype, np.float32) and rows.width <= 1e4 * alpha
    features = Standardised(rows, np.float32 if single else np.float64)
    centred = np.ascontiguousarray((targets - targets.mean(axis=0)).T, features.dtype)
    gram = features.smaller_gram()
    np.fill_diagonal(gram, gram.diagonal() + alpha * len(rows))
    root = linalg.cho_factor(gram, lower=True, overwrite_a=True, check_finite=False)
    if len(gram) == rows.width:
        weights = linalg.cho_solve(root, features.weighted_sums(centred).T, check_finite=False).T
    else:
        weights = features.weighted_sums(linalg.cho_solve(root, centred.T, check_finite=False).T)
    # Scores of unit spread keep their softmax from being flat; the ranking stays the same.
    spread = features.outputs(weights).std(dtype=np.float64)
    return *features.unscaled(weights / (spread or 1)), features.suits_float32
