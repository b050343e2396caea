"""Two raw tables, lined up: which columns are compared, and which rows belong together."""

import hashlib
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.columns.frames import as_frame, is_table
from fourierswarm.data.encode import Encoded
from fourierswarm.data.kinds import always_differs, as_numbers, as_text
from fourierswarm.data.together import same_names, typed_together

LABELS = ("a", "b")


class Sides:
    """The two tables, and their rows pooled in an order that does not depend on which came first.

    Attributes
    ----------
    frames : pair of DataFrames
        As given.
    columns : dict
        For each compared column, its two sides as numbers or as text.
    dates : set
        The compared columns whose numbers are seconds since 1970.
    only, set_aside
        The columns that one side lacks, and those left out with the reason for each.
    notes : list of str
        What was taken to be the same although it is spelled differently.
    x : Encoded
    in_a, first : arrays of shape (n,)
        Whether a pooled row comes from `a`, and from the side that was put first.
    """

    def __init__(
        self,
        a: Any,
        b: Any,
        columns: Any,
        ignore: Any,
        keys: Iterable[Any],
        counters: Mapping[Hashable, str] | None = None,
    ) -> None:
        self.notes: list[str] = []
        self.frames = _frames(a, b, self.notes)
        tabular = is_table(a) or is_table(b)  # an array holds measurements only
        left_out = self._known(ignore) + self._known(filter(_is_name, keys))
        chosen = self._known(columns)
        wanted = [
            [
                name
                for name in frame.columns
                if name not in left_out and (columns is None or name in chosen)
            ]
            for frame in self.frames
        ]
        common = set(wanted[0]) & set(wanted[1])
        self.only = tuple([name for name in names if name not in common] for names in wanted)
        if not common:
            has = "; ".join(
                f"{label} has {_some(names)}" for label, names in zip(LABELS, wanted, strict=True)
            )
            raise ValueError(f"a and b have no column in common to compare: {has}")

        self.columns: dict[Hashable, list[pd.Series]] = {}
        self.set_aside: dict[Hashable, str] = {}
        for name in sorted(common, key=str):
            raw = [frame[name] for frame in self.frames]
            known = (counters or {}).get(name)
            if tabular and columns is None and (reason := known or always_differs(name, raw)):
                self.set_aside[name] = reason
            else:
                self.columns[name] = typed_together(
                    name, dict(zip(LABELS, raw, strict=True)), self.notes
                )
        if not self.columns:
            reasons = ", ".join(f"{name!r} ({reason})" for name, reason in self.set_aside.items())
            raise ValueError(
                f"every column was set aside: {reasons}. Name the columns to compare them anyway"
            )

        self.dates = {
            name for name in self.columns if all(f[name].dtype.kind == "M" for f in self.frames)
        }
        self._order = sorted((0, 1), key=self._digest)
        sizes = [len(self.frames[side]) for side in self._order]
        self.first = np.repeat([True, False], sizes)
        self.in_a = self.first if self._order[0] == 0 else ~self.first
        self.x = Encoded(map(self._pooled, self.columns.values()), (sum(sizes), len(self.columns)))

    def pooled_columns(self) -> dict[Hashable, pd.Series]:
        """The raw columns behind `x`."""
        return {name: self._pooled(pair) for name, pair in self.columns.items()}

    def key(self, given: Any, purpose: str) -> pd.Series:
        """The pooled rows' values of a column, or of a pair of arrays as long as the sides."""
        if _is_name(given):
            for label, frame in zip(LABELS, self.frames, strict=True):
                if given not in frame.columns:
                    raise ValueError(f"{label} has no column {given!r}, which {purpose} names")
            pair = [frame[given] for frame in self.frames]
        else:
            pair = list(map(pd.Series, islice(given, 3))) if np.iterable(given) else []
            if list(map(len, pair)) != list(map(len, self.frames)):
                raise ValueError(
                    f"{purpose} must be a column's name, or two arrays as long as a and b"
                )
        for label, side in zip(LABELS, pair, strict=True):
            if side.hasnans:
                raise ValueError(
                    f"{purpose} is missing in row {side.isna().argmax() + 1} of {label}"
                )
        numbers = [as_numbers(side) for side in pair]
        return self._pooled(
            list(map(as_text, pair)) if any(n is None for n in numbers) else numbers
        )

    def _pooled(self, pair: list[pd.Series]) -> pd.Series:
        return pd.concat([pair[side] for side in self._order], ignore_index=True)

    def _digest(self, side: int) -> bytes:
        digest = hashlib.sha256()
        for pair in self.columns.values():
            digest.update(pd.util.hash_array(pair[side].to_numpy()).data)
        return digest.digest()

    def _known(self, names: Any) -> list[Hashable]:
        names = [] if names is None else [names] if _is_name(names) else list(names)
        for name in names:
            if not any(name in frame.columns for frame in self.frames):
                raise ValueError(
                    f"there is no column {name!r}; there are {_some(self.frames[0].columns)}"
                )
        return names


def _frames(a: Any, b: Any, notes: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    frames = as_frame(a, "a"), as_frame(b, "b")
    for label, frame in zip(LABELS, frames, strict=True):
        if len(frame) < 2:
            has = "only one row" if len(frame) else "no rows"
            raise ValueError(f"{label} has {has}: a comparison needs at least two on each side")
    named = _has_names(a), _has_names(b)
    if all(named):
        return frames[0], same_names(frames[1], frames[0], notes)
    if frames[0].shape[1] != frames[1].shape[1]:
        raise ValueError(
            f"mismatched widths: a has {frames[0].shape[1]} columns and b has {frames[1].shape[1]}"
        )
    names = frames[named[1]].columns  # an array's columns match by position
    return frames[0].set_axis(names, axis=1), frames[1].set_axis(names, axis=1)


def _has_names(side: Any) -> bool:
    if isinstance(side, pd.DataFrame) and side.attrs.get("numbered"):  # its file had no header
        return not all(str(name).isdecimal() for name in side.columns)
    return is_table(side)


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def _some(names: Iterable[Hashable]) -> str:
    return listed(list(map(repr, names))) or "none"
