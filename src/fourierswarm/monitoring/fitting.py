"""From a reference table to its summary.

A random quarter of the rows, or fewer, chooses the features. The others say what is normal for
them, since a feature behaves better on the rows that it was fitted to than on new ones.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import level_codes
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.alignment import Alignment, Names, align_one, as_list
from fourierswarm.data.dependence.units import mean_unit_size
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design
from fourierswarm.data.encoder import Column, Encoded
from fourierswarm.data.privacy import People
from fourierswarm.data.repeats import Repeats
from fourierswarm.data.sampling import Sample, draw_samples
from fourierswarm.data.segments import segment_column
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.monitoring.evidence.baseline import baseline_of
from fourierswarm.monitoring.evidence.particles import Whitening
from fourierswarm.monitoring.evidence.pool import Pool
from fourierswarm.monitoring.evidence.random_effects import with_periods
from fourierswarm.monitoring.evidence.segments import Segments
from fourierswarm.monitoring.impact import fit_model
from fourierswarm.monitoring.performance.estimate import ScoredReference
from fourierswarm.monitoring.performance.task import Task
from fourierswarm.monitoring.periods import PeriodColumn, Periods, Volume
from fourierswarm.monitoring.reference import BatchFormat, Reference, Roles
from fourierswarm.monitoring.rows import HeldRows
from fourierswarm.stats.trees import Trees


@dataclass(frozen=True)
class FitOptions:
    """Those of `Monitor.fit`."""

    period: Hashable | None
    groups: Hashable | None
    by: Hashable | None
    target: Hashable | None
    prediction: Hashable | None
    key: Hashable | None
    columns: Names
    ignore: Names

    def named_as_in(self, frame: pd.DataFrame) -> "FitOptions":
        """With the columns' own spellings. A period may be a number of rows."""
        if self.prediction is not None and self.target is None:
            raise ValueError("prediction needs a target: the column of the labels that it predicts")
        if self.key is not None and self.prediction is None:
            raise ValueError("key is for late labels, which need a prediction and a target")
        given = {
            role: getattr(self, role) for role in ("groups", "by", "target", "prediction", "key")
        }
        given |= {} if isinstance(self.period, int | np.integer) else {"period": self.period}
        names = {
            role: name for role, name in given.items() if name is not None and name is not False
        }
        return replace(
            self, **{role: find_column(name, frame.columns) for role, name in names.items()}
        )


