"""What a column of text spells: numbers, dates, durations, booleans or labels.

The evidence is gathered a chunk at a time, so one decimal mark and one date order are settled for
a whole file, however large.
"""

import re
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import Note, listed
from fourierswarm.columns import dates
from fourierswarm.columns.cells import MISSING_MARKERS, boolean_format, is_missing
from fourierswarm.columns.numbers import UNIT, are_digits, parse_numbers, plain_number
from fourierswarm.columns.roles import is_id_name
from fourierswarm.columns.spec import ColumnSpec

LABELS = ColumnSpec("category")
FEW_NUMBERS = 20  # so few distinct numbers may be labels, as in 1, 2, "3 or more"

_MAX_WORDS = 300  # distinct cells kept as examples
_DATE_SHARE = 0.8  # of the examples, for a column to be tried as dates
_STRAY_SHARE = 0.3  # words among many distinct numbers are faults up to this share
_STRAY_SHARE_AMONG_FEW = 0.03
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w ./#-]+")  # as in "PC 17599"
_MIN_CODES = 3  # distinct ones; fewer could be typing errors
_COUNTRY = re.compile("[A-Z]{2}")
_MIN_COUNTRIES = 5  # among so many two-letter codes, NA is Namibia


class Cell(NamedTuple):
    """A cell's text, and its line in a file or its row in a table."""

    place: int
    text: str


class Candidate:
    """One way to read a column, with the cells that it has failed on."""

    def __init__(self, spec: ColumnSpec) -> None:
        self.spec = spec
        self.strays: Counter[str] = Counter()  # at most `_MAX_WORDS` from each chunk
        self.n_strays = 0
        self.first_stray: Cell | None = None


