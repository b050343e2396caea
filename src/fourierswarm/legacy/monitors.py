"""Monitors of format 2, whose records held their fields by position."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.ball import Ball
from fourierswarm.core.flow import FlowState
from fourierswarm.data import encoder, text
from fourierswarm.data.privacy import People
from fourierswarm.data.schemas import Schema
from fourierswarm.detect.families import base, joint, marginal
from fourierswarm.detect.feature_map import FeatureMap
from fourierswarm.monitoring import check, reference
from fourierswarm.monitoring.evidence import baseline, faults, particles, pool, stream, windows
from fourierswarm.monitoring.rows import HeldRows
from fourierswarm.monitoring.state import MonitorState
from fourierswarm.stats.trees import Trees
from fourierswarm.storage import Saved


def _format(names: tuple, is_table: bool, *others: Any) -> reference.BatchFormat:
    return reference.BatchFormat(Schema(names, is_table), *others)


def _check(*fields: Any) -> check.Check:
    *_, scores, _ = fields
    return check.Check(*fields, _drift=np.full_like(scores, np.nan))  # type: ignore[misc]


# Each takes a record's fields in the order of format 2. The fixtures hold the classes to that.
_BUILDERS: dict[str, Callable[..., object]] = {
    "atoms": marginal.Atoms,
    "axis_waves": marginal.AxisWaves,
    "ball": Ball,
    "baseline": baseline.Baseline,
    "bumps": joint.Bumps,
    "check": _check,
    "cloud": joint.FourierFeatures,
    "column": encoder.Column,
    "column_spec": ColumnSpec,
    "component_sines": joint.ComponentSines,
    "dict": lambda *items: dict(items),
    "encoder": encoder.Encoder,
    "family": base.Family,
    "faults": faults.BadNumbers,
    "feature_map": FeatureMap,
    "finding": check.Finding,
    "flow_state": FlowState,
    "model": Trees,
    "novelties": marginal.Novelties,
    "pair_products": marginal.PairProducts,
    "part": base.FeatureGroup,
    "pool": pool.Pool,
    "projection": base.Projection,
    "radius": joint.Radius,
    "reference": reference.Reference,
    "residual_waves": marginal.ResidualWaves,
    "rows": lambda cells, values: HeldRows(cells, values, np.full(len(cells), -1)),
    "scale": encoder.Scale,
    "schema": _format,
    "stream": lambda *fields: stream.Stream(*fields, segment_windows={}),  # type: ignore[misc]
    "swarm": particles.Swarm,
    "tuple": lambda *items: items,
    "whitening": particles.Whitening,
    "windows": windows.Windows,
}


def migrate(saved: Saved) -> Saved:
    """The same monitor. Its texts, which were kept as written, become their summaries."""
    fields = {name: _rebuilt(value, saved.arrays) for name, value in saved.metadata.items()}
    seed, summary, evidence, checks = map(fields.pop, ("seed", "reference", "stream", "checks"))
    columns = summary.pool.encoder.columns

    def summarised(place: int, values: np.ndarray) -> np.ndarray:
        is_text = columns[place].use == "words"
        return text.summaries(pd.Series(values), People()) if is_text else values

    def held(rows: HeldRows) -> HeldRows:
        return replace(rows, values=tuple(map(summarised, range(len(columns)), rows.values)))

    def shown(finding: check.Finding) -> check.Finding:
        places = finding.place, finding.partner or 0
        return replace(finding, plotted=tuple(map(summarised, places, finding.plotted)))

    state = MonitorState(
        seed,
        replace(summary, shown=held(summary.shown)),
        replace(evidence, latest=held(evidence.latest)),
        tuple(replace(each, _findings=tuple(map(shown, each._findings))) for each in checks),
    )
    return state.to_saved(fields | {"dependence": None})


def _rebuilt(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_rebuilt(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        name, dtype, order = content
        return np.array(arrays[name].view(dtype), order=order)
    if kind == "labels":
        return np.array(content, object)
    return _BUILDERS[kind](*(_rebuilt(item, arrays) for item in content))
