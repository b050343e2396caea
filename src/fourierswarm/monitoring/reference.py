"""All that a monitor knows of its reference, in bounded size."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data import text
from fourierswarm.data.encoder import Column
from fourierswarm.data.repeats import Repeats
from fourierswarm.data.schemas import Schema, type_name
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.monitoring.evidence.baseline import Baseline
from fourierswarm.monitoring.evidence.mean_shift import MeanShift
from fourierswarm.monitoring.evidence.particles import WhitenedRows, Whitening
from fourierswarm.monitoring.evidence.pool import Pool
from fourierswarm.monitoring.evidence.segments import Segments
from fourierswarm.monitoring.performance.estimate import ScoredReference
from fourierswarm.monitoring.periods import PeriodColumn, Volume
from fourierswarm.monitoring.rows import HeldRows
from fourierswarm.records import record
from fourierswarm.stats.trees import Trees


@record("batch_format")
class BatchFormat(NamedTuple):
    """The reference's `schema`; and for each watched column, its dtype and its type in words.

    `as_text` has the columns that are left as text in a file, and read as the reference's were: a
    few rows cannot show that "007" is a label, or which way round "01/02/2024" is. `parsed` has
    the dates and booleans that were text in the reference's file, and may still be text in a frame.
    """

    schema: Schema
    dtypes: tuple[str, ...]
    types: tuple[str | None, ...]
    as_text: tuple[str, ...]
    parsed: tuple[Hashable, ...]

    @classmethod
    def of(
        cls, table: ChunkedTable, frame: pd.DataFrame, columns: Sequence[Column], key: Hashable
    ) -> "BatchFormat":
        watched = [frame[column.name] for column in columns]
        types = tuple(type_name(cells) if cells.count() else None for cells in watched)
        dtypes = tuple(str(cells.dtype) for cells in watched)
        as_text = tuple(
            str(column.name)
            for column, held in zip(columns, types, strict=True)
            if (column.use != "gaps" and (held == "text" or column.name in table.specs))
            or (column.name == key and held == "text")
        )
        parsed = tuple(
            column.name
            for column, held in zip(columns, types, strict=True)
            if column.name in table.specs and held in ("dates", "booleans")
        )
        return cls(Schema.of(frame, table.is_table), dtypes, types, as_text, parsed)


@record("roles")
class Roles(NamedTuple):
    """The columns that say something about a row, and are not watched as its values.

    Attributes
    ----------
    time
        The column that the rows were found to run along. Like the period, a batch may lack it.
    groups, identifiers
        The column whose rows are alike, and all those that name people or other units.
    prediction_range : pair of float, or None
        The range of a target that is itself a model's prediction.
    """

    period: PeriodColumn | None = None
    time: Hashable | None = None
    groups: Hashable | None = None
    identifiers: tuple[Hashable, ...] = ()
    key: Hashable | None = None
    target: Hashable | None = None
    prediction_range: tuple[float, float] | None = None


@record("reference")
@dataclass(frozen=True)
class Reference:
    """The summary of a reference table.

    Attributes
    ----------
    period_rows : float
        A period's usual length, or 0 without periods.
    held, held_periods : arrays of shapes (n, cells) and (n,)
        Encoded rows for the particles, with their periods. They learn against the first
        `n_training`, and are ranked among the others.
    shown : HeldRows
        The rows that a change is described against.
    rows_per_unit : float
        The design effect: so many rows are worth one independent row.
    repeats : dict
        For each column that is set aside, its spec and how its values repeat.
    """

    format: BatchFormat
    pool: Pool
    baseline: Baseline
    whitening: Whitening | None
    model: Trees | None
    n_rows: int
    n_periods: int
    period_rows: float
    held: np.ndarray
    held_periods: np.ndarray
    n_training: int
    shown: HeldRows
    roles: Roles = field(default_factory=Roles)
    rows_per_unit: float = 1.0
    repeats: dict[Hashable, tuple[ColumnSpec, Repeats]] = field(default_factory=dict)
    volume: Volume | None = None
    segments: Segments | None = None
    scored: ScoredReference | None = None

    def whiten(self, cells: np.ndarray) -> np.ndarray:
        """If every column is constant there is nothing to learn, and a zero stands for a row."""
        if self.whitening is None:
            return np.zeros((len(cells), 1), np.float32)
        return self.whitening(self.pool.encoder.expand(cells))

    def drift(self, cells: np.ndarray) -> np.ndarray:
        """Each column's total variation distance from the reference, in tenths or by label."""
        encoder, distances = self.pool.encoder, []
        for (edges, usual), own in zip(self._bins, cells.T, strict=True):
            distances.append(np.abs(_shares(edges, own) - usual).sum() / 2)
        means = np.bincount(encoder.owners, distances) / np.bincount(encoder.owners)
        return means.astype(np.float32)

    @cached_property
    def white(self) -> list[np.ndarray]:
        """The held rows, whitened: those to learn against, and those to rank among."""
        return np.split(self.whiten(self.held), [self.n_training])

    @cached_property
    def training(self) -> WhitenedRows:
        return WhitenedRows.of(self.white[0])

    @cached_property
    def mean_shift(self) -> MeanShift:
        return MeanShift.fit(WhitenedRows.of(np.vstack(self.white)), self.rows_per_unit)

    @cached_property
    def segment_log_weights(self) -> np.ndarray:
        assert self.segments is not None
        weights = self.pool.weights[self.segments.features]
        return np.log(weights / weights.sum())

    @cached_property
    def common_values(self) -> list[list[str]]:
        """For each column, the labels or the words that may be shown in any batch."""
        return [
            list(text.word_shares(pd.Series(values), np.ones(len(values))).index)
            if column.use == "words"
            else list(filter(None, column.levels))
            for column, values in zip(self.pool.encoder.columns, self.shown.values, strict=True)
        ]

    @cached_property
    def _bins(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each cell, the upper edges of its bins, and the reference's shares in them."""
        bins = []
        for scale, cells in zip(self.pool.encoder.scales, self.shown.cells.T, strict=True):
            ordered = np.sort(cells[~np.isnan(cells)])
            tops = np.unique(ordered if scale is None else ordered[:: -(len(ordered) // 10 + 1)])
            edges = np.r_[
                np.nextafter(tops[:1] if scale is None else ordered[:1], -99), tops, np.inf
            ]
            bins.append((edges, _shares(edges, cells)))
        return bins


def _shares(edges: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Gaps sort last, and so have a bin of their own."""
    return np.bincount(edges.searchsorted(cells), minlength=len(edges) + 1) / len(cells)
