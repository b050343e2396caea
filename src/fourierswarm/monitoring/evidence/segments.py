"""What is normal in each segment of the reference, such as each region."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fourierswarm._notes import listed, notify
from fourierswarm.data.encoder import Column, Encoded
from fourierswarm.data.segments import rows_by_segment
from fourierswarm.monitoring.evidence.baseline import Baseline, baseline_of
from fourierswarm.monitoring.evidence.pool import NO_COLUMN, Pool
from fourierswarm.monitoring.evidence.random_effects import with_periods
from fourierswarm.monitoring.periods import MIN_PERIODS
from fourierswarm.records import record


@record("segments")
@dataclass(frozen=True)
class Segments:
    """The `column` whose labels are the segments, and by each one's code, what is normal there.

    Attributes
    ----------
    features : array
        Those of the pool that the segments are watched by.
    period_rows : dict
        A segment's usual rows in a period, or 0 without periods.
    """

    column: Column
    features: np.ndarray
    baselines: dict[int, Baseline]
    period_rows: dict[int, float]

    @classmethod
    def fit(
        cls,
        column: Column,
        pool: Pool,
        rows: Encoded,
        codes: np.ndarray,
        periods: np.ndarray | None,
        rows_per_unit: float,
    ) -> Self:
        """From `rows` in random order, with each one's segment and period."""
        # Features of all the columns at once need more rows than a segment has.
        priority = pool.weights * np.where(pool.owners == NO_COLUMN, 0.01, 1)
        priority[
            [k for f, span in pool.spans if f.cells is None for k in range(len(pool))[span]]
        ] = 0
        max_sums = 150_000  # segments times features, which bounds the state
        count = min(np.count_nonzero(priority), max_sums // len(column.levels))
        features = np.sort(np.argsort(-priority, kind="stable")[:count])
        baselines, period_rows = {}, {}
        min_rows = 15  # of a segment: as many as a whole reference needs, beside its fitting rows
        max_rows = 8192  # of a segment
        for code, places in rows_by_segment(codes).items():
            own, n_all = rows[places[:max_rows]], len(places)
            numbers = np.zeros(len(own), int) if periods is None else periods[places[:max_rows]]
            _, numbers, counts = np.unique(numbers, return_inverse=True, return_counts=True)
            if len(own) < min_rows or (periods is not None and len(counts) < MIN_PERIODS):
                continue
            sums = pool.sums(own, numbers, len(counts))
            baseline = baseline_of(pool, own, sums.sum(axis=0) / len(own), len(own) / rows_per_unit)
            if periods is not None:
                baseline = with_periods(baseline, pool, sums, counts)
            baselines[code] = baseline.take(features)
            period_rows[code] = 0.0 if periods is None else n_all / len(counts)
        if not baselines:
            raise ValueError(f"every segment of {column.name!r} is too small to be watched")
        if small := [repr(x) for code, x in enumerate(column.levels) if code not in baselines]:
            notify(f"segment(s) {listed(small)} are too small to be watched on their own")
        return cls(column, features, baselines, period_rows)
