"""Boosted trees as judges of a generated table. Columns hold floats or labels."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fourierswarm.core.targets import look_real


def detector(
    real: pd.DataFrame, generated: pd.DataFrame, seed: int, units: Sequence[np.ndarray] = ()
) -> float:
    """The AUC of boosted trees that tell the two apart, over three folds.

    The folds keep each side's `units` whole, or the trees would know a real row by its twin.
    """
    x, y = _for_trees(real, generated), np.repeat([0, 1], [len(real), len(generated)])
    rng, units = (
        np.random.default_rng(seed),
        units or [np.arange(len(real)), np.arange(len(generated))],
    )
    folds = PredefinedSplit(np.concatenate([_folds(own, rng) for own in units]))
    trees = HistGradientBoostingClassifier(random_state=seed)
    return float(
        roc_auc_score(y, cross_val_predict(trees, x, y, cv=folds, method="predict_proba")[:, 1])
    )


def utility_metric(target: pd.Series) -> str:
    if target.nunique() < 2:
        raise ValueError(f"the target {target.name!r} has fewer than two values")
    graded = target.dtype.kind in "if" and target.nunique() > 10
    return "r2" if graded or look_real(target.dropna().to_numpy()) else "auc"


def utility(
    training: pd.DataFrame, real: pd.DataFrame, target: Hashable, metric: str | None, seed: int
) -> float:
    """The R², or the classes' mean AUC, on `real` of boosted trees that learned from `training`."""
    training, real = (rows[rows[target].notna()] for rows in (training, real))
    x, n = _for_trees(*(rows.drop(columns=target) for rows in (training, real))), len(training)
    if min(n, len(real)) < 2:
        return np.nan
    if metric == "r2":
        regressor = HistGradientBoostingRegressor(random_state=seed).fit(x[:n], training[target])
        return float(r2_score(real[target], regressor.predict(x[n:])))
    y = pd.factorize(pd.concat([training[target], real[target]]))[0]
    scores = np.zeros((len(real), y.max() + 1))  # a class that was never seen is at chance
    if len(set(y[:n])) > 1:
        trees = HistGradientBoostingClassifier(early_stopping=False, random_state=seed)
        scores[:, np.unique(y[:n])] = trees.fit(x[:n], y[:n]).predict_proba(x[n:])
    classes = np.unique(y[n:])
    if len(classes) < 2:
        return np.nan
    return float(np.mean([roc_auc_score(y[n:] == each, scores[:, each]) for each in classes]))


def _folds(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    codes, distinct = pd.factorize(units)
    return (
        rng.permutation(len(distinct))[codes] % 3
        if len(distinct) > 2
        else np.arange(len(codes)) % 3
    )


def _for_trees(*frames: pd.DataFrame) -> pd.DataFrame:
    pooled, columns = pd.concat(frames, ignore_index=True), {"constant": 0.0}
    max_categories = 250  # the trees take no more
    for place, (_, column) in enumerate(pooled.items()):
        if column.dtype.kind in "iuf" and column.count():
            columns[str(place)] = column.rank(method="dense")  # finite, and all that trees see
        elif column.count():
            common = column.value_counts().index[:max_categories]
            columns[str(place)] = column.where(column.isin(common)).astype("category")
    return pd.DataFrame(columns, pooled.index)
