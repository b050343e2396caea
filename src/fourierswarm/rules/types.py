"""The kinds of rule. Each says which rows break it; a row with a gap in its columns breaks none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm.columns import integer_dates
from fourierswarm.records import record
from fourierswarm.rules.expressions import (
    Expression,
    RuleTable,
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

    def holds(self, table: RuleTable) -> np.ndarray:
        raise NotImplementedError

    def applies(self, table: RuleTable) -> np.ndarray:
        return np.all([pd.notna(table.values[place]) for place in self.places], axis=0)

    def broken(self, table: RuleTable) -> np.ndarray:
        return self.applies(table) & ~self.holds(table)


@record("condition rule")
@dataclass(frozen=True)
class Condition(Rule):
    """An `expression` that is true, such as an order between two columns."""

    expression: Expression

    @property
    def places(self) -> list[int]:
        return places_in(self.expression)

    def holds(self, table: RuleTable) -> np.ndarray:
        return evaluate(self.expression, table.values)


@record("formula rule")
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

    def holds(self, table: RuleTable) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            errors = table.values[self.target] - evaluate(self.expression, table.values)
        return np.abs(errors) <= self.tolerance

    def applies(self, table: RuleTable) -> np.ndarray:
        return super().applies(table) & np.isfinite(evaluate(self.expression, table.values))

    def broken(self, table: RuleTable) -> np.ndarray:
        return super().broken(table) & self.binding


@record("calendar rule")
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

    def holds(self, table: RuleTable) -> np.ndarray:
        labels = self.labels_for(table.values[self.date])
        return pd.isna(labels) | (labels == table.values[self.target])


@record("lookup rule")
@dataclass(frozen=True)
class Lookup(Rule):
    """The `source` column decides the `target`, as a town does its state: each key has a label."""

    target: int
    source: int
    keys: list[object]
    labels: list[object]

    @property
    def places(self) -> list[int]:
        return [self.target, self.source]

    def labels_for(self, keys: np.ndarray) -> np.ndarray:
        """The target's value for these `keys`; None where the training rows do not say."""
        found = pd.Index(self.keys, object).get_indexer(pd.Index(keys, object))
        return np.array([*self.labels, None], object)[found]

    def holds(self, table: RuleTable) -> np.ndarray:
        labels = self.labels_for(table.values[self.source])
        return pd.isna(labels) | (labels == table.values[self.target])


@record("exclusion rule")
@dataclass(frozen=True)
class Exclusion(Rule):
    """The `pairs` of labels that the `first` and `second` columns never hold. None is a gap."""

    first: int
    second: int
    pairs: list[list[object]]

    @property
    def places(self) -> list[int]:
        return [self.first, self.second]

    def applies(self, table: RuleTable) -> np.ndarray:
        return np.ones(table.n_rows, bool)

    def holds(self, table: RuleTable) -> np.ndarray:
        (first, first_levels), (second, second_levels) = (
            factorize(table.values[place]) for place in self.places
        )
        excluded = set(map(tuple, self.pairs))
        allowed = [[(a, b) not in excluded for b in second_levels] for a in first_levels]
        return np.array(allowed, bool, ndmin=2)[first, second]


@record("integer date rule")
@dataclass(frozen=True)
class IntegerDate(Rule):
    """The numbers in the `target` column are dates, in a `pattern` such as YYYYMMDD."""

    target: int
    pattern: str

    @property
    def places(self) -> list[int]:
        return [self.target]

    def holds(self, table: RuleTable) -> np.ndarray:
        return ~np.isnan(with_dates(table, [self]).values[self.target])


def with_dates(table: RuleTable, rules: Sequence[Rule]) -> RuleTable:
    """The table with the columns of its `IntegerDate` rules as dates, as other rules read them."""
    kinds, values = list(table.kinds), list(table.values)
    for rule in rules:
        if isinstance(rule, IntegerDate) and kinds[rule.target] != "date":
            kinds[rule.target] = "date"
            values[rule.target] = integer_dates.to_seconds(values[rule.target], rule.pattern)
    return RuleTable(table.names, kinds, values)


def broken_rows(rules: Sequence[Rule], table: RuleTable) -> np.ndarray:
    """Whether each row breaks each rule: shape (rules, rows)."""
    dated = with_dates(table, rules)
    broken = [rule.broken(table if isinstance(rule, IntegerDate) else dated) for rule in rules]
    return np.array(broken, bool).reshape(len(rules), table.n_rows)


def factorize(values: np.ndarray) -> tuple[np.ndarray, list[object]]:
    """Each cell's place among the distinct values, and those values, with None for a gap."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return codes, [None if pd.isna(level) else level for level in levels.tolist()]
