"""From a trained game to rows: with numbers inside the range that a code allows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr

from fourierswarm.core.arrays import to_numpy
from fourierswarm.data.codec import Codec
from fourierswarm.generators.tables.codes import LEAST_SURPRISE
from fourierswarm.generators.tables.game import TableGame
from fourierswarm.generators.tables.rows import margins

_BATCH, _REDRAWS = 4096, 4
_FEWEST_ROWS, _MAX_BOUNDS = 30, 2000


class Bound(NamedTuple):
    """Where the `coded` column has `code`, the `scored` one lies between two marks."""

    coded: int
    code: int
    scored: int
    low: float
    high: float


def find_bounds(codes: np.ndarray, marks: np.ndarray) -> list[Bound]:
    """The ranges that are far too narrow to be chance, as where a number decides a category."""
    found = []
    ranks = pd.DataFrame(marks).rank(pct=True, method="first")
    for coded, column in enumerate(codes.T):
        by_code, spans = pd.DataFrame(marks).groupby(column), ranks.groupby(column)
        counts, lows, highs = by_code.count(), by_code.min(), by_code.max()
        surprises = -counts * np.log((spans.max() - spans.min()).clip(lower=1e-9))
        narrow = (counts >= _FEWEST_ROWS) & (surprises > LEAST_SURPRISE)
        for row, scored in np.argwhere(narrow.to_numpy(bool)).tolist():
            ends = lows.iat[row, scored], highs.iat[row, scored]
            found.append(
                (surprises.iat[row, scored], Bound(coded, int(counts.index[row]), scored, *ends))
            )
    return [bound for _, bound in sorted(found, reverse=True)[:_MAX_BOUNDS]]


class Sampler:
    """Draws rows from a game as it stands."""

    def __init__(self, game: TableGame, codecs: Sequence[Codec], bounds: Sequence[Bound]) -> None:
        self.game, self.codecs, self.bounds = game, codecs, bounds

    def rows(self, n: int, given: dict[int, int], rng: np.random.Generator) -> pd.DataFrame:
        """`given` maps columns' places to the codes that they must have."""
        game = self.game
        fixed = {game.coded.index(at): code for at, code in given.items() if at in game.coded}
        codes, marks = np.zeros((2, len(self.codecs), n))
        for start in range(0, n, _BATCH):
            drawn = game.draw_codes(min(_BATCH, n - start), fixed, rng)
            codes[game.coded, start : start + _BATCH] = to_numpy(drawn).T
            marks[game.scored, start : start + _BATCH] = self._bounded_marks(drawn, rng).T
        columns = [
            codec.decode(own.astype(int), places, rng)
            for codec, own, places in zip(self.codecs, codes, marks, strict=True)
        ]
        return pd.concat(columns, axis=1).set_axis([codec.name for codec in self.codecs], axis=1)

    def _bounded_marks(self, codes: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        marks, known = self._marks(codes, rng), to_numpy(codes)
        lows, highs = np.full_like(marks, -math.inf), np.full_like(marks, math.inf)
        for coded, code, scored, low, high in self.bounds:
            rows = np.flatnonzero(known[:, coded] == code)
            rows = rows[(lows[rows, scored] <= high) & (low <= highs[rows, scored])]
            lows[rows, scored] = np.maximum(lows[rows, scored], low)
            highs[rows, scored] = np.minimum(highs[rows, scored], high)
        for _ in range(_REDRAWS):  # clipping alone would heap rows on the bounds
            (outside,) = np.nonzero(((marks < lows) | (marks > highs)).any(axis=1))
            marks[outside] = self._marks(codes[outside], rng)
        return marks.clip(lows, highs)

    def _marks(self, codes: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        scores = self.game.draw_scores(codes, rng).astype(np.float64)
        for column, margin in zip(scores.T, margins(self.codecs), strict=True):
            column[:] = margin.marks(ndtr(column))
        return scores
