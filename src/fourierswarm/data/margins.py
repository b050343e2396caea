"""A column's distribution, as a line through few knots: smooth wherever chance explains the rest.

Following every row would make its accidents a pattern, which gives generated rows away.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import pdtrc

_MAX_MARKS = 20_000
_BEND, _CHANCE = 1.0, 0.05  # in units of √rows; and that of a false heap or gap in a stretch


@dataclass(frozen=True)
class Margin:
    """The `shares` of the rows that lie below each of the `knots`.

    A mark stands for a cell that reaches `half` its width to each side.
    """

    knots: list[float]
    shares: list[float]
    half: float

    @classmethod
    def of(cls, marks: np.ndarray, holes: np.ndarray, on_grid: bool) -> "Margin":
        """From finite `marks`. The cells of the `holes` get no share."""
        places = np.linspace(0, len(marks) - 1, min(len(marks), _MAX_MARKS)).astype(int)
        marks, half = np.sort(marks)[places], 0.5 * on_grid
        holes = holes[(marks[0] < holes) & (holes < marks[-1])]
        values = np.union1d(marks, holes)
        edges = np.column_stack([values - half, values + half]).ravel()
        counts = np.column_stack(
            [marks.searchsorted(values), marks.searchsorted(values, "right")]
        ).ravel()
        kept = {0, len(edges) - 1, *np.flatnonzero(np.isin(values, holes).repeat(2)).tolist()}
        stretches = list(pairwise(sorted(kept)))
        while stretches:
            first, last = stretches.pop()
            cuts = (first + _cuts(edges[first : last + 1], counts[first : last + 1])).tolist()
            kept.update(cuts)
            stretches += pairwise([first, *cuts, last]) if cuts else []
        return cls(edges[sorted(kept)].tolist(), (counts[sorted(kept)] / len(marks)).tolist(), half)

    def spans(self, marks: np.ndarray) -> np.ndarray:
        """The shares below the two edges of each mark's cell: shape (2, n)."""
        edges = [np.nextafter(marks + side * self.half, side * np.inf) for side in (-1, 1)]
        return np.interp(edges, self.knots, self.shares)

    def marks(self, shares: np.ndarray) -> np.ndarray:
        """The marks below which these `shares` of the rows lie."""
        marks = np.interp(shares, self.shares, self.knots)
        marks = np.rint(marks) if self.half else marks
        return marks.clip(self.knots[0] + self.half, self.knots[-1] - self.half)


def _cuts(edges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The inner edges at which a stretch bends from an even spread, or has a heap or a gap."""
    n_rows, width = counts[-1] - counts[0], edges[-1] - edges[0]
    if len(edges) < 3 or not n_rows or not width:
        return np.empty(0, int)
    even = counts[0] + n_rows * ((edges - edges[0]) / width)
    bends = np.abs(counts - even)
    if bends.max() > _BEND * n_rows**0.5:
        return np.array([bends.argmax()])
    held, expected = np.diff(counts), np.diff(even)
    chances = np.where(held > 1, pdtrc(np.maximum(held - 2, 0), expected), np.exp(-expected))
    stands_out = (held != 1) & (chances * n_rows < _CHANCE)
    return 1 + np.flatnonzero(stands_out[1:] | stands_out[:-1])
