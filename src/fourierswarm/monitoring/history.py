"""A monitor's checks as a flat table, which a dashboard or a database takes as it is."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from fourierswarm.monitoring.check import Check
from fourierswarm.monitoring.performance.result import COLUMNS

_TYPES = {
    "number": "int64", "batch_id": "string", "name": "string", "time": "string", "n_rows": "int64",
    "alarm": "bool", "score": "float64", "threshold": "float64", "batch_score": "float64",
    "culprits": "string", "segments": "string", "since": "Int64", "impact": "float64",
    "muted": "bool", "schema": "string", "volume": "string", "fallen": "string",
    "accepted": "string",
}  # fmt: skip


def history(
    checks: Sequence[Check], names: Sequence[Hashable], metrics: Sequence[str]
) -> pd.DataFrame:
    """Times are timestamps if they all spell one."""
    rows = [[_cell(getattr(check, name)) for name in _TYPES] for check in checks]
    table = pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES)
    if table["time"].dropna().str.match(r"\d{4}-\d\d-\d\d").all():
        table["time"] = pd.to_datetime(table["time"], format="ISO8601")
    figures = [check._performance.figures[:, 1:] for check in checks if check._performance]
    headers = [f"{metric}_{column}" for metric in metrics for column in COLUMNS[1:]]
    performance = pd.DataFrame(np.reshape(figures, (len(checks), len(headers))), columns=headers)
    drifts = np.reshape([check._drift for check in checks], (len(checks), len(names)))
    drift = pd.DataFrame(drifts.astype(float), columns=[f"drift_{name}" for name in names])
    return pd.concat([table, performance, drift], axis=1)


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return "; ".join(f"{name} {words}" for name, words in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else value
