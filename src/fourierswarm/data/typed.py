"""Columns of text as numbers, booleans, dates or labels."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import listed
from fourierswarm.data import cells, uniform
from fourierswarm.data.kinds import has_strays
from fourierswarm.data.uniform import PROBE_CELLS

_COUNTRY = re.compile("[A-Z]{2}")  # among such codes, NA is Namibia


@dataclass
class Typist:
    """Types the `columns` of one file, whose rows stand on `lines`, under `read_table`'s options.

    `likely_decimal` is the decimal mark that the file's format suggests, if it suggests one.
    """

    columns: Mapping[str, pa.Array]
    lines: np.ndarray
    likely_decimal: str | None
    decimal: str | None = None
    dayfirst: bool | None = None
    na: Collection[str] = ()
    text: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    truths: dict[str, list[str]] = field(default_factory=dict)  # how booleans said no and yes
    _gap_notes: dict[str, tuple[int, list[str]]] = field(default_factory=dict)

    def typed(self, name: str) -> pd.Series:
        """One column, in the narrowest kind that holds every cell."""
        column = self.columns[name]
        if not pa.types.is_dictionary(column.type):
            if name not in self.text and (found := self._by_short_cut(column)) is not None:
                return found
            column = column.dictionary_encode()
        coded = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        codes, words = (
            np.asarray(coded.indices),
            pd.Series(coded.dictionary.to_pylist(), dtype=object),
        )
        words = words[~words.isin(["", *self.na])]
        if name not in self.text:
            present = words[np.array([not cells.is_missing(word) for word in words], bool)]
            for read in (self._booleans, self._dates, self._numbers):
                if len(present) and (values := read(name, present, codes)) is not None:
                    self._note_missing(name, words.drop(present.index))
                    return _spread(values, codes)
            is_code = len(words) > 5 and all(map(_COUNTRY.fullmatch, words))
            gaps = words.isin(cells.ALWAYS_MISSING) & (not is_code)
            self._note_missing(name, words[gaps])
            words = words[~gaps]
        if any(word.startswith("'") for word in words):
            words = words.map(cells.unguarded)
        return _spread(words.infer_objects() if len(words) else words.astype(float), codes)

    def _by_short_cut(self, column: pa.Array) -> pd.Series | None:
        found = uniform.numbers(column, self.file_decimal == ".")  # or 1.234 may be a thousand
        found = uniform.dates(column) if found is None and not self.na else found
        return uniform.names(column, self.na) if found is None else found

    def _booleans(self, name: str, words: pd.Series, codes: np.ndarray) -> pd.Series | None:
        meanings = cells.truth(list(words)) if len(words) <= 6 else None
        if meanings is None:
            return None
        spellings = {meaning: word for word, meaning in reversed(meanings.items())}
        self.truths[name] = [spellings.get(meaning, str(meaning)) for meaning in (False, True)]
        return words.map(meanings).astype("boolean")

    def _dates(self, name: str, words: pd.Series, codes: np.ndarray) -> pd.Series | None:
        if np.mean([bool(cells.DATE.fullmatch(word)) for word in words[:PROBE_CELLS]]) < 0.8:
            return None
        readings = cells.date_readings(words, self.dayfirst)
        if len(readings) == 1:
            return readings[0]
        why = "could be day first or month first: --dayfirst or --monthfirst settles it"
        why = why if readings else "are not all in one format"
        self.notes.append(
            f"column {name!r} stays text: its dates, such as {words.iloc[0]!r}, {why}"
        )
        return None

    def _numbers(self, name: str, words: pd.Series, codes: np.ndarray) -> pd.Series | None:
        if not any(cells.plain_number(word, mark) for word in words[:PROBE_CELLS] for mark in ".,"):
            return None
        if words.str.fullmatch(r"0\d+|\d{19,}").any() and words.str.fullmatch(r"\d+").all():
            return None  # codes
        counts = pd.Series(np.bincount(codes)[words.index], words.index)
        marks = [self.decimal] if self.decimal else [".", ","]
        readings = {
            mark: words.map(lambda word, m=mark: cells.plain_number(word, m)) for mark in marks
        }
        read = {mark: counts[plain.notna()].sum() for mark, plain in readings.items()}
        best = [mark for mark in marks if read[mark] == max(read.values())]
        plain = readings[best[0]]
        if (stray := plain.isna()).any():
            where = f"line {self._line(codes, stray.idxmax())} has {words[stray].iloc[0]!r}"
            if has_strays(counts[~stray], counts[stray]):
                raise ValueError(
                    f"column {name!r} holds numbers, but {where}: mend it, "
                    "or give it to --na, or the column to --text"
                )
            self.notes.append(
                f"column {name!r} mixes numbers and words ({where}), so it holds labels"
            )
            return None
        if len(best) == 2 and not plain.equals(readings[","]):
            differing = (plain != readings[","]).idxmax()
            if self.file_decimal is None:
                raise ValueError(
                    f"line {self._line(codes, differing)} has {words[differing]!r}, where the mark "
                    f"could set off decimals or thousands in column {name!r}: set --decimal"
                )
            best, plain = [self.file_decimal], readings[self.file_decimal]
        self._note_spelling(name, words, plain, best[0])
        whole = plain.str.fullmatch(r"-?\d{1,18}").all()
        return plain.map(int).astype("Int64") if whole else plain.map(float)

    @cached_property
    def file_decimal(self) -> str | None:
        """The decimal mark: as given; or the only one that some cell needs; or the likely one."""
        if self.decimal:
            return self.decimal
        needed = set()
        marks = "," if self.likely_decimal == "." else ".,"  # only the unlikely mark is news
        for column in self.columns.values():
            probe = column[:PROBE_CELLS].cast(pa.string())
            for word in probe.filter(compute.match_substring_regex(probe, rf"\d[{marks}]\d"))[
                :20
            ].to_pylist():
                fitting = [mark for mark in ".," if cells.plain_number(word, mark)]
                needed |= set(fitting) if len(fitting) == 1 else set()
        return needed.pop() if len(needed) == 1 else self.likely_decimal

    def _line(self, codes: np.ndarray, code: int) -> int:
        return int(self.lines[np.argmax(codes == code)])

    def _note_missing(self, name: str, words: pd.Series) -> None:
        """One note for all the columns that spell it the same way."""
        if len(words):
            spelled = listed(list(map(repr, words)))
            place, names = self._gap_notes.setdefault(spelled, (len(self.notes), []))
            names.append(repr(name))
            self.notes[place : place + 1] = [
                f"{spelled} means missing in column(s) {listed(names)}"
            ]

    def _note_spelling(self, name: str, words: pd.Series, plain: pd.Series, decimal: str) -> None:
        dressed = words[
            words.str.contains(r"[^-+\d.eEinfINF]") | ((decimal == ",") & (words != plain))
        ]
        units = {unit for word in dressed for unit in re.findall(f"{cells.CURRENCY}|%", word)}
        if len(units) > 1:
            raise ValueError(
                f"column {name!r} mixes the units {listed(sorted(units))}: "
                "convert them, or give the column to --text"
            )
        if len(dressed):
            first = dressed.index[0]
            self.notes.append(f"in column {name!r}, {words[first]!r} is read as {plain[first]}")


def as_written(frame: pd.DataFrame, truths: Mapping[str, list[str]]) -> pd.DataFrame:
    """The table with its booleans spelled as a file spelled them, given `read_table`'s `truths`."""
    frame = frame.copy(deep=False)
    for name in truths.keys() & set(frame):
        frame[name] = (
            frame[name].astype(object).map(dict(zip((False, True), truths[name], strict=True)))
        )
    return frame


def _spread(values: pd.Series, codes: np.ndarray) -> pd.Series:
    """From one value for each distinct word to one for each row, in NumPy's types where they do."""
    by_word = values.reindex(range(codes.max(initial=-1) + 1))
    column = pd.Series(by_word.array.take(codes), dtype=by_word.dtype, copy=False)
    if column.dtype == "boolean" and not column.hasnans:
        return column.astype(bool)
    if column.dtype == "Int64" and not (column.hasnans and values.abs().max() >= 2**53):
        return column.astype(np.float64 if column.hasnans else np.int64)
    return column
