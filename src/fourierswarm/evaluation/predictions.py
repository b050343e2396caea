"""How well a model predicts rows that it has not seen."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator, is_classifier

from fourierswarm.render.text import printable

_HELD_SHARE = 0.2  # the usual test share
_MAX_HELD = 5000  # gives an accuracy to within about 0.01
_FEWEST_HELD = 4  # a score on fewer rows would mislead
_LISTED = 10  # columns, which fit on a screen beside the scores
_BAR = 30  # characters for a share of one
_SCORE_NAMES = {"log_loss": "log loss", "auc": "AUC", "r2": "R²", "rmse": "RMSE", "mae": "MAE"}


@dataclass(frozen=True)
class Fit:
    """What ``fourierswarm fit`` reports.

    Attributes
    ----------
    scores, baseline : dict
        On the `n_held_out` rows: the model's scores, and those of a constant guess.
    importances : dict
        By column, the most important first.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> fit = fs.Fit("price", "regress", 100, 20, {"r2": 0.9}, {"r2": 0.0}, {"area": 1.0}, [])
    >>> fit.scores["r2"] > fit.baseline["r2"]
    True
    """

    target: str
    task: str
    n_rows: int
    n_held_out: int
    scores: dict[str, float]
    baseline: dict[str, float]
    importances: dict[Hashable, float]
    notes: list[str]


def describe_fit(fit: Fit) -> str:
    """The held-out scores, then the columns that matter."""
    what = "class" if fit.task == "classify" else "value"
    lines = [f"Learned the {what} of {fit.target!r} from {fit.n_rows:,} rows.", ""]
    if fit.n_held_out:
        lines.append(f"{f'On {fit.n_held_out:,} held-out rows':26}{'model':>10}{'a constant':>14}")
        for name, score in fit.scores.items():
            label, constant = _SCORE_NAMES.get(name, name), fit.baseline[name]
            lines.append(f"  {label:24}{_shown(name, score):>10}{_shown(name, constant):>14}")
    else:
        lines.append("There are too few rows to hold any out for a score.")
    listed = [item for item in fit.importances.items() if item[1] >= 0.005][:_LISTED]
    lines += ["", "The columns that matter"] if listed else []
    for column, share in listed:
        lines.append(f"  {printable(column):29}{share:>5.0%}  {'#' * round(_BAR * share)}".rstrip())
    return "\n".join(map(printable, lines))


def _shown(name: str, score: float) -> str:
    if name not in ("rmse", "mae"):  # the others have no unit
        return f"{score:z.3f}"
    return f"{score:,.0f}" if 1000 <= abs(score) < 1e9 else f"{score:#.3g}".rstrip(".")


def hold_out(y: pd.Series, by_class: bool, rng: np.random.Generator) -> np.ndarray:
    """Mark a fifth of the rows, up to 5,000, but never a class's first. Of very few, mark none."""
    order, held = rng.permutation(len(y)), np.zeros(len(y), bool)
    spare = order[y.iloc[order].duplicated().to_numpy()] if by_class else order
    chosen = spare[len(spare) - min(int(_HELD_SHARE * len(y)), _MAX_HELD, len(spare)) :]
    held[chosen] = len(chosen) >= _FEWEST_HELD
    return held


def scores(
    model: BaseEstimator, x: pd.DataFrame, y: pd.Series, seen: pd.Series
) -> list[dict[str, float]]:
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
