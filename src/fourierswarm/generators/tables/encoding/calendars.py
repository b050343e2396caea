"""Calendar rules kept by construction: a date is drawn among the days that fit its row.

The weekday or the month stays a learned column, since other columns depend on it far more plainly
than on the date.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fourierswarm.rules.expressions import DAY
from fourierswarm.rules.types import CalendarRule


def fitting_dates(
    rules: Sequence[CalendarRule],
    values: Sequence[np.ndarray],
    span: tuple[float, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """The `rules`' date column, moved by whole days within its `span`, and by whole hours."""
    seconds = values[rules[0].date]
    first, last = (int(end // DAY) for end in span)
    by_day = [rule for rule in rules if rule.part != "hour"]
    max_days = 200_000  # over a longer span, rows that do not fit are drawn again instead
    if by_day and last - first < max_days:
        days = np.arange(first, last + 1)
        seconds = seconds + DAY * _moves(by_day, values, seconds // DAY, days, DAY, rng)
    hour = 3600
    if by_hour := [rule for rule in rules if rule.part == "hour"]:
        hours = seconds % DAY // hour
        seconds = seconds + hour * _moves(by_hour, values, hours, np.arange(24), hour, rng)
    return seconds


def _moves(
    rules: Sequence[CalendarRule],
    values: Sequence[np.ndarray],
    drawn: np.ndarray,
    choices: np.ndarray,
    unit: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """How far to move each `drawn` day or hour, to one of the `choices` that has its labels.

    The new one is uniform among those within twice the distance of the nearest. The nearest itself
    would heap rows on the first and last days of a month.
    """
    labels = [rule.labels_for(unit * choices.astype(float)) for rule in rules]
    wanted = pd.DataFrame({k: values[rule.target] for k, rule in enumerate(rules)})
    moves = np.zeros(len(drawn))
    for rows in wanted.groupby(list(wanted), dropna=False, sort=False).indices.values():
        pairs = zip(labels, wanted.iloc[rows[0]], strict=True)
        fitting = choices[np.all([(own == label) | pd.isna(label) for own, label in pairs], axis=0)]
        rows = rows[np.isfinite(drawn[rows])]
        if len(fitting):
            own = drawn[rows]
            after = fitting.searchsorted(own)
            neighbours = np.clip([after - 1, after], 0, len(fitting) - 1)
            reach = 2 * np.abs(fitting[neighbours] - own).min(axis=0)
            ends = fitting.searchsorted(own - reach), fitting.searchsorted(own + reach, "right")
            moves[rows] = fitting[rng.integers(*ends)] - own
    return moves
