"""The first pass over a table: count its rows, and keep a reservoir sample of them.

Every row draws a random key, from the seed and its part's number, and the sample is the rows with
the least keys. A later pass draws the same keys, and so can tell the sample from the remainder.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from fourierswarm.io.chunks import ChunkedTable

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2**21  # a wide table's sample has fewer rows
_MIN_ROWS = 2000  # but no fewer than this
_HEAD_ROWS = 2000  # enough to show a counter, or serial dependence


@dataclass(frozen=True)
class Sample:
    """Some raw `rows` of a table with their `keys`, its first rows, and each part's length.

    A sample that is not the whole table is indexed by its rows' positions there.
    """

    rows: pd.DataFrame
    keys: np.ndarray
    head: pd.DataFrame
    part_lengths: tuple[int, ...]
    seed: int = 0

    @classmethod
    def whole(cls, frame: pd.DataFrame) -> "Sample":
        return cls(frame, np.ones(len(frame)), frame.iloc[:_HEAD_ROWS], (len(frame),))

    @property
    def n_rows(self) -> int:
        return sum(self.part_lengths)

    @property
    def n_remaining(self) -> int:
        return self.n_rows - len(self.rows)


def with_keys(
    frames: Iterable[pd.DataFrame], seed: int, part: int
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Each of a part's frames, with its rows' keys: uniform between 0 and 1."""
    rng = np.random.default_rng([seed, part])
    return ((frame, rng.random(len(frame))) for frame in frames)


def draw_samples(tables: list[ChunkedTable], whole: bool, rng: np.random.Generator) -> list[Sample]:
    """The rows to fit to: all of them, if the tables are in memory or are wanted `whole`."""
    if whole or all(table.frame is not None for table in tables):
        return [Sample.whole(table.whole()) for table in tables]
    samples, seeds = [], rng.integers(2**62, size=len(tables)).tolist()
    for table, seed in zip(tables, seeds, strict=True):
        sample = table.fold(partial(_sample_part, seed, SAMPLE_ROWS), partial(_merge, SAMPLE_ROWS))
        samples.append(replace(sample, seed=seed))
    return samples


def _sample_part(seed: int, most: int, part: int, frames: Iterable[pd.DataFrame]) -> Sample:
    samples = (
        replace(Sample.whole(frame.reset_index(drop=True)), keys=keys)
        for frame, keys in with_keys(frames, seed, part)
    )
    sample = reduce(partial(_merge, most), samples, Sample.whole(pd.DataFrame()))
    return replace(sample, part_lengths=(sample.n_rows,))


def _merge(most: int, a: Sample, b: Sample) -> Sample:
    """The sample of a's rows followed by b's. An empty part has no say in the columns' dtypes."""
    keys = np.append(a.keys, b.keys)
    width = max(a.rows.shape[1], b.rows.shape[1], 1)
    size = min(most, max(_SAMPLE_CELLS // width, _MIN_ROWS))
    kept = keys <= np.partition(keys, size - 1)[size - 1] if len(keys) > size else keys >= 0
    from_a, from_b = a.rows[kept[: len(a.keys)]], b.rows[kept[len(a.keys) :]]
    from_b = from_b.set_axis(from_b.index + a.n_rows)
    rows = pd.concat([part for part in (from_a, from_b) if len(part)] or [from_b])
    head = a.head if len(a.head) else b.head.copy()
    return Sample(rows, keys[kept], head, a.part_lengths + b.part_lengths)
