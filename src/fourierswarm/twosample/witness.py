"""The test on moved particles: learn a witness on half of the rows, and try it on the others.

A pool of fixed particles cannot hold every direction of a space of many columns. Moved particles
find the one that matters, at the price of the rows that they learn on.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.linalg import solve
from scipy.special import ndtri

from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.core.learn import learn_kernel
from fourierswarm.data.encode import Encoded
from fourierswarm.twosample.families.base import waves
from fourierswarm.twosample.units import Permutations, bundle, pvalue

_PARTICLES = 128
_MAX_TRAINING_ROWS = 10_000  # on each side
_ROWS_PER_COLUMN = 5
_CHUNK_ROWS = 8192
_AXIS_FREQUENCIES = (0.3, 1.0, 2.5)


@dataclass(frozen=True)
class Witness:
    """What the witness showed on the held-out `rows`; its `values` are larger on the first side.

    The defaults stand for too few rows to learn from: no evidence either way.
    """

    pvalue: float = 1.0
    mmd2: float = 0.0
    auc: float = 0.5
    interval: tuple[float, float] = (0.0, 1.0)
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))


def run(
    x: Encoded, first: np.ndarray, group: np.ndarray, n_permutations: int, rng: np.random.Generator
) -> Witness:
    """Split the groups of rows in two, learn on one half and test on the other."""
    learning = _split(x, group, rng)
    training = [
        rng.permutation(np.flatnonzero(learning & side))[:_MAX_TRAINING_ROWS]
        for side in (first, ~first)
    ]
    (rows,) = np.nonzero(~learning)
    first, group = first[rows], np.unique(group[rows], return_inverse=True)[1]
    if min(*map(len, training), first.sum(), (~first).sum()) < 2:
        return Witness()

    kernel, witness = _learn(x[training[0]], x[training[1]], rng)
    values = np.concatenate(
        [witness(x[rows[s : s + _CHUNK_ROWS]]) for s in range(0, len(rows), _CHUNK_ROWS)]
    )
    ranks = pd.Series(values.round(5)).rank().to_numpy()  # rounding must not break the ties
    units = bundle(first, group, rng)
    means = units.averaging() @ values[:, None]
    # One-sided: the witness has said which way it points.
    scores = (
        Permutations(units, n_permutations, rng).scores(means)[:, 0] if len(units) else np.zeros(1)
    )
    held_out = (
        x[rng.permutation(rows[side])[: 5 * _MAX_TRAINING_ROWS]] for side in (first, ~first)
    )
    return Witness(
        pvalue(scores), float(kernel.mmd2(*held_out)), *_auc(ranks, first, group), rows, values
    )


def _split(x: Encoded, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark a random half, blind to the sides. A group stays whole, and so do a few equal rows.

    Otherwise a row that is in both files would teach the witness the opposite of its twin.
    """
    if group.max() + 1 == len(group):
        content, _ = pd.factorize(
            pd.util.hash_pandas_object(pd.DataFrame(x.cells, copy=False), index=False)
        )
        group = np.where(np.bincount(content)[content] <= 4, content, len(group) + group)
    present, group = np.unique(group, return_inverse=True)
    return (rng.permutation(len(present)) % 2 == 0)[group]


def _learn(
    p: np.ndarray, q: np.ndarray, rng: np.random.Generator
) -> tuple[ParticleKernel, Callable[[np.ndarray], np.ndarray]]:
    """Move the particles, then weight their features by Fisher's discriminant."""
    columns, fewest = _plainly_changed(p[:2000], q[:2000]), min(len(p), len(q))
    moving = p, q
    if 8 <= fewest < _ROWS_PER_COLUMN * p.shape[1]:
        # Here particles can fit noise, which only other rows will expose to the weights.
        moving, (p, q) = (p[::2], q[::2]), (p[1::2], q[1::2])
    n_steps = int(np.clip(fewest // 25, 10, 80))
    kernel = learn_kernel(
        np.concatenate(moving),
        np.repeat([0, 1], list(map(len, moving))),
        _PARTICLES,
        objective="alignment",
        n_steps=n_steps,
        batch_size=1024,
        standardize=False,
        random_state=rng,
    )

    def features(x: np.ndarray) -> np.ndarray:
        on_axes = [waves(x[:, columns], _AXIS_FREQUENCIES) / 2] if len(columns) else []
        return np.hstack([kernel.features(x), *on_axes])

    z_p, z_q = features(p), features(q)
    gap = z_p.mean(axis=0) - z_q.mean(axis=0)
    covariance = (np.cov(z_p, rowvar=False) + np.cov(z_q, rowvar=False)) / 2
    spread = np.diag(covariance)[: 2 * _PARTICLES].sum()
    ridge = 0.03 * min(1, 2000 / fewest) * spread + 1e-4
    weights = solve(covariance + ridge * np.eye(len(gap)), gap, assume_a="pos")
    # A plain sum treats every row alike, so that equal rows get equal values.
    return kernel, lambda x: np.einsum("ij,j->i", features(x), weights.astype(np.float32))


def _plainly_changed(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The few columns that differ on their own. The particles all flock to the strongest change."""
    z_p, z_q = (waves(side, _AXIS_FREQUENCIES[:2]) for side in (p, q))
    error = np.sqrt((z_p.var(axis=0) + z_q.var(axis=0)) / 2 * (1 / len(p) + 1 / len(q))) + 1e-4
    scores = (
        np.abs((z_p.mean(axis=0) - z_q.mean(axis=0)) / error).reshape(-1, p.shape[1]).max(axis=0)
    )
    best = np.argsort(-scores)[:16]
    return best[scores[best] > -ndtri(0.005 / len(scores))]


def _auc(
    ranks: np.ndarray, first: np.ndarray, group: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """The AUC and its 95% interval: DeLong's variance, summed within groups, in Wilson's form."""
    influence, n_groups = np.empty(len(ranks)), []
    for side, sign in ((~first, -1), (first, 1)):
        beaten = (ranks[side] - pd.Series(ranks[side]).rank().to_numpy()) / (~side).sum()
        auc = float(beaten.mean())
        influence[side] = sign * (beaten - auc) / side.sum()
        n_groups.append(len(np.unique(group[side])))
    variance = np.sum(np.bincount(group, influence) ** 2)
    size = auc * (1 - auc) / variance if variance > 1e-18 and min(n_groups) >= 10 else min(n_groups)
    pull = 1.96**2 / size
    middle, reach = auc + pull / 2, math.sqrt(pull * auc * (1 - auc) + pull**2 / 4)
    return auc, (max((middle - reach) / (1 + pull), 0.0), min((middle + reach) / (1 + pull), 1.0))
