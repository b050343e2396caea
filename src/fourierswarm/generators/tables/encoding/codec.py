"""A column's values as a code and a position, and back.

The code says which of the column's `levels` a cell holds: a category, a point mass, or a gap. One
more code stands for all the rest. For numbers, a position on the quantiser's grid then says which
of the rest the cell holds.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from fourierswarm.columns.privacy import safe_labels
from fourierswarm.generators.tables.encoding.marginal import MarginalCDF
from fourierswarm.generators.tables.encoding.quantiser import Quantiser

MADE_UP = "\x1fmade up"  # stands for a label that is numbered once the rows are chosen
_MAX_LEVELS = 100  # labels with a code of their own; the code model's size grows with them
_MAX_MASSES = 32  # of one column, for the same reason
_MASS_SHARE = 0.01  # of the rows; the marginal CDF keeps smaller heaps, without a code
_MASS_ROWS = 8  # fewer could be chance
_MASS_RATIO = 4  # how much commoner than the neighbouring values a point mass is


@dataclass(frozen=True)
class ColumnCodec:
    """Encodes one column of labels or of numbers.

    Attributes
    ----------
    levels : list
        Labels, or positions on the `quantiser`'s grid. None is a missing cell.
    marginal : MarginalCDF or None
        The distribution of the positions that are no level.
    rare : list of (label or None, count)
        The labels that are no level. None stands for those that are replaced by made-up ones.
    replaced : str or None
        Why none of the column's own values come out, if they do not.
    first_id : int or None
        Where made-up identifiers start, if they are numbers.
    """

    levels: list[object]
    quantiser: Quantiser | None = None
    marginal: MarginalCDF | None = None
    rare: list[tuple[object, int]] = field(default_factory=list)
    replaced: str | None = None
    first_id: int | None = None

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, few: int) -> "ColumnCodec":
        """If there are so `few` distinct numbers, all are levels."""
        quantiser = Quantiser.fit(numbers)
        positions = quantiser.to_positions(numbers[~np.isnan(numbers)])
        masses = _point_masses(positions, few)
        rest = positions[~np.isin(positions, masses)]
        marginal = MarginalCDF.fit(rest, masses, quantiser.step is not None) if len(rest) else None
        return cls(_gap(numbers) + masses.tolist(), quantiser, marginal)

    @classmethod
    def of_labels(cls, labels: np.ndarray) -> "ColumnCodec":
        counts = pd.Series(labels, dtype=object).value_counts(sort=False)
        kept = safe_labels(counts)
        rare = list(kept.iloc[_MAX_LEVELS:].items())
        rare += [(None, int(counts.sum() - kept.sum()))] if len(kept) < len(counts) else []
        return cls(_gap(labels) + kept.index[:_MAX_LEVELS].tolist(), rare=rare)

    @classmethod
    def of_identifiers(cls, values: np.ndarray, reason: str, first_id: int | None) -> "ColumnCodec":
        return cls(_gap(values), rare=[(None, 1)], replaced=reason, first_id=first_id)

    @property
    def n_codes(self) -> int:
        return len(self.levels) + bool(self.marginal or self.rare)

    @property
    def labels(self) -> list[object]:
        """The labels that can come out, with None for made-up ones."""
        return [*(level for level in self.levels if level is not None), *dict(self.rare)]

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes; and the positions of the numbers that are no level, with NaN elsewhere."""
        present = pd.notna(values)
        values = self.quantiser.to_positions(values) if self.quantiser else values
        places = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        # Where there are gaps, None is the first level.
        codes = np.where(places < 0, len(self.levels), places) * present
        return codes, np.where(
            codes == len(self.levels), values if self.marginal else np.nan, np.nan
        )

    def decode(
        self, codes: np.ndarray, positions: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Each cell's label, or its position on the grid."""
        rest = codes == len(self.levels)
        values = pd.Series([*self.levels, None], dtype=object).to_numpy()[codes]
        if self.quantiser is not None:
            return np.where(rest, positions, values.astype(np.float64))
        values[rest] = self._draw_rare(rest.sum(), rng) if self.rare else None
        return values

    def with_made_up(self, decoded: np.ndarray) -> np.ndarray:
        """What `decode` gave, with a new identifier or label for each `MADE_UP`."""
        if None not in dict(self.rare):
            return decoded
        (rows,), decoded = np.nonzero(decoded == MADE_UP), decoded.copy()
        if self.first_id is None:
            is_level = pd.Series(decoded, dtype=object).isin([None, *self.levels]).to_numpy()
            decoded[rows] = [f"made-up-{number}" for number in np.cumsum(~is_level)[rows]]
        else:
            decoded[rows] = list(range(self.first_id, self.first_id + len(rows)))
        return decoded

    def _draw_rare(self, n: int, rng: np.random.Generator) -> list[object]:
        labels = [MADE_UP if label is None else label for label, _ in self.rare]
        counts = np.array([count for _, count in self.rare])
        return [labels[place] for place in rng.choice(len(counts), n, p=counts / counts.sum())]


def _gap(values: np.ndarray) -> list[object]:
    return [None] if pd.isna(values).any() else []


def _point_masses(positions: np.ndarray, few: int) -> np.ndarray:
    values, counts = np.unique(positions, return_counts=True)
    if len(values) <= max(min(few, len(positions) / 3), 1):
        return values
    fewest = max(_MASS_SHARE * (len(positions) - counts.max()), _MASS_ROWS)
    is_mass = (counts >= fewest) & (counts > _MASS_RATIO * median_filter(counts, 9, mode="mirror"))
    is_mass[np.argsort(-counts * is_mass, kind="stable")[_MAX_MASSES:]] = False
    return values[is_mass | np.isinf(values)]