def summarise(
    table: ChunkedTable, options: FitOptions, rng: np.random.Generator
) -> tuple[Reference, str | None]:
    """The summary, and how its rows were found to depend on each other."""
    (sample,) = draw_samples([table], False, rng)
    frame = sample.rows
    min_rows = 20
    if len(frame) < min_rows:
        raise ValueError(f"the reference has {len(frame)} rows, and needs at least {min_rows}")
    options = options.named_as_in(frame)
    periods = _declared_periods(options.period, sample)
    alignment, design, people = _alignment(table, sample, options, periods)
    if periods is None and design.times is not None:
        periods = Periods.of_time(design.time_column, frame, sample.n_rows)
    has_periods, periods = periods is not None, periods or Periods.whole()

    positions = frame.index.to_numpy() if sample.n_remaining else np.arange(len(frame))
    numbers = periods(frame, positions)
    units = np.arange(len(frame)) if design.units is None or has_periods else design.units
    order = rng.permutation(np.flatnonzero(numbers >= 0))
    if units.max() + 1 < len(units):  # a unit's rows must not be among both kinds
        order = order[np.argsort(rng.permutation(units.max() + 1)[units[order]], kind="stable")]
    fitting_rows = 2048
    fitting, others = np.split(order, [min(len(order) // 4, fitting_rows)])
    columns = [_as_kept(column, table, frame, fitting, people) for column in alignment.columns]
    pool = Pool.fit(columns, frame.iloc[fitting], rng)
    encoder = pool.encoder

    held_rows = 8192
    held_cells = 2**22  # 16 MB, so a wide table holds fewer rows
    kept = others[: min(held_rows, held_cells // len(encoder.scales))]
    # The particles must be ranked among periods, or units, that they have not learned against.
    parts = numbers[kept] if has_periods else pd.factorize(units[kept])[0]
    kept = kept[np.argsort(parts % 2, kind="stable")]
    held = encoder.transform(frame.iloc[kept])
    sums, rows = _sums_by_period(table, sample, pool, periods, positions[fitting])
    rows_per_unit = 1 + (mean_unit_size(units) - 1) * sample.n_rows / len(frame)
    baseline = baseline_of(pool, held, sums.sum(axis=0) / rows.sum(), rows.sum() / rows_per_unit)
    if has_periods:
        baseline = with_periods(baseline, pool, sums[rows > 0], rows[rows > 0])
    lengths = rows + np.bincount(numbers[fitting], minlength=len(periods))

    segments, codes = None, np.full(len(frame), -1)
    if options.by is not None:
        column = segment_column(options.by, [frame[options.by]], people)
        codes = np.nan_to_num(column.read(frame[options.by])[:, 0], nan=-1).astype(int)
        every = encoder.transform(frame.iloc[others])
        by_row = numbers[others] if has_periods else None
        segments = Segments.fit(column, pool, every, codes[others], by_row, rows_per_unit)

    shown = order[:2000]  # enough to describe a change
    read = [column.read(frame[column.name].iloc[shown]) for column in columns]
    known = [list(filter(None, column.levels)) for column in columns]
    modelled = np.append(fitting, kept) if options.target is not None else kept[:1]
    inputs = encoder.transform(frame.iloc[modelled])
    model, scored = _models(inputs, frame.iloc[modelled], numbers[modelled], options, rng)
    period_column = None if periods.labels is None else periods.column
    reference = Reference(
        format=BatchFormat.of(table, frame, columns, options.key),
        pool=pool,
        baseline=baseline,
        whitening=Whitening.fit(encoder.transform(frame.iloc[fitting]).matrix, rng)
        if held.width
        else None,
        model=model,
        n_rows=sample.n_rows,
        n_periods=len(periods) if has_periods else 0,
        period_rows=float(np.median(lengths)) if has_periods else 0.0,
        held=held.cells,
        held_periods=numbers[kept],
        n_training=int(np.sum(parts % 2 == 0)),
        shown=HeldRows.of(
            encoder, frame.iloc[shown], read, codes[shown], people.take(shown), known, rng
        ),
        roles=Roles(
            period=period_column,
            time=design.time_column,
            groups=None if has_periods else design.groups_column,
            identifiers=tuple(people.columns),
            key=options.key,
            target=options.target,
            prediction_range=_prediction_range(model, held, frame.iloc[kept], options),
        ),
        rows_per_unit=float(rows_per_unit),
        repeats={
            name: (spec, Repeats.of(frame[name], spec, len(frame) / sample.n_rows))
            for name, spec in alignment.specs.items()
            if name in alignment.set_aside
        },
        volume=None if period_column is None else Volume.of(lengths),
        segments=segments,
        scored=scored,
    )
    return reference, design.found and design.found.replace("time=False", "period=False")


def _declared_periods(period: Hashable | None, sample: Sample) -> Periods | None:
    if period is None or period is False:
        return None
    if not isinstance(period, int | np.integer):
        return Periods.of_column(PeriodColumn(period, spec_of(sample.rows[period])), sample.rows)
    if period is True or period < 1:
        raise ValueError(f"period must name a column or be a number of rows, not {period!r}")
    return Periods.of_length(int(period), sample.n_rows)


def _alignment(
    table: ChunkedTable, sample: Sample, options: FitOptions, periods: Periods | None
) -> tuple[Alignment, Design, People]:
    """The columns to watch, how the rows depend on each other, and who they are about."""
    frame, groups = sample.rows, None if options.groups is False else options.groups
    period = periods.column.name if periods is not None and periods.column else None
    left_out = [*as_list(options.ignore), *as_list(period), *as_list(options.target)]
    columns = options.columns
    if columns is not None:
        columns = [*as_list(columns), *as_list(options.prediction)]
    alignment = align_one(sample, table.is_table, columns, left_out)
    view = View([frame], [c.name for c in alignment.columns if c.use != "gaps"], alignment.specs)
    is_independent = options.period is False or options.groups is False
    design = Design.of(
        view,
        frame[groups] if groups is not None else False if is_independent or periods else None,
        None if options.period is None else False,
        sampled_share=len(frame) / sample.n_rows,
    )
    found = People.find(view)
    identifiers = [*found.columns, *as_list(groups), *as_list(options.key)]
    reasons: dict[Hashable, str] = dict.fromkeys(identifiers, "identifiers")
    reasons |= {design.time_column: "timestamps"}
    reasons |= {name: "no values" for name in alignment.specs if not frame[name].count()}
    reasons.pop(options.by, None)
    people = People(found.units + design.people.units, [*found.columns, *as_list(groups)])
    return alignment.setting_aside(reasons), design, people


def _as_kept(
    column: Column, table: ChunkedTable, frame: pd.DataFrame, fitting: np.ndarray, people: People
) -> Column:
    """With the format that it had in a text file, which later files will share, and fewer labels.

    Rare labels are withheld. So are those that the `fitting` rows lack, so that the other rows show
    how often new labels come.
    """
    in_file: ColumnSpec | None = table.specs.get(str(column.name))
    if in_file is not None and in_file.kind == column.spec.kind:
        column = replace(column, spec=replace(column.spec, format=in_file.format))
    if not column.is_category:
        return column
    codes = level_codes(frame[column.name], column.levels)
    is_kept = (codes >= 0) & (people.may_show(codes) | frame[column.name].isna().to_numpy())
    kept = np.unique(codes[fitting][is_kept[fitting]])
    return replace(column, levels=tuple(column.levels[code] for code in kept))


def _models(
    held: Encoded,
    frame: pd.DataFrame,
    periods: np.ndarray,
    options: FitOptions,
    rng: np.random.Generator,
) -> tuple[Trees | None, ScoredReference | None]:
    """A model of the prediction, or else of the target; and how the prediction scores."""
    if options.target is None:
        return None, None
    names = [column.name for column in held.encoder.columns]
    is_prediction = np.array([name == options.prediction for name in names])[held.encoder.owners]
    inputs = Encoded(held.encoder, np.where(is_prediction, np.float32(0), held.cells))
    modelled = frame[options.target if options.prediction is None else options.prediction]
    if (model := fit_model(inputs, modelled, rng)).is_constant:
        notify(f"no column predicts the target {modelled.name!r}, so every impact will be 0")
    if options.prediction is None:
        return model, None
    task = Task.of(frame[options.target], modelled)
    predictions, labels = task.predictions(modelled), task.labels(frame[options.target])
    return model, ScoredReference.fit(task, held, predictions, labels, periods, rng)


def _prediction_range(
    model: Trees | None, held: Encoded, frame: pd.DataFrame, options: FitOptions
) -> tuple[float, float] | None:
    """A target is a model's prediction if it is a probability, or the columns all but fix it."""
    if model is None or options.prediction is not None:
        return None
    cells = frame[options.target]
    if (spec := spec_of(cells)).kind != "number" or cells.hasnans or cells.nunique() <= 2:
        return None
    values = spec.to_numbers(cells)
    is_probability = values.min() >= 0 and values.max() <= 1
    is_fixed = (scores := model(held.matrix)).shape[1] == 1 and np.var(
        values - scores[:, 0]
    ) < values.var() / 20
    return (float(values.min()), float(values.max())) if is_probability or is_fixed else None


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
    totals, done = np.zeros((len(periods), len(pool) + 1)), sum(part_lengths[:part])
    for frame in filter(len, frames):
        positions = done + np.arange(len(frame))
        numbers = periods(frame, positions)
        used = (numbers >= 0) & ~np.isin(positions, left_out)
        rows: Encoded = pool.encoder.transform(frame, done)[used]
        totals[:, :-1] += pool.sums(rows, numbers[used], len(periods))
        totals[:, -1] += np.bincount(numbers[used], minlength=len(periods))
        done += len(frame)
    return totals
