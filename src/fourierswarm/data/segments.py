"""Segments: the rows that share a label, such as a region."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import level_counts
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.encoder import Column
from fourierswarm.data.privacy import People


def segment_column(name: Hashable, sides: list[pd.Series], people: People) -> Column:
    """The column as labels, but for those that too few people share to be named."""
    column = Column(name, ColumnSpec("category"), tuple(level_counts(sides).index))
    codes = np.concatenate([column.read(cells)[:, 0] for cells in sides])
    shown = np.unique(codes[people.may_show(codes) & (codes >= 0)]).astype(int)
    max_segments = 1000
    if not 0 < len(shown) <= max_segments:
        raise ValueError(
            f"by takes from 1 to {max_segments:,} segments of five people or more, "
            f"and {name!r} has {len(shown):,}: choose a coarser column"
        )
    return Column(name, column.spec, tuple(column.levels[code] for code in shown))


def rows_by_segment(codes: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each segment, given what its column read. Rare and new labels are in none."""
    groups = pd.Series(codes).groupby(codes).indices
    return {int(code): rows for code, rows in groups.items() if code >= 0}
