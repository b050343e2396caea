"""What the user's model predicts, and the metrics that judge it."""

from collections.abc import Hashable
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import as_labels, level_codes, level_counts
from fourierswarm.columns.names import folded
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.targets import look_real
from fourierswarm.records import record
from fourierswarm.stats.auc import auc

_METRICS = {
    "probability": ("accuracy", "auc", "log_loss"),
    "class": ("accuracy",),
    "number": ("mae", "rmse"),
}


@record("task")
class Task(NamedTuple):
    """The `prediction` is the probability of the second of two `classes`, a class, or a number.

    A row's outcome is then its label as 0 or 1, whether it was right, or its absolute error.
    """

    kind: Literal["probability", "class", "number"]
    target: Hashable
    prediction: Hashable
    specs: tuple[ColumnSpec, ColumnSpec]  # of the target and of the prediction
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, labels: pd.Series, predictions: pd.Series) -> Self:
        is_known = labels.notna().to_numpy() & predictions.notna().to_numpy()
        labels, predictions = labels[is_known], predictions[is_known]
        specs = spec_of(labels), spec_of(predictions)
        task = cls("class", labels.name, predictions.name, specs)
        numbers = specs[1].to_numbers(predictions) if specs[1].kind == "number" else np.zeros(1)
        if labels.nunique() == 2 and len(np.unique(numbers)) > 2:
            if numbers.min() < 0 or numbers.max() > 1:
                raise ValueError(
                    f"the prediction {task.prediction!r} must be a probability, 0 to 1"
                )
            classes = level_counts([labels]).index
            means = pd.Series(numbers).groupby(level_codes(labels, classes)).mean()
            return task._replace(kind="probability", classes=tuple(classes[means.argsort()]))
        if specs[0].kind == "number" and look_real(numbers):
            return task._replace(kind="number")
        if not np.isin(task.predictions(predictions), task.labels(labels)).any():
            raise ValueError(
                f"the prediction {task.prediction!r} must hold the classes of {task.target!r}, "
                "or the probability of one of two"
            )
        return task

    @property
    def metrics(self) -> tuple[str, ...]:
        return _METRICS[self.kind]

    @property
    def signs(self) -> np.ndarray:
        """For each metric, 1 if more is better, and otherwise −1."""
        return np.array([1 if name in ("accuracy", "auc") else -1 for name in self.metrics])

    def predictions(self, cells: pd.Series) -> np.ndarray:
        return _class_numbers(cells) if self.kind == "class" else self.specs[1].to_numbers(cells)

    def labels(self, cells: pd.Series) -> np.ndarray:
        """With NaN where there is none."""
        if self.kind != "probability":
            return (
                _class_numbers(cells) if self.kind == "class" else self.specs[0].to_numbers(cells)
            )
        codes = level_codes(cells, [*self.classes, None])
        if (codes < 0).any():
            raise ValueError(
                f"the target {self.target!r} has {str(cells.iloc[codes.argmin()])[:40]!r}, "
                f"where the reference has {self.classes[0]!r} or {self.classes[1]!r}"
            )
        return np.where(codes < 2, codes, np.nan)

    def outcomes(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """With NaN where either is missing."""
        errors = np.abs(predictions - labels)
        found = {"probability": labels, "class": errors == 0, "number": errors}[self.kind]
        return np.where(np.isfinite(errors), found, np.nan)

    def measure(self, predictions: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """The metrics, for `outcomes` of shape (..., n). Those of classes may be probabilities."""
        if self.kind == "number":
            return np.stack([outcomes.mean(-1), np.sqrt(np.mean(outcomes**2, -1))], axis=-1)
        if self.kind == "class":
            return outcomes.mean(axis=-1, keepdims=True)
        accuracy = np.where(predictions >= 0.5, outcomes, 1 - outcomes).mean(axis=-1)
        p = predictions.clip(1e-15, 1 - 1e-15)
        log_loss = -(outcomes @ np.log(p) + (1 - outcomes) @ np.log1p(-p)) / len(p)
        ranks = np.unique(predictions, return_inverse=True)[1]
        return np.stack([accuracy, np.apply_along_axis(_auc, -1, outcomes, ranks), log_loss], -1)


def _auc(labels: np.ndarray, ranks: np.ndarray) -> float:
    masses = np.bincount(ranks, labels), np.bincount(ranks, 1 - labels)
    return auc(*(mass / mass.sum() for mass in masses)) if 0 < labels.mean() < 1 else np.nan


def _class_numbers(cells: pd.Series) -> np.ndarray:
    """A hash of each class, so that no list of the classes needs keeping."""
    codes, classes = pd.factorize(as_labels(cells))
    hashes = pd.util.hash_array(np.array(list(map(folded, classes)), object)) >> np.uint64(12)
    return np.append(hashes.astype(float), np.nan)[codes]
