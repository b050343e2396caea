"""The kinds of rule. Each says which rows break it; a row with a gap in its columns breaks none."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm.columns import integer_dates
from fourierswarm.rules.expressions import (
    Columns,
    Expression,
    calendar_part,
    evaluate,
    places_in,
)


@dataclass(frozen=True)
class Rule:
    """What holds in every row, and its `text` in words."""

    text: str

    @property
    def places(self) -> list[int]:
        """The columns that it reads."""
        raise NotImplementedError

    def holds(self, table: Columns) -> np.ndarray:
        raise NotImplementedError

    def applies(self, table: Columns) -> np.ndarray:
        return np.all([pd.notna(table.values[place]) for place in self.places], axis=0)

    def broken(self, table: Columns) -> np.ndarray:
        return self.applies(table) & ~self.holds(table)


@dataclass(frozen=True)
class Condition(Rule):
    """An `expression` that is true, such as an order between two columns."""

    expression: Expression

    @property
    def places(self) -> list[int]:
        return places_in(self.expression)

    def holds(self, table: Columns) -> np.ndarray:
        return evaluate(self.expression, table.values)


@dataclass(frozen=True)
class Formula(Rule):
    """The `target` column equals an `expression`, to within a `tolerance` for its rounding.

    One that is not `binding` holds in most rows only, and no row is said to break it.
    """

    target: int
    expression: Expression
    tolerance: float
    binding: bool = True

    @property
    def places(self) -> list[int]:
        return [self.target, *places_in(self.expression)]

    def holds(self, table: Columns) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            errors = table.values[self.target] - evaluate(self.expression, table.values)
        return np.abs(errors) <= self.tolerance

    def applies(self, table: Columns) -> np.ndarray:
        return super().applies(table) & np.isfinite(evaluate(self.expression, table.values))

    def broken(self, table: Columns) -> np.ndarray:
        return super().broken(table) & self.binding


@dataclass(frozen=True)
class CalendarRule(Rule):
    """A `part` of the `date` column decides the `target`: each of the `keys` has its label."""

    target: int
    date: int
    part: str
    keys: list[float]
    labels: list[object]

    @property
    def places(self) -> list[int]:
        return [self.target, self.date]

    def labels_for(self, seconds: np.ndarray) -> np.ndarray:
        """The target's value on these dates; None where the training rows do not say."""
        found = pd.Index(self.keys).get_indexer(calendar_part(self.part, seconds))
        return np.array([*self.labels, None], object)[found]

    def holds(self, table: Columns) -> np.ndarray:
        labels = self.labels_for(table.values[self.date])
        return pd.isna(labels) | (labels == table.values[self.target])


@dataclass(frozen=True)
class Exclusion(Rule):
    """The `pairs` of labels that the `first` and `second` columns never hold. None is a gap."""

    first: int
    second: int
    pairs: list[list[object]]

    @property
    def places(self) -> list[int]:
        return [self.first, self.second]

    def applies(self, table: Columns) -> np.ndarray:
        return np.ones(table.n_rows, bool)

    def holds(self, table: Columns) -> np.ndarray:
        (first, first_levels), (second, second_levels) = (
            factorize(table.values[place]) for place in self.places
        )
        excluded = set(map(tuple, self.pairs))
        allowed = [[(a, b) not in excluded for b in second_levels] for a in first_levels]
        return np.array(allowed, bool, ndmin=2)[first, second]


@dataclass(frozen=True)
class IntegerDate(Rule):
    """The numbers in the `target` column are dates, in a `pattern` such as YYYYMMDD."""

    target: int
    pattern: str

    @property
    def places(self) -> list[int]:
        return [self.target]

    def holds(self, table: Columns) -> np.ndarray:
        return ~np.isnan(with_dates(table, [self]).values[self.target])


_SAVED_TYPES: dict[str, type[Rule]] = {
    "condition": Condition,
    "formula": Formula,
    "calendar": CalendarRule,
    "exclusion": Exclusion,
    "integer date": IntegerDate,
}


def to_saved(rule: Rule) -> dict[str, object]:
    """A rule as JSON."""
    (name,) = (name for name, kind in _SAVED_TYPES.items() if type(rule) is kind)
    return {"type": name, "fields": asdict(rule)}


def from_saved(saved: Mapping[str, Any]) -> Rule:
    return _SAVED_TYPES[saved["type"]](**saved["fields"])


def with_dates(table: Columns, rules: Sequence[Rule]) -> Columns:
    """The table with the columns of its `IntegerDate` rules as dates, as other rules read them."""
    kinds, values = list(table.kinds), list(table.values)
    for rule in rules:
        if isinstance(rule, IntegerDate) and kinds[rule.target] != "date":
            kinds[rule.target] = "date"
            values[rule.target] = integer_dates.to_seconds(values[rule.target], rule.pattern)
    return Columns(table.names, kinds, values)


def broken_rows(rules: Sequence[Rule], table: Columns) -> np.ndarray:
    """Whether each row breaks each rule: shape (rules, rows)."""
    dated = with_dates(table, rules)
    broken = [rule.broken(table if isinstance(rule, IntegerDate) else dated) for rule in rules]
    return np.array(broken, bool).reshape(len(rules), table.n_rows)


def factorize(values: np.ndarray) -> tuple[np.ndarray, list[object]]:
    """Each cell's place among the distinct values, and those values, with None for a gap."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return codes, [None if pd.isna(level) else level for level in levels.tolist()]
