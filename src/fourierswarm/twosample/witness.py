"""The test on moved particles: learn a witness function on half of the rows, test on the others.

Fixed particles cannot cover every direction of a space of many columns. Moved particles find the
one that matters, at the price of the rows that they learn on.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import solve
from scipy.special import ndtri

from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.core.learn import learn_kernel
from fourierswarm.twosample.auc import auc_interval
from fourierswarm.twosample.blocks import LEFT_OUT, assign_blocks
from fourierswarm.twosample.families.base import waves
from fourierswarm.twosample.null import Permutations, pvalue
from fourierswarm.twosample.pooling import Pooled

_PARTICLES = 128
_MAX_TRAINING_ROWS = 10_000  # on each side
_MAX_MMD_ROWS = 50_000  # on each side
_ROWS_PER_COLUMN = 5  # with fewer, particles can fit noise
_RIDGE = 0.03  # as a share of the features' total variance; by trial on the benchmarks
_RIDGE_ROWS = 2000  # past this many rows, the ridge shrinks in proportion
_CHUNK_ROWS = 2048
_AXIS_FREQUENCIES = (0.3, 1.0, 2.5)
_MAX_AXES = 16
_MAX_TWINS = 4  # more equal rows than this are a common value, and not one row repeated


@dataclass(frozen=True)
class MovedTest:
    """What the witness showed on the held-out `rows`; its `values` are larger on the first side.

    The defaults stand for too few rows to learn from: no evidence either way.
    """

    pvalue: float = 1.0
    mmd2: float = 0.0
    auc: float = 0.5
    interval: tuple[float, float] = (0.0, 1.0)
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Witness:
    """Fisher's discriminant on the moved particles, and on the `axes` that changed alone."""

    kernel: ParticleKernel
    axes: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> "Witness":
        axes, fewest = _changed_axes(p[:2000], q[:2000]), min(len(p), len(q))
        moving = p, q
        if 8 <= fewest < _ROWS_PER_COLUMN * p.shape[1]:  # only other rows expose fitted noise
            moving, (p, q) = (p[::2], q[::2]), (p[1::2], q[1::2])
        kernel = learn_kernel(
            np.concatenate(moving),
            np.repeat([0, 1], list(map(len, moving))),
            _PARTICLES,
            objective="alignment",
            n_steps=int(np.clip(fewest // 25, 10, 80)),
            batch_size=1024,
            standardize=False,
            random_state=rng,
        )
        z_p, z_q = _features(kernel, axes, p), _features(kernel, axes, q)
        covariance = (np.cov(z_p, rowvar=False) + np.cov(z_q, rowvar=False)) / 2
        variance = np.diag(covariance)[: 2 * _PARTICLES].sum()
        ridge = _RIDGE * min(1, _RIDGE_ROWS / fewest) * variance + 1e-4
        covariance += ridge * np.eye(len(covariance))
        weights = solve(covariance, z_p.mean(axis=0) - z_q.mean(axis=0), assume_a="pos")
        return cls(kernel, axes, weights.astype(np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # Unlike BLAS, a plain sum treats every row alike, so that equal rows get equal values.
        return np.einsum("ij,j->i", _features(self.kernel, self.axes, x), self.weights)


def moved_test(
    pooled: Pooled, group: np.ndarray, n_permutations: int, rng: np.random.Generator
) -> MovedTest:
    """Split the groups of rows in two, learn on one half and test on the other."""
    learning, sides = _split(pooled, group, rng), (pooled.first, ~pooled.first)
    training = [rng.permutation(np.flatnonzero(learning & s))[:_MAX_TRAINING_ROWS] for s in sides]
    testing = [rng.permutation(np.flatnonzero(~learning & s))[:_MAX_MMD_ROWS] for s in sides]
    if min(map(len, training + testing)) < 2 or not pooled.rows.width:
        return MovedTest()

    witness = Witness.fit(pooled.rows[training[0]].matrix, pooled.rows[training[1]].matrix, rng)
    (rows,) = np.nonzero(~learning)
    first, group = pooled.first[rows], np.unique(group[rows], return_inverse=True)[1]
    chunks = np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS))
    values = np.concatenate([witness(pooled.rows[chunk].matrix) for chunk in chunks])
    blocks, design = assign_blocks(first, group, rng)
    t, kept = np.zeros((1, 1)), blocks != LEFT_OUT
    if len(design):
        sums, counts = np.bincount(blocks[kept], values[kept]), np.bincount(blocks[kept])
        t = Permutations(design, n_permutations, rng).statistics(sums[:, None], counts)
    mmd2 = float(witness.kernel.mmd2(*(pooled.rows[own].matrix for own in testing)))
    auc, interval = auc_interval(values.round(5), first, group)  # rounding errors break no ties
    return MovedTest(pvalue(t[:, 0]), mmd2, auc, interval, rows, values)  # one-sided


def moved_share(pooled: Pooled, group: np.ndarray) -> float:
    """Bonferroni's weight for this test: from 0 at 500 groups a side to a quarter at 4,000."""
    n_groups = min(np.count_nonzero(np.bincount(group[s])) for s in (pooled.in_a, ~pooled.in_a))
    return float(np.clip(math.log(n_groups / 500, 8), 0, 1)) / 4 if pooled.rows.width > 2 else 0.0


def _split(pooled: Pooled, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark a random half, blind to the sides. A group stays whole, and so do a few equal rows.

    Otherwise a row that is in both files would teach the witness the opposite of its twin.
    """
    if group.max() + 1 == len(group):
        _, twins, counts = np.unique(pooled.fingerprints, return_inverse=True, return_counts=True)
        group = np.where(counts[twins] <= _MAX_TWINS, twins, len(counts) + group)
    present, group = np.unique(group, return_inverse=True)
    return (rng.permutation(len(present)) % 2 == 0)[group]


def _features(kernel: ParticleKernel, axes: np.ndarray, x: np.ndarray) -> np.ndarray:
    on_axes = [waves(x[:, axes], _AXIS_FREQUENCIES) / 2] if len(axes) else []
    return np.hstack([kernel.features(x), *on_axes])


def _changed_axes(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The few columns that differ on their own. The particles all move to the strongest change."""
    z_p, z_q = (waves(side, _AXIS_FREQUENCIES[:2]) for side in (p, q))
    error = np.sqrt((z_p.var(axis=0) + z_q.var(axis=0)) / 2 * (1 / len(p) + 1 / len(q))) + 1e-4
    t = np.abs((z_p.mean(axis=0) - z_q.mean(axis=0)) / error).reshape(-1, p.shape[1]).max(axis=0)
    best = np.argsort(-t)[:_MAX_AXES]
    return best[t[best] > -ndtri(0.005 / len(t))]
