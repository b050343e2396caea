"""Text that is safe to print, and strict JSON."""

import dataclasses
import json
import math
import sys
import unicodedata

_IN_ASCII = {"→": "->", "≤": "<=", "≥": ">=", "×": "x", "−": "-", "±": "+/-", "≈": "~", "²": "^2"}


def printable(text: object) -> str:
    """One line, with control characters spelled out, so that no text can drive a terminal."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in str(text))


def for_console(text: str) -> str:
    """The text with what standard output cannot encode, as on a Windows pipe, spelled in ASCII."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {
        sign: plain for sign, plain in _IN_ASCII.items() if not sign.encode(encoding, "ignore")
    }
    return (
        text.translate(str.maketrans(lacking)).encode(encoding, "backslashreplace").decode(encoding)
    )


def to_json(result: object, indent: int | None = 2) -> str:
    """A result as strict JSON, keyed by its attributes' names. With no `indent`, on one line."""
    return json.dumps(_plain(result), indent=indent, allow_nan=False)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if not field.name.startswith("_"))
        return {field.name: _plain(getattr(value, field.name)) for field in fields}
    if hasattr(value, "itertuples") and hasattr(value, "columns") and hasattr(value, "index"):
        keys = [value.index.name or "index", *value.columns]  # a DataFrame: an object for each row
        return [_plain(dict(zip(keys, row, strict=True))) for row in value.itertuples(name=None)]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    return None if str(value) in ("<NA>", "NaT") else str(value)
