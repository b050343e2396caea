"""Gross faults in a column that is set aside: its values collapse to one, or all come twice."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.records import record


@record("repeats")
class Repeats(NamedTuple):
    """How a column's values repeat, without the values.

    Attributes
    ----------
    n_rows, n_values, n_single, n_commonest : int
        The rows that have a value; the distinct values; those that come once; the rows of the mode.
    sampled_share : float
        Of the table's rows, those that were counted.
    times : pair of float, or None
        Of timestamps, the 5% and 95% quantiles.
    """

    n_rows: int
    n_values: int
    n_single: int
    n_commonest: int
    sampled_share: float
    times: tuple[float, float] | None

    @classmethod
    def of(cls, cells: pd.Series, spec: ColumnSpec, sampled_share: float = 1.0) -> Self:
        """Raises ``ValueError`` if the cells are not of the `spec`."""
        is_timed = spec.role == "timestamp"
        if is_timed and spec.kind == "category":  # dates in no one format cannot be told to move on
            return cls(0, 0, 0, 0, sampled_share, None)
        values = pd.Series(spec.to_numbers(cells)) if is_timed else cells
        counts = (as_labels(values) if values.dtype == object else values).value_counts().to_numpy()
        counts = counts[counts > 0]
        times = tuple(values.quantile([0.05, 0.95])) if is_timed and len(counts) else None
        n_single, n_commonest = int(np.sum(counts == 1)), int(counts.max(initial=0))
        return cls(int(counts.sum()), len(counts), n_single, n_commonest, sampled_share, times)

    def fault(self, usual: "Repeats", may_be_earlier: bool = False) -> str | None:
        """What is wrong here, given the `usual` column, in words."""
        if min(self.n_rows, usual.n_rows) < 20:  # so few rows can repeat by chance
            return None
        # More rows collide more often, and a thin sample hides repeats.
        crowding = max(self.n_rows / usual.n_rows, self.sampled_share / usual.sampled_share, 1)
        if self._is_next_in_time(usual, may_be_earlier):
            return None
        is_piled = self.n_commonest > 5 * crowding * usual.n_commonest or self._is_far_off(usual)
        if is_piled and self.n_commonest > self.n_rows / 2:
            return f"has collapsed: {self.n_commonest / self.n_rows:.0%} of its rows hold one value"
        single, expected = self.n_single / self.n_rows, (usual.n_single / usual.n_rows) ** crowding
        error = 2 * np.sqrt(expected * (1 - expected) * (1 / self.n_values + 1 / usual.n_values))
        was_unique = expected == 1 and self.times is None
        if single < min(0.9 if was_unique else expected / 10, expected - 2 * error):
            return f"repeats: {1 - single:.0%} of its rows share a value, as if they came twice"
        return None

    def _is_far_off(self, usual: "Repeats") -> bool:
        """Whether the times lie as far from the usual ones as a default such as 1970 does."""
        if self.times is None or usual.times is None:
            return False
        twenty_years = 6.3e8  # seconds
        return max(usual.times[0] - self.times[1], self.times[0] - usual.times[1]) > twenty_years

    def _is_next_in_time(self, usual: "Repeats", may_be_earlier: bool) -> bool:
        """A few dates for many rows are no fault in a short batch that follows a long sample."""
        if self.times is None or usual.times is None or self.n_rows < 3 * self.n_values:
            return False
        (start, end), (usual_start, usual_end) = self.times, usual.times
        reach = usual_end - usual_start
        is_later = usual_end <= start and not self._is_far_off(usual)
        return is_later or (
            may_be_earlier and usual_start - reach / 4 <= start <= end <= usual_start
        )
