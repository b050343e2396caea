"""The first pass over a table in pieces: count its rows, and keep a bounded sample of them.

Every row draws a random key, from the seed and its part's number, and the sample is the rows with
the least keys. A later pass draws the same keys, and so knows the sample's rows from the rest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from fourierswarm.data.pieces import Pieces

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS, _FEWEST_ROWS, _HEAD_ROWS, _MAX_NOTES = 2**21, 2000, 2000, 10


@dataclass(frozen=True)
class Survey:
    """Raw rows: a `sample`, with each one's key and position; and the table's first rows.

    `counts` has the rows of each part.
    """

    sample: pd.DataFrame
    keys: np.ndarray
    positions: np.ndarray
    head: pd.DataFrame
    counts: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        return sum(self.counts)


_EMPTY = Survey(pd.DataFrame(), np.empty(0), np.empty(0, int), pd.DataFrame(), ())


def keyed(
    frames: Iterable[pd.DataFrame], seed: int, part: int
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Each of a part's frames, with its rows' keys: uniform between 0 and 1."""
    rng = np.random.default_rng([seed, part])
    return ((frame, rng.random(len(frame))) for frame in frames)


def survey(pieces: Pieces, seed: int) -> Survey:
    return pieces.fold(partial(_of_part, seed, SAMPLE_ROWS), partial(_merged, SAMPLE_ROWS))


def _of_part(seed: int, most: int, part: int, frames: Iterable[pd.DataFrame]) -> Survey:
    each = (
        Survey(
            frame,
            keys,
            np.arange(len(keys)),
            frame,
            (len(keys),),
            tuple(frame.attrs.get("notes", ())),
        )
        for frame, keys in keyed(frames, seed, part)
    )
    found = reduce(partial(_merged, most), each, _EMPTY)
    return Survey(
        found.sample, found.keys, found.positions, found.head, (found.n_rows,), found.notes
    )


def _merged(most: int, a: Survey, b: Survey) -> Survey:
    """The survey of b's rows after a's. An empty part has no say in the columns' types."""
    keys, positions = np.r_[a.keys, b.keys], np.r_[a.positions, b.positions + a.n_rows]
    width = max(a.sample.shape[1], b.sample.shape[1], 1)
    size = min(most, max(_SAMPLE_CELLS // width, _FEWEST_ROWS))
    kept = keys <= np.partition(keys, size - 1)[size - 1] if len(keys) > size else keys >= 0
    parts = a.sample[kept[: len(a.keys)]], b.sample[kept[len(a.keys) :]]
    sample = pd.concat([part for part in parts if len(part)] or [parts[1]])
    head = a.head if len(a.head) else b.head.iloc[:_HEAD_ROWS].copy()
    notes = tuple(dict.fromkeys(a.notes + b.notes))[:_MAX_NOTES]
    return Survey(sample, keys[kept], positions[kept], head, a.counts + b.counts, notes)
