"""The front door of the two-sample test."""

import math

import numpy as np
import pandas as pd

from fourierswarm._limits import check_memory
from fourierswarm._notes import Note, notify
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.cluster import is_dask
from fourierswarm.core.threads import serial_blas
from fourierswarm.io.chunks import open_table
from fourierswarm.twosample.alignment import Alignment, Key, Names, align
from fourierswarm.twosample.blocks import assign_blocks
from fourierswarm.twosample.columns import rank_columns
from fourierswarm.twosample.dependence import dependence_notes, independent_groups
from fourierswarm.twosample.feature_map import FeatureMap
from fourierswarm.twosample.fixed import FixedTest, fixed_test
from fourierswarm.twosample.null import Permutations
from fourierswarm.twosample.pooling import Pooled, pool
from fourierswarm.twosample.result import Comparison
from fourierswarm.twosample.sampling import draw_samples
from fourierswarm.twosample.streaming import add_remainder
from fourierswarm.twosample.witness import MovedTest, moved_share, moved_test

_MIN_PARTICLES = 768  # fewer lose power even on small tables
_MAX_DEFAULT_PERMUTATIONS = 20_000  # more take many seconds, which the user should choose
_PLOTTED_COLUMNS = 6
_PLOTTED_ROWS = 5000
_TYPICAL_ROWS = 5


def compare(
    a: TableLike,
    b: TableLike,
    *,
    level: float = 0.05,
    groups: Key = None,
    time: Key = None,
    columns: Names = None,
    ignore: Names = None,
    min_effect: float | None = None,
    n_permutations: int | None = None,
    max_particles: int = 2048,
    random_state: Seed = None,
) -> Comparison:
    """Test whether two data sets differ; say by how much, and where.

    Parameters
    ----------
    a, b : tables, arrays or paths
        Numbers in any units, categories, booleans and missing cells. Tables match by column name
        and arrays by position; an array of pictures counts each pixel as a column. Dask frames
        and arrays, and large Parquet or CSV files, are read in chunks, in bounded memory.
    level : float
        The chance of a false alarm.
    groups : column name or pair of arrays, optional
        Rows with one value, such as a patient's, are not independent and stay together. A value on
        both sides is one group, seen twice.
    time : column name, pair of arrays or True, optional
        Rows depend on their neighbours in this order (True: as they stand), and are tested in
        blocks. The p-value is then approximate.
    columns, ignore : column names, optional
        Compare only these, or all but these. Without `columns`, row identifiers, timestamps and
        free text are set aside.
    min_effect : float, optional
        An AUC between 0.5 and 1: a difference with a smaller effect is not rejected.
    n_permutations : int, optional
        By default 999, or more for a level below 0.01.
    max_particles : int
        The particles over all columns at once grow with the square root of the rows, up to this.
    random_state : int or Generator, optional

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> a = {"age": rng.normal(40, 10, 300), "height": rng.normal(170, 8, 300)}
    >>> b = {"age": rng.normal(48, 10, 300), "height": rng.normal(170, 8, 300)}
    >>> result = fs.compare(a, b, random_state=0)
    >>> result.reject, result.columns.index[0]
    (True, 'age')
    """
    n_permutations = _checked(level, min_effect, n_permutations, max_particles)
    time = None if time is False else time
    if groups is not None and time is not None:
        raise ValueError("give groups or time, not both: a group keeps its rows in order anyway")
    independent = groups is None and time is None
    if not independent and (is_dask(a) or is_dask(b)):
        raise ValueError("groups and time need both tables in memory: compute them, or a sample")
    rng, tables = np.random.default_rng(random_state), [open_table(a), open_table(b)]
    samples = draw_samples(tables, not independent, rng)
    notes = [note for table in tables for note in table.notes]
    alignment = align(samples, [t.is_table for t in tables], columns, ignore, (groups, time), notes)
    pooled = pool(alignment)
    encoder, names = pooled.rows.encoder, [frame.columns for frame in alignment.frames]
    group = independent_groups(alignment, pooled, groups, time, notes)
    if independent:
        heads = [s.head.set_axis(own, axis=1) for s, own in zip(samples, names, strict=True)]
        notes += dependence_notes([encoder.transform(head) for head in heads])
    blocks, design = assign_blocks(pooled.first, group, rng)
    if max(2 / design.n_arrangements(), 1 / (n_permutations + 1)) > level:
        text = f"there are too few independent rows or permutations to reach p = {level:g}"
        notes.append(Note("level-unreachable", text))

    n_rows = samples[0].n_rows, samples[1].n_rows
    n_particles = min(max(_MIN_PARTICLES, round(8 * math.sqrt(sum(n_rows)))), max_particles)
    _check_memory(n_permutations, len(design), pooled.rows.width, n_particles)
    fixed, moved = FixedTest(), MovedTest()
    if len(design):
        with serial_blas():
            feature_map = FeatureMap.fit(pooled.rows, n_particles, rng)
            sums = feature_map.sums(pooled.rows, blocks, len(design))
            sides = list(zip(tables, samples, names, strict=True))[:: 1 if pooled.in_a[0] else -1]
            sums, design = add_remainder(sums, design, feature_map, sides)
            null = Permutations(design, n_permutations, rng)
            fixed = fixed_test(feature_map.families, sums, null)
            moved = moved_test(pooled, group, n_permutations, rng)
    share = moved_share(pooled, group)
    pvalue = min(fixed.pvalue / (1 - share), moved.pvalue / share if share else 1.0, 1.0)

    ranking = rank_columns(alignment, encoder.owners, fixed.by_column, level)
    typical, values = _typical_rows(alignment, pooled, moved)
    notify(*notes)
    return Comparison(
        pvalue=pvalue,
        reject=bool(pvalue <= level and (min_effect is None or moved.auc >= min_effect)),
        statistic=moved.mmd2,
        effect=moved.auc,
        effect_interval=moved.interval,
        level=level,
        min_effect=min_effect,
        n_rows=n_rows,
        n_permutations=n_permutations,
        pool_pvalue=fixed.pvalue,
        moved_pvalue=moved.pvalue,
        moved_share=share,
        columns=ranking,
        typical_a=typical[0],
        typical_b=typical[1],
        only_in_a=alignment.only[0],
        only_in_b=alignment.only[1],
        set_aside=alignment.set_aside,
        notes=list(map(str, notes)),
        _samples=_plotted_rows(alignment, ranking, rng),
        _witness=values,
    )


