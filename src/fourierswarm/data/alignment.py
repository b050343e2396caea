"""Two raw tables, lined up: which columns are compared, and how each is read."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fourierswarm._notes import collected, listed, notify
from fourierswarm.columns.inference import infer_spec, spec_of
from fourierswarm.columns.labels import level_counts
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ROLE_NAMES, ColumnSpec
from fourierswarm.data import schemas
from fourierswarm.data.encoder import Column, Encoded, Encoder
from fourierswarm.data.sampling import Sample

Names = Hashable | Iterable[Hashable]
Key = Hashable | Iterable[ArrayLike | None]  # a column's name, or one array for each side

LABELS = ("a", "b")


@dataclass(frozen=True)
class Alignment:
    """Both tables under the same names, and the `columns` to compare, in order of name.

    `only` has the columns that the other side lacks, `set_aside` those of which only the gaps are
    compared, and `schema` those that are missing, new, retyped or respelled. `specs` says what each
    column holds, also if it is set aside.
    """

    frames: list[pd.DataFrame]
    columns: list[Column]
    only: list[list[Hashable]]
    set_aside: dict[Hashable, str]
    schema: dict[Hashable, str]
    specs: dict[Hashable, ColumnSpec]

    def cells(self, name: Hashable) -> pd.Series:
        """A column's raw cells in a, then in b."""
        return pd.concat([frame[name] for frame in self.frames], ignore_index=True)

    def setting_aside(self, reasons: dict[Hashable, str]) -> "Alignment":
        """With only the gaps of these columns compared. A reason says what a column holds."""
        compared = {column.name for column in self.columns} - set(self.set_aside)
        reasons = {name: why for name, why in reasons.items() if name in compared}
        if len(reasons) == len(compared):  # the user can only mean that they should be compared
            return self
        notify(*map(_set_aside_note, reasons, reasons.values()))
        columns = [_gaps_of(c.name) if c.name in reasons else c for c in self.columns]
        return replace(self, columns=columns, set_aside=self.set_aside | reasons)

    def read(self, column: Column) -> np.ndarray:
        """The column's values in a, then in b."""
        return np.vstack([column.read(frame[column.name]) for frame in self.frames])

    def encode(self) -> Encoded:
        """The rows of a and then b, under an encoder that is fitted to them."""
        values = list(map(self.read, self.columns))
        return Encoder.fit(self.columns, values).encode(values)

    def covariates(self, names: Names) -> Encoded | None:
        """The named columns, encoded in the same way; or None if there are none."""
        found = sorted(set(_found(names, self.frames[0].columns)), key=str)
        columns = [_column(name, self._named(name, "adjust")) for name in found]
        covariate_indicators = 256  # levels that shared an indicator would not be adjusted for
        for column in columns:
            if len(column.levels) > covariate_indicators:
                raise ValueError(
                    f"adjust takes up to {covariate_indicators} labels a column, and "
                    f"{column.name!r} has more: merge some, or give it as groups"
                )
        values = list(map(self.read, columns))
        return Encoder.fit(columns, values, covariate_indicators).encode(values) if found else None

    def _named(self, name: Hashable, purpose: str) -> list[pd.Series]:
        name = find_column(name, self.frames[0].columns.union(self.frames[1].columns, sort=False))
        for label, frame in zip(LABELS, self.frames, strict=True):
            if name not in frame.columns:
                raise ValueError(f"{label} has no column {name!r}, which {purpose} names")
        return [frame[name] for frame in self.frames]

    def key(self, given: Key, purpose: str) -> pd.Series:
        """The values, in a and then b, of a named column or of two arrays as long as the sides.

        They are numbers, or labels in one spelling.
        """
        if is_name(given):
            pair = self._named(given, purpose)
        else:
            arrays = islice(given, 3) if isinstance(given, Iterable) else []
            pair = [pd.Series(array, name=purpose) for array in arrays]
            if list(map(len, pair)) != list(map(len, self.frames)):
                raise ValueError(f"{purpose} must name a column, or be arrays as long as a and b")
        for label, side in zip(LABELS, pair, strict=True):
            if side.hasnans:
                row = side.isna().argmax() + 1
                raise ValueError(f"{purpose} is missing in row {row} of {label}")
        spec = infer_spec(dict(zip(LABELS, pair, strict=True)))
        levels = level_counts(pair).index if spec.kind == "category" else ()
        column = Column(purpose, spec, tuple(levels))
        values = np.concatenate([column.read(side)[:, 0] for side in pair])
        labels = np.array(levels, object)[values.astype(int)] if len(levels) else values
        return pd.Series(labels, name=pair[0].name)


