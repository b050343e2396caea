"""Turns a ridge's scores for one-hot classes into probabilities.

The scores estimate the probabilities already, but stray outside [0, 1] and are too timid near its
ends. A class's logit is a mix of three terms: its score, its score's logarithm, and its prior's
logarithm. Three numbers can be learned from few rows, however many classes there are.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

_AS_THEY_ARE = np.array([0.0, 1.0, 0.0])
_PULL = np.array([0.01, 0.5, 0.5])  # towards trusting the scores as they are, in rows
_SOFTNESS = 0.05


def probabilities(scores: np.ndarray, priors: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """From scores of shape (n, classes). A class with a prior of zero gets none."""
    return softmax(np.where(priors > 0, _terms(scores, priors) @ mix, -np.inf), axis=1)


def fit(scores: np.ndarray, y: np.ndarray, weights: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """The mix that gives the one-hot `y` the least log loss, from scores that did not see it."""
    present = priors > 0
    terms, y = _terms(scores, priors)[:, present], y[:, present].astype(np.float64)
    doubt = 1 / (len(y) + 2)  # as in Platt's scaling: n rows cannot prove certainty
    y = (1 - doubt) * y + doubt * priors[present]

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        logs, away = log_softmax(terms @ mix, axis=1), mix - _AS_THEY_ARE
        gradient = np.einsum("i,ic,ick->k", weights, np.exp(logs) - y, terms)
        return -weights @ np.sum(y * logs, axis=1) + _PULL @ away**2, gradient + 2 * _PULL * away

    return minimize(loss, _AS_THEY_ARE, jac=True, bounds=[(0, None), (0, None), (None, None)]).x


def _terms(scores: np.ndarray, priors: np.ndarray) -> np.ndarray:
    priors = np.maximum(priors, 1e-12)
    softness = np.minimum(_SOFTNESS, priors / 2)  # a rare class's scores are all small
    positive = (scores + np.hypot(scores, softness)) / 2 + 1e-12
    return np.stack(np.broadcast_arrays(scores, np.log(positive), np.log(priors)), axis=-1)
