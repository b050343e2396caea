"""Other generators of tables. Each maps training rows, a count and a seed to that many rows."""

import time

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def _as_numbers(frame):
    """Categories as codes, and missing cells below every value."""
    columns = [
        column.fillna(column.min() - 1) if column.dtype.kind in "if" else pd.factorize(column)[0]
        for _, column in frame.items()
    ]
    return np.column_stack(columns).astype(float)


def _cells(frame, donors):
    """The table whose cell (i, j) is that of training row ``donors[i, j]``."""
    return pd.DataFrame(
        {name: frame[name].array[rows] for name, rows in zip(frame, donors.T, strict=True)}
    )


def copula(train, n, seed):
    """A Gaussian copula, with each column's own values as its margin."""
    rng, x = np.random.default_rng(seed), _as_numbers(train)
    order = np.lexsort((rng.random(x.shape), x), axis=0)  # ties fall at random
    scores = ndtri((order.argsort(axis=0) + 0.5) / len(x))
    draws = rng.multivariate_normal(np.zeros(x.shape[1]), np.corrcoef(scores.T), n)
    ranks = (ndtr(draws) * len(x)).astype(int)
    return _cells(train, np.take_along_axis(order, ranks, axis=0))


def cart(train, n, seed):
    """Each column comes from a training row in the same leaf of a tree on the earlier columns."""
    rng, x = np.random.default_rng(seed), _as_numbers(train)
    donors = np.tile(rng.integers(len(x), size=(n, 1)), x.shape[1])
    for place in range(1, x.shape[1]):
        is_number = train.dtypes.iloc[place].kind in "if"
        tree = (DecisionTreeRegressor if is_number else DecisionTreeClassifier)(
            min_samples_leaf=5, random_state=seed
        ).fit(x[:, :place], x[:, place])
        leaves = tree.apply(x[:, :place])
        wanted = tree.apply(np.take_along_axis(x, donors, axis=0)[:, :place])
        order = leaves.argsort()
        ends = (np.searchsorted(leaves[order], wanted, side) for side in ("left", "right"))
        donors[:, place] = order[rng.integers(*ends)]
    return _cells(train, donors)


def sdv_model(name, seconds, train, n, seed):
    """CTGAN or TVAE, for as many epochs as fit in `seconds`, its preprocessing not counted.

    As SDV does, gaps in numbers are filled and flagged, and samples are rounded and clipped.
    """
    import ctgan

    numbers = train.select_dtypes("number")
    flags = numbers.isna().loc[:, numbers.isna().any()].add_suffix(" missing").astype(str)
    labels = pd.concat([train.drop(columns=numbers.columns).fillna("(missing)"), flags], axis=1)
    clean = pd.concat([numbers.fillna(numbers.mean()), labels.astype(object)], axis=1)

    def fitted(epochs):
        model, began = getattr(ctgan, name)(epochs=epochs), time.process_time()
        model.set_random_state(seed)
        model.fit(clean, list(labels))
        return model, time.process_time() - began

    (_, short), (_, long) = fitted(1), fitted(9)
    rows = fitted(int(np.clip(seconds / max((long - short) / 8, 1e-3), 9, 1000)))[0].sample(n)
    for column, real in numbers.items():
        decimals = next((d for d in range(9) if real.round(d).equals(real)), 9)
        rows[column] = rows[column].clip(real.min(), real.max()).round(decimals)
        if f"{column} missing" in flags:
            rows[column] = rows[column].mask(rows[f"{column} missing"] == "True")
    return rows[list(train)].replace("(missing)", np.nan)
