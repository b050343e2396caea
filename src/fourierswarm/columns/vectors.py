"""Vectors written as text, as a list or a NumPy array ends up in a CSV file."""

import re

import pyarrow as pa
from pyarrow import compute

_BRACKETED = re.compile(r"\s*\[\s*[-+.\dni][^\]]*[,\s][^\]]*\]\s*")


def parse_vectors(cells: pa.Array) -> pa.Array:
    """Lists of floats, if every cell is like ``[0.5, 1]`` or ``[0.5 1.]``; otherwise `cells`."""
    present = cells.drop_null()
    is_text = pa.types.is_large_string(cells.type) and len(present)
    if not (is_text and _BRACKETED.fullmatch(present[0].as_py())):
        return cells
    spaced = compute.replace_substring(compute.ascii_trim(cells, "[] \t\n"), ",", " ")
    try:
        return compute.ascii_split_whitespace(spaced).cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        return cells
