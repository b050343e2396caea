"""What only the estimators of format 1 have. They keep it when they are saved again."""

from dataclasses import dataclass, replace
from typing import Annotated, NoReturn

import numpy as np
import pandas as pd

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.estimators.encoding.column_encoders import NumberEncoder
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.regression_model import leverages
from fourierswarm.records import Shape, record


@record("number or duration encoder")
@dataclass(frozen=True)
class NumberOrDurationEncoder(NumberEncoder):
    """Format 1 did not say which of the two a column held."""

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        typed = replace(self, spec=ColumnSpec("duration")) if column.dtype.kind == "m" else self
        return NumberEncoder.encode(typed, column, first_row)


@record("no ranges")
@dataclass(frozen=True)
class NoRanges:
    """In place of an `Extrapolation`."""

    def clip(self, x: np.ndarray) -> np.ndarray:
        return x

    def is_outside(self, x: np.ndarray) -> NoReturn:
        raise ValueError(
            "this model was fitted by an earlier version, which kept no ranges: fit it again"
        )


@record("uncalibrated regression model")
@dataclass(frozen=True, eq=False)
class UncalibratedRegression(Model):
    """Its weights and its constant noise are in the targets' units, and shaped as they were."""

    weights: np.ndarray
    intercept: np.ndarray
    noise: np.ndarray
    centre: Annotated[np.ndarray, Shape("features")]
    posterior_draws: Annotated[np.ndarray, Shape("features draws")]

    def moments(self, x: np.ndarray, with_std: bool) -> np.ndarray:
        z = self.features(x)
        factors = np.sqrt(1 + leverages(z, self.centre, self.posterior_draws))
        stds = np.multiply.outer(factors, self.noise)
        return np.stack([z @ self.weights + self.intercept, stds], axis=1)

    def quantiles(self, levels: np.ndarray, x: np.ndarray) -> NoReturn:
        raise ValueError(
            "this model was fitted by an earlier version, which did not calibrate its errors: "
            "fit it again for intervals and quantiles"
        )

    def check_coverage(self, coverage: float) -> None:
        """`quantiles` refuses every one."""
