"""How well a model predicts rows that it has not seen."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator, is_classifier

from fourierswarm.estimators.rows.holdout import hold_out_together
from fourierswarm.estimators.rows.source import RawRows, Source
from fourierswarm.render.text import printable

LEVELS = np.linspace(0.05, 0.95, 19)  # of the quantiles that are scored

_NEGLIGIBLE = 0.05  # a share of held-out rows that does not repay fitting again with them
_HELD_SHARE = 0.2  # the usual test share
_MAX_HELD = 5000  # gives an accuracy to within about 0.01
_FEWEST_HELD = 4  # a score on fewer rows would mislead
_LISTED = 10  # columns, which fit on a screen beside the scores
_LEAST_LISTED = 0.005  # a smaller share would be shown as 0%
_BAR = 30  # characters for a share of one
_SCORE_NAMES = {
    "log_loss": "log loss",
    "auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "coverage_90": "90% interval: coverage",
    "width_90": "90% interval: mean width",
}
_HELD_OUT = {"random": "held-out rows", "time": "latest rows", "groups": "rows of new groups"}


@dataclass(frozen=True)
class Fit:
    """What ``fourierswarm fit`` reports.

    Attributes
    ----------
    scores, baseline : dict
        On the `n_held_out` rows: the model's scores, and those of a constant guess.
    importances : dict
        By column, the most important first.
    held_out_by : {"random", "time", "groups"}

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
    held_out_by: str = "random"


def headline(fit: Fit) -> str:
    what = "class" if fit.task == "classify" else "value"
    return f"Learned the {what} of {fit.target!r} from {fit.n_rows:,} rows."


def score_rows(fit: Fit) -> list[tuple[str, str, str]]:
    """The table of scores, with its header."""
    rows = [(f"On {fit.n_held_out:,} {_HELD_OUT[fit.held_out_by]}", "model", "a constant")]
    for name, score in fit.scores.items():
        label = _SCORE_NAMES.get(name, name)
        rows.append((f"  {label}", _shown(name, score), _shown(name, fit.baseline[name])))
    return rows


def leading_columns(fit: Fit) -> list[tuple[Hashable, float]]:
    return [item for item in fit.importances.items() if item[1] >= _LEAST_LISTED][:_LISTED]


def describe_fit(fit: Fit) -> str:
    """The held-out scores, then the columns that matter."""
    lines = [headline(fit), ""]
    if fit.n_held_out:
        lines += [f"{label:28}{own:>8}{constant:>14}" for label, own, constant in score_rows(fit)]
    else:
        lines.append("There are too few rows to hold any out for a score.")
    listed = leading_columns(fit)
    lines += ["", "The columns that matter"] if listed else []
    for column, share in listed:
        lines.append(f"  {printable(column):29}{share:>5.0%}  {'#' * round(_BAR * share)}".rstrip())
    return "\n".join(map(printable, lines))


def _shown(name: str, score: float) -> str:
    if name not in ("rmse", "mae", "width_90"):  # the others have no unit
        return f"{score:z.3f}"
    return f"{score:,.0f}" if 1000 <= abs(score) < 1e9 else f"{score:#.3g}".rstrip(".")


class Trial(NamedTuple):
    """A model's forecasts for held-out rows that it had not seen, beside the rows that it had.

    The `forecast` has each class's probability, or the prediction and then each of `LEVELS`.
    """

    seen: RawRows
    held: RawRows
    forecast: np.ndarray
    classes: np.ndarray | None


def score_and_fit(
    model: BaseEstimator, source: Source, n_rows: int, sample: RawRows, rng: np.random.Generator
) -> Trial:
    """Try `model` on held-out rows of the `sample`, and leave it fitted to the `source`."""
    is_held = hold_out(sample, is_classifier(model), rng)
    seen, held = sample.take(~is_held), sample.take(is_held)
    model.fit(Source(seen), None)
    if not is_held.any():
        forecast = np.empty((0, 0))
    elif is_classifier(model):
        forecast = model.predict_proba(held.frame)
    else:
        quantiles = model.predict_quantiles(held.frame, LEVELS)
        forecast = np.column_stack([model.predict(held.frame), quantiles])
    trial = Trial(seen, held, forecast, getattr(model, "classes_", None))
    is_whole = len(sample.y) == n_rows and sample.time is None  # the latest rows matter most
    if not is_whole or is_held.mean() > _NEGLIGIBLE:
        model.fit(source, None)
    return trial


def summarise(
    model: BaseEstimator, trial: Trial, target: str, n_rows: int, notes: list[str]
) -> Fit:
    """The result for a fitted `model`."""
    seen, held, forecast, classes = trial
    if len(held.y) == 0:
        scores, baseline = dict[str, float](), dict[str, float]()
    elif classes is None:
        constant = np.tile([seen.y.mean(), *np.quantile(seen.y, LEVELS)], (len(held.y), 1))
        scores, baseline = _of_numbers(held.y, forecast), _of_numbers(held.y, constant)
    else:
        truth = pd.Index(classes).get_indexer(held.y)
        shares = pd.Series(seen.y).value_counts(normalize=True).reindex(classes).to_numpy()
        constant = np.tile(shares, (len(truth), 1))
        scores, baseline = _of_classes(truth, forecast), _of_classes(truth, constant)
    importances = zip(seen.frame, model.feature_importances_, strict=True)
    ranked = sorted(importances, key=lambda pair: -pair[1])
    by = "groups" if held.groups is not None else "random" if held.time is None else "time"
    task = "regress" if classes is None else "classify"
    return Fit(target, task, n_rows, len(held.y), scores, baseline, dict(ranked), notes, by)


def hold_out(rows: RawRows, by_class: bool, rng: np.random.Generator) -> np.ndarray:
    """Mark a fifth of the rows, up to 5,000, but never a whole class. Of very few, mark none."""
    n = len(rows.y)
    count, held = min(int(_HELD_SHARE * n), _MAX_HELD), np.zeros(n, bool)
    if rows.time is None and rows.groups is None:
        order = rng.permutation(n)
        spare = order[pd.Series(rows.y[order]).duplicated().to_numpy()] if by_class else order
        held[spare[len(spare) - min(count, len(spare)) :]] = True
    elif count >= _FEWEST_HELD:
        held = hold_out_together(rows, count, rng)
        if by_class:
            held &= pd.Series(rows.y).isin(rows.y[~held]).to_numpy()
    return held & (held.sum() >= _FEWEST_HELD)


def _of_numbers(y: np.ndarray, forecast: np.ndarray) -> dict[str, float]:
    guess, low, high = forecast[:, [0, 1, -1]].T
    return {
        "r2": metrics.r2_score(y, guess),
        "rmse": metrics.root_mean_squared_error(y, guess),
        "mae": metrics.mean_absolute_error(y, guess),
        "coverage_90": float(np.mean((low <= y) & (y <= high))),
        "width_90": float(np.mean(high - low)),
    }


def _of_classes(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    found = {
        "accuracy": metrics.accuracy_score(truth, probabilities.argmax(axis=1)),
        "log_loss": metrics.log_loss(truth, probabilities, labels=range(probabilities.shape[1])),
    }
    if probabilities.shape[1] == 2 and len(set(truth)) == 2:
        found["auc"] = metrics.roc_auc_score(truth, probabilities[:, 1])
    return found
