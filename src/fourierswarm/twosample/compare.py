"""The front door of the two-sample test."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.kinds import to_dates
from fourierswarm.data.pieces import Pieces
from fourierswarm.twosample import pool, serial, witness
from fourierswarm.twosample.columns import rank_columns
from fourierswarm.twosample.result import Comparison
from fourierswarm.twosample.sides import LABELS, Sides
from fourierswarm.twosample.sources import Streamed, opened
from fourierswarm.twosample.units import bundle

_PLOTTED_COLUMNS, _PLOTTED_ROWS, _TYPICAL_ROWS = 6, 5000, 5


def compare(
    a: Any,
    b: Any,
    *,
    level: float = 0.05,
    groups: Any = None,
    time: Any = None,
    columns: Any = None,
    ignore: Any = None,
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
        and arrays, and large Parquet or CSV files, are read in pieces, in bounded memory.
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
    """
    n_permutations = _checked(level, min_effect, n_permutations, max_particles)
    time = None if time is False else time
    if groups is not None and time is not None:
        raise ValueError("give groups or time, not both: a group keeps its rows in order anyway")
    rng, streamed = np.random.default_rng(random_state), None
    a, b = (opened(side, whole=groups is not None or time is not None) for side in (a, b))
    if isinstance(a, Pieces) or isinstance(b, Pieces):
        streamed = Streamed(a, b, columns, ignore, rng)
        sides, n_rows = streamed.sides, streamed.n_rows
    else:
        sides = Sides(a, b, columns, ignore, keys=(groups, time))
        n_rows = len(sides.frames[0]), len(sides.frames[1])
    x, notes = sides.x, _column_notes(sides)
    group = _groups(sides, groups, time, notes)
    if groups is None and time is None and x.shape[1]:
        notes += _dependence(sides, streamed)
    units = bundle(sides.first, group, rng)
    if max(2 / units.n_arrangements(), 1 / (n_permutations + 1)) > level:
        notes.append(f"there are too few independent rows or permutations to reach p = {level:g}")

    fixed, moved = pool.PoolResult(1.0, []), witness.Witness()
    if x.shape[1] and len(units):
        with serial_blas():
            n_particles = pool.usual_particles(sum(n_rows), max_particles)
            rest = streamed.bins if streamed else None
            fixed = pool.run(x, units, n_permutations, n_particles, rng, rest)
            moved = witness.run(x, sides.first, group, n_permutations, rng)
    share = _moved_share(sides, group)
    pvalue = min(fixed.pvalue / (1 - share), moved.pvalue / share if share else 1.0, 1.0)

    ranking = rank_columns(sides, fixed.scores, level)
    typical, values = _typical_rows(sides, moved)
    for note in notes:
        notify(note)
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
        only_in_a=sides.only[0],
        only_in_b=sides.only[1],
        set_aside=sides.set_aside,
        notes=notes,
        _samples=(_sample(sides, 0, ranking, rng), _sample(sides, 1, ranking, rng)),
        _witness=(values[0], values[1]),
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
        return min(max(1000, math.ceil(10 / level)), 20_000) - 1
    check_count(n_permutations, "n_permutations")
    return n_permutations


def _moved_share(sides: Sides, group: np.ndarray) -> float:
    """Bonferroni's weight for the moved particles, which need many rows and columns to pay."""
    n_groups = min(len(np.unique(group[side])) for side in (sides.first, ~sides.first))
    return 0.25 * min(max(math.log(n_groups / 500, 8), 0.0), 1.0) if sides.x.shape[1] > 2 else 0.0


def _column_notes(sides: Sides) -> list[str]:
    notes = [
        f"column {name!r} is set aside: it holds {what}" for name, what in sides.set_aside.items()
    ]
    for label, names in zip(LABELS, sides.only, strict=True):
        notes += (
            [f"only in {label}, so not compared: {', '.join(map(repr, names))}"] if names else []
        )
    return sides.notes + notes


def _groups(sides: Sides, groups: Any, time: Any, notes: list[str]) -> np.ndarray:
    """Number the groups of rows that are independent of each other, and note any doubt."""
    if groups is not None:
        return pd.factorize(sides.key(groups, "groups"))[0]
    if time is None:
        return np.arange(len(sides.x))
    orders = serial.in_time_order(None if time is True else sides.key(time, "time"), sides.first)
    if not sides.x.shape[1]:
        return np.arange(len(sides.x))
    group, trusted = serial.blocks(sides.x, orders)
    if not trusted:
        notes.append(
            "the series drift too slowly for their length, so the p-value may be too small"
        )
    return group


def _dependence(sides: Sides, streamed: Streamed | None) -> list[str]:
    """A note, if neighbouring rows look alike."""
    runs = [(sides.x, serial.in_time_order(None, sides.first))]
    runs += [(head, [np.arange(len(head))]) for head in streamed.heads()] if streamed else []
    for x, orders in runs:
        if found := serial.most_dependent(x, orders):
            return [
                f"the rows look serially dependent (neighbours correlate {found[1]:.2f} in column "
                f"{list(sides.columns)[found[0]]!r}). Unless they are merely sorted, this causes "
                "false alarms: give time or groups"
            ]
    return []


def _typical_rows(
    sides: Sides, moved: witness.Witness
) -> tuple[list[pd.DataFrame], list[np.ndarray]]:
    """For a and for b: the rows at its end of the witness, and values that are larger for b."""
    towards_b = -moved.values if sides.in_a[0] else moved.values
    typical, values = [], []
    for frame, side, sign in zip(sides.frames, (sides.in_a, ~sides.in_a), (1, -1), strict=True):
        own = side[moved.rows]
        extreme = moved.rows[own][np.argsort(sign * towards_b[own], kind="stable")[:_TYPICAL_ROWS]]
        typical.append(frame.iloc[extreme - side.argmax()])
        values.append(towards_b[own][:: own.sum() // _PLOTTED_ROWS + 1].copy())
    return typical, values


def _sample(
    sides: Sides, side: int, ranking: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    top = ranking.head(_PLOTTED_COLUMNS)
    rows = sample_rows(len(sides.frames[side]), _PLOTTED_ROWS, rng)
    names = [*top.index, *top["partner"].dropna()]
    sample = {name: sides.columns[name][side].iloc[rows].reset_index(drop=True) for name in names}
    return pd.DataFrame(sample | {name: to_dates(sample[name]) for name in sides.dates & {*names}})
