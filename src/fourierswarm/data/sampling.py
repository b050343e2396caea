"""The first pass over a table: count its rows, and keep a reservoir sample of them.

Every row draws a random key, from the seed and its part's number, and the sample is the rows with
the least keys. A later pass draws the same keys, and so can tell the sample from the remainder.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from fourierswarm.io.chunks import ChunkedTable

SAMPLE_ROWS = 50_000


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
        head_rows = 2000  # enough to show a counter, or serial dependence
        return cls(frame, np.ones(len(frame)), frame.iloc[:head_rows], (len(frame),))

    @property
    def n_rows(self) -> int:
        return sum(self.part_lengths)

    @property
    def n_remaining(self) -> int:
        return self.n_rows - len(self.rows)


def with_keys(
    frames: Iterable[pd.DataFrame], seed: int, part: int, first_row: int = 0
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Each of a part's frames, with its rows' keys: uniform between 0 and 1."""
    rng = np.random.Generator(np.random.PCG64([seed, part]).advance(first_row))
    return ((frame, rng.random(len(frame))) for frame in frames)


def draw_samples(tables: list[ChunkedTable], whole: bool, rng: np.random.Generator) -> list[Sample]:
    """The rows to fit to: all of them, if the tables are in memory or are wanted `whole`."""
    if whole or all(table.frame is not None for table in tables):
        return [Sample.whole(table.whole()) for table in tables]
    samples, seeds = [], rng.integers(2**62, size=len(tables)).tolist()
    sizes = 2000, SAMPLE_ROWS
    for table, seed in zip(tables, seeds, strict=True):
        sample = table.fold(partial(_sample_part, seed, sizes, None), partial(_merge, sizes))
        samples.append(replace(sample, seed=seed))
    return samples


def draw_by_position(
    table: ChunkedTable, part_lengths: Sequence[int], size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Up to `size` rows, indexed by position, the same however the table is partitioned."""
    seed, starts = int(rng.integers(2**62)), np.cumsum([0, *part_lengths]).tolist()
    if table.frame is not None and len(table.frame) <= size:
        return table.frame.reset_index(drop=True)
    sizes = size, size
    sample = table.fold(partial(_sample_part, seed, sizes, starts), partial(_merge, sizes))
    categorical = sample.head.select_dtypes("category")  # joining forgets it if the levels differ
    return sample.rows.astype(dict.fromkeys(categorical, "category"))


def _sample_part(
    seed: int,
    sizes: tuple[int, int],
    starts: list[int] | None,
    part: int,
    frames: Iterable[pd.DataFrame],
) -> Sample:
    """With the parts' `starts`, a row's key depends only on its position in the whole table."""
    keyed = with_keys(frames, seed, 0, starts[part]) if starts else with_keys(frames, seed, part)
    samples = (
        replace(Sample.whole(frame.reset_index(drop=True)), keys=keys) for frame, keys in keyed
    )
    sample = reduce(partial(_merge, sizes), samples, Sample.whole(pd.DataFrame()))
    return replace(sample, part_lengths=(sample.n_rows,))


def _merge(sizes: tuple[int, int], a: Sample, b: Sample) -> Sample:
    """The sample of a's rows followed by b's. An empty part has no say in the columns' dtypes.

    The `sizes` are those for the widest tables and for narrow ones.
    """
    keys = np.append(a.keys, b.keys)
    width = max(a.rows.shape[1], b.rows.shape[1], 1)
    size = int(np.clip(2**21 // width, *sizes))
    kept = keys <= np.partition(keys, size - 1)[size - 1] if len(keys) > size else keys >= 0
    from_a, from_b = a.rows[kept[: len(a.keys)]], b.rows[kept[len(a.keys) :]]
    from_b = from_b.set_axis(from_b.index + a.n_rows)
    rows = pd.concat([part for part in (from_a, from_b) if len(part)] or [from_b])
    head = a.head if len(a.head) else b.head.copy()
    return Sample(rows, keys[kept], head, a.part_lengths + b.part_lengths)
