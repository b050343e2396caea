"""What a fit leaves: a frozen record, which is all that an estimator's file holds of it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fourierswarm.core.backends import fused
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.table_kernel import TableKernel
from fourierswarm.records import Shape, record


@record("feature model")
@dataclass(frozen=True, eq=False)
class Model:
    """The learned features. Methods take encoded rows, with NaN for a gap or an unknown label.

    Attributes
    ----------
    blank_errors
        The root mean squared change of each output when a column is blank, at that column's first
        encoded one. It is 0 if training had enough such rows to learn from.
    dependence
        What was found about the training rows, in words.
    """

    kernel: TableKernel
    extrapolation: Extrapolation
    importances: Annotated[np.ndarray, Shape("columns")]
    blank_errors: Annotated[np.ndarray, Shape("width effects")]
    dependence: str | None

    def features(self, x: np.ndarray) -> np.ndarray:
        return fused.features(np.nan_to_num(x), self.kernel.frequencies)

    def is_outside(self, x: np.ndarray) -> np.ndarray:
        return self.extrapolation.is_outside(np.nan_to_num(x))

    def blank_variance(self, x: np.ndarray) -> np.ndarray:
        """What each row's blanks add to its outputs' variance, out of a total of about one.

        Columns that correlate are missed together, so their errors add, and not their variances.
        """
        is_blank = np.isnan(x).astype(np.float64)
        most = np.maximum(is_blank @ self.blank_errors**2, 1)
        return np.minimum((is_blank @ self.blank_errors) ** 2, most)
