"""Results as plain text and as JSON."""

import dataclasses
import json
import math
import unicodedata
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fourierswarm.evaluation.images import ImageEvaluation

_SCORE_NAMES = {
    "frechet": "Fréchet distance (lower is better)",
    "fid": "FID (lower is better)",
    "inception_score": "Inception Score",
    "kid": "KID (lower is better)",
    "precision": "precision",
    "recall": "recall",
    "nearest_distance": "distance to the nearest real picture",
    "copies": "share of copies",
}


def printable(text: object) -> str:
    """One line, with control characters spelled out, so that no text can drive a terminal."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in str(text))


def to_json(result: Any) -> str:
    """A result as strict JSON, keyed by its attributes' names."""
    return json.dumps(_plain(result), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if not field.name.startswith("_"))
        return {field.name: _plain(getattr(value, field.name)) for field in fields}
    if hasattr(value, "itertuples"):  # a DataFrame: one object for each row, its index first
        keys = [value.index.name or "index", *value.columns]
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


def describe_evaluation(result: "ImageEvaluation") -> str:
    """The generated pictures' scores beside the floor."""
    lines = [
        f"{result.n:,} pictures a set, in the features of {printable(result.encoder)}",
        "",
        f"{'':38}{'generated':>11}{'real (floor)':>14}",
    ]
    for name, label in _SCORE_NAMES.items():
        made, floor = getattr(result.generated, name), getattr(result.floor, name)
        if made is not None and not (name == "frechet" and result.generated.fid is not None):
            lines.append(f"{label:38}{made:>11.4g}{floor:>14.4g}")
    if result.generated.fid is None:
        lines += [
            "",
            "This is not the FID: compare it only at the same encoder and number of pictures.",
        ]
    return "\n".join(lines)
