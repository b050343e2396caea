"""Two raw tables, lined up: which columns are compared, and how each is read."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fourierswarm._notes import Note, listed
from fourierswarm.columns.inference import infer_spec
from fourierswarm.columns.labels import level_counts
from fourierswarm.columns.names import find_column, is_numbered, match_names
from fourierswarm.columns.spec import ROLE_NAMES
from fourierswarm.twosample.encoder import Column
from fourierswarm.twosample.sampling import Sample

Names = Hashable | Iterable[Hashable]
Key = Hashable | Iterable[ArrayLike]  # a column's name, or one array for each side

LABELS = ("a", "b")
_MAX_LEVELS = 10_000  # rarer labels are all read as new ones


@dataclass(frozen=True)
class Alignment:
    """Both tables under the same names, and the `columns` to compare, in order of name.

    `only` has the columns that the other side lacks, and `set_aside` those that always differ.
    """

    frames: list[pd.DataFrame]
    columns: list[Column]
    only: list[list[Hashable]]
    set_aside: dict[Hashable, str]

    def read(self, column: Column) -> np.ndarray:
        """The column's values in a, then in b."""
        return np.vstack([column.read(frame[column.name]) for frame in self.frames])

    def shown(self, column: Column) -> list[pd.Series]:
        """The column on each side as a reader should see it: labels, dates or numbers."""
        values = self.read(column).mean(axis=1)
        if column.is_category:
            labels = np.array([*column.levels, "(a rare label)"], object)
            values = labels[np.nan_to_num(values, nan=-1).astype(int)]
        elif column.spec.kind == "date":
            values = values.astype("datetime64[s]")
        elif column.spec.origin:
            values += column.spec.origin
        sides = np.split(values, [len(self.frames[0])])
        return [pd.Series(side, name=column.name) for side in sides]

    def key(self, given: Key, purpose: str, notes: list[Note]) -> tuple[Column, np.ndarray]:
        """The values, in a and then b, of a named column or of two arrays as long as the sides."""
        if is_name(given):
            for label, frame in zip(LABELS, self.frames, strict=True):
                if given not in frame.columns:
                    raise ValueError(f"{label} has no column {given!r}, which {purpose} names")
            pair = [frame[given] for frame in self.frames]
        else:
            arrays = islice(given, 3) if isinstance(given, Iterable) else []
            pair = [pd.Series(array, name=purpose) for array in arrays]
            if list(map(len, pair)) != list(map(len, self.frames)):
                raise ValueError(f"{purpose} must name a column, or be arrays as long as a and b")
        for label, side in zip(LABELS, pair, strict=True):
            if side.hasnans:
                row = side.isna().argmax() + 1
                raise ValueError(f"{purpose} is missing in row {row} of {label}")
        column = _column(purpose, pair, notes, max_levels=None)
        return column, np.concatenate([column.read(side)[:, 0] for side in pair])


def align(
    samples: list[Sample],
    are_tables: list[bool],
    columns: Names,
    ignore: Names,
    keys: Iterable[Key],
    notes: list[Note],
) -> Alignment:
    """Match and type the columns. Those that `keys` name are not compared."""
    frames = _matched([sample.rows for sample in samples], are_tables, notes)
    names = frames[0].columns.union(frames[1].columns, sort=False)
    left_out = {*_found(ignore, names), *_found(filter(is_name, keys), names)}
    chosen = set(names if columns is None else _found(columns, names)) - left_out
    wanted = [[name for name in frame.columns if name in chosen] for frame in frames]
    common = set(wanted[0]) & set(wanted[1])
    if not common:
        has = [listed(list(map(repr, own))) or "none" for own in wanted]
        raise ValueError(f"a and b have no column in common: a has {has[0]}; b has {has[1]}")

    compared, set_aside = [], {}
    for name in sorted(common, key=str):
        own_notes: list[Note] = []
        column = _column(name, [frame[name] for frame in frames], own_notes, _MAX_LEVELS)
        # An array holds measurements only, and a column that was asked for is always compared.
        if any(are_tables) and columns is None and (why := _always_differs(column, samples)):
            set_aside[name] = why
            notes.append(Note("set-aside", f"column {name!r} is set aside: it holds {why}", name))
        else:
            compared.append(column)
            notes += own_notes
    if not compared:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in set_aside.items())
        raise ValueError(
            f"every column was set aside: {reasons}. Name the columns to compare them anyway"
        )
    only = [[name for name in own if name not in common] for own in wanted]
    for label, own in zip(LABELS, only, strict=True):
        if own:
            text = f"only in {label}, so not compared: {', '.join(map(repr, own))}"
            notes.append(Note("one-sided-columns", text))
    return Alignment(frames, compared, only, set_aside)


def is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def _column(
    name: Hashable, pair: list[pd.Series], notes: list[Note], max_levels: int | None
) -> Column:
    spec = infer_spec(dict(zip(LABELS, pair, strict=True)), notes)
    if spec.kind != "category":
        return Column(name, spec)
    return Column(name, spec, tuple(level_counts(pair, notes).index[:max_levels]))


def _always_differs(column: Column, samples: list[Sample]) -> str | None:
    """A counter shows in neighbouring rows, and not in a thin sample: so ask the first rows too."""
    role, name = column.spec.role, column.name
    for sample in samples:
        thin = sample.n_remaining and name in sample.rows and sample.rows[name].dtype.kind == "i"
        if role == "feature" and thin and sample.rows[name].is_unique:
            role = infer_spec({"the first rows": sample.head[name]}, []).role
    return ROLE_NAMES.get(role)


def _matched(
    frames: list[pd.DataFrame], are_tables: list[bool], notes: list[Note]
) -> list[pd.DataFrame]:
    """Match the columns by name, or by position if a side has no names."""
    for label, frame in zip(LABELS, frames, strict=True):
        if len(frame) < 2:
            has = "only one row" if len(frame) else "no rows"
            raise ValueError(f"{label} has {has}: a comparison needs at least two on each side")
    a, b = frames
    named = [
        is_table and not is_numbered(f) for is_table, f in zip(are_tables, frames, strict=True)
    ]
    if all(named):
        return [a, match_names(b, a.columns, notes)]
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"mismatched widths: a has {a.shape[1]} columns and b has {b.shape[1]}")
    return [frame.set_axis(frames[named[1]].columns, axis=1) for frame in frames]


def _found(given: object, names: Collection[Hashable]) -> list[Hashable]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [find_column(name, names) for name in given]
    return [] if given is None else [find_column(given, names)]
