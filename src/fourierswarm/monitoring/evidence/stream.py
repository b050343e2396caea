"""The evidence in a stream of batches: a state, and a pure step from one batch to the next.

Every feature has a p-value in every window. Their weighted harmonic mean is again a p-value, near
enough, whether they are independent or all alike. The score is its logarithm.
"""

import math
from dataclasses import dataclass

import numpy as np

from fourierswarm.monitoring.batches import KEPT_ROWS, Batch
from fourierswarm.monitoring.evidence.baseline import Baseline, log_inverse_pvalues
from fourierswarm.monitoring.evidence.particles import N_WITNESSES, Swarm, normal_scores
from fourierswarm.monitoring.evidence.windows import Windows
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.rows import Rows

WITNESS_SHARE = 0.2  # of the false alarms
MEAN_SHIFT_SHARE = 0.1  # likewise; the pool has the rest


@dataclass(frozen=True)
class Evidence:
    """Against the reference, in K windows, by M features: the pool's, the witnesses, the mean's.

    Attributes
    ----------
    z : array of shape (K, M)
    logs : array of shape (K, M)
        The logarithm of each feature's weight over its p-value.
    """

    z: np.ndarray
    logs: np.ndarray

    def by_window(self, features: np.ndarray | slice = slice(None)) -> np.ndarray:
        """``log(1 / p)`` in each window, or the part of it that is due to some `features`."""
        logs = self.logs[:, features]
        top = logs.max(axis=1)
        return np.log(np.exp(logs - top[:, None]).sum(axis=1)) + top


def score(by_window: np.ndarray) -> np.ndarray:
    """``log10(1 / p)`` over all the windows, which run along the first axis."""
    mean = np.logaddexp.reduce(by_window, axis=0) - math.log(len(by_window))
    return np.maximum(mean, 0) / math.log(10)


@dataclass(frozen=True)
class Stream:
    """What is kept of the batches since the last reset."""

    windows: Windows
    witness_windows: Windows
    mean_windows: Windows
    swarm: Swarm
    latest: Rows

    @classmethod
    def start(cls, reference: Reference, rng: np.random.Generator) -> "Stream":
        width = reference.white[0].shape[1]
        return cls(
            Windows.empty(len(reference.pool)),
            Windows.empty(N_WITNESSES),
            Windows.empty(width + 1),
            Swarm.start(width, rng),
            reference.shown[:0],
        )

    def step(
        self,
        reference: Reference,
        batch: Batch,
        number: int,
        longest: float,
        rng: np.random.Generator,
    ) -> "Stream":
        """Judge the batch with the witnesses as they stand, and only then learn from it."""
        _, ranking = reference.white
        x, period_rows = reference.whiten(batch.rows.cells), reference.period_rows
        usual = self.swarm.witnesses(ranking)
        scores = normal_scores(self.swarm.witnesses(x), usual)
        if period_rows:
            periods = reference.held_periods[reference.n_training :]
            scores /= _period_spread(normal_scores(usual, usual), periods)
        return Stream(
            self.windows.extended(number, batch.sums, batch.n_rows, period_rows, longest),
            self.witness_windows.extended(number, scores.sum(axis=0), len(x), 0, longest),
            self.mean_windows.extended(number, reference.mean_shift.sums(x), len(x), 0, longest),
            self.swarm.learn(x, reference.training, rng),
            self.latest.followed_by(batch.rows)[-KEPT_ROWS:],
        )

    def evidence(self, reference: Reference) -> Evidence:
        witnesses = _witness_baseline(reference).z_scores(self.witness_windows)
        mean_shift = reference.mean_shift.z_scores(self.mean_windows)
        if reference.n_periods:  # their means shift in ways that its null distribution lacks
            mean_shift = np.zeros_like(mean_shift)
        learned = np.maximum(np.c_[witnesses, mean_shift], 0)
        z = np.hstack([reference.baseline.z_scores(self.windows), learned])
        # Only a rise counts in these, so their two-sided p-values are twice too large.
        shares = 2 * np.array([*[WITNESS_SHARE / N_WITNESSES] * N_WITNESSES, MEAN_SHIFT_SHARE])
        weights = np.append(reference.pool.weights * (1 - WITNESS_SHARE - MEAN_SHIFT_SHARE), shares)
        return Evidence(z, log_inverse_pvalues(z) + np.log(weights + 1e-300))


def _period_spread(scores: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The standard deviation of a period's mean score. Periods count by their rows."""
    _, codes, counts = np.unique(periods, return_inverse=True, return_counts=True)
    means = np.transpose([np.bincount(codes, each) / counts for each in scores.T])
    return np.sqrt((counts @ means**2 / max(len(means) - 1, 1) + 1) / counts.mean())


def _witness_baseline(reference: Reference) -> Baseline:
    ones, n = np.ones(N_WITNESSES), len(reference.held) - reference.n_training
    skews = np.stack([ones, ones]) * 0.1
    if reference.n_periods:
        n = reference.n_periods // 2
        return Baseline(0 * ones, ones, skews, ones, ones, ones / n, ones * (n - 1))
    return Baseline(0 * ones, ones, skews, 0 * ones, 0 * ones, ones / n, ones * n)
