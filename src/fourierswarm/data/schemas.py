"""Changes that would break a program which reads both tables, whatever the statistics say."""

import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.columns.dtypes import kind_of, to_arrow, vector_width
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.names import folded
from fourierswarm.columns.spec import KIND_NAMES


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
