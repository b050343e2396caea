"""The ways in which people spell missing values and booleans."""

import re
from collections.abc import Collection

import pyarrow as pa
from pyarrow import compute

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


def without_markers(cells: pa.Array, markers: Collection[str]) -> pa.Array:
    """Text, with null for the empty cells and for the `markers`."""
    lengths = compute.binary_length(cells)
    shortest = compute.min(lengths).as_py()
    if shortest is None or shortest > max(map(len, map(str.encode, markers)), default=0):
        return cells
    is_gap = (
        compute.is_in(cells, pa.array(["", *markers])) if markers else compute.equal(lengths, 0)
    )
    if not compute.any(is_gap).as_py():
        return cells
    if isinstance(cells, pa.ChunkedArray):
        cells, is_gap = cells.combine_chunks(), is_gap.combine_chunks()
    cells = pa.concat_arrays([cells]) if cells.offset else cells
    is_valid = compute.and_kleene(compute.invert(is_gap), cells.is_valid())
    return pa.Array.from_buffers(
        cells.type, len(cells), [is_valid.buffers()[1], *cells.buffers()[1:]]
    )
