"""How well a model predicts rows that it has not seen."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator, is_classifier

from fourierswarm._notes import collected, notify
from fourierswarm.data.design import Design
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.estimators.rows.training_set import TrainingSet
from fourierswarm.io.chunks import open_table
from fourierswarm.render.json import plain
from fourierswarm.render.text import printable

LEVELS = np.linspace(0.05, 0.95, 19)  # of the quantiles that are scored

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
    dependence : str or None
        The copies, groups or time that were found in the rows and allowed for.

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
    dependence: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """In plain values, as ``--json`` prints it."""
        return plain(self)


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
    """As many as fit on a screen, and none whose share would be shown as 0%."""
    return [item for item in fit.importances.items() if item[1] >= 0.005][:10]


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
        lines.append(f"  {printable(column):29}{share:>5.0%}  {'#' * round(30 * share)}".rstrip())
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


def score_and_fit(model: BaseEstimator, rows: TrainingSet, rng: np.random.Generator) -> Trial:
    """Try `model` on held-out rows of the sample, and leave it fitted to all the `rows`."""
    sample, by_class = rows.sample, is_classifier(model)
    folds, forecasts = _folds(sample.y, rows.design, by_class, rng), []
    for is_held in folds:
        with collected() as notes:
            model.fit(rows.take(np.flatnonzero(~is_held)), None)
        forecasts.append(_forecast(model, sample.frame[is_held]))
    # The latest rows matter most. A few others do not repay fitting again with them.
    is_whole = len(sample.y) == rows.survey.n_rows and rows.design.times is None
    if is_whole and len(folds) == 1 and folds[0].mean() <= 0.05:
        notify(*notes)
    else:
        model.fit(rows, None)
    held = sample.take(np.concatenate([np.empty(0, int), *map(np.flatnonzero, folds)]))
    seen = sample.take(~folds[0]) if len(folds) == 1 else sample
    forecast = pd.concat(forecasts or [pd.DataFrame()]).fillna(0)
    classes = np.array(forecast.columns, sample.y.dtype) if by_class else None
    return Trial(seen, held, forecast.to_numpy(), classes)


def summarise(
    model: BaseEstimator, trial: Trial, rows: TrainingSet, target: str, notes: list[str]
) -> Fit:
    """The result for a fitted `model`."""
    seen, held, forecast, classes = trial
    if len(held.y) == 0:
        scores, baseline = dict[str, float](), dict[str, float]()
    elif classes is None:
        mean = np.average(seen.y, weights=seen.weights)
        constant = np.tile([mean, *np.quantile(seen.y, LEVELS)], (len(held.y), 1))
        scores, baseline = (_of_numbers(held.y, f, held.weights) for f in (forecast, constant))
    else:
        truth = pd.Index(classes).get_indexer(held.y)
        totals = pd.Series(seen.weights).groupby(seen.y).sum()
        shares = (totals / totals.sum()).reindex(classes).to_numpy()
        constant = np.tile(shares, (len(truth), 1))
        scores, baseline = (_of_classes(truth, f, held.weights) for f in (forecast, constant))
    importances = zip(seen.frame, model.feature_importances_, strict=True)
    ranked = sorted(importances, key=lambda pair: -pair[1])
    design, task = rows.design, "regress" if classes is None else "classify"
    by = "groups" if design.groups is not None else "random" if design.times is None else "time"
    sizes = rows.survey.n_rows, len(held.y)
    return Fit(target, task, *sizes, scores, baseline, dict(ranked), notes, by, design.found)


def _folds(
    y: np.ndarray, design: Design, by_class: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """Masks of the rows to hold out: a fifth of them, up to 5,000, but never a whole class.

    A fifth of a few groups would give a rough score, so a small table holds out each in turn.
    """
    count, fewest = min(len(y) // 5, 5000), 4  # a score on fewer rows would mislead
    if count < fewest:
        return []
    groups = design.groups if design.times is None and len(y) <= 3000 else None
    if groups is not None and 5 <= groups.max() + 1 < 500:
        fold = rng.permutation(groups.max() + 1)[groups] % 5
        folds = [fold == number for number in range(5)]
    else:
        folds = [design.hold_out(count, rng)]
    if by_class:
        folds = [held & pd.Series(y).isin(y[~held]).to_numpy() for held in folds]
    return folds if np.sum(folds) >= fewest else []


def _forecast(model: BaseEstimator, x: pd.DataFrame) -> pd.DataFrame:
    chunks = open_table(x)  # unlike a frame, it may be empty
    if is_classifier(model):
        return pd.DataFrame(model.predict_proba(chunks), columns=model.classes_)
    return pd.DataFrame(np.c_[model.predict(chunks), model.predict_quantiles(chunks, LEVELS)])


def _of_numbers(y: np.ndarray, forecast: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    guess, low, high = forecast[:, [0, 1, -1]].T
    return {
        "r2": metrics.r2_score(y, guess, sample_weight=weights),
        "rmse": metrics.root_mean_squared_error(y, guess, sample_weight=weights),
        "mae": metrics.mean_absolute_error(y, guess, sample_weight=weights),
        "coverage_90": float(np.average((low <= y) & (y <= high), weights=weights)),
        "width_90": float(np.average(high - low, weights=weights)),
    }


def _of_classes(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    found = {
        "accuracy": metrics.accuracy_score(
            truth, probabilities.argmax(axis=1), sample_weight=weights
        ),
        "log_loss": metrics.log_loss(
            truth, probabilities, labels=range(probabilities.shape[1]), sample_weight=weights
        ),
    }
    if probabilities.shape[1] == 2 and len(set(truth)) == 2:
        found["auc"] = metrics.roc_auc_score(truth, probabilities[:, 1], sample_weight=weights)
    return found
