"""From a frame to what the networks learn: types, rules, residuals, and what privacy withholds."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.columns.labels import as_labels
from fourierswarm.data.dependence.view import View
from fourierswarm.data.identifiers import identifying_content
from fourierswarm.generators.tables.encoding.cells import CellFormat
from fourierswarm.generators.tables.encoding.codec import MADE_UP, ColumnCodec
from fourierswarm.generators.tables.encoding.derived import Derivation, derivations_for
from fourierswarm.generators.tables.encoding.made_up import LabelShape, find_shapes
from fourierswarm.generators.tables.encoding.protection import Protection
from fourierswarm.generators.tables.encoding.table import CodedRows, TableCodec, TableColumn
from fourierswarm.rules.expressions import RuleTable, calendar_part
from fourierswarm.rules.search import rules_of
from fourierswarm.rules.types import CalendarRule, Exclusion, IntegerDate, Lookup, Rule, with_dates

MAX_COLUMNS = 1000  # each has a network of its own; a vector counts as its length


class _Source(NamedTuple):
    """A column of the frame before it has a codec. Each of a vector's components is one."""

    name: Hashable
    format: CellFormat
    component: int | None
    replaced: str | None


def fit_table(
    view: View, rules: Sequence[str], find_rules: bool, protection: Protection
) -> TableCodec:
    """Learn each column's type, the rules among the columns, and the distribution of the rest."""
    (frame,) = view.frames
    sources = [each for name in frame for each in _sources(view, name, protection)]
    if len(sources) > MAX_COLUMNS:
        raise ValueError(
            f"a generator takes up to {MAX_COLUMNS:,} columns, and with each vector counted as "
            f"its length the table has {len(sources):,}"
        )
    kinds = [
        None if s.replaced or s.component is not None or s.format.spec.origin else s.format.kind
        for s in sources
    ]
    raw = RuleTable([source.name for source in sources], kinds, _read(sources, frame))
    table = raw._replace(values=_with_pooled_labels(sources, frame, raw.values, protection))
    _note_pooled(raw, table, protection.fewest)
    found = rules_of(raw, rules, table if find_rules else None)
    table = with_dates(table, found)
    found = [own for rule in found if (own := _without_rare_values(rule, table, protection))]
    for rule in found:
        if isinstance(rule, IntegerDate):
            format_ = replace(sources[rule.target].format, integer_date=rule.pattern)
            sources[rule.target] = sources[rule.target]._replace(format=format_)

    readable = _readable_rows(sources, frame, table.values)
    table, protection = table.take(readable), protection.take(readable)
    ruled = {place for rule in found for place in rule.places}
    kept = {place: _protected(table.values[place], protection) for place in ruled}
    derivations = derivations_for(found, table, kept)
    learned = _learned(table.values, derivations, protection)
    # Up to 20 distinct numbers may be classes, and so are levels; but not in a table of scales.
    n_values = [len(np.unique(own[~np.isnan(own)])) for own in learned if own.dtype != object]
    few = 10 if sum(10 < n <= 20 for n in n_values) > 4 else 20
    columns = [
        _column(source, frame[source.name], values, few, bool(protection.fewest))
        for source, values in zip(sources, learned, strict=True)
    ]
    notify(*_rule_notes(found))
    return TableCodec(columns, found, derivations, list(frame.columns.names))


def encode_table(
    table: TableCodec, frame: pd.DataFrame, protection: Protection
) -> tuple[CodedRows, np.ndarray]:
    """The training rows as `fit_table` saw them, and their numbers in the `frame`."""
    sources = [_Source(c.name, c.format, c.component, c.codec.replaced) for c in table.columns]
    values = _with_pooled_labels(sources, frame, _read(sources, frame), protection)
    rows = _readable_rows(sources, frame, values)
    learned = _learned([own[rows] for own in values], table.derivations, protection.take(rows))
    return table.encode(learned), rows


def _sources(view: View, name: Hashable, protection: Protection) -> list[_Source]:
    cells, spec = view.frames[0][name], view.spec(name)
    if protection.fewest:  # huge integers count from a round number, and not from the least
        spec = replace(spec, origin=spec.origin - spec.origin % 10**12)
    format_ = CellFormat.of(cells, spec)
    reason = identifying_content(view, name, protection.people)
    if format_.holds_labels and cells.count() and not reason:
        has_common = protection.is_shared(format_.read(cells))[cells.notna()].any()
        reason = None if has_common else "only rare labels"
    if reason:
        notify(f"column {name!r} holds {reason}, so made-up values take its place")
    components = range(spec.width) if format_.kind == "vector" else [None]
    return [_Source(name, format_, component, reason) for component in components]


