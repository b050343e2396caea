"""Records, to and from a model file: every saved class declares its fields by name.

A record is a dataclass or a named tuple that `record` has given a name. A file holds that name and
the fields' names, and never a position or a class's path. So a class can move freely, and a change
of its fields needs a migration in `legacy`.
"""

import base64
import dataclasses
import io
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np

from fourierswarm import storage

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


class Shape(NamedTuple):
    """Annotates an array field with its `axes`, such as ``"2 outputs"``, which reading checks.

    A name stands for one length throughout a record.
    """

    axes: str
    positive: bool = False


def record(name: str) -> Callable[[Class], Class]:
    """Let files hold a class under this `name`. A field with ``init=False`` is not saved."""

    def register(cls: Class) -> Class:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def to_saved(kind: str, value: object) -> storage.Saved:
    """A `value` made of records, arrays, containers and scalars, as the contents of a file."""
    arrays: dict[str, np.ndarray] = {}
    return storage.Saved(kind, arrays, {"value": _flattened(value, "", arrays)})


def from_saved(saved: storage.Saved) -> Any:
    """Undo `to_saved`."""
    return _rebuilt(saved.metadata["value"], saved.arrays)


def build(cls: type, fields: Mapping[str, Any]) -> Any:
    """A record with exactly these `fields`. Raises ``ValueError`` if they are not its own."""
    if wrong := set(fields) ^ set(field_names(cls)):
        raise ValueError(f"its {_NAMES[cls]} lacks, or should not have, {sorted(wrong)}")
    lengths: dict[str, int] = {}
    for name, shape in _shapes(cls).items():
        check_array(name, fields[name], shape, lengths)
    return cls(**fields)


def field_names(cls: Any) -> list[str]:
    """Those that a file holds."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.init]
    return list(cls._fields)


def check_array(name: str, array: np.ndarray, shape: Shape, lengths: dict[str, int]) -> None:
    """Raise ``ValueError`` unless the `array` has this `shape`. New axes join the `lengths`."""
    axes = shape.axes.split()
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


def pack(values: Collection[object]) -> str | None:
    """Values of one type, such as dates or intervals, as Parquet in base 64; if it holds them."""
    import pandas as pd
    import pyarrow as pa

    try:
        return base64.b64encode(pd.DataFrame({"labels": values}).to_parquet()).decode()
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None


def unpack(text: str) -> Any:
    """What `pack` took, as a pandas index."""
    import pandas as pd

    return pd.Index(pd.read_parquet(io.BytesIO(base64.b64decode(text)))["labels"].array)


@cache
def _shapes(cls: type) -> dict[str, Shape]:
    hints = get_type_hints(cls, include_extras=True).items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}


def _flattened(value: Any, path: str, arrays: dict[str, np.ndarray]) -> object:
    """`value` as JSON. Its numeric arrays are added to `arrays`, under their paths."""

    def each(items: Any) -> list[object]:
        return [_flattened(item, f"{path}.{k}", arrays) for k, item in enumerate(items)]

    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return value
    if type(value) in _NAMES:
        fields = {
            name: _flattened(getattr(value, name), f"{path}.{name}".lstrip("."), arrays)
            for name in field_names(type(value))
        }
        return {"record": _NAMES[type(value)], "fields": fields}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        # A model file holds no NaN, so an array with gaps is saved as its bits.
        arrays[path] = value if np.isfinite(value).all() else value.view(f"i{value.itemsize}")
        # BLAS rounds differently for the other layout, and a loaded model must give the same.
        order = "F" if np.isfortran(value) else "C"
        return {"array": path, "dtype": value.dtype.name, "order": order}
    if isinstance(value, np.ndarray):
        items = value if value.dtype == object else value.astype(str)
        return {"items": each(items.tolist()), "dtype": value.dtype.str}
    if isinstance(value, list):
        return each(value)
    if type(value) is tuple:
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"keys": each(value), "values": each(value.values())}
    if not isinstance(value, tuple) and (packed := pack([value])):
        return {"parquet": packed}
    raise ValueError(f"cannot save {value!r}: a name or a label must be text, a number or a date")


def _rebuilt(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match value:
        case list():
            return [_rebuilt(item, arrays) for item in value]
        case {"record": name, "fields": fields}:
            return build(_CLASSES[name], {key: _rebuilt(v, arrays) for key, v in fields.items()})
        case {"array": path, "dtype": dtype, "order": order}:
            return np.array(arrays[path].view(dtype), order=order)
        case {"items": items, "dtype": dtype}:
            return np.fromiter(_rebuilt(items, arrays), object, len(items)).astype(dtype)
        case {"tuple": items}:
            return tuple(_rebuilt(items, arrays))
        case {"keys": keys, "values": values}:
            return dict(zip(_rebuilt(keys, arrays), _rebuilt(values, arrays), strict=True))
        case {"parquet": packed}:
            return unpack(packed)[0]
    return value
