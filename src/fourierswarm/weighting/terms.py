"""The terms that are balanced: the encoder's matrix, and the plain values of skewed numbers."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.data.alignment import Alignment
from fourierswarm.data.encoder import Column, Encoder, Scale
from fourierswarm.data.privacy import FEWEST_PEOPLE, People, pooled_quantiles, shared_knots
from fourierswarm.records import Shape, record

OTHER_LABELS = "(other labels)"


@record("balanced terms")
@dataclass(frozen=True)
class Terms:
    """Turns raw rows into the matrix that the ratio is a function of.

    Attributes
    ----------
    skewed : array of int
        The columns that the encoder gives as ranks. Users check plain means, so the matrix ends
        with those columns' own values.
    limits : array of shape (skewed, 4)
        The two values that each is clipped at, and its mean and standard deviation.
    """

    encoder: Encoder
    skewed: Annotated[np.ndarray, Shape("skewed")]
    limits: Annotated[np.ndarray, Shape("skewed 4")]

    @classmethod
    def fit(cls, alignment: Alignment, people: People) -> Self:
        """For the columns that are not set aside."""
        columns = [column for column in alignment.columns if column.use != "gaps"]
        # The work grows with the square of the indicators, so the columns share about 500.
        sizes = np.array([len(column.levels) for column in columns])
        most = max(n for n in range(16, 501) if n == 16 or np.minimum(sizes, n).sum() <= 500)
        columns = [_with_common_labels(column, alignment, people, most) for column in columns]
        values = [_pooled(column, alignment.read(column)) for column in columns]
        encoder = Encoder.fit(columns, values, n_own=most + 1)
        cells = (numbers for matrix in values for numbers in matrix.T)
        scales = map(partial(_coarse, people), encoder.scales, cells)
        encoder = replace(encoder, scales=tuple(scales), bounds=encoder.bounds.round())

        limits = {}
        for place, (column, own) in enumerate(zip(columns, values, strict=True)):
            if column.spec.kind in ("number", "duration") and column.use == "values":
                scale = encoder.scales[np.argmax(encoder.owners == place)]
                assert scale is not None
                if found := _limits(own[:, 0], scale(own[:, 0]), people):
                    limits[place] = found
        return cls(encoder, np.array([*limits], int), np.reshape([*limits.values()], (-1, 4)))

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        values = [_pooled(c, c.read(frame[c.name])) for c in self.encoder.columns]
        plain = [
            np.nan_to_num((values[place].clip(low, high) - mean) / deviation)
            for place, (low, high, mean, deviation) in zip(self.skewed, self.limits, strict=True)
        ]
        return np.hstack([self.encoder.encode(values).matrix, *plain], dtype=np.float32)

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.encoder.columns]

    @property
    def owners(self) -> np.ndarray:
        """For each term, its column's place among the `names`."""
        return np.append(self.encoder.owners[self.encoder.sources], self.skewed)

    @property
    def descriptions(self) -> list[str]:
        """What each term measures of its column."""
        found, encoder = [], self.encoder
        gaps = encoder.expand(np.full((1, len(encoder.scales)), np.nan, np.float32))[0]
        for owner, level, is_gap in zip(self.owners, encoder.levels, gaps, strict=False):
            column = encoder.columns[owner]
            if is_gap or (column.is_category and column.levels[int(level)] is None):
                found.append("share missing")
            elif column.is_category:
                label = column.levels[int(level)]
                found.append("other labels" if label == OTHER_LABELS else f"share of {label!r}")
            elif column.use == "words":
                found.append("wording")
            else:
                found.append("mean rank" if owner in self.skewed else "mean")
        return found + ["mean"] * len(self.skewed)


def _with_common_labels(column: Column, alignment: Alignment, people: People, most: int) -> Column:
    """With at most `most` of the labels that enough people share, and one level for the rest."""
    if not column.is_category:
        return column
    codes = alignment.read(column)[:, 0]
    shared = np.unique(codes[people.may_show(codes) & (codes >= 0)]).astype(int)
    # As in raking, a label that the sample neither has nor should have five times is merged.
    sample, target = (
        np.bincount(own[own >= 0].astype(int), minlength=len(column.levels))
        for own in np.split(codes, [len(alignment.frames[0])])
    )
    expected = target * len(alignment.frames[0]) / len(alignment.frames[1])
    shared = shared[np.maximum(sample, expected)[shared] >= 5]
    if len(shared) > most:
        notify(f"only the {most} commonest labels of {column.name!r} are balanced one by one")
    levels = tuple(column.levels[code] for code in shared[:most])
    is_whole = len(levels) == len(column.levels)
    return column if is_whole else replace(column, levels=(*levels, OTHER_LABELS))


def _coarse(people: People, scale: Scale | None, numbers: np.ndarray) -> Scale | None:
    """Nearly the same scale, on knots that are nobody's own numbers: the result can be saved."""
    if scale is None or len(scale.knots) < 2:
        return scale
    (rows,) = np.nonzero(np.isfinite(numbers))
    if (
        len(scale.knots) > 2
        and len(knots := shared_knots(numbers[rows], people.take(rows), 64)) > 1
    ):
        return Scale(knots / 4, scale(knots))
    (low, high), (least, greatest) = scale.knots[[0, -1]], scale.scores[[0, -1]]
    step = 2 ** np.floor(np.log2(high - low))
    ends = step * np.array([np.floor(low / step), np.ceil(high / step)])
    return Scale(ends, least + (ends - low) / (high - low) * (greatest - least))


def _pooled(column: Column, values: np.ndarray) -> np.ndarray:
    """With the labels that have no level of their own in the last one."""
    if column.levels[-1:] != (OTHER_LABELS,):
        return values
    return np.where(values >= 0, values, len(column.levels) - 1)


def _limits(numbers: np.ndarray, scores: np.ndarray, people: People) -> tuple[float, ...] | None:
    """None if the `scores` already are the numbers, standardised."""
    (present,) = np.nonzero(np.isfinite(numbers))
    numbers, scores = numbers[present], scores[present]
    tail = max(FEWEST_PEOPLE, len(numbers) // 1000)  # no weights can match a few wild values
    if len(numbers) < 10 * tail:
        return None
    clipped = numbers.clip(*np.sort(numbers)[[tail - 1, -tail]])
    inner = clipped == numbers
    with np.errstate(all="ignore"):
        if not np.corrcoef(numbers[inner], scores[inner])[0, 1] < 0.999:
            return None
        low, high = pooled_quantiles(numbers[inner], 2, people.take(present[inner]))[[0, -1]]
        clipped = numbers.clip(low, high)
        return (low, high, clipped.mean(), clipped.std()) if 0 < clipped.std() < np.inf else None
