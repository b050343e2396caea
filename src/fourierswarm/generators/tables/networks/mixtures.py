"""A row's normal scores, drawn one after another, each from a mixture density network.

Each column has a small network of its own, which sets the mixture from the row's codes and its
earlier numbers. All of them run as one batched product, with the rows along the last axis.
"""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import orthogonal_mp_gram
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.tables.networks.rows import ScoreBatch, normal_scores

_OCTAVES = (3.0, 6.0, 12.0)  # frequencies of each score's Fourier features, for fine structure
_VIEWS = 2 + 2 * len(_OCTAVES)  # features of a score: itself, its innovation, and those
MAX_SCORE = 4.5  # about the normal quantile of one row in 300,000


class ScoreDraw(NamedTuple):
    """Drawn scores, the spread of each one's Gaussian, and each row's log importance weight."""

    scores: Tensor
    spreads: Tensor
    log_weights: Tensor


class ScoreModel(nn.Module):
    """Models each score's innovation: its residual from a linear regression on earlier scores.

    Closely correlated columns thus start out so, and the networks learn only the rest. Each
    input has a gate, which a penalty closes unless the rows need it.
    """

    whitening: Tensor  # lower triangular: innovations = whitening @ scores
    inputs: Tensor  # for each column, the features that it sees; 0 is a blank one

    def __init__(self, size: int, n_levels: int) -> None:
        super().__init__()
        max_inputs = 256  # for each column, so that time grows linearly with the columns
        n_inputs = min(1 + n_levels + _VIEWS * max(size - 1, 0), max_inputs)
        self.register_buffer("whitening", torch.eye(size))
        self.register_buffer("inputs", torch.zeros(size, n_inputs, dtype=torch.long))
        self.gates = nn.Parameter(torch.zeros(size, 1, n_inputs))
        width = 32  # hidden units for each column
        n_modes = 8  # Gaussians in a mixture
        shapes = [(width, n_inputs, 0.15), (width, width, width**-0.5), (3 * n_modes, width, 0)]
        self.weights = nn.ParameterList(torch.randn(size, a, b) * spread for a, b, spread in shapes)
        # Logits, means and log spreads that add up to about a standard normal.
        modes = (
            torch.zeros(n_modes),
            torch.linspace(-0.8, 0.8, n_modes),
            torch.full([n_modes], -0.16),
        )
        mixture = torch.cat(modes)[:, None].repeat(size, 1, 1)
        hidden = torch.randn(size, width, 1) / 2
        self.biases = nn.ParameterList([hidden, torch.zeros_like(hidden), mixture])

    @torch.no_grad()
    def initialise(self, rows: ScoreBatch) -> None:
        """Fit the linear part, and give each column the earlier features that best predict it."""
        scores, (n, size) = rows.scores, rows.scores.shape
        self.whitening.copy_(torch.from_numpy(_sparse_whitening(to_numpy(scores).astype(float))))
        innovations, features = self.whitening @ scores.T, _normalised(self._features(rows))
        chi2 = n * (
            _normalised(torch.stack([innovations, innovations.abs()])) @ features.T
        ).square().sum(dim=0)
        first = len(features) - _VIEWS * size  # a score's features are kept or dropped together
        views = chi2[:, first:].view(size, size, _VIEWS)
        views[:] = views.amax(dim=2, keepdim=True)
        place = torch.arange(len(features), device=scores.device) - first
        is_earlier = place < _VIEWS * torch.arange(size, device=scores.device)[:, None]
        chi2, chosen = torch.where(is_earlier, chi2, -1).topk(self.inputs.shape[1])
        self.inputs.copy_(chosen * (chi2 >= 0))
        is_wave = (self.inputs >= first) & (place[self.inputs] % _VIEWS >= 2)
        # A χ² of two degrees; an input with less starts with a smaller gate.
        clear_dependence = 30.0
        self.gates[:, 0] = (chi2 / clear_dependence).clamp(0, 1) ** 2 * torch.where(
            is_wave, 0.1, 1.0
        )

    def nll(self, rows: ScoreBatch) -> Tensor:
        """Each column's mean negative log-likelihood, over the observed scores."""
        mixtures = self._mixtures(self._features(rows), slice(None))
        log_densities = _log_density(self.whitening @ rows.scores.T, *mixtures)
        return (-log_densities * rows.observed.T).mean(dim=1)

    def residuals(self, rows: ScoreBatch) -> Tensor:
        """Each score's quantile residual. If the model is right, these are independent normals."""
        logits, means, log_spreads = self._mixtures(self._features(rows), slice(None))
        errors = ((self.whitening @ rows.scores.T)[:, None] - means) * (-log_spreads).exp()
        shares = (logits.softmax(dim=1) * torch.special.ndtr(errors)).sum(dim=1)
        return normal_scores(shares).clamp(-MAX_SCORE, MAX_SCORE).T * rows.observed

    @torch.no_grad()
    def draw(self, rows: ScoreBatch, noise: Tensor, fixed: Mapping[int, Tensor]) -> ScoreDraw:
        """New scores, from `noise` of shape (2, d, n), but for the columns that are `fixed`."""
        (levels, _, observed), features = rows, self._features(rows)
        (scores, spreads), log_weights = torch.zeros_like(noise), levels.new_zeros(len(levels))
        views = features[1 + levels.shape[1] :].view(len(scores), _VIEWS, len(levels))
        for j, (choice, offset) in enumerate(zip(*noise, strict=True)):
            mixture = self._mixtures(features, slice(j, j + 1))
            logits, means, log_spreads = (part[0] for part in mixture)
            bounds = logits.softmax(dim=0).cumsum(dim=0)[:-1]
            mode = (bounds < torch.special.ndtr(choice)).sum(dim=0, keepdim=True)
            spreads[j] = log_spreads.gather(0, mode)[0].exp()
            innovations = means.gather(0, mode)[0] + spreads[j] * offset
            known, own = self.whitening[j, :j] @ scores[:j], self.whitening[j, j]
            drawn = ((innovations - known) / own).clamp(-MAX_SCORE, MAX_SCORE)
            if j in fixed:  # its conditional density, over the standard normal one it came from
                drawn = fixed[j]
                conditional = _log_density((known + own * drawn)[None], *mixture)[0] + own.log()
                log_weights += (conditional + (drawn**2 + math.log(math.tau)) / 2) * observed[:, j]
            scores[j] = drawn * observed[:, j]
            views[j] = _views(scores[j], known + own * scores[j])
        return ScoreDraw(scores.T, spreads.T, log_weights)

    def _features(self, rows: ScoreBatch) -> Tensor:
        """A blank, the codes' indicators, then the views of each score: shape (features, n)."""
        levels, scores, _ = rows
        views = _views(scores.T, self.whitening @ scores.T).flatten(end_dim=1)
        return torch.cat([levels.new_zeros(1, len(levels)), levels.T, views])

    def _mixtures(self, features: Tensor, columns: slice) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, means and log spreads, each of shape (columns, modes, n)."""
        weights, biases = ([each[columns] for each in part] for part in (self.weights, self.biases))
        seen = functional.embedding(self.inputs[columns], features)
        hidden = functional.silu(biases[0].baddbmm(weights[0] * self.gates[columns], seen))
        hidden = hidden + functional.silu(biases[1].baddbmm(weights[1], hidden))
        logits, means, log_spreads = biases[2].baddbmm(weights[2], hidden).chunk(3, dim=1)
        return logits, means, log_spreads.clamp(-5, 2)


def _log_density(x: Tensor, logits: Tensor, means: Tensor, log_spreads: Tensor) -> Tensor:
    """Of `x`, of shape (columns, n), under mixtures of shape (columns, modes, n)."""
    errors = (x[:, None] - means) * (-log_spreads).exp()
    logs = (logits.log_softmax(dim=1) - log_spreads - errors**2 / 2).logsumexp(dim=1)
    return logs - math.log(math.tau) / 2


def _sparse_whitening(scores: np.ndarray) -> np.ndarray:
    """Regress each score on those earlier ones that an information criterion selects."""
    n, size = scores.shape
    moments = scores.T @ scores / n + 1e-4 * np.eye(size)
    scales = np.sqrt(moments.diagonal())
    correlations, whitening = moments / np.outer(scales, scales), np.eye(size)
    max_regressors = 48  # for each column, so that time grows linearly with the columns
    for j in range(1, size):
        most = min(j, n // 4, max_regressors)
        with warnings.catch_warnings(action="ignore"):  # the path ends where nothing is left
            path = orthogonal_mp_gram(
                correlations[:j, :j], correlations[:j, j], n_nonzero_coefs=most, return_path=True
            )
        path = np.column_stack([np.zeros(j), path.reshape(j, -1)])
        left = 1 - correlations[j, :j] @ path
        best = np.argmin(n * np.log(left) + 2 * math.log(j + 1) * np.arange(len(left)))
        whitening[j, : j + 1] = np.append(-path[:, best], 1) / math.sqrt(left[best])
    return whitening / scales


def _views(scores: Tensor, innovations: Tensor) -> Tensor:
    waves = [wave(octave * scores) for octave in _OCTAVES for wave in (torch.cos, torch.sin)]
    return torch.stack([scores, innovations, *waves], dim=-2)


def _normalised(rows: Tensor) -> Tensor:
    return functional.normalize(rows - rows.mean(dim=-1, keepdim=True), dim=-1)
