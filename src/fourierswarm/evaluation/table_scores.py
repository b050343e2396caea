"""Measures of a generated table. Columns hold numbers or labels, the same in every table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors

from fourierswarm.core.targets import look_real

_FAR = 100.0  # standard deviations; an infinity lies this far out
_MAX_CATEGORIES = 250  # the trees take no more
_MAX_NEIGHBOURS = 200_000  # training rows; the search for the nearest is by brute force
_MAX_INDICATORS = 50  # for the commonest labels of a column, which bounds that search's time


def detector(real: pd.DataFrame, generated: pd.DataFrame, seed: int) -> float:
    """The AUC of boosted trees that tell the two apart, over three folds."""
    x, y = _for_trees(real, generated), np.repeat([0, 1], [len(real), len(generated)])
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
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


def copies(rows: pd.DataFrame, training: pd.DataFrame, skip_own: bool = False) -> float:
    """The share of `rows` that equal a training row; with `skip_own`, other than themselves."""
    hashes = pd.util.hash_pandas_object(pd.concat([rows, training]), index=False).to_numpy()
    counts = pd.Series(hashes[len(rows) :]).value_counts()
    return float((counts.reindex(hashes[: len(rows)]) > int(skip_own)).mean())


class RowDistances:
    """Distances between rows, with each column scaled as in the training rows."""

    def __init__(self, training: pd.DataFrame) -> None:
        self.training = training[:_MAX_NEIGHBOURS]

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        """Standardised numbers, and indicators that put two labels one unit apart."""
        parts = []
        for name, known in self.training.items():
            cells = rows[name]
            if known.dtype.kind == "f":
                finite = known[np.isfinite(known)]
                scaled = (cells - finite.mean()) / (finite.std(ddof=0) or 1)
                parts += [scaled.clip(-_FAR, _FAR).fillna(0), cells.isna()]
            else:
                common = known.value_counts().index[:_MAX_INDICATORS]
                parts += [(cells == label) / 2**0.5 for label in common] + [cells.isna() / 2**0.5]
        return np.column_stack(parts).astype(float)

    def nearest(
        self, rows: pd.DataFrame, among: pd.DataFrame | None = None, skip_own: bool = False
    ) -> np.ndarray:
        """Each row's distance to the nearest of `among`, by default the training rows."""
        known = self.encode(self.training if among is None else among)
        search = NearestNeighbors(n_neighbors=1 + skip_own, algorithm="brute").fit(known)
        return search.kneighbors(self.encode(rows))[0][:, -1].round(5)

    def share_nearer(self, rows: pd.DataFrame, a: pd.DataFrame, b: pd.DataFrame) -> float:
        """The share of `rows` that are nearer to `a` than to `b`, at equal sizes; a tie is half."""
        size = min(len(a), len(b))
        to_a, to_b = (self.nearest(rows, side[:size]) for side in (a, b))
        return float(np.mean(np.sign(to_b - to_a) + 1) / 2)


def _for_trees(*frames: pd.DataFrame) -> pd.DataFrame:
    pooled, columns = pd.concat(frames, ignore_index=True), {"constant": 0.0}
    for place, (_, column) in enumerate(pooled.items()):
        if column.dtype.kind in "iuf" and column.count():
            columns[str(place)] = column.rank(method="dense")  # finite, and all that trees see
        elif column.count():
            common = column.value_counts().index[:_MAX_CATEGORIES]
            columns[str(place)] = column.where(column.isin(common)).astype("category")
    return pd.DataFrame(columns, pooled.index)
