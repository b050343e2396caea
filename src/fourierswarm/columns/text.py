"""What a column of text spells: numbers, dates, durations, booleans or labels.

The evidence is gathered a chunk at a time, so one decimal mark and one date order are settled for
a whole file, however large.
"""

import re
from collections.abc import Hashable

import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import notify, shortened
from fourierswarm.columns import dates
from fourierswarm.columns.cells import MISSING_MARKERS, boolean_format, is_missing, without_markers
from fourierswarm.columns.number_style import NumberStyle
from fourierswarm.columns.numbers import parse_numbers, plain_number
from fourierswarm.columns.roles import is_id_name
from fourierswarm.columns.spec import ColumnSpec

LABELS = ColumnSpec("category")
FEW_NUMBERS = 20  # so few distinct numbers may be labels, as in 1, 2, "3 or more"

_MAX_WORDS = 300  # distinct cells kept as examples
_FIRST_CELLS = 4 * _MAX_WORDS  # those of a chunk that show whether its cells repeat
_PROBE_WORDS = 40  # the examples that suggest how to read the column
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w ./#-]+")  # as in "PC 17599"
_REGION = re.compile("[A-Z]{2}|EMEA|APAC|APJ|LATAM")  # among these, NA is Namibia or North America


class Candidate:
    """One way to read a column, with the cells that it has failed on."""

    def __init__(self, spec: ColumnSpec) -> None:
        self.spec = spec
        self.values: pa.Array | None = None
        self.strays: set[str] = set()  # at most `_MAX_WORDS` from each chunk
        self.n_strays = 0
        self.first_stray: str | None = None


