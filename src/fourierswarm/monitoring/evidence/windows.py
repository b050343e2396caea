"""The stream's evidence: sums of its features over windows that all end at the latest batch.

Every batch opens a window. Older windows are thinned to two for each doubling of age, so their
number grows with the logarithm of the longest.
"""

from dataclasses import dataclass

import numpy as np

from fourierswarm.records import record


@record("windows")
@dataclass(frozen=True)
class Windows:
    """K windows, the longest first.

    Attributes
    ----------
    starts : array of shape (K,)
        The number of each one's first check.
    rows : array of shape (K,)
    pairs : array of shape (K,)
        The pairs of its rows that count as sharing a period.
    sums : array of shape (K, M)
    """

    starts: np.ndarray
    rows: np.ndarray
    pairs: np.ndarray
    sums: np.ndarray

    @classmethod
    def empty(cls, n_features: int) -> "Windows":
        return cls(np.empty(0, int), np.empty(0), np.empty(0), np.empty((0, n_features)))

    def extended(
        self, number: int, sums: np.ndarray, n_rows: float, period_rows: float, longest: float
    ) -> "Windows":
        """The windows after check `number`, none of them over `longest` checks long."""
        ages = number - self.starts + 1
        spacing = 2 ** np.maximum(np.log2(ages).astype(int) - 1, 0)
        kept = (self.starts % spacing == 0) & (ages <= longest)
        # A batch that is shorter than a period varies as if the rest of the period were like it.
        pairs = n_rows * max(n_rows, period_rows)
        return Windows(
            starts=np.append(self.starts[kept], number),
            rows=np.append(self.rows[kept], 0) + n_rows,
            pairs=np.append(self.pairs[kept], 0) + pairs,
            sums=np.vstack([self.sums[kept], np.zeros_like(sums)]) + sums,
        )
