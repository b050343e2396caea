"""The training rows, as codes and as scores: each number's share, on a normal scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fourierswarm.data.codec import Codec
from fourierswarm.data.margins import Margin
from fourierswarm.nn import parallel

_HELD_SHARE, _MAX_HELD = 0.1, 2000
_JUDGED_ROWS, _EDGE = 1000, 1e-6


def places(codecs: Sequence[Codec]) -> tuple[list[int], list[int]]:
    """The columns that have a choice of codes, and those that have scores."""
    coded = [place for place, codec in enumerate(codecs) if codec.n_codes > 1]
    return coded, [place for place, codec in enumerate(codecs) if codec.margin]


def margins(codecs: Sequence[Codec]) -> list[Margin]:
    """The distribution behind each score."""
    return [codec.margin for codec in codecs if codec.margin]


def encode(codecs: Sequence[Codec], frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The codes and the marks of the columns that have them."""
    coded, scored = places(codecs)
    codes, marks = np.empty((len(frame), len(coded)), int), np.empty((len(frame), len(scored)))
    for column, place in zip(codes.T, coded, strict=True):
        column[:] = codecs[place].codes(frame.iloc[:, place])
    for column, place in zip(marks.T, scored, strict=True):
        column[:] = codecs[place].marks(frame.iloc[:, place])
    return codes, marks


class Batch(NamedTuple):
    """Rows as the networks of numbers take them: the codes' indicators, and the scores.

    A score `counts` (1, or else 0) unless its cell is a gap or a point mass. Then it is 0.
    """

    levels: Tensor
    scores: Tensor
    counts: Tensor


class Rows:
    """Rows in random order, of which the first `n_held` judge the networks that learn the others.

    Equal numbers share a span of scores. Each visit picks a new place in it, so that no network
    can learn how their ties were broken.
    """

    def __init__(
        self, codecs: Sequence[Codec], codes: np.ndarray, marks: np.ndarray, device: str
    ) -> None:
        self.codes = torch.tensor(codes, device=device)
        self.n_held = min(int(_HELD_SHARE * len(codes)), _MAX_HELD)
        spans = np.empty((2, *marks.shape), np.float32)
        for place, margin in enumerate(margins(codecs)):
            spans[:, :, place] = np.nan_to_num(margin.spans(marks[:, place]), nan=0.5)
        self.spans = torch.from_numpy(spans).to(device)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The codes and the scores of these `rows`."""
        where = torch.from_numpy(rng.random((len(rows), self.spans.shape[2]), np.float32))
        shares = self.spans[0, rows].lerp(self.spans[1, rows], where.to(self.spans))
        return self.codes[rows], torch.special.ndtri(shares.clamp(_EDGE, 1 - _EDGE))

    def batch(self, size: int, rng: np.random.Generator, first: int = 0) -> tuple[Tensor, Tensor]:
        """This process's shard of a batch from the rows after the `first`."""
        codes, scores = self.take(rng.integers(first, len(self), size=size), rng)
        return parallel.shard(codes), parallel.shard(scores)

    def held(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The held-out rows; several times over, if they are few."""
        return self.take(np.tile(np.arange(self.n_held), max(_JUDGED_ROWS // self.n_held, 1)), rng)
