"""The evidence in a stream of batches: a state, and a pure step from one batch to the next.

Every feature has a p-value in every window. Their weighted harmonic mean is again a p-value, near
enough, whether they are independent or all alike. The score is its logarithm.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fourierswarm.monitoring.batches import KEPT_ROWS, SummedBatch
from fourierswarm.monitoring.evidence.baseline import Baseline, log_inverse_pvalues
from fourierswarm.monitoring.evidence.particles import N_WITNESSES, Swarm, normal_scores
from fourierswarm.monitoring.evidence.random_effects import effective_periods
from fourierswarm.monitoring.evidence.windows import Windows
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.rows import HeldRows
from fourierswarm.records import record

WITNESS_SHARE = 0.2  # of the false alarms
MEAN_SHIFT_SHARE = 0.1  # likewise; the pool has the rest


@dataclass(frozen=True)
class WindowEvidence:
    """Against the reference, in K windows, by M features: the pool's, the witnesses, the mean's.

    Attributes
    ----------
    z : array of shape (K, M)
    logs : array of shape (K, M)
        The logarithm of each feature's weight over its p-value.
    windows : Windows
    segment : int or None
        The one that it is about, if not all the rows. Only the pool's features count then.
    """

    z: np.ndarray
    logs: np.ndarray
    windows: Windows
    segment: int | None = None

    def by_window(self, features: np.ndarray | slice = slice(None)) -> np.ndarray:
        """``log(1 / p)`` in each window, or the part of it that is due to some `features`."""
        logs = self.logs[:, features]
        top = logs.max(axis=1)
        return np.log(np.exp(logs - top[:, None]).sum(axis=1)) + top


def score(by_window: np.ndarray) -> np.ndarray:
    """``log10(1 / p)`` over all the windows, which run along the first axis."""
    mean = np.logaddexp.reduce(by_window, axis=0) - math.log(len(by_window))
    return np.maximum(mean, 0) / math.log(10)


@record("stream")
@dataclass(frozen=True)
class Stream:
    """What is kept of the batches since the last reset. The `latest` rows outlast a reset."""

    windows: Windows
    witness_windows: Windows
    mean_windows: Windows
    swarm: Swarm
    latest: HeldRows
    segment_windows: dict[int, Windows]

    @classmethod
    def start(cls, reference: Reference, latest: HeldRows, rng: np.random.Generator) -> "Stream":
        width = reference.white[0].shape[1]
        return cls(
            Windows.empty(len(reference.pool)),
            Windows.empty(N_WITNESSES),
            Windows.empty(width + 1),
            Swarm.start(width, rng),
            latest,
            {},
        )

    def step(
        self,
        reference: Reference,
        batch: SummedBatch,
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
            scores /= _batch_spread(normal_scores(usual, usual), periods, len(x))
        worth = batch.row_worth
        by_segment = dict(self.segment_windows)
        for code, (sums, n_rows) in batch.by_segment.items():
            assert reference.segments is not None
            own = by_segment.get(code) or Windows.empty(len(sums))
            usual_rows = reference.segments.period_rows[code]
            by_segment[code] = own.extended(
                number, worth * sums, worth * n_rows, usual_rows, longest
            )
        return Stream(
            self.windows.extended(
                number, worth * batch.sums, worth * batch.n_rows, period_rows, longest
            ),
            self.witness_windows.extended(
                number, worth * scores.sum(axis=0), worth * len(x), 0, longest
            ),
            self.mean_windows.extended(
                number, worth * reference.mean_shift.sums(x), worth * len(x), 0, longest
            ),
            self.swarm.learn(x, reference.training, rng),
            self.latest.followed_by(batch.rows)[-KEPT_ROWS:],
            by_segment,
        )

    def segment_evidence(self, reference: Reference, code: int) -> WindowEvidence:
        """By the features that the segments keep; `in_full` spreads it over the pool's."""
        assert reference.segments is not None
        windows = self.segment_windows[code]
        z = reference.segments.baselines[code].z_scores(windows)
        return WindowEvidence(
            z, log_inverse_pvalues(z) + reference.segment_log_weights, windows, code
        )

    def evidence(self, reference: Reference) -> WindowEvidence:
        witnesses = _witness_baseline(reference).z_scores(self.witness_windows)
        mean_shift = reference.mean_shift.z_scores(self.mean_windows)
        if reference.n_periods:  # it has no term for their shifts
            mean_shift = np.zeros_like(mean_shift)
        if effective_periods(reference.baseline, reference.n_periods or 1) < reference.n_periods:
            witnesses = np.zeros_like(
                witnesses
            )  # they learn the last shift, and the next is like it
        learned = np.maximum(np.c_[witnesses, mean_shift], 0)
        z = np.hstack([reference.baseline.z_scores(self.windows), learned])
        # Only a rise counts in these, so their two-sided p-values are twice too large.
        shares = 2 * np.array([*[WITNESS_SHARE / N_WITNESSES] * N_WITNESSES, MEAN_SHIFT_SHARE])
        weights = np.append(reference.pool.weights * (1 - WITNESS_SHARE - MEAN_SHIFT_SHARE), shares)
        return WindowEvidence(z, log_inverse_pvalues(z) + np.log(weights + 1e-300), self.windows)


def in_full(evidence: WindowEvidence, reference: Reference) -> WindowEvidence:
    """A segment's evidence, with a place for each of the pool's features."""
    assert reference.segments is not None
    z = np.zeros((len(evidence.z), len(reference.pool)))
    logs, kept = np.full_like(z, -700), reference.segments.features
    z[:, kept], logs[:, kept] = evidence.z, evidence.logs
    return replace(evidence, z=z, logs=logs)


def _batch_spread(scores: np.ndarray, periods: np.ndarray, n_rows: int) -> np.ndarray:
    """The standard deviation of a batch's mean score: a period's, and more if it has fewer rows."""
    _, codes, counts = np.unique(periods, return_inverse=True, return_counts=True)
    means = np.transpose([np.bincount(codes, each) / counts for each in scores.T])
    of_period = (counts @ means**2 / max(len(means) - 1, 1) + 1) / counts.mean()
    return np.sqrt(of_period + max(1 / n_rows - 1 / counts.mean(), 0))


def _witness_baseline(reference: Reference) -> Baseline:
    ones = np.ones(N_WITNESSES)
    n = (len(reference.held) - reference.n_training) / reference.rows_per_unit
    skews = np.stack([ones, ones]) * 0.1
    if reference.n_periods:
        n = reference.n_periods // 2
        return Baseline(0 * ones, ones, skews, ones, ones, ones / n, ones * (n - 1))
    return Baseline(0 * ones, ones, skews, 0 * ones, 0 * ones, ones / n, ones * n)
