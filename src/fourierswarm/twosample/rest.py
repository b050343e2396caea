"""The second pass over a table in pieces: sum the features of the rows outside the sample.

Those rows fall into random bins, which form a stratum of their own in the permutations. The
features were chosen without them, and without the sample's sides, so every row serves the test.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fourierswarm.data.encode import Encoded
from fourierswarm.data.pieces import Pieces
from fourierswarm.data.recode import Recoder
from fourierswarm.twosample.families.base import Family
from fourierswarm.twosample.pool import Bins, unit_means
from fourierswarm.twosample.survey import Survey, keyed
from fourierswarm.twosample.units import bin_size

_FEWEST_ROWS = 2000  # on each side; fewer add little, and could leave a bin empty
_MAX_IMBALANCE = 10


class Source(NamedTuple):
    """A side, its survey, the seed of its keys, and what its typed rows' columns are called."""

    pieces: Pieces
    survey: Survey
    seed: int
    names: dict[Hashable, Hashable]

    @property
    def n_rest(self) -> int:
        return self.survey.n_rows - len(self.survey.keys)


@dataclass(frozen=True)
class Encoder:
    """From one side's raw rows to rows that are encoded as the sample's were."""

    recoder: Recoder
    typed: Any
    names: dict[Hashable, Hashable]

    def __call__(self, raw: pd.DataFrame, first_row: int = 0) -> Encoded:
        numbers = self.recoder.numbers
        labels = [own for own, name in self.names.items() if name not in numbers]
        frame = self.typed(raw, labels, []).rename(columns=self.names)
        return self.recoder(frame, first_row)


def bins(sources: Sequence[Source], recoder: Recoder, families: list[Family]) -> Bins | None:
    """The bins of both sides, the first side's first; or None if a side has hardly any rest."""
    fewest = min(source.n_rest for source in sources)
    if fewest < _FEWEST_ROWS:
        return None
    used = [min(source.n_rest, _MAX_IMBALANCE * fewest) for source in sources]
    size, sums = bin_size(*used), []
    for (pieces, survey, seed, names), n_used in zip(sources, used, strict=True):
        low = survey.keys.max()
        width = (1 - low) * size / (survey.n_rows - len(survey.keys))
        encoder, starts = Encoder(recoder, pieces.typed, names), np.cumsum([0, *survey.counts])
        work = partial(_of_part, encoder, families, seed, starts, low, width, n_used // size)
        sums.append(pieces.fold(work, _added))
    counts, *totals = map(np.concatenate, zip(*sums, strict=True))
    first = np.arange(len(counts)) < len(sums[0][0])
    return Bins(
        first, size, [(total / np.maximum(counts, 1)).astype(np.float32) for total in totals]
    )


def _of_part(
    encoder: Encoder,
    families: list[Family],
    seed: int,
    starts: np.ndarray,
    low: float,
    width: float,
    n_bins: int,
    part: int,
    frames: Iterable[pd.DataFrame],
) -> list[np.ndarray]:
    """Each bin's count, then its sums for each family. Bin k has the keys above low + k·width."""
    total: list[np.ndarray] = []
    done = starts[part]
    for frame, keys in keyed(frames, seed, part):
        (rows,) = np.nonzero((keys > low) & (keys < low + n_bins * width))
        if len(rows):
            places = np.minimum((keys[rows] - low) // width, n_bins - 1).astype(int)
            ones = np.ones(len(rows), np.float32)
            summing = sparse.csc_array((ones, (places, range(len(rows)))), (n_bins, len(rows)))
            x = encoder(frame, done)
            x = x.of_cells(x.cells[rows])
            sums = [unit_means(x, summing, family).astype(np.float64) for family in families]
            total = _added(total, [np.bincount(places, minlength=n_bins)[:, None], *sums])
        done += len(frame)
    if done != starts[min(part + 1, len(starts) - 1)]:
        raise ValueError("the table changed while it was being read")
    return total


def _added(a: list[np.ndarray], b: list[np.ndarray]) -> list[np.ndarray]:
    return list(map(np.add, a, b)) if a and b else a or b
