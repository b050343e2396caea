"""A monitor's state, a tree of records and arrays, as the arrays and the JSON of a model file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.ball import Ball
from fourierswarm.core.flow import FlowState
from fourierswarm.data import encoder
from fourierswarm.detect import feature_map
from fourierswarm.detect.families import base, joint, marginal
from fourierswarm.monitoring import batches, check, reference, rows
from fourierswarm.monitoring.evidence import baseline, particles, pool, stream, windows
from fourierswarm.stats.trees import Trees

# The only classes that a file can name. A record is saved as its fields' values, in order: so a
# class or a field can be renamed freely, but any other change to them needs a new format.
_RECORDS: dict[str, type] = {
    "atoms": marginal.Atoms,
    "axis_waves": marginal.AxisWaves,
    "ball": Ball,
    "baseline": baseline.Baseline,
    "bumps": joint.Bumps,
    "check": check.Check,
    "cloud": joint.Cloud,
    "column": encoder.Column,
    "column_spec": ColumnSpec,
    "component_sines": joint.ComponentSines,
    "encoder": encoder.Encoder,
    "family": base.Family,
    "faults": pool.Faults,
    "feature_map": feature_map.FeatureMap,
    "finding": check.Finding,
    "flow_state": FlowState,
    "model": Trees,
    "novelties": marginal.Novelties,
    "pair_products": marginal.PairProducts,
    "part": base.Part,
    "pool": pool.Pool,
    "projection": base.Projection,
    "radius": joint.Radius,
    "reference": reference.Reference,
    "residual_waves": marginal.ResidualWaves,
    "rows": rows.Rows,
    "scale": encoder.Scale,
    "schema": batches.Schema,
    "stream": stream.Stream,
    "swarm": particles.Swarm,
    "whitening": particles.Whitening,
    "windows": windows.Windows,
}
_NAMES = {record: name for name, record in _RECORDS.items()}


def flatten(value: object, arrays: dict[str, np.ndarray]) -> object:
    """`value` as JSON. Its numeric arrays are added to `arrays`, and named in their place."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        # A model file holds no NaN, so an array with gaps is saved as its bits.
        is_finite = np.isfinite(value).all()
        arrays[name := str(len(arrays))] = value if is_finite else value.view(f"i{value.itemsize}")
        # BLAS rounds differently for the other layout, and a loaded monitor must go on exactly.
        return {"array": [name, value.dtype.name, "F" if np.isfortran(value) else "C"]}
    if isinstance(value, np.ndarray):
        return {"labels": value.tolist()}
    if dataclasses.is_dataclass(value):
        fields = [each for each in dataclasses.fields(value) if each.metadata.get("saved", True)]
        return {_NAMES[type(value)]: [flatten(getattr(value, f.name), arrays) for f in fields]}
    if isinstance(value, dict):
        return {"dict": [flatten(item, arrays) for item in value.items()]}
    if isinstance(value, list):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {_NAMES.get(type(value), "tuple"): [flatten(item, arrays) for item in value]}
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return value
    raise ValueError(f"cannot save {value!r}: a column's name must be text or a number")


def unflatten(value: object, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `flatten`."""
    if isinstance(value, list):
        return [unflatten(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        name, dtype, order = content
        return np.array(arrays[name].view(dtype), order=order)
    if kind == "labels":
        return np.array(content, object)
    items = [unflatten(item, arrays) for item in content]
    if kind in ("dict", "tuple"):
        return {"dict": dict, "tuple": tuple}[kind](items)
    return _RECORDS[kind](*items)
