"""Fitted parts, to and from the flat arrays of a model's file.

A part is an array, or a named tuple of parts. Each array is annotated with its `Shape`, which is
checked when it is read, so that a damaged file is refused and never predicts nonsense.
"""

from collections.abc import Mapping
from typing import NamedTuple, get_type_hints

import numpy as np


class Shape(NamedTuple):
    """An array's `axes`, such as ``"2 outputs"``.

    A name stands for one length in a whole model, and an axis that ends in "?" may be absent.
    """

    axes: str
    positive: bool = False


Layout = dict[str, Shape | type]  # by attribute: an array's shape, or a named tuple's class


def flattened(name: str, part: np.ndarray | tuple) -> dict[str, np.ndarray]:
    """The arrays of a `part`, under dotted names."""
    if not isinstance(part, tuple):
        return {name: part}
    arrays: dict[str, np.ndarray] = {}
    for field, value in zip(get_type_hints(type(part)), part, strict=True):
        arrays |= flattened(f"{name}.{field}", value)
    return arrays


def in_c_order(part: np.ndarray | tuple) -> np.ndarray | tuple:
    """The `part` laid out as a file gives it back: BLAS rounds differently in Fortran order."""
    if isinstance(part, tuple):
        return type(part)(*map(in_c_order, part))
    return np.asarray(part, order="C")


def rebuilt(
    name: str, kind: Shape | type, arrays: Mapping[str, np.ndarray], lengths: dict[str, int]
) -> object:
    """The part that `flattened` took apart. Axes that are new to `lengths` are added to it."""
    if isinstance(kind, Shape):
        check_array(name, arrays[name], kind, lengths)
        return arrays[name]
    own_lengths, fields = dict(lengths), []  # two tuples of one kind may differ in size
    for field, hint in get_type_hints(kind, include_extras=True).items():
        (field_kind,) = getattr(hint, "__metadata__", [hint])
        fields.append(rebuilt(f"{name}.{field}", field_kind, arrays, own_lengths))
    return kind(*fields)


def check_array(name: str, array: np.ndarray, shape: Shape, lengths: dict[str, int]) -> None:
    """Raise ``ValueError`` unless the `array` has this `shape`."""
    axes = shape.axes.split()
    if shape.axes.endswith("?") and array.ndim < len(axes):
        axes.pop()
    if len(axes) != array.ndim:
        raise ValueError(f"{name} has {array.ndim} axes, and should have {len(axes)}")
    expected = tuple(
        int(axis) if axis.isdigit() else lengths.setdefault(axis, length)
        for axis, length in zip(axes, array.shape, strict=True)
    )
    if array.shape != expected:
        raise ValueError(f"{name} has the shape {array.shape}, and should have {expected}")
    if shape.positive and (array <= 0).any():
        raise ValueError(f"{name} should be positive")
