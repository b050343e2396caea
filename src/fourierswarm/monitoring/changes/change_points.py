"""Where one long table changes: binary segmentation, with a permutation test for each segment."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm._notes import notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import Seed, chunk_slices
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.alignment import Names, align_one, as_list
from fourierswarm.data.encoder import Encoded
from fourierswarm.data.sampling import Sample
from fourierswarm.explain.changes import describe
from fourierswarm.explain.culprits import NO_PARTNER
from fourierswarm.explain.observed import observed_cells
from fourierswarm.io.chunks import open_table
from fourierswarm.monitoring.changes.scan import MIN_BLOCKS, Scan, best_split, scan
from fourierswarm.monitoring.evidence.pool import NO_COLUMN, Pool
from fourierswarm.stats.serial import autocorrelation_time

_FITTING_ROWS = 4096
_FINE_BLOCKS = 2048  # whose sums are held; a segment's blocks are made of them
_BLOCKS = 192  # of a segment
_SINGLE_FEATURES = 512  # that are scanned one by one
_NEAR_ROWS = 2000  # on each side of a change, to place it and to describe it
_NEAR_BLOCKS = 100  # on each side; they grow from single rows outwards
_MAX_MOVES = 3  # of a change, while it is placed
_MEMORIES_PER_BLOCK = 8  # neighbouring blocks are then nearly independent
_STRETCHES = 16  # whose median memory counts, so that changes do not pass for dependence
_STRETCH_ROWS = 200  # at least
_MEMORY_CELLS = 2**18  # of a stretch


@reported()
def find_changes(
    table: TableLike,
    *,
    time: Hashable | None = None,
    level: float = 0.05,
    columns: Names = None,
    ignore: Names = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Find the rows at which a table's distribution changes, in time linear in its length.

    Parameters
    ----------
    table : table, array or path
        Anything that `compare` takes. It is read whole.
    time : column name or True, optional
        Rows depend on their neighbours in this order (True: as they stand), and are tested in
        blocks that are longer than the series' memory. The p-values are then approximate.
    level : float
        The chance of reporting any change that is not there.
    columns, ignore : column names, optional
        Search only these, or all but these.
    random_state : int or Generator, optional

    Returns
    -------
    DataFrame
        A row for each change: its ``position``, which is the number of rows before it; its
        ``pvalue``, adjusted for the search; its ``culprits``, worst first; and the first culprit's
        ``change`` in words. With a `time` column, positions count the sorted rows, and ``time`` is
        that of the first row after the change.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> price = rng.lognormal(0, 0.3, 1000) * np.where(np.arange(1000) < 600, 1, 100)
    >>> found = fs.find_changes({"price": price, "size": rng.normal(size=1000)}, random_state=0)
    >>> found[["position", "culprits"]]
       position culprits
    0       600  [price]
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    opened, rng = open_table(table), np.random.default_rng(random_state)
    frame = opened.whole()
    if len(frame) < MIN_BLOCKS:
        raise ValueError(f"the table has {len(frame)} rows, and needs at least {MIN_BLOCKS}")
    name = None if time is None or isinstance(time, bool) else find_column(time, frame.columns)
    if name is not None:
        frame = frame.iloc[_time_order(frame[name])]
    left_out = [*as_list(ignore), *as_list(name)]
    watched = align_one(Sample.whole(frame), opened.is_table, columns, left_out).columns
    with serial_blas():
        pool = Pool.fit(watched, frame.iloc[sample_rows(len(frame), _FITTING_ROWS, rng)], rng)
        rows = pool.encoder.transform(frame)
        is_series = time is not None and time is not False
        series = _Series.of(pool, rows, _shortest_block(rows) if is_series else 1, rng)
        pvalues = _confirmed(series, _segmented(series, level), level)
        ends = [0, *pvalues, len(frame)]
        told = [
            _blame(series, frame, *three) for three in zip(ends, ends[1:], ends[2:], strict=False)
        ]
    found = pd.DataFrame(told, columns=["culprits", "change"], dtype=object)
    found.insert(0, "position", np.array(list(pvalues), int))
    found.insert(1, "pvalue", np.array(list(pvalues.values()), float))
    if name is not None:
        found.insert(1, "time", frame[name].iloc[list(pvalues)].reset_index(drop=True))
    return found


@dataclass(frozen=True)
class _Series:
    """The encoded rows, and their features' `means` over fine blocks of `size` rows."""

    pool: Pool
    rows: Encoded
    size: int
    means: np.ndarray
    is_single: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, pool: Pool, rows: Encoded, shortest: int, rng: np.random.Generator) -> "_Series":
        size = max(math.ceil(len(rows) / _FINE_BLOCKS), shortest)
        edges = np.arange(0, len(rows) + 1, size)
        pieces = chunk_slices(len(edges) - 1, _BLOCKS)
        means = [_means(pool, rows, edges[own.start : own.stop + 1]) for own in pieces]
        priority = (
            pool.weights
            * np.where(pool.owners == NO_COLUMN, 0.5, 1)
            * rng.uniform(1, 1.01, len(pool))
        )
        stacked = np.vstack(means)
        is_single = np.zeros(len(pool), bool)
        is_single[np.argsort(-priority * (np.ptp(stacked, axis=0) > 0))[:_SINGLE_FEATURES]] = True
        return cls(pool, rows, size, stacked, is_single, rng)

    def blocks(self, start: int, stop: int) -> tuple[np.ndarray, int, int]:
        """The means of equal blocks that lie between two rows, their first row and their length."""
        first = math.ceil(start / self.size)
        fine = self.means[first : stop // self.size]
        each = max(math.ceil(len(fine) / _BLOCKS), 1)
        count = len(fine) // each
        means = fine[: count * each].reshape(count, each, fine.shape[1]).mean(axis=1)
        return means, first * self.size, each * self.size

    def test(self, start: int, stop: int, level: float) -> Scan:
        """A segment gets a share of the level as large as its share of the rows."""
        means, first, length = self.blocks(start, stop)
        if len(means) < MIN_BLOCKS:
            return Scan(1.0, start)
        share = (stop - start) / len(self.rows)
        found = scan(means, self.pool.weights, self.is_single, level * share, self.rng)
        return Scan(min(found.pvalue / share, 1.0), first + found.split * length)

    def placed(self, start: int, position: int, stop: int) -> int:
        """The exact row of a change that lies near `position`."""
        steps = np.arange(_NEAR_BLOCKS + 1)
        for _ in range(_MAX_MOVES):
            left, right = min(position - start, _NEAR_ROWS), min(stop - position, _NEAR_ROWS)
            sides = [
                position
                + sign
                * np.minimum(
                    steps + max(reach - _NEAR_BLOCKS, 0) * (steps / _NEAR_BLOCKS) ** 3, reach
                )
                for sign, reach in ((-1, left), (1, right))
            ]
            edges = np.unique(np.concatenate(sides).round().astype(int))
            split = int(np.searchsorted(edges, position))
            means = _means(self.pool, self.rows, edges)
            best = best_split(means, np.diff(edges), self.pool.weights, split)
            position = int(edges[best])
            if edges[best + 1] - edges[best - 1] == 2:
                break
        return position


def _means(pool: Pool, rows: Encoded, edges: np.ndarray) -> np.ndarray:
    """The features' means between consecutive `edges`."""
    lengths = np.diff(edges)
    blocks = np.repeat(np.arange(len(lengths)), lengths)
    sums = pool.sums(rows[edges[0] : edges[-1]], blocks, len(lengths))
    return (sums / lengths[:, None]).astype(np.float32)


def _segmented(series: _Series, level: float) -> list[int]:
    """Split each segment at its clearest change, until none has one."""
    positions, segments = [], [(0, len(series.rows))]
    while segments:
        start, stop = segments.pop()
        pvalue, position = series.test(start, stop, level)
        if pvalue <= level:
            positions.append(position := series.placed(start, position, stop))
            segments += [(start, position), (position, stop)]
    return sorted(positions)


def _confirmed(series: _Series, positions: list[int], level: float) -> dict[int, float]:
    """Test and place each change again, between its neighbours, where no other disturbs it."""
    pvalues: dict[int, float] = {}
    for position, stop in zip(positions, [*positions[1:], len(series.rows)], strict=False):
        start = max(pvalues, default=0)
        if (pvalue := series.test(start, stop, level).pvalue) <= level:
            pvalues[series.placed(start, position, stop)] = pvalue
    return pvalues


def _blame(
    series: _Series, frame: pd.DataFrame, start: int, position: int, stop: int
) -> tuple[list[Hashable], str]:
    """The culprits of a change, and the worst one's change in words."""
    pool, sides = series.pool, ((start, position), (position, stop))
    before, after = (series.blocks(*side) for side in sides)
    sizes = [len(means) * length for means, _, length in (before, after)]
    if min(len(before[0]), len(after[0])) < 2:
        return [], ""
    difference = after[0].mean(axis=0) - before[0].mean(axis=0)
    variance = sum(means.var(axis=0, ddof=1) / len(means) for means, _, _ in (before, after))
    z = difference / np.sqrt(variance + (2 * pool.reach / min(sizes)) ** 2)
    found = pool.attribute(z, series.rng)
    culprits = sorted(found.culprits, key=lambda place: -found.scores[place])
    if not culprits:
        return [], ""

    def observed(place: int) -> list:
        column = pool.encoder.columns[place]
        cells = [frame[column.name].iloc[a : b : (b - a) // _NEAR_ROWS + 1] for a, b in sides]
        return [observed_cells(column, each) for each in cells]

    worst, partner = culprits[0], found.partners[culprits[0]]
    related = None if found.changed[worst] or partner == NO_PARTNER else observed(partner)
    words = describe(pool.encoder.columns[worst], observed(worst), found.changed[worst], related)
    return [pool.names[place] for place in culprits], words


def _time_order(times: pd.Series) -> np.ndarray:
    if times.hasnans:
        raise ValueError(f"time is missing in row {times.isna().argmax() + 1}")
    if (spec := spec_of(times)).kind in ("category", "vector"):
        raise ValueError(
            f"time must hold numbers, or dates such as 2024-12-31; it has {times.iloc[0]!r}"
        )
    return np.argsort(spec.to_numbers(times), kind="stable")


def _shortest_block(rows: Encoded) -> int:
    """The rows that a block needs, to be nearly independent of the next."""
    if not rows.width:
        return 1
    count = min(max(len(rows) // _STRETCH_ROWS, 1), _STRETCHES)
    length = min(len(rows) // count, max(_MEMORY_CELLS // rows.width, _STRETCH_ROWS))
    stretches = (rows[k * (len(rows) // count) :][:length].matrix for k in range(count))
    wanted = _MEMORIES_PER_BLOCK * (np.median([autocorrelation_time([x]) for x in stretches]) - 1)
    allowed = len(rows) // (4 * MIN_BLOCKS)
    if wanted > 2 * max(allowed, 1):
        text = "the series drifts too slowly for its length, so the p-values may be too small"
        notify(text)
    return max(int(min(wanted, allowed)), 1)
