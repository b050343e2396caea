"""The steps of a fit that the three estimators share, from the rows to the ridge readout."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.backends import fused
from fourierswarm.estimators.cloud import NOISY_ERROR, SCALING_ROWS, Cloud
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.importance import importances
from fourierswarm.estimators.readouts import readout
from fourierswarm.estimators.readouts.readout import Moments, Ridge, Tuned
from fourierswarm.estimators.rows.source import RawRows, Source
from fourierswarm.estimators.rows.split import Batch, RowEncoder, Split

_SUM_ROWS = 2**17  # summed in one go; short runs keep float32's rounding small


class Trained(NamedTuple):
    """What an estimator builds on.

    `ridge` is fitted to all the rows. `tuned` is the fit that the validation rows judged: the
    same one, unless they are held out by time or by groups.
    """

    encoder: TableEncoder
    split: Split
    cloud: Cloud
    ridge: Ridge
    tuned: Tuned
    extrapolation: Extrapolation
    importances: np.ndarray

    def left_out(self, z: np.ndarray, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The leave-one-out scores and leverages of the first tuning `rows`, with features `z`."""
        rest = slice(len(self.tuned.scores), None)  # the validation rows have theirs already
        scores, leverages = self.tuned.ridge.leave_one_out(z[rest], rows.take(rest))
        return np.r_[self.tuned.scores, scores], np.r_[self.tuned.leverages, leverages]

    def column_shares(self, floor: float) -> np.ndarray:
        """Each encoded column's prior share of an additive effect: its importance plus `floor`."""
        shares = np.zeros(self.encoder.width)
        shares[: len(self.encoder.owners)] = self.importances[self.encoder.owners] + floor
        shares[self.encoder.rank_views] = 0  # an additive effect is the same in either view
        return shares / (shares.sum() or 1.0)


def fit_readout(
    source: Source,
    n_rows: int,
    encoder: RowEncoder,
    split: Split,
    cloud: Cloud,
    report: Callable[[float], None],
) -> Trained:
    """Sum the moments over all the rows of the `source`, and solve the ridge."""
    features = partial(fused.features, frequencies=cloud.frequencies)
    z = features(split.validation.x)
    on_workers = not isinstance(source.data, RawRows) and source.data.on_dask
    progress = None if on_workers else _Progress(report, n_rows)
    work = partial(_sum_moments, encoder, features, z.mean(axis=0), progress)
    moments = source.fold(work, _merge)
    assert moments is not None  # the survey found rows

    # The choice of scale has tuned the penalty already, if it saw all the rows. It had half of
    # the particles, which hardly moves a noisy target's best penalty.
    is_noisy = cloud.error > NOISY_ERROR * split.validation.y.var(axis=0).sum()
    search = n_rows > SCALING_ROWS or not is_noisy
    if split.is_independent:
        tuned = readout.tune(moments, z, split.validation, cloud.penalty, search)
        ridge = tuned.ridge
    else:
        tuned = readout.fit(features, split.tuning, split.validation, cloud.penalty, search)
        ridge = Ridge.solve(moments, tuned.ridge.penalty)
    table = encoder.columns
    shares = importances(
        split.learning.x, table.owners, len(table.columns), cloud.frequencies, ridge.weights
    )
    extrapolation = Extrapolation.fit(moments.ends, table)
    return Trained(table, split, cloud, ridge, tuned, extrapolation, shares)


class _Progress:
    def __init__(self, report: Callable[[float], None], n_rows: int) -> None:
        self.report, self.n_rows, self.done = report, n_rows, 0

    def add(self, n_rows: int) -> None:
        self.done += n_rows
        self.report(self.done / self.n_rows)


def _sum_moments(
    encoder: RowEncoder,
    features: readout.Features,
    origin: np.ndarray,
    progress: _Progress | None,
    part: int,
    chunks: Iterable[RawRows],
) -> Moments | None:
    def moments(rows: RawRows) -> Moments:
        found = Moments.of(features, encoder.chunks(rows), origin)
        if progress:
            progress.add(len(rows.y))
        return found

    runs = (rows.take(run) for rows in chunks for run in chunk_slices(len(rows.y), _SUM_ROWS))
    return reduce(_merge, map(moments, runs), None)


def _merge(first: Moments | None, second: Moments | None) -> Moments | None:
    """None stands for an empty partition."""
    return first.merge(second) if first and second else first or second
