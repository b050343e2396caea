"""A whole table as codes and positions, and back: its columns, its rules, and what they derive."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.generators.tables.encoding.calendars import fitting_dates
from fourierswarm.generators.tables.encoding.cells import CellFormat
from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.encoding.derived import Derivation
from fourierswarm.generators.tables.encoding.lookups import fitting_labels
from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.records import record
from fourierswarm.rules.expressions import RuleTable
from fourierswarm.rules.types import CalendarRule, Lookup, Rule, broken_rows


@record("table column")
@dataclass(frozen=True)
class TableColumn:
    """One column of the training table, or one `component` of a column of vectors."""

    name: Hashable
    format: CellFormat
    codec: ColumnCodec
    component: int | None = None


class CodedRows(NamedTuple):
    """Rows as each column's code and position: two arrays of shape (columns, rows).

    A position is NaN where the code says it all.
    """

    codes: np.ndarray
    positions: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "CodedRows":
        return CodedRows(self.codes[:, rows], self.positions[:, rows])


@record("table codec")
@dataclass(frozen=True)
class TableCodec:
    """What is known of the table before any network is trained.

    Attributes
    ----------
    derivations : list of Derivation
        Each comes after its inputs. Its target's codec is that of its residuals.
    level_names : list
        Those of the columns' index: more than one for a ``MultiIndex``.
    """

    columns: list[TableColumn]
    rules: list[Rule] = field(default_factory=list)
    derivations: list[Derivation] = field(default_factory=list)
    level_names: list[Hashable] = field(default_factory=lambda: [None])

    @property
    def codecs(self) -> list[ColumnCodec]:
        return [column.codec for column in self.columns]

    def derivation(self, place: int) -> Derivation | None:
        return next((each for each in self.derivations if each.target == place), None)

    def grid(self, place: int) -> Quantiser | None:
        """The quantiser of a column's own numbers; None for labels."""
        return (self.derivation(place) or self.columns[place].codec).quantiser

    def encode(self, learned: Sequence[np.ndarray]) -> CodedRows:
        """From each column's values, with residuals in place of those that are derived."""
        pairs = map(ColumnCodec.encode, self.codecs, learned)
        return CodedRows(*map(np.array, zip(*pairs, strict=True)))

    def decode(
        self, rows: CodedRows, rng: np.random.Generator
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each column's labels or positions on its grid; and which rows obey all the rules.

        Dates are moved in `rows` too, to fit their calendar rules.
        """
        cells = [
            codec.decode(rows.codes[at], rows.positions[at], rng)
            for at, codec in enumerate(self.codecs)
        ]
        values = [
            codec.quantiser.to_numbers(own) if codec.quantiser else own
            for codec, own in zip(self.codecs, cells, strict=True)
        ]
        self._keep_lookups(rows, cells, values, rng)
        calendars = [rule for rule in self.rules if isinstance(rule, CalendarRule)]
        for date in sorted({rule.date for rule in calendars if not self.derivation(rule.date)}):
            own = [rule for rule in calendars if rule.date == date]
            self._fit_dates(own, rows, cells, values, rng)
        valid = np.ones(len(cells[0]), bool)
        for each in self.derivations:
            cells[each.target] = each.positions(values, values[each.target])
            numbers = values[each.target] = each.quantiser.to_numbers(cells[each.target])
            valid &= ~(np.isfinite(numbers) & ((numbers < each.low) | (numbers > each.high)))
            for rule in calendars:
                if rule.date == each.target:  # a derived date cannot move
                    self._look_up(rule.target, rule.labels_for(numbers), cells, values)
        kinds = [column.format.kind for column in self.columns]
        table = RuleTable([column.name for column in self.columns], kinds, values)
        return cells, valid & ~broken_rows(self.rules, table).any(axis=0)

    def write(self, cells: Sequence[np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
        """The frame of what `decode` gave."""
        names, series = [], []
        for name, group in groupby(range(len(self.columns)), lambda at: [self.columns[at].name]):
            first, *others = group
            column, grid = self.columns[first], self.grid(first)
            names += name
            if column.component is None:
                filled = column.codec.with_made_up(cells[first], rng)
                series.append(column.format.write(filled, grid))
            else:
                grids = {place: self.grid(place) or Quantiser() for place in (first, *others)}
                components = [own.to_numbers(cells[place]) for place, own in grids.items()]
                series.append(column.format.write_vectors(components))
        index = pd.Index(names, tupleize_cols=len(self.level_names) > 1).set_names(self.level_names)
        return pd.concat(series, axis=1).set_axis(index, axis=1)

    def _fit_dates(
        self,
        rules: list[CalendarRule],
        rows: CodedRows,
        cells: list[np.ndarray],
        values: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        date = rules[0].date
        grid, marginal = self.codecs[date].quantiser, self.codecs[date].marginal
        if grid is None or marginal is None:
            return
        low, high = marginal.quantiles(np.array([0.0, 1.0]))
        span = tuple(grid.to_numbers(np.array([low, high])))
        moved = grid.to_positions(fitting_dates(rules, values, span, rng))
        movable = ~np.isnan(rows.positions[date]) & (low <= moved) & (moved <= high)
        rows.positions[date, movable] = cells[date][movable] = moved[movable]
        values[date] = grid.to_numbers(cells[date])

    def _keep_lookups(
        self,
        rows: CodedRows,
        cells: list[np.ndarray],
        values: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        """Rare labels are drawn to fit, from coarse to fine. The rest follow, the other way."""
        lookups = [rule for rule in self.rules if isinstance(rule, Lookup)]
        lookups.sort(key=lambda rule: (len(rule.keys), len(set(rule.labels))))
        finest = {rule.source: rule for rule in lookups if not self.grid(rule.target)}
        for source, rule in finest.items():
            if (codec := self.codecs[source]).rare:
                rare = rows.codes[source] == len(codec.levels)
                drawn, wanted = values[source][rare], values[rule.target][rare]
                cells[source][rare] = fitting_labels(rule, codec, drawn, wanted, rng)
        for rule in reversed(lookups):
            self._look_up(rule.target, rule.labels_for(values[rule.source]), cells, values)

    def _look_up(
        self, target: int, labels: np.ndarray, cells: list[np.ndarray], values: list[np.ndarray]
    ) -> None:
        """Give a column the `labels` that a rule has for it, but keep its gaps."""
        own, grid = values[target].copy(), self.grid(target)
        known = pd.notna(labels) & pd.notna(own)
        own[known] = labels[known]
        cells[target], values[target] = grid.to_positions(own) if grid else own, own
