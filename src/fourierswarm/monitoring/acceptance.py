"""A new normal for one column: its recent rows take the place of the reference's.

The column gets a new scale or new labels, so that its features work as they did. Those that read it
then take their means from the recent rows, and so are less sure of them; unless only its unit has
changed. All else stays.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from fourierswarm.data.encoder import Column, Encoded, Encoder, Scale
from fourierswarm.data.privacy import RARE_LABEL
from fourierswarm.monitoring.check import Check
from fourierswarm.monitoring.evidence.baseline import Baseline, baseline_of, variance_of_mean
from fourierswarm.monitoring.evidence.faults import BadNumbers, bad_numbers
from fourierswarm.monitoring.evidence.particles import Whitening
from fourierswarm.monitoring.evidence.pool import Pool
from fourierswarm.monitoring.evidence.windows import Windows
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.rows import HeldRows

_MIN_ROWS = 20


def n_recent(checks: tuple[Check, ...], name: Hashable) -> int:
    """The rows since a column's change began; or the last batch's, if none was found."""
    if checks and "is called" not in checks[-1].schema.get(name, "is called"):
        raise ValueError(f"{name!r} {checks[-1].schema[name]}: mend it, or fit again without it")
    since = checks[-1].number if checks else 1
    for check in reversed(checks):
        if check.number < since - 1:
            break
        since = min(since, check.since or since) if name in check.culprits else since
    # The change can have come midway through its first batch.
    lengths = [check.n_rows for check in checks if check.number >= since]
    n_rows = sum(lengths[1:] if len(lengths) > 2 else lengths)
    if n_rows < _MIN_ROWS:
        raise ValueError(
            f"a new normal for {name!r} takes {_MIN_ROWS} recent rows, and there are "
            f"{n_rows}: check more batches first"
        )
    return n_rows


def accepted(
    reference: Reference, place: int, recent: HeldRows, rng: np.random.Generator
) -> tuple[Reference, HeldRows]:
    """The reference with the `recent` rows' column at `place`; and those rows, encoded anew."""
    if converted := _in_another_unit(reference, place, recent):
        return converted
    pool = _refitted(reference, place, recent.values[place])
    encoder = pool.encoder
    is_own = encoder.owners == place
    recent = replace(recent, cells=_encoded_anew(encoder, place, recent))
    rows = Encoded(encoder, recent.cells)

    reads = _reading(pool, place, reference.held, recent.cells)
    baseline = _rebased(reference.baseline, reference, pool, rows, reads, reference.period_rows)

    segments = reference.segments
    if segments is not None:
        baselines, kept = {}, segments.features
        for code, own in segments.baselines.items():
            is_in = recent.segments == code
            if is_in.sum() >= _MIN_ROWS:
                usual = segments.period_rows[code]
                baselines[code] = _rebased(own, reference, pool, rows[is_in], reads, usual, kept)
            else:  # nothing is known of these features there, so they can give no evidence
                baselines[code] = replace(own, error=np.where(reads[kept], 1e6, own.error))
        segments = replace(segments, baselines=baselines)

    order = _matching(reference.shown.cells[:, is_own][:, 0], recent.cells[:, is_own][:, 0], rng)
    values = list(reference.shown.values)
    values[place] = recent.values[place][order]
    cells = np.where(is_own, recent.cells[order], reference.shown.cells)
    order = _matching(reference.held[:, is_own][:, 0], recent.cells[:, is_own][:, 0], rng)
    changed = replace(
        reference,
        pool=pool,
        baseline=baseline,
        whitening=reference.whitening and _without(reference.whitening, is_own[encoder.sources]),
        held=np.where(is_own, recent.cells[order], reference.held),
        shown=replace(reference.shown, cells=cells, values=tuple(values)),
        segments=segments,
    )
    return changed, recent


def _in_another_unit(
    reference: Reference, place: int, recent: HeldRows
) -> tuple[Reference, HeldRows] | None:
    """If the old baseline fits once a power of ten is undone, it is kept, with all its power."""
    column, usual = reference.pool.encoder.columns[place], reference.shown.values[place]
    if not _is_scalar(column) or column.spec.kind != "number" or column.spec.origin:
        return None
    before, after = (np.abs(x[np.isfinite(x) & (x != 0)]) for x in (usual, recent.values[place]))
    if not (len(before) and len(after)):
        return None
    factor = 10.0 ** round(np.log10(np.median(after) / np.median(before)))
    if factor == 1:
        return None
    pool = _refitted(reference, place, recent.values[place], factor)
    recent = replace(recent, cells=_encoded_anew(pool.encoder, place, recent))
    sums = pool.sums(Encoded(pool.encoder, recent.cells), np.zeros(len(recent), int), 1)
    n_rows = np.array([len(recent) / reference.rows_per_unit])
    pairs = n_rows * (reference.period_rows or n_rows)
    z = reference.baseline.z_scores(
        Windows(np.zeros(1), n_rows, pairs, sums / reference.rows_per_unit)
    )
    if np.abs(z[0, _reading(pool, place, reference.held, recent.cells)]).max() > 4:
        return None
    values = list(reference.shown.values)
    values[place] = factor * usual
    shown = replace(reference.shown, values=tuple(values))
    return replace(reference, pool=pool, shown=shown), recent