def _read(sources: Sequence[_Source], frame: pd.DataFrame) -> list[np.ndarray]:
    firsts, values = [source for source in sources if not source.component], []
    for source, (_, cells) in zip(firsts, frame.items(), strict=True):
        if source.replaced:  # only its gaps are learned
            values.append(np.where(cells.isna(), np.array(None), MADE_UP))
        elif source.component is None:
            values.append(source.format.read(cells))
        else:  # the first component alone says that a vector is missing; the others get stand-ins
            own = source.format.read(cells)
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
    return np.flatnonzero(readable)


def _with_pooled_labels(
    sources: Sequence[_Source],
    frame: pd.DataFrame,
    values: Sequence[np.ndarray],
    protection: Protection,
) -> list[np.ndarray]:
    return [
        protection.labels(own, _is_text(frame[source.name]))
        if own.dtype == object and not source.replaced
        else own
        for source, own in zip(sources, values, strict=True)
    ]


def _is_text(cells: pd.Series) -> bool:
    return pd.api.types.infer_dtype(cells.dropna().astype(object)) == "string"


def _protected(values: np.ndarray, protection: Protection) -> np.ndarray:
    return values if values.dtype == object else protection.numbers(values)


def _learned(
    values: Sequence[np.ndarray], derivations: list[Derivation], protection: Protection
) -> list[np.ndarray]:
    """Each column, or its residuals. Numbers are protected last, as that would break formulas."""
    residuals = {each.target: each.residuals(values) for each in derivations}
    return [_protected(residuals.get(place, own), protection) for place, own in enumerate(values)]


def _without_rare_values(rule: Rule, table: RuleTable, protection: Protection) -> Rule | None:
    """The rule without the numbers and days that are withheld, if anything is left."""

    def shared(values: np.ndarray) -> set[object]:
        return {None, *values[protection.is_shared(values)].tolist()}

    if isinstance(rule, Exclusion):
        firsts, seconds = (shared(table.values[place]) for place in rule.places)
        pairs = [[a, b] for a, b in rule.pairs if a in firsts and b in seconds]
        return replace(rule, pairs=pairs) if pairs else None
    if isinstance(rule, CalendarRule | Lookup):
        keys, labels = set[object](rule.keys), shared(table.values[rule.target])
        if isinstance(rule, CalendarRule) and rule.part == "date":
            keys &= set(protection.numbers(calendar_part(rule.part, table.values[rule.date])))
        entries = zip(rule.keys, rule.labels, strict=True)
        kept = {key: label for key, label in entries if key in keys and label in labels}
        changes: dict[str, Any] = {"keys": list(kept), "labels": list(kept.values())}
        return replace(rule, **changes) if kept else None
    return rule


def _column(
    source: _Source, cells: pd.Series, values: np.ndarray, few: int, is_protected: bool
) -> TableColumn:
    name, format_, component, reason = source
    if values.dtype != object:
        return TableColumn(name, format_, ColumnCodec.of_numbers(values, few), component)
    codec = replace(ColumnCodec.of_labels(values), replaced=reason)
    if None in dict(codec.rare):
        shapes = [] if reason == "free text" else _shapes(cells, codec.labels)
        codec = replace(codec, first_id=_first_id(cells), shapes=shapes)
    if format_.holds_labels:
        format_ = format_.with_labels(cells, codec.labels, is_protected)
    return TableColumn(name, format_, codec, component)


def _shapes(cells: pd.Series, kept: Sequence[object]) -> list[LabelShape]:
    """Those of the labels that are to be made up."""
    if not _is_text(cells):
        return []
    labels = pd.Index(as_labels(cells.dropna().astype(object)).unique())
    return find_shapes(labels[~labels.isin(kept)].tolist())


def _first_id(cells: pd.Series) -> int | None:
    """Where made-up identifiers start, if they are numbers: a round one above the real ones."""
    present = cells.dropna().astype(object)
    if pd.api.types.infer_dtype(present) not in ("integer", "floating", "decimal"):
        return None
    last = int(present.max())
    unit = 10 ** (len(str(last)) - 1)
    return 1 if last >= 2**52 else (last // unit + 1) * unit


def _note_pooled(raw: RuleTable, pooled: RuleTable, fewest: int) -> None:
    columns = zip(raw.names, raw.values, pooled.values, strict=True)
    if names := [repr(name) for name, before, after in columns if before is not after]:
        notify(f"labels that under {fewest} people share are withheld, in {listed(names, 20)}")


def _rule_notes(rules: Sequence[Rule]) -> list[str]:
    texts = [f"rule: {rule.text}" for rule in rules[:20]]  # more would bury the other notes
    if len(rules) > len(texts):
        texts.append(f"and {len(rules) - len(texts):,} more rules: the model's rules_ has all")
    return texts
