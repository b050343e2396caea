"""Saves a fitted part, a named tuple of arrays and of other such tuples, under dotted names."""

from collections.abc import Mapping
from typing import get_type_hints

import numpy as np


def flattened(name: str, part: np.ndarray | tuple | None) -> dict[str, np.ndarray]:
    """The arrays of a `part`; none if it is None."""
    if not isinstance(part, tuple):
        return {} if part is None else {name: part}
    named = zip(get_type_hints(type(part)), part, strict=True)
    fields = (flattened(f"{name}.{field}", value) for field, value in named)
    return {key: array for arrays in fields for key, array in arrays.items()}


def rebuilt(name: str, kind: type, arrays: Mapping[str, np.ndarray]) -> object:
    """The part of this `kind` that `flattened` took apart."""
    if kind is np.ndarray:
        return arrays[name]
    fields = get_type_hints(kind).items()
    return kind(*(rebuilt(f"{name}.{field}", hint, arrays) for field, hint in fields))
