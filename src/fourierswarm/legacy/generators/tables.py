"""Generators of tables from formats 1 and 2."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.density_ratio import DensityRatio
from fourierswarm.generators.tables.encoding.bounds import CodeBound
from fourierswarm.generators.tables.encoding.cells import CellFormat
from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.encoding.derived import Derivation
from fourierswarm.generators.tables.encoding.dtypes import dtype_named
from fourierswarm.generators.tables.encoding.marginal import MarginalCDF
from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.generators.tables.encoding.table import TableCodec, TableColumn
from fourierswarm.generators.tables.generator import TableDescription
from fourierswarm.generators.tables.networks.reweighting import Reweighting
from fourierswarm.generators.tables.recipe import TableRecipe
from fourierswarm.legacy.generators.names import renamed
from fourierswarm.records import unpack
from fourierswarm.rules.types import CalendarRule, Condition, Exclusion, Formula, IntegerDate
from fourierswarm.stats.trees import Trees
from fourierswarm.storage import Saved


def migrated(saved: Saved) -> tuple[TableRecipe, TableDescription, dict[str, np.ndarray]]:
    """The recipe, the description and the weights."""
    old = saved.metadata
    recipe = TableRecipe(**{"correction": "shift", "protect": None, **old["recipe"]})
    arrays = renamed(
        saved.arrays, guess="scores", mean="ema", least_surprise="best_loss", clashes="forbidden"
    )
    reweighting = None
    if recipe.correction != "shift":
        reweighting = _reweighting(arrays)
        arrays = {name: array for name, array in arrays.items() if "correction" not in name}
    bounds = [CodeBound(*each) for each in old["bounds"]]
    return recipe, TableDescription(_table(old), bounds, old["truths"], reweighting), arrays


def _table(old: Mapping[str, Any]) -> TableCodec:
    rule_types = {
        "condition": Condition,
        "formula": Formula,
        "calendar": CalendarRule,
        "exclusion": Exclusion,
        "integer date": IntegerDate,
    }
    derivations = [
        Derivation(**each | {"quantiser": Quantiser(**each["quantiser"])})
        for each in old.get("derivations", [])
    ]
    return TableCodec(
        [_column(each if "codec" in each else _from_format_1(each)) for each in old["columns"]],
        [rule_types[each["type"]](**each["fields"]) for each in old.get("rules", [])],
        derivations,
        list(map(_name, old.get("level_names", [None]))),
    )


def _column(old: Mapping[str, Any]) -> TableColumn:
    format_, codec = dict(old["format"]), dict(old["codec"])
    format_["spec"] = ColumnSpec(**format_["spec"])
    codec["quantiser"] = codec["quantiser"] and Quantiser(**codec["quantiser"])
    codec["marginal"] = codec["marginal"] and MarginalCDF(**codec["marginal"])
    name = _name(old["name"])
    return TableColumn(name, CellFormat(**format_), ColumnCodec(**codec), old.get("component"))


def _name(old: Hashable | list | dict) -> Hashable:
    if isinstance(old, list):
        return tuple(map(_name, old))
    return unpack(old["parquet"])[0] if isinstance(old, dict) else old


def _from_format_1(old: Mapping[str, Any]) -> dict[str, Any]:
    """A column with a "ruler", as a cell format and a codec."""
    forms_and_kinds = {
        "time": ("timestamp", "date"),
        "date": ("date", "date"),
        "text": ("text", "date"),
        "duration": ("duration", "duration"),
    }
    spec: dict[str, object] = {"kind": "category"}
    form, quantiser = "label", None
    if ruler := old["ruler"]:
        form, kind = forms_and_kinds.get(ruler["form"], (ruler["form"], "number"))
        spec = {"kind": kind, "format": ruler["detail"] if form == "text" else None}
        quantiser = {key: ruler[key] for key in ("decimals", "origin", "step")}
        if kind != "number":  # times were counted in ticks, and are now in seconds
            quantiser["decimals"] = {"s": 0, "ms": 3, "ns": 9}.get(ruler["detail"], 6)
        elif abs(ruler["origin"]) >= 2**52:
            spec["origin"], quantiser["origin"] = ruler["origin"], 0
    cells = {key: old.get(key) for key in ("dtype", "categories", "ordered", "originals")}
    if form == "timestamp" and hasattr(dtype_named(old["dtype"]), "tz"):
        cells["zone"] = "UTC"  # zoned dates were learned on that clock
    codec = {key: old[key] for key in ("levels", "rare", "replaced", "first_id")}
    return {
        "name": old["name"],
        "format": cells | {"spec": spec, "form": form},
        "codec": codec | {"quantiser": quantiser, "marginal": old["margin"]},
    }


def _reweighting(arrays: Mapping[str, np.ndarray]) -> Reweighting:
    def array(name: str) -> np.ndarray:
        return arrays[f"module/correction.{name}"]

    ratio = trees = None
    if (gain := array("witness.best_gain").item()) > 0:
        frequencies = array("witness.best_frequencies").astype(float)
        waves = array("witness.best_weights").reshape(2, -1).T  # all the cosines came first
        coefficients = np.append(np.zeros(1 + frequencies.shape[1]), waves)
        ratio = DensityRatio(frequencies, coefficients, math.exp(2), gain)
    if len(roots := array("trees.roots")):
        # A leaf tested column −1, and had its value in place of a threshold.
        columns, values = array("trees.inputs").astype(int), array("trees.values").astype(float)
        own = np.arange(len(columns))[:, None]
        children = np.where(columns[:, None] < 0, own, array("trees.branches"))
        trees = Trees(roots, columns.clip(0), values, children, values[:, None])
    return Reweighting(array("witness.frequencies"), ratio, trees, array("log_cap").item())
