"""Rows that depend on their neighbours in time."""

import math

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import ndtri

from fourierswarm.data.cells import date_readings
from fourierswarm.data.encode import Encoded

_MEMORIES_PER_BLOCK = 6  # neighbouring blocks then share under a tenth of their variance
_FEWEST_BLOCKS = 6  # on each side
_MAX_POINTS = 20_000
_MAX_COLUMNS = 200


def in_time_order(times: pd.Series | None, first: np.ndarray) -> list[np.ndarray]:
    """Each side's row numbers, sorted by `times`, or as they stand."""
    sides = [np.flatnonzero(first), np.flatnonzero(~first)]
    if times is None:
        return sides
    if not pd.api.types.is_numeric_dtype(times):
        times = _parse(times)
    values = times.to_numpy()
    return [rows[np.argsort(values[rows], kind="stable")] for rows in sides]


def _parse(texts: pd.Series) -> pd.Series:
    """Times in one format. Dates that read both ways must give one order, or be in file order."""
    readings = [reading.astype(np.int64) for reading in date_readings(texts)]
    if not readings:
        raise ValueError(
            f"time must hold numbers, or dates in one format; it starts with {texts.iloc[0]!r}"
        )
    if len(readings) == 2 and not readings[0].rank().equals(readings[1].rank()):
        example = texts[readings[0] != readings[1]].iloc[0]
        readings = [times for times in readings if (times.diff() < 0).sum() <= 1]
        if len(readings) != 1:
            raise ValueError(
                f"the time {example!r} could be day first or month first: write it as 2024-12-31"
            )
    return readings[0]


def blocks(x: Encoded, orders: list[np.ndarray]) -> tuple[np.ndarray, bool]:
    """Number each row's block of time, and say whether the blocks are long enough to trust."""
    wanted = _MEMORIES_PER_BLOCK * max(_memory(x, rows) for rows in orders)
    allowed = max(min(map(len, orders)) / _FEWEST_BLOCKS, 1)
    group, count = np.empty(len(x), int), 0
    for rows in orders:
        n_blocks = max(round(len(rows) / min(wanted, allowed)), 1)
        group[rows] = count + np.arange(len(rows)) * n_blocks // len(rows)
        count += n_blocks
    return group, wanted <= 2 * allowed


def most_dependent(x: Encoded, orders: list[np.ndarray]) -> tuple[int, float] | None:
    """A raw column whose neighbouring rows clearly correlate, and how strongly; or None."""
    for rows in orders:
        series = x[rows[: _MAX_POINTS // 4]]
        series = series - series.mean(axis=0)
        squares = np.sum(series**2, axis=0) + 1e-6
        products = series[1:] * series[:-1]
        correlations = products.sum(axis=0) / squares
        # Measured against its own spread, one adjacent pair of rare values is no evidence.
        surprise = products.sum(axis=0) / np.sqrt(np.sum(products**2, axis=0) + 1e-6)
        clear = (surprise > -ndtri(1e-4 / len(squares))) & (correlations > 0.15)
        if clear.any():
            worst = np.argmax(correlations * clear)
            return int(x.owners[worst]), float(correlations[worst])
    return None


def _memory(x: Encoded, rows: np.ndarray) -> float:
    """The longest integrated autocorrelation time of any column or its size, in rows."""
    stride = math.ceil(len(rows) / _MAX_POINTS)
    columns = np.unique(np.linspace(0, x.shape[1] - 1, _MAX_COLUMNS).astype(int))
    series = x[rows[::stride]][:, columns].astype(np.float64)
    series = np.hstack([series, np.abs(series - series.mean(axis=0))])
    spectrum = np.abs(fft.rfft(series - series.mean(axis=0), 2 * len(series), axis=0)) ** 2
    covariances = fft.irfft(spectrum, axis=0)[: len(series)]
    correlations = covariances[1:] / (covariances[0] + 1e-9)
    until_negative = np.logical_and.accumulate(correlations > 0, axis=0)
    return stride * float(1 + 2 * np.sum(correlations * until_negative, axis=0).max())
