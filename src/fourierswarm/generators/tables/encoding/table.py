"""A whole table as codes and positions, and back: its columns, its rules, and what they derive."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._compat import table_column_from_format_1
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.generators.tables.encoding.calendars import fitting_dates
from fourierswarm.generators.tables.encoding.cells import CellFormat
from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.encoding.derived import Derivation
from fourierswarm.generators.tables.encoding.marginal import MarginalCDF
from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.generators.tables.encoding.saved_values import name_from_saved, name_to_saved
from fourierswarm.rules import types as rule_types
from fourierswarm.rules.expressions import Columns
from fourierswarm.rules.types import CalendarRule, Rule, broken_rows


@dataclass(frozen=True)
class Column:
    """One column of the training table, or one `component` of a column of vectors."""

    name: Hashable
    format: CellFormat
    codec: ColumnCodec
    component: int | None = None

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "Column":
        saved = saved if "codec" in saved else table_column_from_format_1(saved)
        format_, codec = dict(saved["format"]), dict(saved["codec"])
        format_["spec"] = ColumnSpec(**format_["spec"])
        codec["quantiser"] = codec["quantiser"] and Quantiser(**codec["quantiser"])
        codec["marginal"] = codec["marginal"] and MarginalCDF(**codec["marginal"])
        name = name_from_saved(saved["name"])
        return cls(name, CellFormat(**format_), ColumnCodec(**codec), saved.get("component"))

    def to_saved(self) -> dict[str, object]:
        return asdict(self) | {"name": name_to_saved(self.name)}


class Encoded(NamedTuple):
    """Rows as each column's code and position: two arrays of shape (columns, rows).

    A position is NaN where the code says it all.
    """

    codes: np.ndarray
    positions: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Encoded":
        return Encoded(self.codes[:, rows], self.positions[:, rows])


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

    columns: list[Column]
    rules: list[Rule] = field(default_factory=list)
    derivations: list[Derivation] = field(default_factory=list)
    level_names: list[Hashable] = field(default_factory=lambda: [None])

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "TableCodec":
        derivations = [
            Derivation(**each | {"quantiser": Quantiser(**each["quantiser"])})
            for each in saved.get("derivations", [])
        ]
        return cls(
            list(map(Column.from_saved, saved["columns"])),
            list(map(rule_types.from_saved, saved.get("rules", []))),
            derivations,
            list(map(name_from_saved, saved.get("level_names", [None]))),
        )

    def to_saved(self) -> dict[str, object]:
        return {
            "columns": [column.to_saved() for column in self.columns],
            "rules": list(map(rule_types.to_saved, self.rules)),
            "derivations": list(map(asdict, self.derivations)),
            "level_names": list(map(name_to_saved, self.level_names)),
        }

    @property
    def codecs(self) -> list[ColumnCodec]:
        return [column.codec for column in self.columns]

    def derivation(self, place: int) -> Derivation | None:
        return next((each for each in self.derivations if each.target == place), None)

    def grid(self, place: int) -> Quantiser | None:
        """The quantiser of a column's own numbers; None for labels."""
        return (self.derivation(place) or self.columns[place].codec).quantiser

    def encode(self, learned: Sequence[np.ndarray]) -> Encoded:
        """From each column's values, with residuals in place of those that are derived."""
        pairs = map(ColumnCodec.encode, self.codecs, learned)
        return Encoded(*map(np.array, zip(*pairs, strict=True)))

    def decode(
        self, rows: Encoded, rng: np.random.Generator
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
                if rule.date == each.target:
                    self._follow_date(rule, cells, values)
        kinds = [column.format.kind for column in self.columns]
        table = Columns([column.name for column in self.columns], kinds, values)
        return cells, valid & ~broken_rows(self.rules, table).any(axis=0)

    def write(self, cells: Sequence[np.ndarray]) -> pd.DataFrame:
        """The frame of what `decode` gave."""
        names, series = [], []
        for name, group in groupby(range(len(self.columns)), lambda at: [self.columns[at].name]):
            first, *others = group
            column, grid = self.columns[first], self.grid(first)
            names += name
            if column.component is None:
                series.append(column.format.write(column.codec.with_made_up(cells[first]), grid))
            else:
                grids = {place: self.grid(place) or Quantiser() for place in (first, *others)}
                components = [own.to_numbers(cells[place]) for place, own in grids.items()]
                series.append(column.format.write_vectors(components))
        index = pd.Index(names, tupleize_cols=len(self.level_names) > 1).set_names(self.level_names)
        return pd.concat(series, axis=1).set_axis(index, axis=1)

    def _fit_dates(
        self,
        rules: list[CalendarRule],
        rows: Encoded,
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

    def _follow_date(
        self, rule: CalendarRule, cells: list[np.ndarray], values: list[np.ndarray]
    ) -> None:
        """A derived date cannot move, so its weekday or month is looked up."""
        labels, own = rule.labels_for(values[rule.date]), values[rule.target].copy()
        known = pd.notna(labels) & pd.notna(own)
        own[known] = labels[known]
        grid = self.grid(rule.target)
        cells[rule.target], values[rule.target] = grid.to_positions(own) if grid else own, own
