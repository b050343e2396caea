"""The few rows that a monitor holds: encoded for its models, and readable for words and plots."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm.data.encoder import Column, Encoder
from fourierswarm.data.privacy import People
from fourierswarm.explain.observed import Observed, readable
from fourierswarm.records import record


@record("held_rows")
@dataclass(frozen=True)
class HeldRows:
    """Encoded `cells`; each column's `values` as they may be shown; each row's segment, or −1."""

    cells: np.ndarray
    values: tuple[np.ndarray, ...]
    segments: np.ndarray

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        frame: pd.DataFrame,
        read: list[np.ndarray],
        segments: np.ndarray,
        people: People,
        known: Sequence[Collection[str]],
        rng: np.random.Generator,
    ) -> "HeldRows":
        """From raw rows, what the encoder's columns `read` there, and their common values."""
        values = tuple(
            readable(column, frame[column.name], people, common, numbers, rng)
            for column, numbers, common in zip(encoder.columns, read, known, strict=True)
        )
        return cls(encoder.encode(read).cells, values, segments)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice | np.ndarray) -> "HeldRows":
        values = tuple(each[rows].copy() for each in self.values)
        return HeldRows(self.cells[rows].copy(), values, self.segments[rows].copy())

    def followed_by(self, other: "HeldRows") -> "HeldRows":
        values = tuple(map(np.concatenate, zip(self.values, other.values, strict=True)))
        segments = np.append(self.segments, other.segments)
        return HeldRows(np.vstack([self.cells, other.cells]), values, segments)

    def within(self, segment: int | None) -> "HeldRows":
        """The rows of one segment; all of them for None, or if it has too few to describe."""
        is_own = self.segments == segment
        return self[is_own] if is_own.sum() >= 5 else self

    def observed(self, place: int, column: Column) -> Observed:
        """The column at this `place`, as the descriptions take it."""
        return Observed(pd.Series(self.values[place], name=column.name), np.ones(len(self)))
