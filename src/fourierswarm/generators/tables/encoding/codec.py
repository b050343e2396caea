"""A column's values as a code and a position, and back.

The code says which of the column's `levels` a cell holds: a category, a point mass, or a gap. One
more code stands for all the rest. For numbers, a position on the quantiser's grid then says which
of the rest the cell holds.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from fourierswarm.data.privacy import RARE_LABEL
from fourierswarm.generators.tables.encoding.made_up import LabelShape, made_up_labels
from fourierswarm.generators.tables.encoding.marginal import MarginalCDF
from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.records import record

MADE_UP = RARE_LABEL  # stands for a label that is made up once the rows are chosen


@record("column codec")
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
    shapes : list of LabelShape
        Those of made-up text. With none, it is "made-up-1" and so on.
    """

    levels: list[object]
    quantiser: Quantiser | None = None
    marginal: MarginalCDF | None = None
    rare: list[tuple[object, int]] = field(default_factory=list)
    replaced: str | None = None
    first_id: int | None = None
    shapes: list[LabelShape] = field(default_factory=list)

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
        """The 250 commonest are levels, since the code model's size grows with those.

        Past 20,000, which bounds the size of a model file, the rarest are made up.
        """
        counts = pd.Series(labels, dtype=object).value_counts(sort=False)
        kept = counts[counts.index != MADE_UP].sort_values(ascending=False, kind="stable")
        kept = kept.iloc[:20_000]
        rare = list(kept.iloc[250:].items())
        rare += [(None, int(counts.sum() - kept.sum()))] if len(kept) < len(counts) else []
        return cls(_gap(labels) + kept.index[:250].tolist(), rare=rare)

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
        codes = np.where(places < 0, self.n_codes - 1, places) * present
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
        if self.rare:
            labels, counts = self.rare_labels()
            values[rest] = labels[rng.choice(len(counts), rest.sum(), p=counts / counts.sum())]
        return values

    def rare_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that are no level, and their counts."""
        labels = [MADE_UP if label is None else label for label, _ in self.rare]
        return np.array(labels, object), np.array([count for _, count in self.rare])

    def with_made_up(self, decoded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What `decode` gave, with a new identifier or label for each `MADE_UP`."""
        if None not in dict(self.rare):
            return decoded
        (rows,), decoded = np.nonzero(decoded == MADE_UP), decoded.copy()
        if self.shapes:
            decoded[rows] = made_up_labels(self.shapes, len(rows), rng)
        elif self.first_id is None:
            is_level = pd.Series(decoded, dtype=object).isin([None, *self.levels]).to_numpy()
            decoded[rows] = [f"made-up-{number}" for number in np.cumsum(~is_level)[rows]]
        else:
            decoded[rows] = list(range(self.first_id, self.first_id + len(rows)))
        return decoded


def _gap(values: np.ndarray) -> list[object]:
    return [None] if pd.isna(values).any() else []


def _point_masses(positions: np.ndarray, few: int) -> np.ndarray:
    values, counts = np.unique(positions, return_counts=True)
    if len(values) <= max(min(few, len(positions) / 3), 1):
        return values
    # The marginal CDF keeps smaller heaps without a code, and under 8 rows could be chance.
    fewest = max(0.01 * (len(positions) - counts.max()), 8)
    is_mass = (counts >= fewest) & (counts > 4 * median_filter(counts, 9, mode="mirror"))
    is_mass[np.argsort(-counts * is_mass, kind="stable")[32:]] = False  # each enlarges the networks
    return values[is_mass | np.isinf(values)]
