"""Ground truth for tiny fitted shape models, by listing every state in float64."""

import numpy as np
from enumeration import bit_rows
from scipy.special import expit, logsumexp

from skdeep import DBNShapeModel


def log_marginals(model):
    """log p*(v) of each of `bit_rows`, with the layers summed out from the top."""
    above = bit_rows(len(model.intercepts_[-1]))
    message = above @ model.intercepts_[-1]
    for i in reversed(range(len(model.coefs_))):
        below = bit_rows(len(model.intercepts_[i]))
        field = above @ model.coefs_[i].T + model.intercepts_[i]
        if isinstance(model, DBNShapeModel) and i < len(model.coefs_) - 1:
            message = message - np.logaddexp(0, field).sum(axis=1)
        above, message = below, logsumexp(below @ field.T + message, axis=1)
    return message


def log_likelihoods(model):
    marginals = log_marginals(model)
    return marginals - logsumexp(marginals)


def mean_log_likelihood(model, X):
    return log_likelihoods(model)[X.astype(int) @ 2 ** np.arange(X.shape[1])[::-1]].mean()


def posteriors(model, likelihood_of_on):
    """log p(evidence) and the pixels' means. A known pixel has 0 or 1, and an unknown one NaN."""
    v, on = bit_rows(likelihood_of_on.shape[1]), likelihood_of_on[:, None]
    weights = np.nanprod(np.where(v > 0, on, 1 - on), axis=2) * np.exp(log_likelihoods(model))
    return np.log(weights.sum(axis=1)), weights @ v / weights.sum(axis=1, keepdims=True)


def with_random_parameters(kind, sizes, deviation=1.0):
    """A fitted model of these layer sizes, whose parameters are then replaced."""
    model = kind(sizes[1:], pretrain_iter=0, max_iter=0, random_state=0).fit(bit_rows(sizes[0]))
    rng = np.random.default_rng(0)
    model.coefs_ = [rng.normal(0, deviation, weights.shape) for weights in model.coefs_]
    model.intercepts_ = [rng.normal(0, 0.5, size) for size in sizes]
    model.activities_ = [expit(bias) for bias in model.intercepts_]
    if kind is DBNShapeModel:
        model.recognition_coefs_ = model.coefs_[:-1]
        model.recognition_intercepts_ = [np.zeros(size) for size in sizes[1:-1]]
    return model
