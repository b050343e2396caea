"""The rows to fit to: all of them, a sample in memory, and how those depend on each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.names import find_column
from fourierswarm.core.targets import look_real
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design, Given
from fourierswarm.data.privacy import People
from fourierswarm.data.sampling import draw_by_position
from fourierswarm.estimators.rows.inputs import ATTACHED, PerRow, split_table
from fourierswarm.estimators.rows.source import RawRows, Source, Survey
from fourierswarm.io.chunks import ChunkedTable

_SAMPLE_ROWS = 100_000  # enough to learn the columns' scales and all but the rarest levels


@dataclass(frozen=True)
class TrainingSet:
    """`design` and `people` are those of the `sample`, which is in the rows' order.

    Attributes
    ----------
    others : list of str
        The table's columns that are no inputs: the target, the weights and the ignored ones.
    na : sequence of str
        What its file wrote for a gap, besides the usual markers.
    """

    source: Source
    survey: Survey
    sample: RawRows
    design: Design
    people: People
    others: list[str]
    na: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        table: ChunkedTable,
        rng: np.random.Generator,
        *,
        y: PerRow,
        sample_weight: PerRow = None,
        time: PerRow = None,
        groups: PerRow = None,
        ignored: Sequence[Hashable] = (),
        by_class: bool = False,
    ) -> Self:
        """From the arguments of `fit`. Unless the `table` is in memory, they must be names."""
        split = partial(split_table, y=y, sample_weight=sample_weight, ignored=ignored)
        source = Source(table, split) if table.frame is None else Source(split(table.frame))
        survey = source.survey(by_class)
        if survey.n_rows == 0 or survey.n_columns == 0:
            raise ValueError(f"X is empty: it has no {'columns' if survey.n_rows else 'rows'}")
        size = min(_SAMPLE_ROWS, 2**25 // survey.n_columns)  # 256 MB of numbers
        frame = draw_by_position(table, survey.part_lengths, size, rng)
        chosen = frame.index.to_numpy()
        sample = source.data.take(chosen) if isinstance(source.data, RawRows) else split(frame)

        others = [name for name in frame if name not in sample.frame and ATTACHED not in str(name)]
        given_time = _given(time, "time", frame, survey.n_rows)
        given_groups = _given(groups, "groups", frame, survey.n_rows)
        view, outcomes = _view(sample, frame[list(ignored)])
        share = len(frame) / survey.n_rows
        design = Design.of(view, given_groups, given_time, outcomes=outcomes, sampled_share=share)
        people = _people(view, design) if isinstance(given_groups, pd.Series) else design.people
        if design.found:
            notify(design.found)
        return cls(source, survey, sample, design, people, list(map(str, others)))

    @property
    def n_distinct(self) -> int:
        """About how many of all the rows are no copies."""
        copies, n_rows = self.design.copies, self.survey.n_rows
        return n_rows if copies is None else n_rows * (copies.max() + 1) // len(copies)

    def take(self, rows: np.ndarray) -> Self:
        """Only the sample's rows with these numbers."""
        source = Source(sample := self.sample.take(rows))
        return replace(self._sampled(rows, sample), source=source, survey=source.survey(False))

    def distinct(self, is_kept: np.ndarray) -> Self:
        """With a sample of the marked rows, in which each set of copies is one heavier row.

        A row that is left out of a fit then takes its copies with it.
        """
        rows = np.flatnonzero(is_kept)
        if self.design.copies is None:
            return self._sampled(rows, self.sample.take(rows))
        copies = self.design.copies[rows]
        if self.design.groups is not None:  # equal rows of two groups are no copies
            copies = copies * len(is_kept) + self.design.groups[rows]
        _, firsts, sets = np.unique(copies, return_index=True, return_inverse=True)
        weights = np.bincount(sets, self.sample.weights[rows])
        found = self._sampled(
            rows[firsts], self.sample.take(rows[firsts])._replace(weights=weights)
        )
        return replace(found, design=replace(found.design, copies=None))

    def _sampled(self, rows: np.ndarray, sample: RawRows) -> Self:
        design, people = self.design.take(rows), self.people.take(rows)
        return replace(self, sample=sample, design=design, people=people)


def _given(given: PerRow, role: str, sample: pd.DataFrame, n_rows: int) -> Given:
    """`time` or `groups` for the rows of the `sample`."""
    if given is None or given is False or (given is True and role == "time"):
        return given
    if isinstance(given, str):
        return sample[find_column(given, sample)]
    if np.shape(given) != (n_rows,):
        raise ValueError(
            f"{role} must be a column's name, or have one entry for each of the {n_rows:,} rows"
        )
    return pd.Series(given, name=ATTACHED + role).iloc[sample.index]


def _view(sample: RawRows, ignored: pd.DataFrame) -> tuple[View, list[Hashable]]:
    """The rows as the search sees them, and the targets' names there.

    The targets are codes plus a half, so that they cannot be taken for a column of units or times.
    """
    targets: dict[Hashable, np.ndarray] = {
        f"{ATTACHED}{place}": pd.factorize(target, sort=look_real(target))[0] + 0.5
        for place, target in enumerate(sample.y.reshape(len(sample.y), -1).T)
    }
    parts = sample.frame, ignored, pd.DataFrame(targets)
    frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return View([frame], [*sample.frame, *targets]), list(targets)


def _people(view: View, design: Design) -> People:
    """Declared groups count as people too, unless they are as few as hospitals are."""
    people = People.find(view)
    if design.groups is None or design.groups.max() + 1 < 10:
        return people
    return replace(people, units=[*people.units, design.groups])
