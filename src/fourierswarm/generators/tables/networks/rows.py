"""The training rows, as codes and as normal scores: Φ⁻¹ of each number's marginal CDF."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.encoding.marginal import MarginalCDF
from fourierswarm.generators.tables.encoding.table import CodedRows
from fourierswarm.nn import parallel


def validation_size(n_rows: int) -> int:
    """A tenth of the rows; more than 2,000 would only slow each validation."""
    return min(n_rows // 10, 2000)


def places(codecs: Sequence[ColumnCodec]) -> tuple[list[int], list[int]]:
    """The columns that have a choice of codes, and those that have scores."""
    coded = [place for place, codec in enumerate(codecs) if codec.n_codes > 1]
    return coded, [place for place, codec in enumerate(codecs) if codec.marginal]


def marginals(codecs: Sequence[ColumnCodec]) -> list[MarginalCDF]:
    """The distribution behind each score."""
    return [codec.marginal for codec in codecs if codec.marginal]


def normal_scores(shares: Tensor) -> Tensor:
    """Φ⁻¹, kept finite. It is computed on the CPU, since MPS lacks it."""
    return torch.special.ndtri(shares.clamp(1e-6, 1 - 1e-6).cpu()).to(shares.device)


class ScoreBatch(NamedTuple):
    """Rows as the networks of numbers take them: the codes' indicators, and the scores.

    A score is `observed` (1, or else 0) unless its cell is a gap or a point mass. Then it is 0.
    """

    levels: Tensor
    scores: Tensor
    observed: Tensor


class ScoredRows:
    """Rows in random order, of which the first `n_validation` are kept for validation.

    Equal numbers share a span of scores. They are dequantised afresh at each visit, so that no
    network can learn how their ties were broken. The trees take the same rows as `features`.
    """

    def __init__(
        self,
        codecs: Sequence[ColumnCodec],
        rows: CodedRows,
        features: np.ndarray,
        device: torch.device,
    ) -> None:
        coded, scored = places(codecs)
        self.codes = torch.tensor(rows.codes[coded].T.copy(), device=device)
        self.features = features
        self.n_validation = validation_size(len(self))
        positions = rows.positions[scored].T
        spans = np.empty((2, *positions.shape), np.float32)
        for place, marginal in enumerate(marginals(codecs)):
            spans[:, :, place] = np.nan_to_num(marginal.spans(positions[:, place]), nan=0.5)
        self.spans = torch.from_numpy(spans).to(device)

    def __len__(self) -> int:
        return len(self.codes)

    def first(self, n: int) -> Self:
        rows = copy.copy(self)
        rows.codes, rows.spans, rows.features = self.codes[:n], self.spans[:, :n], self.features[:n]
        return rows

    def take(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The codes and the scores of these `rows`."""
        where = torch.from_numpy(rng.random((len(rows), self.spans.shape[2]), np.float32))
        shares = self.spans[0, rows].lerp(self.spans[1, rows], where.to(self.spans))
        return self.codes[rows], normal_scores(shares)

    def batch(self, size: int, rng: np.random.Generator, first: int = 0) -> tuple[Tensor, Tensor]:
        """This process's shard of a batch from the rows after the `first`."""
        codes, scores = self.take(rng.integers(first, len(self), size=size), rng)
        return parallel.shard(codes), parallel.shard(scores)

    def validation(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The validation rows; several times over if few, to average out their dequantisation."""
        repeats = max(1000 // self.n_validation, 1)
        return self.take(np.tile(np.arange(self.n_validation), repeats), rng)
