"""The steps of a fit that the three estimators share, from the rows to the ridge readout."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.backends import fused
from fourierswarm.estimators.cloud import NOISY_ERROR, SCALING_ROWS, Cloud
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.importance import Sensitivity
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.readouts import readout
from fourierswarm.estimators.readouts.readout import Moments, Ridge, Tuned
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.estimators.rows.split import RowEncoder, Split
from fourierswarm.estimators.rows.training_set import TrainingSet
from fourierswarm.estimators.table_kernel import TableKernel


class Trained(NamedTuple):
    """What an estimator builds on.

    `ridge` is fitted to all the rows. `tuned` is the fit that the validation rows judged: the
    same one, unless they are held out by time or by groups.
    """

    model: Model
    split: Split
    cloud: Cloud
    ridge: Ridge
    tuned: Tuned

    def column_shares(self, floor: float) -> np.ndarray:
        """Each encoded column's prior share of an additive effect: its importance plus `floor`."""
        encoder = self.model.kernel.encoder
        shares = np.zeros(encoder.width)
        shares[: len(encoder.owners)] = self.model.importances[encoder.owners] + floor
        shares[encoder.rank_views] = 0  # an additive effect is the same in either view
        return shares / (shares.sum() or 1.0)


def fit_readout(
    rows: TrainingSet,
    encoder: RowEncoder,
    split: Split,
    cloud: Cloud,
    report: Callable[[float], None],
) -> Trained:
    """Sum the moments over all the `rows`, and solve the ridge."""
    source, n_rows = rows.source, rows.survey.n_rows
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
    sensitivity = Sensitivity(split.learning.x, encoder.columns, cloud.frequencies, ridge.weights)
    model = Model(
        kernel=TableKernel(cloud.frequencies, encoder.columns, history=cloud.history),
        extrapolation=Extrapolation.fit(moments.ends, encoder.columns).blurred(
            split.sample.x, split.people
        ),
        importances=sensitivity.importances(),
        blank_errors=sensitivity.blank_errors(split.n_blank),
        dependence=rows.design.found,
    )
    return Trained(model, split, cloud, ridge, tuned)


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
    chunks: Iterable[RawRows],
) -> Moments | None:
    def moments(rows: RawRows) -> Moments:
        found = Moments.of(features, encoder.chunks(rows), origin)
        if progress:
            progress.add(len(rows.y))
        return found

    # Short runs keep float32's rounding small.
    runs = (rows.take(run) for rows in chunks for run in chunk_slices(len(rows.y), 2**17))
    return reduce(_merge, map(moments, runs), None)


def _merge(first: Moments | None, second: Moments | None) -> Moments | None:
    """None stands for an empty partition."""
    return first.merge(second) if first and second else first or second