class TextColumn:
    """The evidence on one column of text. `add` each chunk, then ask for its `spec`."""

    def __init__(self, name: Hashable, decimal: str | None = None, dayfirst: bool | None = None):
        self.name, self.decimal, self.dayfirst = name, decimal, dayfirst
        self.words: dict[str, None] = {}  # the first distinct values
        self.markers: dict[str, None] = {}  # the spellings of "missing" that were seen
        self.n_cells = 0
        self.candidates: list[Candidate] | None = None  # the best so far; tied, if there are two
        self.ambiguous: Cell | None = None  # the first cell that two candidates read differently
        self.formatted: dict[frozenset[str], str] = {}  # an example for each currency or "%"
        self.only_digits = True  # whether all the numbers are
        self.looks_coded = False  # whether some have leading zeros, or more than 64 bits

    def add(self, cells: pa.Array, places: np.ndarray) -> None:
        """Take in more trimmed cells, which stand on these lines or rows."""
        is_marker = compute.is_in(cells, pa.array(MISSING_MARKERS, cells.type))
        if compute.any(is_marker).as_py():
            self._add_markers(cells.filter(is_marker).unique().to_pylist())
            cells = compute.if_else(is_marker, None, cells)
        self.n_cells += len(cells) - cells.null_count
        for some in (cells[: 4 * _MAX_WORDS], cells):  # few cells are enough where they vary
            if len(self.words) < _MAX_WORDS:
                self.words |= dict.fromkeys(some.unique().drop_null()[:_MAX_WORDS].to_pylist())
        if self.candidates is None and self.values:
            self.candidates = list(map(Candidate, self._likely_specs()))
        if self.candidates:
            self._try_candidates(self.candidates, cells, places)

    @property
    def values(self) -> list[str]:
        """The examples that do not stand for a missing value."""
        return [word for word in self.words if not is_missing(word)]

    @property
    def needed_decimal(self) -> str | None:
        """The decimal mark without which the column would not be numbers, if there is one."""
        (best, *others) = self.candidates or [Candidate(LABELS)]
        is_settled = best.spec.kind == "number" and not (others or best.n_strays)
        return best.spec.format if is_settled else None

    def spec(self, notes: list[Note], likely_decimal: str | None = ".") -> ColumnSpec:
        """The narrowest kind that holds every cell. `likely_decimal` settles 1,234.

        Raises
        ------
        UnreadableCell
            For a stray word among numbers, or a number that nothing settles.
        """
        if len(self.words) < _MAX_WORDS and (words := boolean_format(self.values)):
            return ColumnSpec("boolean", words)
        if not self.candidates:
            return LABELS
        if self.candidates[0].spec.kind == "number":
            return self._number_spec(self.candidates, likely_decimal, notes)
        if not (self.ambiguous or self.candidates[0].n_strays):
            return self.candidates[0].spec
        why = "could be day first or month first: --dayfirst or --monthfirst settles it"
        why = "are not all in one format" if self.candidates[0].n_strays else why
        text = f"column {self.name!r} stays text: its dates, such as {self.values[0]!r}, {why}"
        notes.append(Note("dates-as-text", text, self.name))
        return LABELS

    def missing_markers(self, spec: ColumnSpec) -> list[str]:
        """The spellings of "missing" that the column has, if it is read under `spec`."""
        if spec != LABELS:
            return list(self.markers | dict.fromkeys(filter(is_missing, self.words)))
        are_countries = len(self.words) >= _MIN_COUNTRIES and all(
            map(_COUNTRY.fullmatch, self.words)
        )
        markers = [marker for marker in self.markers if marker in MISSING_MARKERS]
        return [marker for marker in markers if not (marker == "NA" and are_countries)]

    def _add_markers(self, markers: list[str]) -> None:
        self.markers |= dict.fromkeys(filter(None, markers))

    def _likely_specs(self) -> list[ColumnSpec]:
        values = self.values
        if all(map(dates.DURATION.fullmatch, values)):
            return [ColumnSpec("duration", "days")]
        as_dates = list(filter(dates.DATE.fullmatch, values))
        if len(as_dates) >= _DATE_SHARE * len(values):
            formats = dates.date_formats(as_dates[0], self.dayfirst) or [dates.ISO]
            return [ColumnSpec("date", format) for format in formats]
        marks = self.decimal or ".,"
        n_read = {mark: sum(bool(plain_number(word, mark)) for word in values) for mark in marks}
        return [
            ColumnSpec("number", mark) for mark in marks if 0 < n_read[mark] == max(n_read.values())
        ]

    def _try_candidates(
        self, candidates: list[Candidate], cells: pa.Array, places: np.ndarray
    ) -> None:
        readings = [self._read(candidate, cells, places) for candidate in candidates]
        if len(readings) == 2 and self.ambiguous is None:
            first, second = (np.asarray(reading) for reading in readings)
            is_read = np.asarray(readings[0].is_valid()) & np.asarray(readings[1].is_valid())
            self.ambiguous = _first(is_read & (first != second), cells, places)
        fewest = min(candidate.n_strays for candidate in candidates)
        self.candidates = [candidate for candidate in candidates if candidate.n_strays == fewest]
        if len(self.candidates) == 1:
            self.ambiguous = None

    def _read(self, candidate: Candidate, cells: pa.Array, places: np.ndarray) -> pa.Array:
        if candidate.spec.kind == "number":
            values, formatted = parse_numbers(cells, candidate.spec.format or ".")
            self._add_numbers(
                cells.filter(values.is_valid()) if values.null_count else cells, values
            )
            for word in formatted:
                self.formatted.setdefault(frozenset(UNIT.findall(word)), word)
        else:
            values = candidate.spec.parse(cells)
        if values.null_count > cells.null_count:
            is_unread = compute.and_(values.is_null(), cells.is_valid())
            unread = cells.filter(is_unread).unique().to_pylist()
            self._add_markers(markers := list(filter(is_missing, unread)))
            is_stray = compute.and_not(
                is_unread, compute.is_in(cells, pa.array(markers, cells.type))
            )
            strays = cells.filter(is_stray)
            candidate.n_strays += len(strays)
            candidate.strays.update(strays[:_MAX_WORDS].to_pylist())
            candidate.first_stray = candidate.first_stray or _first(is_stray, cells, places)
        return values

    def _add_numbers(self, cells: pa.Array, values: pa.Array) -> None:
        self.only_digits = self.only_digits and are_digits(cells)
        if self.only_digits and len(cells):
            zeros = cells.filter(compute.starts_with(cells, "0"))
            is_padded = (compute.max(compute.binary_length(zeros)).as_py() or 0) > 1
            self.looks_coded |= is_padded or pa.types.is_floating(values.type)

    def _number_spec(
        self, candidates: list[Candidate], likely_decimal: str | None, notes: list[Note]
    ) -> ColumnSpec:
        best = candidates[0]
        if best.first_stray and self._are_faults(best):
            raise UnreadableCell(f"column {self.name!r} holds numbers", best.first_stray, "stray")
        if best.first_stray:
            text = (
                f"column {self.name!r} mixes numbers and words, such as {best.first_stray.text!r}"
            )
            notes.append(Note("mixed", f"{text}, so it holds labels", self.name))
        if best.first_stray or (self.only_digits and self.looks_coded):
            return LABELS
        if self.ambiguous and likely_decimal is None:
            raise UnreadableCell(f"column {self.name!r} holds numbers", self.ambiguous, "ambiguous")
        decimal = (likely_decimal if self.ambiguous else best.spec.format) or "."
        if len(units := frozenset().union(*self.formatted)) > 1:
            raise ValueError(
                f"column {self.name!r} mixes the units {listed(sorted(units))}: "
                "convert them, or give the column to --text"
            )
        for word in [*self.values, *self.formatted.values()]:
            if (plain := plain_number(word, decimal)) not in (None, word.removeprefix("+")):
                text = f"in column {self.name!r}, {word!r} is read as {plain}"
                notes.append(Note("formatted", text, self.name))
                break
        return ColumnSpec("number", decimal)

    def _are_faults(self, candidate: Candidate) -> bool:
        """Whether the words among numbers are faults, and not labels or codes like the numbers."""
        numbers = [word for word in self.values if word not in candidate.strays]
        if self.only_digits:
            n_codes = sum(bool(_CODE.fullmatch(word)) for word in candidate.strays)
            mostly_distinct = len(self.words) >= min(self.n_cells / 2, _MAX_WORDS) > FEW_NUMBERS
            enough = 1 if mostly_distinct else _MIN_CODES
            if self.looks_coded or is_id_name(self.name) or n_codes >= enough:
                return False
        share = _STRAY_SHARE if len(numbers) > FEW_NUMBERS else _STRAY_SHARE_AMONG_FEW
        is_lone = candidate.n_strays == 1 and self.n_cells > 3
        return is_lone or candidate.n_strays < share * self.n_cells


class UnreadableCell(ValueError):
    """A cell that keeps a column from being numbers. The caller words its place and the cure."""

    def __init__(self, message: str, cell: Cell, fault: str) -> None:
        super().__init__(message)
        self.cell, self.fault = cell, fault


def _first(is_found: pa.Array | np.ndarray, cells: pa.Array, places: np.ndarray) -> Cell | None:
    (rows,) = np.nonzero(np.asarray(is_found))
    return Cell(int(places[rows[0]]), cells[rows[0]].as_py()) if len(rows) else None
