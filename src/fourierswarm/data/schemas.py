"""A table's columns, matched to another's; and the changes that would break a program."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.columns.dtypes import kind_of, to_arrow, vector_width
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.names import folded, is_numbered, match_names
from fourierswarm.columns.spec import KIND_NAMES
from fourierswarm.records import record


class Match(NamedTuple):
    """A `frame` under a schema's names. `renamed` has its own spelling of those that differed."""

    frame: pd.DataFrame
    missing: list[Hashable]
    new: list[Hashable]
    renamed: dict[Hashable, Hashable]


@record("schema")
class Schema(NamedTuple):
    """A table's column `names`. An array, or a file with no header, only has them in order."""

    names: tuple[Hashable, ...]
    is_named: bool

    @classmethod
    def of(cls, frame: pd.DataFrame, is_table: bool = True) -> Self:
        return cls(tuple(frame.columns), is_table and not is_numbered(frame))

    def match(
        self, frame: pd.DataFrame, is_table: bool = True, labels: tuple[str, str] = ("a", "b")
    ) -> Match:
        """By name, whatever its case and padding; or by position, if either side has no names.

        An error calls the schema's table and the frame by the two `labels`.
        """
        if not (self.is_named and Schema.of(frame, is_table).is_named):
            if frame.shape[1] != len(self.names):
                raise ValueError(
                    f"mismatched widths: {labels[0]} has {len(self.names)} columns "
                    f"and {labels[1]} has {frame.shape[1]}"
                )
            return Match(frame.set_axis(list(self.names), axis=1), [], [], {})
        known = set(self.names)
        named = frame if known.issuperset(frame.columns) else match_names(frame, self.names)
        spellings = zip(named.columns, frame.columns, strict=True)
        return Match(
            named,
            missing=[name for name in self.names if name not in named],
            new=[name for name in named if name not in known],
            renamed={name: own for name, own in spellings if name != own},
        )


def retyped(pair: list[pd.Series]) -> str | None:
    """How a column's type differs between a and b. Integers and floats are both numbers."""
    if pair[0].dtype == pair[1].dtype != object or not all(side.count() for side in pair):
        return None
    held = list(map(type_name, pair))
    return f"holds {held[0]} in a, but {held[1]} in b" if held[0] != held[1] else None


def respelled(pair: list[pd.Series]) -> str | None:
    """The labels of b that a writes only in another case or padding, and the reverse."""
    a, b = (set(as_labels(side.dropna()).unique()) for side in pair)
    in_a, in_b = ({folded(label): label for label in sorted(own)} for own in (a, b))
    found = {(in_a[folded(label)], label) for label in b - a if folded(label) in in_a}
    found |= {(label, in_b[folded(label)]) for label in a - b if folded(label) in in_b}
    changes = [f"{old!r} → {new!r}" for old, new in sorted(found)]
    return f"has labels in another case or padding ({listed(changes, 2)})" if found else None


def has_stray_words(pair: list[pd.Series]) -> bool:
    """Whether the sides are mostly numbers, so that a word among them is a fault in its row."""
    sides = (side.dropna().iloc[:1000].astype(str) for side in pair)
    return all(pd.to_numeric(side, errors="coerce").notna().mean() > 0.5 for side in sides)


def type_name(column: pd.Series) -> str:
    """What a column holds, in a word or two."""
    values = to_arrow(column)
    if (kind := kind_of(values)) == "vector":
        return f"vectors of {vector_width(values)}"
    return "text" if kind == "category" else KIND_NAMES[kind]
