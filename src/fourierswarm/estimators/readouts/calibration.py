"""Turns the readouts' scores into probabilities.

A ridge's scores for one-hot classes estimate the probabilities already, but stray outside [0, 1]
and are too timid near its ends. A class's logit is a mix of three terms: its score, its score's
logarithm, and its prior's logarithm. Three numbers can be learned from few rows, however many
classes there are. For two classes, two more numbers blend the result with a logistic readout.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fourierswarm.estimators.rows.split import Batch

_UNCALIBRATED = np.array([0.0, 1.0, 0.0])  # the mix that takes the scores as probabilities
_MIX_PENALTY = np.array([0.01, 0.5, 0.5])  # on leaving it, in rows
_USUAL_BLEND = np.array([0.15, 0.85])  # the logistic readout is usually the better
_BLEND_PENALTY = np.array([50.0, 50.0])  # high: the held-out rows tuned the ridge, and flatter it


def log_probabilities(scores: np.ndarray, priors: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """From scores of shape (n, classes). A class with a prior of zero gets no probability."""
    return log_softmax(np.where(priors > 0, _terms(scores, priors) @ mix, -np.inf), axis=1)


def blended(logs: np.ndarray, logits: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """Two classes' log probabilities, from the ridge's and from the logistic readout's `logits`."""
    return log_softmax(_blend_terms(logs, logits) @ blend, axis=1)


def fit_mix(scores: np.ndarray, rows: Batch, priors: np.ndarray) -> np.ndarray:
    """The mix that gives the `rows` the least log loss, from scores that did not see them."""
    return _least_log_loss(_terms(scores, priors), rows, priors, _UNCALIBRATED, _MIX_PENALTY)


def fit_blend(logs: np.ndarray, logits: np.ndarray, rows: Batch, priors: np.ndarray) -> np.ndarray:
    """Likewise for `blended`."""
    return _least_log_loss(_blend_terms(logs, logits), rows, priors, _USUAL_BLEND, _BLEND_PENALTY)


def _least_log_loss(
    terms: np.ndarray, rows: Batch, priors: np.ndarray, start: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    present, weights = priors > 0, rows.weights
    terms, y = terms[:, present], rows.y[:, present].astype(np.float64)
    smoothing = 1 / (len(y) + 2)  # as in Platt's scaling: n rows cannot prove certainty
    y = (1 - smoothing) * y + smoothing * priors[present]

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        logs, away = log_softmax(terms @ mix, axis=1), mix - start
        gradient = np.einsum("i,ic,ick->k", weights, np.exp(logs) - y, terms)
        log_loss = -weights @ np.sum(y * logs, axis=1)
        return log_loss + penalty @ away**2, gradient + 2 * penalty * away

    bounds = [(0, None), (0, None), (None, None)][: len(start)]  # only the prior may count against
    return minimize(loss, start, jac=True, bounds=bounds).x


def _terms(scores: np.ndarray, priors: np.ndarray) -> np.ndarray:
    priors = np.maximum(priors, 1e-12)
    # The width of the bend that keeps a score positive. A rare class's scores are all small.
    softness = np.minimum(0.05, priors / 2)
    positive = (scores + np.hypot(scores, softness)) / 2 + 1e-12
    return np.stack(np.broadcast_arrays(scores, np.log(positive), np.log(priors)), axis=-1)


def _blend_terms(logs: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return np.stack([logs, logits * [0, 1]], axis=-1)