def _reading(pool: Pool, place: int, usual: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """Which features read a column: those that move when some cells get the `recent` ones of it."""
    probe = usual[:256]
    others = np.where(pool.encoder.owners == place, np.resize(recent, probe.shape), probe)
    before, after = (pool.features(Encoded(pool.encoder, cells)) for cells in (probe, others))
    return (pool.owners == place) | (np.abs(after - before) > 1e-5).any(axis=0)


def _refitted(
    reference: Reference, place: int, values: np.ndarray, factor: float | None = None
) -> Pool:
    """With a new scale or new labels that suit the `values`, or else the scale times a `factor`."""
    encoder = reference.pool.encoder
    columns, scales = list(encoder.columns), list(encoder.scales)
    cell = int(np.argmax(encoder.owners == place))
    if columns[place].is_category:
        columns[place] = _relabelled(columns[place], values)
    elif _is_scalar(columns[place]) and (scale := scales[cell]) is not None:
        origin = float(columns[place].spec.origin)
        usual = reference.shown.values[place] - origin
        scales[cell] = (
            scale.after(factor, 0)
            if factor
            else _rescaled(scale, usual, values - origin, reference)
        )
    encoder = replace(encoder, columns=tuple(columns), scales=tuple(scales))
    families = tuple(
        bad_numbers(encoder) if isinstance(family.features, BadNumbers) else family
        for family in reference.pool.feature_map.families
    )
    return Pool(replace(reference.pool.feature_map, encoder=encoder, families=families))


def _is_scalar(column: Column) -> bool:
    return column.use == "values" and column.spec.kind not in ("category", "vector", "boolean")


def _relabelled(column: Column, labels: np.ndarray) -> Column:
    """New labels take the places of those that are gone, the commonest first."""
    counts = pd.Series(labels).value_counts().drop(RARE_LABEL, errors="ignore")
    new = iter([label for label in counts.index if label not in column.levels])
    levels = [x if x is None or x in counts.index else next(new, x) for x in column.levels]
    return replace(column, levels=tuple(levels))


def _rescaled(scale: Scale, usual: np.ndarray, recent: np.ndarray, reference: Reference) -> Scale:
    """The scale after the linear map that best takes the `usual` numbers to the `recent` ones."""
    usual, recent = usual[np.isfinite(usual)], recent[np.isfinite(recent)]
    if not (len(usual) and len(recent)):
        return scale
    before, after = (np.quantile(x, [0.1, 0.5, 0.9]) for x in (usual, recent))
    factor = np.ptp(after) / np.ptp(before) if np.ptp(before) and np.ptp(after) else 1.0
    # A few periods are narrower than a reference with its seasons, which is no change of scale.
    factor = 1.0 if reference.n_periods and 1 / 3 < factor < 1.2 else factor
    return scale.after(factor, after[1] - factor * before[1])


def _encoded_anew(encoder: Encoder, place: int, rows: HeldRows) -> np.ndarray:
    column = encoder.columns[place]
    if not (column.is_category or _is_scalar(column)):
        return rows.cells
    values, cell = rows.values[place], int(np.argmax(encoder.owners == place))
    read = (
        column.read(pd.Series(values))[:, 0] if column.is_category else values - column.spec.origin
    )
    cells = rows.cells.copy()
    cells[:, cell] = encoder.encode_cell(cell, read)
    return cells


def _rebased(
    old: Baseline,
    reference: Reference,
    pool: Pool,
    rows: Encoded,
    reads: np.ndarray,
    period_rows: float,
    kept: np.ndarray | None = None,
) -> Baseline:
    """The baseline of the `kept` features: from the `rows`, if a feature `reads` the column."""
    kept = np.arange(len(pool)) if kept is None else kept
    mean = pool.sums(rows, np.zeros(len(rows), int), 1)[0] / len(rows)
    new = baseline_of(pool, rows, mean, len(rows) / reference.rows_per_unit).take(kept)
    spread = np.maximum(new.spread, old.spread) if period_rows else new.spread
    shifts = variance_of_mean(len(rows) / period_rows, old.persistence) if period_rows else 0
    error, freedom = new.error + old.between * shifts, np.minimum(old.freedom, new.freedom)
    new = replace(old, mean=new.mean, spread=spread, skews=new.skews, error=error, freedom=freedom)
    fields = {name: np.where(reads[kept], x, vars(old)[name]) for name, x in vars(new).items()}
    return Baseline(**fields)


def _matching(old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each old cell, the row of the new one that has its rank."""
    ranks = np.argsort(np.lexsort((rng.random(len(old)), old)))
    return np.argsort(new)[ranks * len(new) // len(old)]


def _without(whitening: Whitening, is_dropped: np.ndarray) -> Whitening:
    """The particles have no reference for the column's relations, and so no longer see it."""
    directions = whitening.projection.directions * ~is_dropped[:, None]
    return Whitening(replace(whitening.projection, directions=directions))
