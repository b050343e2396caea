"""From a trained trainer to rows: with numbers inside the range that a code allows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.tables.codes import MIN_EVIDENCE
from fourierswarm.generators.tables.rows import marginals
from fourierswarm.generators.tables.table import Column
from fourierswarm.generators.tables.trainer import TableTrainer

_BATCH = 4096  # rows drawn at once, which bounds the memory
_REDRAWS = 4  # of a row that is out of bounds, before it is clipped
_FEWEST_ROWS = 30  # with a code, for their range to say much of further rows
_MAX_BOUNDS = 2000  # each costs a pass over every batch


class Bound(NamedTuple):
    """Where the `coded` column has `code`, the `scored` one lies between two positions."""

    coded: int
    code: int
    scored: int
    low: float
    high: float


def find_bounds(codes: np.ndarray, positions: np.ndarray) -> list[Bound]:
    """The ranges that are far too narrow to be chance, as where a number decides a category."""
    found = []
    ranks = pd.DataFrame(positions).rank(pct=True, method="first")
    for coded, column in enumerate(codes.T):
        by_code, spans = pd.DataFrame(positions).groupby(column), ranks.groupby(column)
        counts, lows, highs = by_code.count(), by_code.min(), by_code.max()
        evidence = -counts * np.log((spans.max() - spans.min()).clip(lower=1e-9))
        narrow = (counts >= _FEWEST_ROWS) & (evidence > MIN_EVIDENCE)
        for row, scored in np.argwhere(narrow.to_numpy(bool)).tolist():
            ends = lows.iat[row, scored], highs.iat[row, scored]
            found.append(
                (evidence.iat[row, scored], Bound(coded, int(counts.index[row]), scored, *ends))
            )
    return [bound for _, bound in sorted(found, reverse=True)[:_MAX_BOUNDS]]


class Sampler:
    """Draws rows from a trainer as it stands."""

    def __init__(
        self, trainer: TableTrainer, columns: Sequence[Column], bounds: Sequence[Bound]
    ) -> None:
        self.trainer, self.columns, self.bounds = trainer, columns, bounds

    def rows(self, n: int, given: dict[int, int], rng: np.random.Generator) -> pd.DataFrame:
        """`given` maps columns' places to the codes that they must have."""
        trainer = self.trainer
        fixed = {trainer.coded.index(at): code for at, code in given.items() if at in trainer.coded}
        codes, positions = np.zeros((2, len(self.columns), n))
        for start in range(0, n, _BATCH):
            drawn = trainer.draw_codes(min(_BATCH, n - start), fixed, rng)
            codes[trainer.coded, start : start + _BATCH] = to_numpy(drawn).T
            positions[trainer.scored, start : start + _BATCH] = self._bounded_positions(
                drawn, rng
            ).T
        columns = [
            column.cells(own.astype(int), places, rng)
            for column, own, places in zip(self.columns, codes, positions, strict=True)
        ]
        return pd.concat(columns, axis=1).set_axis([column.name for column in self.columns], axis=1)

    def _bounded_positions(self, codes: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        positions, known = self._positions(codes, rng), to_numpy(codes)
        lows, highs = np.full_like(positions, -math.inf), np.full_like(positions, math.inf)
        for coded, code, scored, low, high in self.bounds:
            rows = np.flatnonzero(known[:, coded] == code)
            rows = rows[(lows[rows, scored] <= high) & (low <= highs[rows, scored])]
            lows[rows, scored] = np.maximum(lows[rows, scored], low)
            highs[rows, scored] = np.minimum(highs[rows, scored], high)
        for _ in range(_REDRAWS):  # clipping alone would heap rows on the bounds
            (outside,) = np.nonzero(((positions < lows) | (positions > highs)).any(axis=1))
            positions[outside] = self._positions(codes[outside], rng)
        return positions.clip(lows, highs)

    def _positions(self, codes: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        scores = self.trainer.draw_scores(codes, rng).astype(np.float64)
        for column, marginal in zip(
            scores.T, marginals([each.codec for each in self.columns]), strict=True
        ):
            column[:] = marginal.quantiles(ndtr(column))
        return scores
