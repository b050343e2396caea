"""From a frame to what the networks learn: types, rules, residuals, and what privacy withholds."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.columns import privacy
from fourierswarm.columns.inference import infer_spec
from fourierswarm.generators.tables.encoding.cells import CellFormat
from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.encoding.derived import Derivation, derivations_for
from fourierswarm.generators.tables.encoding.table import Column, Encoded, TableCodec
from fourierswarm.rules.expressions import Columns, calendar_part
from fourierswarm.rules.search import rules_of
from fourierswarm.rules.types import CalendarRule, IntegerDate, Rule, with_dates

MAX_COLUMNS = 1000  # each has a network of its own; a vector counts as its length
POOL = "other"  # the label that `protect` gives to all the rare ones
_FEW_VALUES = 20  # a column with no more distinct numbers may hold classes, so they are levels
_FEWER_VALUES = 10  # the limit instead, in a table of ordinal scales
_FEW_SCALES = 4  # more columns between those two limits make it such a table
_COARSE_ORIGIN = 10**12  # under `protect`, huge integers count from a multiple of this
_NOTED_RULES = 20  # more would bury the other notes


class _Source(NamedTuple):
    """A column of the frame before it has a codec. Each of a vector's components is one."""

    name: Hashable
    format: CellFormat
    component: int | None
    replaced: str | None


def fit_table(
    frame: pd.DataFrame, rules: Sequence[str], find_rules: bool, protect: int
) -> TableCodec:
    """Learn each column's type, the rules among the columns, and the distribution of the rest."""
    sources = [each for _, cells in frame.items() for each in _sources(cells, protect)]
    if len(sources) > MAX_COLUMNS:
        raise ValueError(
            f"a generator takes up to {MAX_COLUMNS:,} columns, and with each vector counted as "
            f"its length the table has {len(sources):,}"
        )
    kinds = [
        None if s.replaced or s.component is not None or s.format.spec.origin else s.format.kind
        for s in sources
    ]
    raw = Columns([source.name for source in sources], kinds, _read(sources, frame))
    pooled = raw._replace(values=_pooled(sources, raw.values, protect))
    found = rules_of(raw, rules, pooled if find_rules else None)
    pooled = with_dates(pooled, found)
    found = [_without_rare_days(rule, pooled, protect) for rule in found]
    for rule in found:
        if isinstance(rule, IntegerDate):
            format_ = replace(sources[rule.target].format, integer_date=rule.pattern)
            sources[rule.target] = sources[rule.target]._replace(format=format_)

    pooled = pooled.take(_readable_rows(sources, frame, pooled.values))
    derivations = derivations_for(found, pooled, [_inliers(own, protect) for own in pooled.values])
    learned = _with_residuals(pooled.values, derivations)
    n_values = [len(np.unique(own[~np.isnan(own)])) for own in learned if own.dtype != object]
    n_scales = sum(_FEWER_VALUES < n <= _FEW_VALUES for n in n_values)
    few = _FEWER_VALUES if n_scales > _FEW_SCALES else _FEW_VALUES
    columns = [
        _column(source, frame[source.name], values, few, protect)
        for source, values in zip(sources, learned, strict=True)
    ]
    if not protect:
        _note_privacy(columns, learned)
    notify(*_rule_notes(found))
    return TableCodec(columns, found, derivations, list(frame.columns.names))


def encode_table(table: TableCodec, frame: pd.DataFrame, protect: int) -> Encoded:
    """The training rows, as `fit_table` saw them."""
    sources = [_Source(c.name, c.format, c.component, c.codec.replaced) for c in table.columns]
    values = _pooled(sources, _read(sources, frame), protect)
    readable = _readable_rows(sources, frame, values)
    learned = _with_residuals([own[readable] for own in values], table.derivations)
    return table.encode([_capped(own, protect) for own in learned])


def _sources(cells: pd.Series, protect: int) -> list[_Source]:
    spec = infer_spec({"the table": cells})
    if protect:
        spec = replace(spec, origin=spec.origin - spec.origin % _COARSE_ORIGIN)
    format_, reason = CellFormat.of(cells, spec), privacy.reason_to_replace(cells, spec)
    if reason:
        text = f"column {cells.name!r} holds {reason}, so made-up values take its place"
        notify(text)
    components = range(spec.width) if format_.kind == "vector" else [None]
    return [_Source(cells.name, format_, component, reason) for component in components]


def _read(sources: Sequence[_Source], frame: pd.DataFrame) -> list[np.ndarray]:
    firsts, values = [source for source in sources if not source.component], []
    for source, (_, cells) in zip(firsts, frame.items(), strict=True):
        own = source.format.read(cells)
        if source.component is None:
            values.append(own)
            continue
        # The first component alone says that a vector is missing; the others get stand-ins.
        missing = np.isnan(own).all(axis=1)
        own[missing, 1:] = np.resize(own[~missing, 1:], own[missing, 1:].shape)
        values += list(own.T)
    return values