class TextColumn:
    """The evidence on one column of text. `add` each chunk, then ask for its `spec`."""

    def __init__(self, name: Hashable, decimal: str | None = None, dayfirst: bool | None = None):
        self.name, self.decimal, self.dayfirst = name, decimal, dayfirst
        self.values: dict[str, None] = {}  # the first distinct cells that are not missing
        self.markers: dict[str, None] = {}  # the spellings of "missing" that were seen
        self.n_cells = 0
        self.candidates: list[Candidate] | None = None  # the best so far; tied, if there are two
        self.ambiguous: str | None = None  # the first cell that two candidates read differently
        self.numbers = NumberStyle(name)

    def add(self, cells: pa.Array) -> None:
        """Take in more trimmed cells."""
        first_words = cells[:_FIRST_CELLS].unique()
        is_varied = len(first_words) > _MAX_WORDS
        # Where cells repeat, it is enough to read each distinct one.
        words = cells if is_varied else cells.unique()
        self.n_cells += len(cells) - cells.null_count
        present = without_markers(words, MISSING_MARKERS)
        if present.null_count > words.null_count:
            markers = words.filter(present.is_null()).unique().drop_null()
            self.markers |= dict.fromkeys(markers.to_pylist())
            self.n_cells -= (
                present.null_count - words.null_count
                if is_varied
                else compute.is_in(cells, markers).true_count
            )
        words = present
        if len(self.values) < _MAX_WORDS:
            self._add_examples(first_words if is_varied else words)
        if self.candidates is None and self.values:
            self.candidates = list(map(Candidate, self._likely_specs()))
        if self.candidates:
            self._try_candidates(self.candidates, words, cells)

    @property
    def needed_decimal(self) -> str | None:
        """The decimal mark without which the column would not be numbers, if there is one."""
        (best, *others) = self.candidates or [Candidate(LABELS)]
        is_settled = best.spec.kind == "number" and not (others or best.n_strays)
        return best.spec.format if is_settled and not self.decimal else None

    def spec(self, likely_decimal: str | None = ".") -> ColumnSpec:
        """The narrowest kind that holds every cell. `likely_decimal` settles 1,234.

        Raises
        ------
        UnreadableCell
            For a stray word among numbers, or a number that nothing settles.
        """
        if len(self.values) < _MAX_WORDS and (words := boolean_format(self.values)):
            return ColumnSpec("boolean", words)
        if not self.candidates:
            return LABELS
        if self.candidates[0].spec.kind == "number":
            return self._number_spec(self.candidates, likely_decimal)
        if not (self.ambiguous or self.candidates[0].n_strays):
            return self.candidates[0].spec
        if self.candidates[0].n_strays:
            why = "are not all in one format"
        else:
            why = "could be day first or month first: --dayfirst or --monthfirst settles it"
        notify(f"column {self.name!r} stays text: its dates {why}")
        return LABELS

    def missing_markers(self, spec: ColumnSpec) -> list[str]:
        """The spellings of "missing" that the column has, if it is read under `spec`."""
        markers = list(filter(None, self.markers))
        if spec != LABELS:
            return markers
        if "NA" in markers and self.values and all(map(_REGION.fullmatch, self.values)):
            notify(f"in column {self.name!r}, NA is a code like the others; --na NA overrides")
            markers.remove("NA")
        return [marker for marker in markers if marker in MISSING_MARKERS]

    def last_values(self, spec: ColumnSpec) -> pa.Array | None:
        """The last chunk's values under `spec`, if all its cells have been read."""
        return next((each.values for each in self.candidates or [] if each.spec == spec), None)

    def _add_examples(self, words: pa.Array) -> None:
        for word in words.drop_null()[: 2 * _MAX_WORDS].to_pylist():
            if not word[-1:].isdigit() and is_missing(word):
                self.markers[word] = None
            else:
                self.values[word] = None

    def _likely_specs(self) -> list[ColumnSpec]:
        values = list(self.values)
        if all(map(dates.DURATION.fullmatch, values)):
            return [ColumnSpec("duration", "days")]
        probe = values[:_PROBE_WORDS]
        as_dates = list(filter(dates.DATE.fullmatch, probe))
        date_share = 0.8  # of the probe, for a column to be tried as dates
        if len(as_dates) >= date_share * len(probe):
            formats = dates.date_formats(as_dates[0], self.dayfirst) or [dates.ISO]
            return [ColumnSpec("date", format) for format in formats]
        marks = self.decimal or ".,"
        n_read = {mark: sum(bool(plain_number(word, mark)) for word in probe) for mark in marks}
        most = max(n_read.values())
        return [ColumnSpec("number", mark) for mark in marks if 0 < n_read[mark] == most]

    def _try_candidates(
        self, candidates: list[Candidate], words: pa.Array, cells: pa.Array
    ) -> None:
        readings = [self._read(candidate, words, cells) for candidate in candidates]
        if len(readings) == 2 and self.ambiguous is None and readings[0] != readings[1]:
            differing = words.filter(compute.not_equal(*readings))
            self.ambiguous = differing[0].as_py() if len(differing) else None
        fewest = min(candidate.n_strays for candidate in candidates)
        self.candidates = [candidate for candidate in candidates if candidate.n_strays == fewest]
        if len(self.candidates) == 1:
            self.ambiguous = None

    def _read(self, candidate: Candidate, words: pa.Array, cells: pa.Array) -> pa.Array:
        if candidate.spec.kind == "number":
            values, formatted = parse_numbers(words, candidate.spec.format or ".")
            self.numbers.add(words, values, formatted)
        else:
            values = candidate.spec.parse(words)
        candidate.values = values if len(words) == len(cells) else None
        if values.null_count > words.null_count:
            unread = words.filter(values.is_null()).drop_null().unique().to_pylist()
            self.markers |= dict.fromkeys(filter(is_missing, unread))
            strays = [word for word in unread if word not in self.markers]
            candidate.n_strays += compute.is_in(cells, pa.array(strays, cells.type)).true_count
            candidate.strays.update(strays[:_MAX_WORDS])
            candidate.first_stray = candidate.first_stray or next(iter(strays), None)
        return values

    def _number_spec(self, candidates: list[Candidate], likely_decimal: str | None) -> ColumnSpec:
        best = candidates[0]
        if stray := best.first_stray:
            if self._are_faults(best):
                raise UnreadableCell(stray, is_ambiguous=False)
            notify(f"column {self.name!r} mixes numbers and words, so it holds labels")
            return LABELS
        if self.numbers.are_codes:
            return LABELS
        if self.ambiguous and likely_decimal is None:
            raise UnreadableCell(self.ambiguous, is_ambiguous=True)
        self.numbers.check_units()
        decimal = (likely_decimal if self.ambiguous else best.spec.format) or "."
        notify(*self.numbers.notes(list(self.values)[:_PROBE_WORDS], decimal))
        return ColumnSpec("number", decimal)

    def _are_faults(self, candidate: Candidate) -> bool:
        """Whether the words among numbers are faults, and not labels or codes like the numbers."""
        numbers = [word for word in self.values if word not in candidate.strays]
        min_codes = 3  # distinct ones; fewer could be typing errors
        if self.numbers.only_digits:
            n_codes = sum(bool(_CODE.fullmatch(word)) for word in candidate.strays)
            mostly_distinct = len(self.values) >= min(self.n_cells / 2, _MAX_WORDS) > FEW_NUMBERS
            enough = 1 if mostly_distinct else min_codes
            if self.numbers.are_codes or is_id_name(self.name) or n_codes >= enough:
                return False
        stray_share = 0.3  # words among many distinct numbers are faults up to this share
        stray_share_among_few = 0.03
        share = stray_share if len(numbers) > FEW_NUMBERS else stray_share_among_few
        is_lone = candidate.n_strays == 1 and self.n_cells > 3
        return is_lone or candidate.n_strays < share * self.n_cells


class UnreadableCell(ValueError):
    """A cell that keeps a column from being numbers. The caller words its place and the cure."""

    def __init__(self, text: str, is_ambiguous: bool) -> None:
        super().__init__(repr(shortened(text)))
        self.text, self.is_ambiguous = text, is_ambiguous
