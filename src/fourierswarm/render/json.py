"""Results as plain values, and as strict JSON."""

import dataclasses
import json
import math
from typing import Any


def to_json(result: object, indent: int | None = 2) -> str:
    """A result as strict JSON, keyed by its attributes' names. With no `indent`, on one line."""
    return json.dumps(plain(result), indent=indent, allow_nan=False)


def plain(value: Any) -> Any:
    """A result in dicts, lists, numbers and text, without its private fields."""
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if not field.name.startswith("_"))
        return {field.name: plain(getattr(value, field.name)) for field in fields}
    if hasattr(value, "itertuples") and hasattr(value, "columns") and hasattr(value, "index"):
        keys = [value.index.name or "index", *value.columns]  # a DataFrame: an object for each row
        return [plain(dict(zip(keys, row, strict=True))) for row in value.itertuples(name=None)]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    return None if str(value) in ("<NA>", "NaT") else str(value)
