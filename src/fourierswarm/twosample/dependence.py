"""Rows that are not independent, as groups that the test can permute."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.data.encoder import Encoded
from fourierswarm.detect.blocks import group_kinds, group_sizes
from fourierswarm.detect.pooling import Pooled
from fourierswarm.stats import serial

_MAX_SERIES_CELLS = 2**24  # to estimate a side's memory from


def comparable_groups(pooled: Pooled, rng: np.random.Generator) -> Pooled:
    """Leave out random rows until the groups of both sides are exchangeable. Every group stays.

    The mean of a small group varies more than that of a large one. So a group on both sides keeps
    equally many rows on each, and any other keeps no more than its peer of the same rank in size.
    """
    sizes = group_sizes(pooled.first, pooled.group)
    *alone, paired = (rng.permutation(kind) for kind in group_kinds(sizes))
    # If one side has more groups of its own, some shared groups represent the other side alone:
    # as many as keep the two sides' mixtures of shared and own groups in proportion.
    few, many = sorted((0, 1), key=lambda side: len(alone[side]))
    surplus = (len(alone[many]) - len(alone[few])) / (len(alone[many]) + len(paired))
    lent, paired = np.split(paired, [math.ceil(min(surplus, 0.5) * len(paired))])
    alone[few] = np.append(alone[few], lent)

    limits = np.zeros_like(sizes)
    limits[:, paired] = sizes[:, paired].min(axis=0)
    ranked = [own[np.argsort(sizes[side, own], kind="stable")] for side, own in enumerate(alone)]
    for side, (own, other) in enumerate([ranked, ranked[::-1]]):
        peers = (2 * np.arange(len(own)) + 1) * len(other) // max(2 * len(own), 1)
        limits[side, own] = sizes[1 - side, other[peers]]

    shuffled = rng.permutation(len(pooled))
    sides, group = (~pooled.first[shuffled]).astype(int), pooled.group[shuffled]
    place = pd.Series(sides).groupby(2 * group + sides).cumcount().to_numpy()
    kept = np.sort(shuffled[place < limits[sides, group]])
    noted_loss = 0.25  # of the rows, left out to make groups comparable
    if len(kept) < (1 - noted_loss) * len(pooled):
        text = (
            f"to set groups against others of their size, a random {len(kept):,} of "
            f"{len(pooled):,} rows are tested; every group has a part"
        )
        notify(text)
    return pooled.take(kept)


def time_blocks(pooled: Pooled, times: np.ndarray) -> Pooled:
    """Group each side's rows into stretches of time that are longer than the series' memory."""
    order = np.lexsort((pooled.order, times[pooled.order], ~pooled.first))
    sides = np.split(order, [pooled.first.sum()])
    memories_per_block = 5  # neighbouring blocks then share about a twentieth of their variance
    wanted = memories_per_block * _memory(pooled.rows, sides) if pooled.rows.width else 1
    min_blocks = 5  # on each side: 126 splits, enough to reach p = 0.01
    allowed = max(min(map(len, sides)) / min_blocks, 1)
    if wanted > 2 * allowed:
        text = (
            "the series drift too slowly for their length: only a large change can show, "
            "and the p-value is rough"
        )
        notify(text)
    position, count = np.empty(len(pooled)), 0  # in blocks
    for rows in sides:
        n_blocks = max(round(len(rows) / min(wanted, allowed)), 1)
        position[rows] = count + np.arange(len(rows)) * n_blocks / len(rows)
        count += n_blocks
    # The share of a block that is skipped where blocks are too short to be independent.
    gap = 0.3 if wanted > allowed > memories_per_block else 0
    return replace(pooled, group=position.astype(int)).take(np.flatnonzero(position % 1 < 1 - gap))


def _memory(rows: Encoded, sides: list[np.ndarray]) -> float:
    """In rows. A very long series is read at a stride, which misses only a short memory."""
    stride = math.ceil(max(map(len, sides)) * rows.width / _MAX_SERIES_CELLS)
    return stride * serial.autocorrelation_time([_series(rows[s[::stride]]) for s in sides])


def _series(rows: Encoded) -> np.ndarray:
    """Evenly spaced columns of the rows' matrix."""
    matrix = rows[: _MAX_SERIES_CELLS // max(rows.width, 1)].matrix
    max_columns = 200
    return matrix[:, :: rows.width // max_columns + 1]
