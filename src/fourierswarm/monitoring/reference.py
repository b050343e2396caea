"""A reference table as a summary of bounded size.

A random quarter of the rows, or fewer, chooses the features. The others say what is normal for
them, since a feature behaves better on the rows that it was fitted to than on new ones.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.labels import level_codes
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.arrays import chunk_slices
from fourierswarm.data.alignment import Names, align, as_list
from fourierswarm.data.encoder import Column, Encoded
from fourierswarm.data.sampling import Sample, draw_samples
from fourierswarm.data.serial_notes import dependence_notes
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.monitoring.batches import Schema
from fourierswarm.monitoring.evidence.baseline import Baseline
from fourierswarm.monitoring.evidence.mean_shift import MeanShift
from fourierswarm.monitoring.evidence.particles import Moments, Whitening
from fourierswarm.monitoring.evidence.pool import Pool
from fourierswarm.monitoring.evidence.random_effects import with_periods
from fourierswarm.monitoring.impact import fit_model
from fourierswarm.monitoring.periods import Periods
from fourierswarm.monitoring.rows import Rows
from fourierswarm.stats.trees import Trees

_MIN_ROWS = 20
_FITTING_ROWS = 2048
_HELD_ROWS = 8192
_HELD_CELLS = 2**22  # 16 MB, so a wide table holds fewer rows
_SHOWN_ROWS = 2000  # enough to describe a change
_CHUNK_ROWS = 128  # whose features fit the cache
_STEADINESS_ROWS = 16_384


@dataclass(frozen=True)
class Reference:
    """All that a monitor knows of its reference.

    Attributes
    ----------
    period_rows : float
        A period's usual length, or 0 without periods.
    held, held_periods : arrays of shapes (n, cells) and (n,)
        Encoded rows for the particles, with their periods. They learn against the first
        `n_training`, and are ranked among the others.
    shown : Rows
        The rows that a change is described against.
    """

    schema: Schema
    pool: Pool
    baseline: Baseline
    whitening: Whitening | None
    model: Trees | None
    n_rows: int
    n_periods: int
    period_rows: float
    held: np.ndarray
    held_periods: np.ndarray
    n_training: int
    shown: Rows

    def whiten(self, cells: np.ndarray) -> np.ndarray:
        """If every column is constant there is nothing to learn, and a zero stands for a row."""
        if self.whitening is None:
            return np.zeros((len(cells), 1), np.float32)
        return self.whitening(self.pool.encoder.expand(cells))

    @cached_property
    def white(self) -> list[np.ndarray]:
        """The held rows, whitened: those to learn against, and those to rank among."""
        return np.split(self.whiten(self.held), [self.n_training])

    @cached_property
    def training(self) -> Moments:
        return Moments.of(self.white[0])

    @cached_property
    def mean_shift(self) -> MeanShift:
        return MeanShift.fit(Moments.of(np.vstack(self.white)))


def summarise(
    table: ChunkedTable,
    period: Hashable | None,
    target: Hashable | None,
    columns: Names,
    ignore: Names,
    rng: np.random.Generator,
) -> Reference:
    """The options are those of `Monitor.fit`."""
    (sample,) = draw_samples([table], False, rng)
    frame = sample.rows
    if len(frame) < _MIN_ROWS:
        raise ValueError(f"the reference has {len(frame)} rows, and needs at least {_MIN_ROWS}")
    periods = _periods(period, sample)
    target = None if target is None else find_column(target, frame.columns)
    left_out = [*as_list(ignore), *as_list(periods.column), *as_list(target)]
    watched = watched_columns(table, sample, columns, left_out)

    positions = frame.index.to_numpy() if sample.n_remaining else np.arange(len(frame))
    numbers = periods(frame, positions)
    order = rng.permutation(np.flatnonzero(numbers >= 0))
    fitting, others = np.split(order, [min(len(order) // 4, _FITTING_ROWS)])
    fitted = frame.iloc[fitting]
    pool = Pool.fit([_as_seen_in(column, fitted) for column in watched], fitted, rng)
    encoder = pool.encoder
    if period is None:
        notify(*_steadiness_notes(pool, sample))

    others = others[: min(_HELD_ROWS, _HELD_CELLS // len(encoder.scales))]
    held = encoder.transform(frame.iloc[others])
    sums, rows = _sums_by_period(table, sample, pool, periods, positions[fitting])
    chunks = (pool.features(held[own]) for own in chunk_slices(len(held), _CHUNK_ROWS))
    baseline = Baseline.fit(sums.sum(axis=0) / rows.sum(), rows.sum(), chunks, pool.reach)
    if period is not None:
        baseline = with_periods(baseline, pool, sums[rows > 0], rows[rows > 0])

    # With periods, the particles must be ranked among periods that they have not learned against.
    is_ranking = (np.arange(len(others)) if period is None else numbers[others]) % 2
    by_part = np.argsort(is_ranking, kind="stable")
    shown = frame.iloc[order[:_SHOWN_ROWS]]
    matrix = encoder.transform(fitted).matrix
    usual_length = np.median(rows + np.bincount(numbers[fitting], minlength=periods.count))
    return Reference(
        schema=Schema.of(table, frame, encoder.columns),
        pool=pool,
        baseline=baseline,
        whitening=Whitening.fit(matrix, rng) if held.width else None,
        model=None if target is None else _model(held, frame[target].iloc[others], rng),
        n_rows=sample.n_rows,
        n_periods=0 if period is None else periods.count,
        period_rows=0.0 if period is None else float(usual_length),
        held=held.cells[by_part],
        held_periods=numbers[others][by_part],
        n_training=int(np.sum(is_ranking == 0)),
        shown=Rows.of(encoder, shown, [each.read(shown[each.name]) for each in encoder.columns]),
    )


def _model(rows: Encoded, target: pd.Series, rng: np.random.Generator) -> Trees:
    if (model := fit_model(rows, target, rng)).is_constant:
        text = f"no column predicts the target {target.name!r}, so every impact will be 0"
        notify(text)
    return model


def _periods(period: Hashable | None, sample: Sample) -> Periods:
    if period is None:
        return Periods.whole(sample.n_rows)
    if not isinstance(period, int | np.integer):
        return Periods.of_column(find_column(period, sample.rows.columns), sample)
    if period < 1:
        raise ValueError(f"period must name a column or be a number of rows, not {period!r}")
    return Periods.of_length(int(period), sample.n_rows)


def watched_columns(
    table: ChunkedTable, sample: Sample, columns: Names, left_out: Names
) -> list[Column]:
    """The columns are chosen and typed as `compare` would, with the sample on both sides."""
    names = sample.rows.columns
    chosen = names if columns is None else [find_column(each, names) for each in as_list(columns)]
    if not set(chosen) - {find_column(each, names) for each in as_list(left_out)}:
        raise ValueError("no column is left to watch")
    found = align([sample] * 2, [table.is_table] * 2, columns, left_out, False).columns
    return [_as_written(column, table.specs.get(str(column.name))) for column in found]


def _as_written(column: Column, in_file: ColumnSpec | None) -> Column:
    """With the format that it had in a text file, which later files will share."""
    if in_file is None or in_file.kind != column.spec.kind:
        return column
    return replace(column, spec=replace(column.spec, format=in_file.format))


def _as_seen_in(column: Column, frame: pd.DataFrame) -> Column:
    """With only the labels of these rows, so that the others show how often new labels come."""
    if not column.is_category:
        return column
    codes = np.unique(level_codes(frame[column.name], column.levels))
    return replace(column, levels=tuple(column.levels[code] for code in codes if code >= 0))


def _steadiness_notes(pool: Pool, sample: Sample) -> list[str]:
    """The first rows show a short memory, and a stride through all of them a slow drift."""
    runs = [sample.head, sample.rows.iloc[:: len(sample.rows) // _STEADINESS_ROWS + 1]]
    return dependence_notes(list(map(pool.encoder.transform, runs)))


def _sums_by_period(
    table: ChunkedTable, sample: Sample, pool: Pool, periods: Periods, left_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sums of the features and the number of rows, but for the positions `left_out`."""
    totals = table.fold(partial(_sum_part, pool, periods, sample.part_lengths, left_out), add)
    return totals[:, :-1], totals[:, -1]


def _sum_part(
    pool: Pool,
    periods: Periods,
    part_lengths: tuple[int, ...],
    left_out: np.ndarray,
    part: int,
    frames: Iterable[pd.DataFrame],
) -> np.ndarray:
    totals, done = np.zeros((periods.count, len(pool) + 1)), sum(part_lengths[:part])
    for frame in filter(len, frames):
        positions = done + np.arange(len(frame))
        numbers = periods(frame, positions)
        used = (numbers >= 0) & ~np.isin(positions, left_out)
        rows: Encoded = pool.encoder.transform(frame, done)[used]
        totals[:, :-1] += pool.sums(rows, numbers[used], periods.count)
        totals[:, -1] += np.bincount(numbers[used], minlength=periods.count)
        done += len(frame)
    return totals
