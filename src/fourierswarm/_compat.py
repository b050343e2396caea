"""What earlier releases called things."""

from collections.abc import Mapping
from typing import Any

_TICK_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_FORMS_AND_KINDS = {
    "time": ("timestamp", "date"),
    "date": ("date", "date"),
    "text": ("text", "date"),
    "duration": ("duration", "duration"),
}


def table_column_from_format_1(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A generator's column, from one record with a "ruler" to a cell format and a codec."""
    spec: dict[str, object] = {"kind": "category"}
    form, quantiser = "label", None
    if ruler := saved["ruler"]:
        form, kind = _FORMS_AND_KINDS.get(ruler["form"], (ruler["form"], "number"))
        spec = {"kind": kind, "format": ruler["detail"] if form == "text" else None}
        quantiser = {key: ruler[key] for key in ("decimals", "origin", "step")}
        if kind != "number":  # times were counted in ticks, and are now in seconds
            quantiser["decimals"] = _TICK_DECIMALS.get(ruler["detail"], 6)
        elif abs(ruler["origin"]) >= 2**52:
            spec["origin"], quantiser["origin"] = ruler["origin"], 0
    cells = {key: saved.get(key) for key in ("dtype", "categories", "ordered", "originals")}
    codec = {key: saved[key] for key in ("levels", "rare", "replaced", "first_id")}
    return {
        "name": saved["name"],
        "format": cells | {"spec": spec, "form": form},
        "codec": codec | {"quantiser": quantiser, "marginal": saved["margin"]},
    }
