"""Selection problems for `balance`. Each gives a sample, a target, and the outcome in both."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from sklearn.ensemble import ExtraTreesRegressor


def _split(x, in_target, outcome):
    rows = pd.DataFrame(x).rename(columns="x{}".format)
    return rows[~in_target], rows[in_target], outcome[~in_target], outcome[in_target]


def kang_schafer(rng, n=1000):
    """Kang and Schafer (2007): only distorted covariates are seen. The target is the treated."""
    z = rng.normal(size=(n, 4))
    z1, z2, z3, z4 = z.T
    seen = (
        np.exp(z1 / 2),
        z2 / (1 + np.exp(z1)) + 10,
        (z1 * z3 / 25 + 0.6) ** 3,
        (z2 + z4 + 20) ** 2,
    )
    is_treated = rng.random(n) < expit(z @ [-1, 0.5, -0.25, -0.1])
    outcome = 210 + z @ [27.4, 13.7, 13.7, 13.7] + rng.normal(size=n)
    return _split(np.column_stack(seen), is_treated, outcome)


def interaction(rng, n=4000):
    """Of 20 columns, a wave in four and a product of two drive both selection and outcome."""
    x = rng.normal(size=(n, 20))
    hidden = np.sin(x[:, :4].sum(axis=1)) + np.tanh(x[:, 4] * x[:, 5])
    return _split(x, rng.random(n) < expit(1.2 * hidden - 0.5), 10 * hidden + rng.normal(size=n))


@cache
def _real(data, name):
    """A table, its standardised outcome, and normal scores of the four numbers that say most."""
    rows = pd.read_csv(data / "tabular" / f"{name}.csv.gz")
    outcome = rows.pop("target")
    outcome = outcome if outcome.nunique() > 2 else outcome == outcome.iloc[0]
    outcome = ((outcome - outcome.mean()) / outcome.std()).to_numpy(float)
    numbers = rows.select_dtypes("number")
    scores = ndtri(numbers.rank() / (len(rows) + 1)).fillna(0).to_numpy()
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    trees = ExtraTreesRegressor(20, max_depth=8, random_state=0).fit(scores, outcome)
    return rows, outcome, scores[:, np.argsort(-trees.feature_importances_)[:4]]


def planted(data, name, rng, most=16_000):
    """Half of a real table is the target. The other half responds by a rule that is not linear.

    The rule has a product, a bend and a step, in columns and with signs that are drawn anew.
    """
    rows, outcome, scores = _real(data, name)
    a, b, c, d = (rng.permutation(scores, axis=1) * rng.choice([-1, 1], 4)).T
    terms = np.column_stack([1.5 * np.tanh(a * b), np.abs(c) - 0.8, 1.5 * (d > 0.5) - 0.5])
    chance = 0.05 + 0.9 * expit(terms @ rng.choice([-1, 1], 3))
    target, asked = np.array_split(rng.permutation(len(rows))[:most], 2)
    sample = asked[rng.random(len(asked)) < chance[asked]]
    return rows.iloc[sample], rows.iloc[target], outcome[sample], outcome[target]
