"""How well a model predicts rows that it has not seen."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import is_classifier

_HELD_SHARE, _MAX_HELD, _FEWEST_HELD = 0.2, 5000, 4


@dataclass(frozen=True)
class Fit:
    """What ``fourierswarm fit`` reports.

    Attributes
    ----------
    scores, baseline : dict
        On the `n_held_out` rows: the model's scores, and those of a constant guess.
    importances : dict
        By column, the most important first.
    """

    target: str
    task: str
    n_rows: int
    n_held_out: int
    scores: dict[str, float]
    baseline: dict[str, float]
    importances: dict[Hashable, float]
    notes: list[str]


def hold_out(y: pd.Series, by_class: bool, rng: np.random.Generator) -> np.ndarray:
    """Mark a fifth of the rows, up to 5,000, but never a class's first. Of very few, mark none."""
    order, held = rng.permutation(len(y)), np.zeros(len(y), bool)
    spare = order[y.iloc[order].duplicated().to_numpy()] if by_class else order
    chosen = spare[len(spare) - min(int(_HELD_SHARE * len(y)), _MAX_HELD, len(spare)) :]
    held[chosen] = len(chosen) >= _FEWEST_HELD
    return held


def scores(model: Any, x: pd.DataFrame, y: pd.Series, seen: pd.Series) -> list[dict[str, float]]:
    """The model's scores on `x`, and those of the best constant for the targets it has `seen`."""
    if not is_classifier(model):
        return [_of_numbers(y, guess) for guess in (model.predict(x), np.full(len(y), seen.mean()))]
    truth = pd.Index(model.classes_).get_indexer(y)
    shares = seen.value_counts(normalize=True).reindex(model.classes_).to_numpy()
    return [_of_classes(truth, p) for p in (model.predict_proba(x), np.tile(shares, (len(y), 1)))]


def _of_numbers(y: pd.Series, guess: np.ndarray) -> dict[str, float]:
    return {
        "r2": metrics.r2_score(y, guess),
        "rmse": metrics.root_mean_squared_error(y, guess),
        "mae": metrics.mean_absolute_error(y, guess),
    }


def _of_classes(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    found = {
        "accuracy": metrics.accuracy_score(truth, probabilities.argmax(axis=1)),
        "log_loss": metrics.log_loss(truth, probabilities, labels=range(probabilities.shape[1])),
    }
    if probabilities.shape[1] == 2 and len(set(truth)) == 2:
        found["auc"] = metrics.roc_auc_score(truth, probabilities[:, 1])
    return found
