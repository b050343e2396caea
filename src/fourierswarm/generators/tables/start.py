"""A first guess at the numbers, which takes seconds and misses no kind of row.

It is the sum of two mixtures of Gaussians. Most tables need only the `modes`. Where two columns
draw a map, as latitude and longitude do, no mixture over all the columns could follow its coast.
Many small `sites` then cover those two, and the modes describe the others around each site's mean.
"""

import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, xlogy
from sklearn.mixture import GaussianMixture

_ROWS_PER_NUMBER, _MAX_MODES = 5, 256  # in each mode: fewer would copy rows
_FEW_MODES = 4
_ROWS_PER_SITE, _FEWEST_SITES, _MAX_SITES = 25, 60, 600
_MIXTURE_ROWS, _BINS, _MAX_PAIRED, _LEVELS_APART = 20_000, 16, 100, 3


class Mixture(NamedTuple):
    """Means (K, d), roots of the covariances (K, d, d), and each training row's component."""

    means: np.ndarray
    roots: np.ndarray
    of_row: np.ndarray


def usual_modes(scores: np.ndarray, rng: np.random.Generator) -> int:
    """As many as the rows can fill; but few where the numbers have no shape for them to follow.

    There they would only tie the numbers to the codes more loosely than the MMD does.
    """
    n, size = scores.shape
    most = min(n // (_ROWS_PER_NUMBER * size), _MAX_MODES) if size else 1
    if most <= _FEW_MODES:
        return max(most, 1)
    gain = _gain(scores[:_MIXTURE_ROWS], (max(most // 16, 2), 20), (1, 1), rng)
    return most if gain > 0.02 * size else _FEW_MODES


def normal_scores(marks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column by its ranks, as a standard normal. Ties fall in random order; NaN is noise."""
    scores = rng.standard_normal(marks.shape)
    for column, own in zip(scores.T, marks.T, strict=True):
        present = ~np.isnan(own)
        ranks = np.lexsort((rng.random(present.sum()), own[present])).argsort()
        column[present] = ndtri((ranks + 0.5) / len(ranks))
    return scores


def guess(
    scores: np.ndarray, codes: np.ndarray, n_modes: int, rng: np.random.Generator
) -> tuple[Mixture, Mixture]:
    """The sites and the modes, for rows in random order."""
    n, size = scores.shape
    pair = _map(scores, rng)
    sites = _fit(scores, pair, _n_sites(n) if pair else 1, rng, n_steps=3)
    others = [column for column in range(size) if column not in pair]
    counts = np.bincount(sites.of_row, minlength=len(sites.means))
    for column in others if pair else []:  # shrunk, since a site has few rows
        sites.means[:, column] = np.bincount(sites.of_row, scores[:, column], len(counts)) / (
            counts + 2
        )
    rest = scores - sites.means[sites.of_row]
    return sites, _fit(rest, others, n_modes, rng, n_steps=20, apart=_telling(rest, codes))


def _telling(scores: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    """Indicators of the codes that say most about the numbers, so that no mode blurs them."""
    if 0 in (scores.shape[1], codes.shape[1]):
        return None
    shapes = pd.DataFrame(np.hstack([scores, np.abs(scores)])[:_MIXTURE_ROWS])
    explained = [
        shapes.groupby(own[: len(shapes)]).transform("mean").var().sum() for own in codes.T
    ]
    column = codes[:, np.argmax(explained)]
    return column[:, None] == np.argsort(-np.bincount(column))[:_LEVELS_APART]


def _n_sites(n_rows: int) -> int:
    return min(n_rows // _ROWS_PER_SITE, _MAX_SITES)


def _map(scores: np.ndarray, rng: np.random.Generator) -> list[int]:
    """The pair with the least linear tie, if many small Gaussians fit it better than a few do."""
    scores = scores[:_MIXTURE_ROWS, :_MAX_PAIRED]
    if scores.shape[1] < 2 or _n_sites(len(scores)) < _FEWEST_SITES:
        return []
    bins, correlations = (ndtr(scores) * _BINS).astype(int), np.corrcoef(scores.T)

    def beyond_linear(pair: tuple[int, int]) -> float:
        shares = np.bincount(bins[:, pair] @ [_BINS, 1]) / len(bins)
        return xlogy(shares, shares).sum() + np.log(1.01 - correlations[pair] ** 2) / 2

    pair = list(max(combinations(range(scores.shape[1]), 2), key=beyond_linear))
    gain = _gain(scores[:, pair], (_n_sites(len(scores)), 3), (24, 20), rng)
    return pair if gain > 0.1 else []


def _gain(
    x: np.ndarray, fine: tuple[int, int], coarse: tuple[int, int], rng: np.random.Generator
) -> float:
    """A held-out row's median gain in log density, between two mixtures' counts and steps."""
    held, seen = np.split(x, [len(x) // 5])
    a, b = (_gaussians(seen, count, rng, n_steps) for count, n_steps in (fine, coarse))
    return float(np.median(a.score_samples(held) - b.score_samples(held)))


def _fit(
    scores: np.ndarray,
    columns: list[int],
    count: int,
    rng: np.random.Generator,
    n_steps: int,
    apart: np.ndarray | None = None,
) -> Mixture:
    """A mixture on some `columns`, which is zero on the others."""
    n, size = scores.shape
    found = Mixture(np.zeros((count, size)), np.zeros((count, size, size)), np.zeros(n, int))
    if columns:
        x, own = scores[:, columns], slice(len(columns))
        x = x if apart is None else np.hstack([x, 3.0 * apart])
        model = _gaussians(x[:_MIXTURE_ROWS], count, rng, n_steps)
        found.means[:, columns] = model.means_[:, own]
        found.roots[np.ix_(range(count), columns, columns)] = np.linalg.cholesky(
            model.covariances_[:, own, own]
        )
        for rows in np.array_split(np.arange(n), n // _MIXTURE_ROWS + 1):
            bounds = model.predict_proba(x[rows]).cumsum(axis=1)[:, :-1]
            found.of_row[rows] = (bounds < rng.random((len(rows), 1))).sum(axis=1)
    return found


def _gaussians(
    x: np.ndarray, count: int, rng: np.random.Generator, n_steps: int
) -> GaussianMixture:
    model = GaussianMixture(
        count, reg_covar=1e-4, max_iter=n_steps, random_state=rng.integers(2**32)
    )
    with warnings.catch_warnings(action="ignore"):  # a first guess need not converge
        return model.fit(x)
