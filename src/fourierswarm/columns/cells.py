"""The ways in which people spell missing values and booleans."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

# These mean "missing" in any column.
MISSING_MARKERS = (
    "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?", "***",
)  # fmt: skip
# These do only among numbers, dates or booleans, since "none" is a fair label.
_MISSING_VALUE = re.compile(
    r"[-–—?*.]*|n\.?/?[ad]\.?|<na>|nan|nat|null|nil|none|missing|\\n|#[a-z/0]+[!?]?", re.IGNORECASE
)
_FALSE_AND_TRUE = (
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("falsch", "wahr"),
    ("faux", "vrai"),
)
TRUTHS = {word: bool(place) for pair in _FALSE_AND_TRUE for place, word in enumerate(pair)}


def is_missing(cell: str) -> bool:
    """Whether a cell among numbers, dates or booleans stands for no value."""
    return _MISSING_VALUE.fullmatch(cell) is not None


def boolean_format(words: Collection[str]) -> str | None:
    """How `words` spell false and true, as in "No/Yes", if they all come from one such pair."""
    if any(word.lower() not in TRUTHS for word in words):
        return None
    spellings = {word.lower(): word for word in reversed(list(words))}
    if not spellings or (len(spellings) == 1 and len(min(spellings)) == 1):  # F may be female
        return None
    for pair in _FALSE_AND_TRUE:
        if spellings.keys() <= set(pair):
            return "/".join(spellings.get(word, word.title()) for word in pair)
    return None


def null_where(cells: pa.Array, is_gap: pa.Array) -> pa.Array:
    """The cells, with null at the gaps."""
    # Not `if_else`, which corrupts a slice of a text array in pyarrow 16.
    return cells.take(pa.array(np.arange(len(cells)), mask=np.asarray(is_gap)))
