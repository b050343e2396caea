"""What `evaluate_table` measured. The summary and the report are made from this."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm.evaluation.tables.privacy import Privacy
from fourierswarm.evaluation.tables.verdict import Verdict
from fourierswarm.twosample.result import Comparison


@dataclass(frozen=True)
class TableScores:
    """One set of rows, set against real ones.

    Attributes
    ----------
    detector : float
        The AUC with which boosted trees tell these rows from real ones; 0.5 is ideal.
    utility : float or None
        The AUC or R², on real rows, of boosted trees that learned the target from these.
    copies : float
        The share that equal a training row, in float32 and but for record numbers.
    nearest_distance : float
        The median distance to the nearest training row, among standardised columns.
    broken_rules : float
        The share that break a rule of the training rows.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> real = {"x": [k / 7 for k in range(40)]}
    >>> result = fs.evaluate_table(real, real, held_out={"x": [k / 7 + 0.05 for k in range(40)]})
    >>> result.generated.copies, result.floor.copies
    (1.0, 0.0)
    """

    detector: float
    utility: float | None
    copies: float
    nearest_distance: float
    broken_rules: float


@dataclass(frozen=True, repr=False, eq=False)
class TableOutcome:
    """The fields of `TableEvaluation`, which documents them."""

    generated: TableScores
    floor: TableScores
    nearer_to_training: float | None
    held_out: bool
    target: Hashable | None
    utility_metric: str | None
    n: int
    comparison: Comparison
    notes: list[str]
    verdict: Verdict
    privacy: Privacy
    rules: pd.DataFrame
    _samples: tuple[pd.DataFrame, pd.DataFrame]  # real and generated, for the report's plots
    _distances: tuple[np.ndarray, np.ndarray]