def align(
    samples: list[Sample],
    are_tables: list[bool],
    columns: Names,
    left_out: Names,
    strict: bool,
) -> Alignment:
    """Match and type the `columns`, or all of them, but for those `left_out`."""
    frames, renamed = _matched([sample.rows for sample in samples], are_tables)
    names = frames[0].columns.union(frames[1].columns, sort=False)
    chosen = set(names if columns is None else _found(columns, names))
    chosen -= set(_found(left_out, names))
    wanted = [[name for name in frame.columns if name in chosen] for frame in frames]
    common = set(wanted[0]) & set(wanted[1])
    if not chosen:
        raise ValueError("no column is left to compare: the options use or ignore them all")
    if not common:
        has = [listed(list(map(repr, own))) or "none" for own in wanted]
        raise ValueError(
            f"a and b have no column in common to compare: a has {has[0]}; b has {has[1]}"
        )
    only = [[name for name in own if name not in common] for own in wanted]
    changes = dict.fromkeys(only[0], "is missing from b")
    changes |= dict.fromkeys(only[1], "is new in b")
    changes |= {name: f"is called {own!r} in b" for name, own in renamed.items() if name in common}

    compared, set_aside, specs = [], {}, {}
    for name in sorted(common, key=str):
        pair = [frame[name].copy() for frame in frames]  # an array's columns are not contiguous
        notes: list[str] = []
        why = None
        change = schemas.retyped(pair) if all(are_tables) else None
        try:
            with collected() as notes:
                column = _column(name, pair)
        except ValueError:
            if change is None or (schemas.has_stray_words(pair) and not strict):
                raise
            why = change.removeprefix("holds ")
        else:
            specs[name] = column.spec
            # An array holds measurements only, and a column that was asked for is always compared.
            why = _always_differs(column, samples) if any(are_tables) and columns is None else None
        if notes and not why and column.is_category:
            change = change or schemas.respelled(pair)
        if why:
            set_aside[name], column, notes = why, _gaps_of(name), [_set_aside_note(name, why)]
        changes |= {name: change} if change else {}
        compared.append(column)
        notify(*notes)
    has_gaps = any(frame[name].hasnans for frame in frames for name in set_aside)
    if len(set_aside) == len(compared) and not (has_gaps or (strict and changes)):
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in set_aside.items())
        raise ValueError(
            f"every column was set aside: {reasons}. Name the columns to compare them anyway"
        )
    for label, own in zip(LABELS, only, strict=True):
        if own:
            text = f"only in {label}, so not compared: {', '.join(map(repr, own))}"
            notify(text)
    return Alignment(frames, compared, only, set_aside, changes, specs)


def align_one(sample: Sample, is_table: bool, columns: Names, left_out: Names) -> Alignment:
    """One table's columns, chosen and typed as for a comparison with itself."""
    names = sample.rows.columns
    if not set(names if columns is None else _found(columns, names)) - set(_found(left_out, names)):
        raise ValueError("no column is left to watch")
    return align([sample] * 2, [is_table] * 2, columns, left_out, strict=False)


def is_name(value: object) -> TypeGuard[Hashable]:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def as_list(names: Names) -> list[Hashable]:
    """No name, one name or several, as a list."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [] if names is None else [names]


def _gaps_of(name: Hashable) -> Column:
    return Column(name, ColumnSpec("category"), use="gaps")


def _set_aside_note(name: Hashable, why: str) -> str:
    return f"column {name!r} is set aside: it holds {why}"


def _column(name: Hashable, pair: list[pd.Series]) -> Column:
    spec = infer_spec(dict(zip(LABELS, pair, strict=True)))
    if spec.role == "text":
        return Column(name, spec, use="words")
    max_levels = 10_000  # rarer labels are all read as new ones
    if spec.kind == "category":
        return Column(name, spec, tuple(level_counts(pair).index[:max_levels]))
    is_float = spec.kind in ("number", "vector") and not spec.origin
    return Column(name, spec, precision=_precision(spec, pair) if is_float else None)


def _precision(spec: ColumnSpec, pair: list[pd.Series]) -> str | None:
    """The float type to round to, so that the same numbers agree however they were stored."""
    dtypes = [str(getattr(side.dtype, "numpy_dtype", side.dtype)) for side in pair]
    if narrow_types := sorted({"float16", "float32"}.intersection(dtypes)):
        return narrow_types[0]
    probes = (spec.to_numbers(side.iloc[:: len(side) // 50_000 + 1]) for side in pair)
    sides = [numbers[np.isfinite(numbers)] for numbers in probes]
    fractional = [side for side in sides if (side != np.trunc(side)).any()]
    narrow = 1e-3  # a column whose spread is less than this share of its size needs all its digits
    for side in fractional:
        low, high = np.quantile(side, [0.1, 0.9], method="nearest")
        with np.errstate(over="ignore"):
            if high - low > narrow * abs(high) or (side == side.astype(np.float32)).all():
                return "float32"
    return None


def _always_differs(column: Column, samples: list[Sample]) -> str | None:
    """A counter shows in neighbouring rows, and not in a thin sample: so ask the first rows too."""
    role, name = column.spec.role, column.name
    for sample in samples:
        thin = sample.n_remaining and name in sample.rows and sample.rows[name].dtype.kind == "i"
        if role == "feature" and thin and sample.rows[name].is_unique:
            role = spec_of(sample.head[name]).role
    return None if role == "text" else ROLE_NAMES.get(role)


def _matched(
    frames: list[pd.DataFrame], are_tables: list[bool]
) -> tuple[list[pd.DataFrame], dict[Hashable, Hashable]]:
    """The frames under the same names, and b's own spelling of any that it writes otherwise."""
    for label, frame in zip(LABELS, frames, strict=True):
        if len(frame) < 2:
            has = "only one row" if len(frame) else "no rows"
            raise ValueError(f"{label} has {has}: a comparison needs at least two on each side")
    a, b = frames
    of_a, of_b = map(schemas.Schema.of, frames, are_tables)
    if of_b.is_named and not of_a.is_named:
        return [of_b.match(a, False, ("b", "a")).frame, b], {}
    match = of_a.match(b, are_tables[1])
    return [a, match.frame], match.renamed


def _found(given: Names, names: Collection[Hashable]) -> list[Hashable]:
    return [find_column(name, names) for name in as_list(given)]
