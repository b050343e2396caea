"""The test on moved particles: learn a witness function on half of the rows, test on the others.

Fixed particles cannot cover every direction of a space of many columns. Moved particles find the
one that matters, at the price of the rows that they learn on.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import ndtri

from fourierswarm.core import objectives
from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.core.learn import learn_kernel
from fourierswarm.data.encoder import Encoded
from fourierswarm.detect.blocks import LEFT_OUT, assign_blocks, group_sizes
from fourierswarm.detect.families.base import waves
from fourierswarm.detect.null import null_distribution, pvalue
from fourierswarm.detect.pooling import Pooled
from fourierswarm.explain.needed import needed_columns
from fourierswarm.stats.weights import effective_rows

_CHUNK_ROWS = 2048
_AXIS_FREQUENCIES = (0.3, 1.0, 2.5)


@dataclass(frozen=True)
class Witness:
    """Fisher's discriminant on the moved particles, and on the `axes` that changed alone."""

    kernel: ParticleKernel
    axes: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> "Witness":
        axes, fewest = _changed_axes(p, q), min(len(p), len(q))
        moving = p, q
        rows_per_column = 5  # with fewer, particles can fit noise
        if 8 <= fewest < rows_per_column * p.shape[1]:  # only other rows expose fitted noise
            moving, (p, q) = (p[::2], q[::2]), (p[1::2], q[1::2])
        particles = 128
        kernel = learn_kernel(
            np.concatenate(moving),
            np.repeat([0, 1], list(map(len, moving))),
            particles,
            objective="alignment",
            n_steps=int(np.clip(fewest // 25, 10, 80)),
            batch_size=1024,
            standardize=False,
            random_state=rng,
        )
        z_p, z_q = _features(kernel, axes, p), _features(kernel, axes, q)
        covariance = (np.cov(z_p, rowvar=False) + np.cov(z_q, rowvar=False)) / 2
        variance = np.diag(covariance)[: 2 * particles].sum()
        ridge_rows = 2000  # past this many rows, the ridge shrinks in proportion
        # As a share of the features' total variance; by trial on the benchmarks.
        ridge = 0.03 * min(1, ridge_rows / fewest) * variance + 1e-4
        covariance += ridge * np.eye(len(covariance))
        weights = solve(covariance, z_p.mean(axis=0) - z_q.mean(axis=0), assume_a="pos")
        return cls(kernel, axes, weights.astype(np.float32))

    def __call__(self, rows: Encoded) -> np.ndarray:
        """Of shape (n, 1), and larger where the first side is the denser."""
        chunks = (rows[own].matrix for own in chunk_slices(len(rows), _CHUNK_ROWS))
        features = (_features(self.kernel, self.axes, x) for x in chunks)
        # Unlike BLAS, a plain sum treats every row alike, so that equal rows get equal values.
        return np.concatenate([np.einsum("ij,j->i", z, self.weights) for z in features])[:, None]


class MovedTest(NamedTuple):
    """The `witness`; the `training` rows of each side; and what it showed on the others.

    `held_out` has some or all of those.
    """

    pvalue: float
    mmd2: float
    witness: Witness
    training: list[np.ndarray]
    held_out: Pooled


def moved_test(pooled: Pooled, n_permutations: int, rng: np.random.Generator) -> MovedTest | None:
    """Learn on half of the groups of rows and test on the others. None if there are too few."""
    learning, sides = split(pooled, rng), (pooled.first, ~pooled.first)
    max_training_rows = 10_000  # on each side
    training = [pooled.representative(learning & side, max_training_rows, rng) for side in sides]
    tested = [pooled.row_weights[~learning & side] for side in sides]
    sizes = [effective_rows(max(own.sum(), 0), own @ own) for own in tested]
    if min(*map(len, training), *sizes) < 2 or not pooled.rows.width:
        return None

    witness = Witness.fit(pooled.rows[training[0]].matrix, pooled.rows[training[1]].matrix, rng)
    held_out = pooled.take(np.flatnonzero(~learning))
    blocks, layout = assign_blocks(held_out.first, held_out.group, rng, pooled.weights is None)
    one_sided, kept = 1.0, blocks != LEFT_OUT
    if len(layout):
        weights = held_out.row_weights[kept]
        sums = np.bincount(blocks[kept], weights * witness(held_out.rows)[kept, 0])
        totals = np.bincount(blocks[kept], weights)
        null = null_distribution(held_out, blocks, layout, totals, n_permutations, rng)
        t = null.statistics(sums[:, None], witness)[:, 0]
        one_sided = max(pvalue(t), null.min_pvalue)  # the witness has said which way it points
    max_scored_rows = 50_000  # on each side: enough for an AUC or an MMD
    held_out = held_out.thinned(max_scored_rows, rng)
    return MovedTest(one_sided, _mmd2(witness.kernel, held_out), witness, training, held_out)


def needed_by_witness(moved: MovedTest, rng: np.random.Generator) -> dict[int, list[int]]:
    """A culprit with its rivals, where only three or more columns together show the difference."""
    held_out, encoder = moved.held_out, moved.held_out.rows.encoder
    drawn = [held_out.representative(s, 2000, rng) for s in (held_out.first, ~held_out.first)]

    def mean(cells: np.ndarray) -> float:
        return moved.witness(Encoded(encoder, cells)).mean()

    needed = needed_columns(mean, [held_out.rows.cells[own] for own in drawn], encoder.owners, rng)
    return {needed[0]: needed[1:]} if needed else {}


def moved_share(pooled: Pooled) -> float:
    """Bonferroni's weight for this test: from 0 at 500 groups a side to a quarter at 4,000."""
    n_groups = np.count_nonzero(group_sizes(pooled.first, pooled.group), axis=1).min()
    return float(np.clip(math.log(n_groups / 500, 8), 0, 1)) / 4 if pooled.rows.width > 2 else 0.0


def _mmd2(kernel: ParticleKernel, pooled: Pooled) -> float:
    """The unbiased MMD². With weights it has the same form, in the effective number of rows."""
    arguments: list = []
    for side in (pooled.first, ~pooled.first):
        rows, weights = pooled.rows[side], pooled.row_weights[side]
        chunks = chunk_slices(len(rows), _CHUNK_ROWS)
        total = sum(weights[own] @ kernel.features(rows[own].matrix) for own in chunks)
        arguments += [total / weights.sum(), effective_rows(weights.sum(), weights @ weights)]
    return float(objectives.mmd2(*arguments))


def split(pooled: Pooled, rng: np.random.Generator) -> np.ndarray:
    """Mark a random half, blind to the sides. A group stays whole, and so do a few equal rows.

    Otherwise a row that is in both files would teach the witness the opposite of its twin.
    """
    group = pooled.group
    max_twins = 4  # more equal rows than this are a common value, and not one row repeated
    if group.max() + 1 == len(group):
        _, twins, counts = np.unique(pooled.fingerprints, return_inverse=True, return_counts=True)
        group = np.where(counts[twins] <= max_twins, twins, len(counts) + group)
    rank = np.cumsum(np.bincount(group) > 0) - 1
    return (rng.permutation(rank[-1] + 1) % 2 == 0)[rank[group]]


def _features(kernel: ParticleKernel, axes: np.ndarray, x: np.ndarray) -> np.ndarray:
    on_axes = [waves(x[:, axes], _AXIS_FREQUENCIES) / 2] if len(axes) else []
    return np.hstack([kernel.features(x), *on_axes])


def _changed_axes(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The few columns that differ on their own. The particles all move to the strongest change."""
    t = axis_statistics(p, q)
    max_axes = 16
    best = np.argsort(-t)[:max_axes]
    return best[t[best] > -ndtri(0.005 / len(t))]


def axis_statistics(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """For each column, how many standard errors apart its location or its spread are."""
    screened_rows = 2000  # a change that takes more rows to see adds nothing to an AUC
    z_p, z_q = (waves(side[:screened_rows], _AXIS_FREQUENCIES[:2]) for side in (p, q))
    error = np.sqrt((z_p.var(axis=0) + z_q.var(axis=0)) / 2 * (1 / len(z_p) + 1 / len(z_q))) + 1e-4
    return np.abs((z_p.mean(axis=0) - z_q.mean(axis=0)) / error).reshape(-1, p.shape[1]).max(axis=0)
