"""Rows that are not independent: the user's groups, and blocks of time."""

import math

import numpy as np
import pandas as pd

from fourierswarm._notes import Note
from fourierswarm.columns.dates import date_formats
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core import serial
from fourierswarm.twosample.alignment import Alignment, Key
from fourierswarm.twosample.encoder import Column, Encoded
from fourierswarm.twosample.pooling import Pooled

_MEMORIES_PER_BLOCK = 6  # neighbouring blocks then share under a tenth of their variance
_MIN_BLOCKS = 6  # on each side
_MAX_POINTS = 20_000  # of a series, to estimate its memory
_MAX_COLUMNS = 200


def independent_groups(
    alignment: Alignment, pooled: Pooled, groups: Key, time: Key, notes: list[Note]
) -> np.ndarray:
    """Number, from 0 up, the groups of pooled rows that are independent of each other."""
    if groups is not None:
        _, values = alignment.key(groups, "groups", notes)
        return np.unique(values[pooled.order], return_inverse=True)[1]
    if time is None or not pooled.rows.width:
        return np.arange(len(pooled.rows))
    times = pooled.order
    if time is not True:
        column, values = alignment.key(time, "time", notes)
        times = (_read_both_ways(column, values) if column.is_category else values)[pooled.order]
    order = np.lexsort((pooled.order, times, ~pooled.first))
    return _time_blocks(pooled.rows, np.split(order, [pooled.first.sum()]), notes)


def dependence_notes(heads: list[Encoded]) -> list[Note]:
    """A note, if neighbours among the first rows of a side look alike."""
    for head in heads:
        if head.width and (found := serial.find_dependence(head.matrix)):
            encoder = head.encoder
            name = encoder.columns[encoder.owners[encoder.sources[found.column]]].name
            text = (
                f"the rows look serially dependent (neighbours correlate {found.correlation:.2f} "
                f"in column {name!r}). Unless they are merely sorted, this causes false alarms: "
                "give time or groups"
            )
            return [Note("serial-dependence", text, name)]
    return []


def _read_both_ways(column: Column, codes: np.ndarray) -> np.ndarray:
    """Dates that could be day first or month first must give one order, or be in file order."""
    labels, example = pd.Series(column.levels, name="time"), str(column.levels[0])
    if column.spec.role != "timestamp" or not (formats := date_formats(example)):
        raise ValueError(f"time must hold numbers, or dates in one format; it has {example!r}")
    readings = [ColumnSpec("date", each).to_numbers(labels)[codes.astype(int)] for each in formats]
    if not np.array_equal(readings[0].argsort(kind="stable"), readings[-1].argsort(kind="stable")):
        readings = [times for times in readings if (np.diff(times) < 0).sum() <= 1]
        if len(readings) != 1:
            raise ValueError(
                f"the time {example!r} could be day first or month first: write it as 2024-12-31"
            )
    return readings[0]


def _time_blocks(rows: Encoded, sides: list[np.ndarray], notes: list[Note]) -> np.ndarray:
    """Cut each side, given as row numbers in time order, into blocks longer than its memory."""
    wanted = _MEMORIES_PER_BLOCK * max(_memory(rows, order) for order in sides)
    allowed = max(min(map(len, sides)) / _MIN_BLOCKS, 1)
    if wanted > 2 * allowed:
        text = "the series drift too slowly for their length, so the p-value may be too small"
        notes.append(Note("long-memory", text))
    group, count = np.empty(len(rows), int), 0
    for order in sides:
        n_blocks = max(round(len(order) / min(wanted, allowed)), 1)
        group[order] = count + np.arange(len(order)) * n_blocks // len(order)
        count += n_blocks
    return group


def _memory(rows: Encoded, order: np.ndarray) -> float:
    stride = math.ceil(len(order) / _MAX_POINTS)
    columns = np.unique(np.linspace(0, rows.width - 1, _MAX_COLUMNS).astype(int))
    return stride * serial.autocorrelation_time(rows[order[::stride]].matrix[:, columns])
