"""Expressions over a table's columns, held as trees that JSON can save. No text is ever run."""

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# ["column", place], ["constant", value], or an operation's name followed by its operands.
Expression = list[Any]

DAY = 86_400
SECONDS_IN = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": DAY,
    "weeks": 7 * DAY,
    "years": 365.25 * DAY,
}
_CALENDAR_PARTS: dict[str, Callable[[pd.DatetimeIndex], pd.Index]] = {
    "year": lambda dates: dates.year,
    "quarter": lambda dates: dates.quarter,
    "month": lambda dates: dates.month,
    "weekday": lambda dates: dates.day_of_week,
    "day": lambda dates: dates.day,
    "week": lambda dates: dates.isocalendar().week,
    "hour": lambda dates: dates.hour,
    "month_and_day": lambda dates: 100 * dates.month + dates.day,  # the same in a leap year
    "day_of_year": lambda dates: dates.day_of_year,
    "date": lambda dates: dates.asi8 // DAY,
}
CALENDAR_PARTS = tuple(_CALENDAR_PARTS)


class RuleTable(NamedTuple):
    """A table as rules see it.

    The `kinds` are `ColumnSpec`'s, with None for a column that takes no part. Labels are objects,
    with None for gaps. All else is float64, with NaN for gaps, and times in seconds.
    """

    names: Sequence[Hashable]
    kinds: Sequence[str | None]
    values: Sequence[np.ndarray]

    @property
    def n_rows(self) -> int:
        return len(self.values[0])

    def of_kind(self, *kinds: str) -> list[int]:
        return [place for place, kind in enumerate(self.kinds) if kind in kinds]

    def take(self, rows: np.ndarray | slice) -> "RuleTable":
        return self._replace(values=[column[rows] for column in self.values])


def calendar_part(part: str, seconds: np.ndarray) -> np.ndarray:
    """One of `CALENDAR_PARTS` of each date. Monday is weekday 0, and "date" numbers the days."""
    dates = pd.DatetimeIndex(np.floor(np.nan_to_num(seconds)).astype("M8[s]"))
    return np.where(np.isnan(seconds), np.nan, np.asarray(_CALENDAR_PARTS[part](dates), float))


def _equal(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if object in (left.dtype, right.dtype):
        return left == right
    rounding = 1e-14  # relative; what float64 arithmetic on a few cells can lose
    return np.isclose(left, right, rtol=rounding, atol=0)


def _in_unit(unit: float, seconds: np.ndarray) -> np.ndarray:
    return seconds / unit


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    **{name: partial(_in_unit, unit) for name, unit in SECONDS_IN.items()},
    **{part: partial(calendar_part, part) for part in CALENDAR_PARTS if part != "date"},
}
_OPERATIONS: dict[str, Callable[..., np.ndarray]] = FUNCTIONS | {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "=": _equal,
    "!=": lambda left, right: ~_equal(left, right),
    "<=": lambda left, right: (left < right) | _equal(left, right),
    "<": lambda left, right: (left < right) & ~_equal(left, right),
    "in": lambda left, *choices: np.any([_equal(left, choice) for choice in choices], axis=0),
    "and": lambda *parts: np.all(parts, axis=0),
    "or": lambda *parts: np.any(parts, axis=0),
    "not": operator.invert,
}


def column(place: int) -> Expression:
    return ["column", int(place)]


def constant(value: object) -> Expression:
    return ["constant", value]


def evaluate(expression: Expression, values: Sequence[np.ndarray]) -> np.ndarray:
    """The expression's value in each row."""
    name, *operands = expression
    if name == "column":
        return values[operands[0]]
    if name == "constant":
        dtype = float if isinstance(operands[0], int | float) else object
        return np.full(len(values[0]), operands[0], dtype)
    with np.errstate(all="ignore"):
        return _OPERATIONS[name](*(evaluate(operand, values) for operand in operands))


def places_in(expression: Expression) -> list[int]:
    """The columns that an expression reads, as often as it reads them."""
    name, *operands = expression
    if name in ("column", "constant"):
        return operands if name == "column" else []
    return [place for operand in operands for place in places_in(operand)]


def solved_for(place: int, left: Expression, right: Expression) -> Expression | None:
    """What a column equals, given that `left`, which reads it once, equals `right`."""
    if left == column(place):
        return right
    if left[0] not in ("+", "-", "*", "/"):
        return None
    name, first, second = left
    inverse = {"+": "-", "-": "+", "*": "/", "/": "*"}[name]
    if place in places_in(first):
        return solved_for(place, first, [inverse, right, second])
    return solved_for(
        place, second, [inverse, right, first] if name in "+*" else [name, first, right]
    )


def spelled(expression: Expression, names: Sequence[Hashable]) -> str:
    """Arithmetic as text. Sums and products must nest to the left, as the search builds them."""
    name, *operands = expression
    if name == "column":
        return str(names[operands[0]])
    if name == "constant":
        return f"{operands[0]:.10g}"
    parts = [spelled(operand, names) for operand in operands]
    if name in ("*", "/") and operands[0][0] in ("+", "-"):
        parts[0] = f"({parts[0]})"
    return f"{name}({parts[0]})" if name in FUNCTIONS else f" {name} ".join(parts)