def _checked(
    level: float, min_effect: float | None, n_permutations: int | None, max_particles: int
) -> int:
    """Check the settings, and return the number of permutations."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    if min_effect is not None and not 0.5 <= min_effect <= 1:
        raise ValueError(f"min_effect is an AUC, from 0.5 (no difference) to 1, not {min_effect!r}")
    check_count(max_particles, "max_particles", minimum=16)
    if n_permutations is None:
        return min(max(1000, math.ceil(10 / level)), _MAX_DEFAULT_PERMUTATIONS) - 1
    check_count(n_permutations, "n_permutations")
    return n_permutations


def _check_memory(n_permutations: int, n_blocks: int, width: int, n_particles: int) -> None:
    cells = (n_permutations + n_blocks) * (12 * width + 2 * n_particles + 3 * n_blocks)
    cure = "lower n_permutations or max_particles, or drop columns"
    check_memory(8 * (cells + 4 * width**2), "the test", cure)


def _typical_rows(
    alignment: Alignment, pooled: Pooled, moved: MovedTest
) -> tuple[list[pd.DataFrame], list[np.ndarray]]:
    """For a and for b: the rows at its end of the witness, and values that are larger for b."""
    towards_b = -moved.values if pooled.in_a[0] else moved.values
    typical, values = [], []
    for frame, own, sign in zip(alignment.frames, (True, False), (1, -1), strict=True):
        (side,) = np.nonzero(pooled.in_a[moved.rows] == own)
        extreme = side[np.argsort(sign * towards_b[side], kind="stable")[:_TYPICAL_ROWS]]
        start = 0 if own else len(alignment.frames[0])
        typical.append(frame.iloc[pooled.order[moved.rows[extreme]] - start])
        values.append(towards_b[side[:: len(side) // _PLOTTED_ROWS + 1]])
    return typical, values


def _plotted_rows(
    alignment: Alignment, ranking: pd.DataFrame, rng: np.random.Generator
) -> list[pd.DataFrame]:
    top = ranking.head(_PLOTTED_COLUMNS)
    names = {*top.index, *top["partner"].dropna()}
    shown = [alignment.shown(column) for column in alignment.columns if column.name in names]
    sides = [pd.concat(side, axis=1) for side in zip(*shown, strict=True)]
    return [side.iloc[sample_rows(len(side), _PLOTTED_ROWS, rng)] for side in sides]
