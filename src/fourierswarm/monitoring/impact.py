"""How much a change matters: how far it moves the predictions of a model of the target.

The model is boosted trees, held as arrays so that it can be saved. The change is applied to rows
of the reference, one column or several, so that the same rows are predicted with and without it.
"""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import level_codes, level_counts
from fourierswarm.core.targets import look_real
from fourierswarm.data.encoder import Encoded
from fourierswarm.stats.trees import Trees


def fit_model(rows: Encoded, target: pd.Series, rng: np.random.Generator) -> Trees:
    """Least squares, on the target's numbers or on an indicator for each class, less their mean."""
    is_known = target.notna().to_numpy()
    min_rows = 20  # for two leaves
    if is_known.sum() < min_rows or target.nunique() < 2 or not rows.width:
        raise ValueError(
            f"the target {target.name!r} cannot be modelled: it needs at least {min_rows} "
            "values that are not all the same, and another column that varies"
        )
    x, residuals = rows[is_known].matrix, _outputs(target[is_known])
    residuals -= residuals.mean(axis=0)
    fitted = []
    for seed in rng.integers(2**32, size=40):
        regressor = DecisionTreeRegressor(
            max_depth=5,
            # Small leaves, and splits with a t statistic under 4, give irrelevant columns impact.
            min_samples_leaf=int(np.clip(len(x) // 40, min_rows // 2, 30)),
            min_impurity_decrease=4**2 * np.mean(residuals**2) / len(x),
            max_features=min(x.shape[1], 24),  # more would be slow
            random_state=seed,
        )
        values = 0.15 * regressor.fit(x, residuals).tree_.value[:, :, 0]
        residuals -= values[regressor.apply(x)]
        fitted.append((regressor, values))
    return Trees.of(fitted)


def impact(
    model: Trees,
    reference: Encoded,
    latest: np.ndarray,
    columns: dict[int, bool],
    rng: np.random.Generator,
) -> float:
    """The mean change in a prediction, over the predictions' mean absolute deviation.

    Each of the `columns` is made like that of the `latest` cells. Where its value is True, its
    relation to the others has changed, and it is shuffled as well: that is the worst case.
    """
    encoder, cells = reference.encoder, reference.cells.copy()
    for column, is_unrelated in columns.items():
        (own,) = np.nonzero(encoder.owners == column)
        for cell in own:
            match = _matched_labels if encoder.scales[cell] is None else _matched_numbers
            cells[:, cell] = match(cells[:, cell], latest[:, cell], rng)
        if is_unrelated:
            cells[:, own] = rng.permutation(cells[:, own])
    before, after = model(reference.matrix), model(Encoded(encoder, cells).matrix)
    return float(
        np.abs(after - before).sum() / (np.abs(before - before.mean(axis=0)).sum() + 1e-12)
    )


def _outputs(target: pd.Series) -> np.ndarray:
    spec = spec_of(target)
    if spec.kind != "category":
        numbers = spec.to_numbers(target).reshape(len(target), -1)
        if not np.isfinite(numbers).all():
            raise ValueError(f"the target {target.name!r} must be finite")
        if numbers.shape[1] > 1 or look_real(numbers[:, 0]):
            return numbers.copy()
    levels = level_counts([target]).index[:32]  # the commonest are predicted
    return (level_codes(target, levels)[:, None] == np.arange(len(levels))).astype(float)


def _matched_numbers(old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each number becomes the new one of the same rank, and gaps come or go at random."""
    is_gap, n_gaps = np.isnan(old), round(len(old) * np.isnan(new).mean())
    by_gap = np.lexsort((rng.random(len(old)), ~is_gap))
    present, ordered = by_gap[n_gaps:], np.sort(new[~np.isnan(new)])
    matched = np.full_like(old, np.nan)
    if len(present):
        ranked = np.where(is_gap[present], np.median(ordered), old[present])
        places = (np.arange(len(present)) + 0.5) * len(ordered) / len(present)
        matched[present[np.argsort(ranked, kind="stable")]] = ordered[places.astype(int)]
    return matched


def _matched_labels(old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As few labels change as will give the new shares."""
    labels, codes = np.unique(np.append(old, new), return_inverse=True)
    before, after = (
        np.bincount(own, minlength=len(labels)) / len(own) for own in np.split(codes, [len(old)])
    )
    leaves = rng.random(len(old)) * before[codes[: len(old)]] >= after[codes[: len(old)]]
    gains, matched = np.maximum(after - before, 0), old.copy()
    if gains.any():
        matched[leaves] = rng.choice(labels, leaves.sum(), p=gains / gains.sum())
    return matched
