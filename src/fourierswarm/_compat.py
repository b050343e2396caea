"""What earlier releases called things: import paths, which pickles also hold, and saved fields."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

Value = TypeVar("Value")

# Modules that are gone, and where each of their names now lives. A package needs an entry too.
_MOVED: dict[str, dict[str, str]] = {
    "data": {},
    "data.schema": {
        "Labels": "estimators.encoding.column_encoders.CategoryEncoder",
        "Numbers": "estimators.encoding.column_encoders.NumberEncoder",
        "Schema": "estimators.encoding.encoder.TableEncoder",
    },
}

# For each kind of saved record, its old field names and the current ones.
_RENAMED: dict[str, dict[str, str]] = {
    "ParticleEstimator": {"_doubts": "_posterior_draws"},
    "TableKernel": {"_schema": "encoder"},
}


def with_current_names(kind: str, fields: Mapping[str, Value]) -> dict[str, Value]:
    """The `fields` of a saved record of this `kind`, under the names that the code uses now."""
    return {_RENAMED[kind].get(name, name): value for name, value in fields.items()}


def number_encoder_fields(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had no spec for a column of numbers, only the format of its `dates`, or None."""
    fields = {name: value for name, value in saved.items() if not name.startswith("_")}
    dates = fields.pop("dates", None)
    return {"spec": dates and {"kind": "date", "format": dates}, **fields}


class _OldModules:
    """An import hook, asked last, that builds each module of `_MOVED` when it is imported."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != __package__ or old not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        for old_name, current in _MOVED[module.__name__.partition(".")[2]].items():
            home, _, name = current.rpartition(".")
            setattr(module, old_name, getattr(import_module(f"{__package__}.{home}"), name))


sys.meta_path.append(_OldModules())


# Table generators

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