def _readable_rows(
    sources: Sequence[_Source], frame: pd.DataFrame, values: Sequence[np.ndarray]
) -> np.ndarray:
    """All but the rows whose integer is no date, in a column where the others are."""
    readable = np.ones(len(frame), bool)
    for source, own in zip(sources, values, strict=True):
        if source.format.integer_date:
            readable &= ~np.isnan(own) | np.asarray(frame[source.name].isna())
    return readable


def _pooled(
    sources: Sequence[_Source], values: Sequence[np.ndarray], protect: int
) -> list[np.ndarray]:
    """The values, without the labels that fewer than `protect` rows share."""
    pooled = list(values)
    for place, (source, own) in enumerate(zip(sources, values, strict=True)):
        if protect and own.dtype != object:
            pooled[place] = privacy.pooled_numbers(own, protect)
        elif protect and not source.replaced:
            is_text = pd.api.types.infer_dtype(own) == "string"
            pooled[place] = privacy.pooled_labels(own, protect, POOL if is_text else None)
    return pooled


def _without_rare_days(rule: Rule, table: Columns, protect: int) -> Rule:
    if not (protect and isinstance(rule, CalendarRule) and rule.part == "date"):
        return rule
    counts = pd.Series(calendar_part(rule.part, table.values[rule.date])).value_counts()
    kept = {k: v for k, v in zip(rule.keys, rule.labels, strict=True) if counts[k] >= protect}
    return replace(rule, keys=list(kept), labels=list(kept.values()))


def _with_residuals(
    values: Sequence[np.ndarray], derivations: list[Derivation]
) -> list[np.ndarray]:
    residuals = {each.target: each.residuals(values) for each in derivations}
    return [residuals.get(place, own) for place, own in enumerate(values)]


def _capped(values: np.ndarray, protect: int) -> np.ndarray:
    """Numbers with their outliers, and under `protect` their tails, brought in."""
    if values.dtype == object:
        return values
    if protect:
        return privacy.top_coded(values, protect)
    return privacy.clipped(values, *privacy.inlier_range(values))


def _inliers(values: np.ndarray, protect: int) -> np.ndarray:
    """The values that a distribution is fitted to. Capped outliers would make a false heap."""
    capped = _capped(values, protect)
    return capped if protect else capped[(capped == values) | pd.isna(values)]


def _column(
    source: _Source, cells: pd.Series, values: np.ndarray, few: int, protect: int
) -> Column:
    name, format_, component, reason = source
    if reason:
        codec = ColumnCodec.of_identifiers(values, reason, _first_id(cells, protect))
    elif format_.holds_labels:
        codec = ColumnCodec.of_labels(values)
        if None in dict(codec.rare):
            text = f"in column {name!r}, the rarest labels are replaced by made-up ones"
            notify(text)
    else:
        codec = ColumnCodec.of_numbers(_inliers(values, protect), few)
    if format_.holds_labels:
        format_ = format_.with_labels(cells, codec.labels, pooled=bool(protect))
    return Column(name, format_, codec, component)


def _first_id(cells: pd.Series, protect: int) -> int | None:
    """Where made-up identifiers start, if they are numbers, so as to meet no real one."""
    present = cells.dropna().astype(object)
    if pd.api.types.infer_dtype(present) not in ("integer", "floating", "decimal"):
        return None
    last = int(present.max())
    return 1 if last >= 2**52 else 10 ** len(str(last)) if protect else last + 1


def _note_privacy(columns: Sequence[Column], learned: Sequence[np.ndarray]) -> None:
    rare, outlying = [], []
    for column, values in zip(columns, learned, strict=True):
        if column.format.holds_labels:
            counts = pd.Series(values, dtype=object).value_counts()
            if not set(column.codec.labels).isdisjoint(counts.index[counts < privacy.SHARED_ROWS]):
                rare.append(repr(column.name))
        elif column.component is None and len(_inliers(values, 0)) < len(values):
            outlying.append(repr(column.name))
    if rare:
        text = (
            f"labels that fewer than {privacy.SHARED_ROWS} rows share can come out of "
            f"{listed(rare, 20)}: protect={privacy.SHARED_ROWS} (--protect) would pool them"
        )
        notify(text)
    if outlying:
        text = f"a few isolated extremes are not learned, in {listed(outlying)}"
        notify(text)


def _rule_notes(rules: Sequence[Rule]) -> list[str]:
    texts = [f"rule: {rule.text}" for rule in rules[:_NOTED_RULES]]
    if len(rules) > _NOTED_RULES:
        texts.append(f"and {len(rules) - _NOTED_RULES:,} more rules: the model's rules_ has all")
    return texts
