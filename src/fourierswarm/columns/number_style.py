"""How a column's numbers are written: with a unit or separators, or as codes."""

from collections.abc import Hashable, Iterable
from itertools import cycle

import pyarrow as pa

from fourierswarm._notes import listed
from fourierswarm.columns.numbers import UNIT, are_digits, has_leading_zeros, plain_number


class NumberStyle:
    """The evidence on the cells of one column that have been read as numbers."""

    def __init__(self, name: Hashable) -> None:
        self.name = name
        self.only_digits = True
        self.looks_coded = False  # whether some have leading zeros, or more than 64 bits
        self.examples: dict[frozenset[str], str] = {}  # one for each currency or "%"

    def add(self, cells: pa.Array, values: pa.Array, formatted: Iterable[str]) -> None:
        """Take in cells with their values, and those of them that were not plain numbers."""
        for cell in formatted:
            self.examples.setdefault(frozenset(UNIT.findall(cell)), cell)
        if values.null_count:
            cells = cells.filter(values.is_valid())
        self.only_digits = self.only_digits and are_digits(cells)
        if self.only_digits and len(cells):
            self.looks_coded |= has_leading_zeros(cells) or pa.types.is_floating(values.type)

    @property
    def are_codes(self) -> bool:
        """Whether reading the cells as numbers would lose digits."""
        return self.only_digits and self.looks_coded

    def check_units(self) -> None:
        """Raise ``ValueError`` if the numbers are in more than one unit."""
        if len(units := frozenset().union(*self.examples)) > 1:
            raise ValueError(
                f"column {self.name!r} mixes the units {listed(sorted(units))}: "
                "convert them, or give the column to --text"
            )

    def notes(self, cells: list[str], decimal: str) -> list[str]:
        """A note that shows how a cell with a unit or a separator is read, if there is one."""
        for cell in [*cells, *self.examples.values()]:
            if plain_number(cell, decimal) not in (None, cell.removeprefix("+")):
                digits = cycle("123456789")  # made up, since an exact amount can single someone out
                like = "".join(next(digits) if mark.isdigit() else mark for mark in cell)
                read = plain_number(like, decimal)
                return [f"in column {self.name!r}, a cell like {like!r} is read as {read}"]
        return []
