"""What ``sample(given=...)`` asks of a column: labels, a number, or a range."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.columns.labels import as_labels, level_codes
from fourierswarm.columns.names import find_column
from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.generators.tables.encoding.table import TableCodec, TableColumn

_COLLECTIONS = (list, set, frozenset, np.ndarray)


class GivenValues(NamedTuple):
    """The column at `place` must hold one of the `cells`, or lie within the `span`.

    Attributes
    ----------
    cells : list
        Labels, or positions on the column's grid. None is a gap.
    codes : array of bool, or None
        Which of its codes can give those; None if the column is not drawn but derived.
    """

    place: int
    cells: list[object]
    span: tuple[float, float] | None
    codes: np.ndarray | None

    def holds(self, decoded: np.ndarray) -> np.ndarray:
        is_listed = pd.Series(decoded).isin([cell for cell in self.cells if cell is not None])
        holds = is_listed.to_numpy() | (pd.isna(decoded) & (None in self.cells))
        if self.span:
            holds |= (self.span[0] <= decoded) & (decoded <= self.span[1])
        return holds


def parse_given(table: TableCodec, name: Hashable, wanted: object) -> GivenValues:
    """A value, a list of them, or for numbers and times ``(low, high)`` or ``"low..high"``."""
    names = [column.name for column in table.columns]
    place = names.index(find_column(name, list(dict.fromkeys(names))))
    column, grid = table.columns[place], table.grid(place)
    try:
        if column.component is not None or (column.codec.replaced and wanted is not None):
            raise ValueError("its values are vectors, or made up")
        if grid is None:
            return _of_labels(column, place, wanted)
        return _of_numbers(table, place, grid, wanted)
    except ValueError as error:
        raise ValueError(f"column {column.name!r} cannot be given as {wanted!r}: {error}") from None


def _of_labels(column: TableColumn, place: int, wanted: object) -> GivenValues:
    levels = column.codec.levels
    known = [*levels, *(label for label, _ in column.codec.rare if label is not None)]
    written = column.format.write(pd.Series(known, dtype=object).to_numpy(), None)
    labels = [None if pd.isna(label) else label for label in as_labels(written)]
    choices = list(wanted) if isinstance(wanted, (*_COLLECTIONS, tuple)) else [wanted]
    found = level_codes(pd.Series(choices, dtype=object), labels)
    if not len(found) or (found < 0).any():
        raise ValueError(f"it can be {listed(list(map(repr, labels)), 10)}")
    codes = found.clip(max=len(levels))  # the rare labels share the last code
    allowed = np.isin(np.arange(column.codec.n_codes), codes)
    return GivenValues(place, [known[at] for at in found], None, allowed)


def _of_numbers(table: TableCodec, place: int, grid: Quantiser, wanted: object) -> GivenValues:
    column, derivation = table.columns[place], table.derivation(place)
    levels, marginal = column.codec.levels, column.codec.marginal
    if isinstance(wanted, str) and ".." in wanted:
        wanted = tuple(end.strip() or None for end in wanted.split("..", 1))
    if isinstance(wanted, tuple):
        cells, span = [], _span(column, grid, wanted)
    else:
        choices = list(wanted) if isinstance(wanted, _COLLECTIONS) else [wanted]
        cells, span = [_position(column, grid, choice) for choice in choices], None
    if derivation:
        ends = grid.to_positions(np.array([derivation.low, derivation.high]))
    else:
        ends = marginal.quantiles(np.array([0.0, 1.0])) if marginal else np.empty(0)
    others = [cell for cell in cells if cell is not None and (derivation or cell not in levels)]
    low, high = span or (min(others, default=np.inf), max(others, default=-np.inf))
    reaches_rest = bool(len(ends)) and low <= ends[1] and ends[0] <= high
    if len(others) == 1 and not span:
        span = low, high
    given = GivenValues(place, list(cells), span, None)
    allowed = given.holds(np.array(levels, float))
    if not (reaches_rest or (allowed.any() and (not derivation or None in cells))):
        raise ValueError(_what_it_holds(column, grid, [] if derivation else levels, ends))
    if derivation:
        return given
    return given._replace(codes=np.append(allowed, reaches_rest) if marginal else allowed)


def _number(column: TableColumn, value: object) -> float:
    (number,) = column.format.read(pd.Series([value], name=column.name))
    if np.isnan(number) and not pd.isna(value) and column.format.integer_date:
        raise ValueError(f"it holds dates, written as {column.format.integer_date}")
    return number


def _position(column: TableColumn, grid: Quantiser, value: object) -> float | None:
    number = np.array(_number(column, value))
    if np.isnan(number):
        return None
    position = grid.to_positions(number)
    if not np.isclose(grid.to_numbers(position), number, rtol=1e-12, atol=0):
        raise ValueError("its values are not so finely spaced: give a range")
    return float(position)


def _span(column: TableColumn, grid: Quantiser, ends: tuple[object, ...]) -> tuple[float, float]:
    if len(ends) != 2:
        raise ValueError("a range is (low, high), with None for an open end; give values in a list")
    numbers = np.array([_number(column, end) for end in ends])
    numbers = np.where(np.isnan(numbers), [-np.inf, np.inf], numbers)
    low, high = grid.to_positions(numbers)
    if grid.step:  # the nearest position may lie outside
        low += grid.to_numbers(low) < numbers[0]
        high -= grid.to_numbers(high) > numbers[1]
    if low > high:
        raise ValueError("none of its values lies from the first end up to the second")
    return float(low), float(high)


def _what_it_holds(
    column: TableColumn, grid: Quantiser, levels: list[object], ends: np.ndarray
) -> str:
    def spelled(positions: object) -> list[str]:
        return list(map(str, column.format.write(np.array(positions, float), grid)))

    ranges = [" to ".join(spelled(ends))] if len(ends) else []
    return f"it can be {listed(ranges + spelled(levels), 10)}"
