"""One check's performance: the reference's, the estimate, and what labels have shown."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fourierswarm.monitoring.performance.estimate import Estimate, ScoredReference
from fourierswarm.monitoring.performance.labels import KeyedRows
from fourierswarm.records import record

COLUMNS = ("reference", "estimate", "low", "high", "observed")


@record("performance")
@dataclass(frozen=True)
class Performance:
    """`figures` has a row for each of the `metrics`, under `COLUMNS`. Some may have `fallen`."""

    metrics: tuple[str, ...]
    figures: np.ndarray
    estimate: Estimate | None
    n_labels: int = 0
    fallen: tuple[str, ...] = ()

    @classmethod
    def of(cls, scored: ScoredReference, estimate: Estimate | None, n_rows: int) -> Self:
        task = scored.task
        figures = np.full((len(task.metrics), len(COLUMNS)), np.nan)
        figures[:, 0] = scored.usual.values
        if estimate is not None:
            reach = ndtri(0.95) * estimate.errors(n_rows)
            ends = estimate.values[:, None] + np.outer(reach, [0, -1, 1])
            figures[:, 1:4] = ends.clip(0, np.where(task.signs > 0, 1, np.inf)[:, None])
        return cls(task.metrics, figures, estimate)

    def observing(self, scored: ScoredReference, rows: KeyedRows, level: float) -> Self:
        """With the labels of these `rows`. `level` is the chance of a false fall in any metric."""
        task = scored.task
        outcomes = task.outcomes(rows.predictions, rows.labels)
        is_known, figures = ~np.isnan(outcomes), self.figures.copy()
        if not (n_labels := int(is_known.sum())):
            return self
        figures[:, -1] = observed = task.measure(rows.predictions[is_known], outcomes[is_known])
        usual = scored.usual._replace(variances=scored.usual.variances + scored.period_variances)
        due = self.estimate or usual
        # A loss is skewed, and its logarithm much less so.
        ratios = np.log((observed + 1e-12) / (due.values + 1e-12))
        falls = np.where(task.signs > 0, due.values - observed, due.values * ratios)
        # Labels that come first need not be like the rest, so a part of them must fall further.
        errors = due.errors(n_labels) / np.sqrt(is_known.mean())
        min_labels = 30  # for an alarm; a metric of fewer is far from normal
        has_fallen = (falls > -ndtri(level / len(falls)) * errors) & (n_labels >= min_labels)
        fallen = tuple(np.array(self.metrics)[has_fallen].tolist())
        return replace(self, figures=figures, n_labels=n_labels, fallen=fallen)


def as_frame(performance: Performance | None) -> pd.DataFrame:
    """Indexed by metric; with no rows for a monitor that has no prediction."""
    metrics, figures = (performance.metrics, performance.figures) if performance else ((), None)
    return pd.DataFrame(figures, pd.Index(metrics, name="metric"), list(COLUMNS), float)
