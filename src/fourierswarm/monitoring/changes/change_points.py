"""Where one long table changes.

A serially dependent column gets a model of its own course, which finds its steps and bends. The
kernel scan finds every other change of distribution, and sees such a column only as differences.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.arrays import Seed
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.alignment import Names, align_one, as_list
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design
from fourierswarm.data.encoder import Column
from fourierswarm.data.sampling import Sample
from fourierswarm.explain.changes import describe, from_to
from fourierswarm.explain.culprits import NO_PARTNER
from fourierswarm.explain.observed import Observed, observed_cells
from fourierswarm.io.chunks import open_table
from fourierswarm.monitoring.changes.course import Break, Course, second_differences
from fourierswarm.monitoring.changes.scan import MIN_BLOCKS
from fourierswarm.monitoring.changes.segmentation import NEAR_ROWS, Series, block_length
from fourierswarm.monitoring.evidence.pool import Pool


@reported()
def find_changes(
    table: TableLike,
    *,
    time: Hashable | None = None,
    level: float = 0.05,
    columns: Names = None,
    ignore: Names = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Find the rows at which a table's distribution changes, in time linear in its length.

    Parameters
    ----------
    table : table, array or path
        Anything that `compare` takes. It is read whole.
    time : column name or bool, optional
        The column that gives the rows' order, or True for the order that they stand in. By default
        it is a date column along which the rows depend, if there is one. A trend, a season or a
        slow wander is then no change, while a step or a change of slope is one. False takes the
        rows as independent, as they stand.
    level : float
        The chance of reporting any change that is not there.
    columns, ignore : column names, optional
        Search only these, or all but these.
    random_state : int or Generator, optional

    Returns
    -------
    DataFrame
        A row for each change: its ``position``, which is the number of rows before it; its
        ``pvalue``, adjusted for the search; its ``culprits``, worst first; and the first culprit's
        ``change`` in words. With a time column, positions count the sorted rows, and ``time`` is
        that of the first row after the change. ``attrs["design"]`` says how the rows were taken.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> price = rng.lognormal(0, 0.3, 1000) * np.where(np.arange(1000) < 600, 1, 100)
    >>> found = fs.find_changes({"price": price, "size": rng.normal(size=1000)}, random_state=0)
    >>> found[["position", "culprits"]]
       position culprits
    0       600  [price]
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    opened, rng = open_table(table), np.random.default_rng(random_state)
    frame = opened.whole()
    if len(frame) < MIN_BLOCKS:
        raise ValueError(f"the table has {len(frame)} rows, and needs at least {MIN_BLOCKS}")
    frame, design = _in_order(frame, time, columns, ignore)
    left_out = [*as_list(ignore), *as_list(design.time_column)]
    watched = align_one(Sample.whole(frame), opened.is_table, columns, left_out).columns
    with serial_blas():
        courses = _courses(frame, watched, design, may_depend=time is not False)
        search = _Search.of(frame, watched, courses, design, rng)
        pvalues, breaks = search.run(level)
        ends = [0, *pvalues, len(frame)]
        told = [
            search.blame(start, position, stop, breaks.get(position, {}))
            for start, position, stop in zip(ends, ends[1:], ends[2:], strict=False)
        ]
    found = pd.DataFrame(told, columns=["culprits", "change"], dtype=object)
    found.insert(0, "position", np.array(list(pvalues), int))
    found.insert(1, "pvalue", np.array(list(pvalues.values()), float))
    if design.time_column is not None:
        times = frame[design.time_column].iloc[list(pvalues)]
        found.insert(1, "time", times.reset_index(drop=True))
    serial = [repr(watched[place].name) for place, own in courses.items() if own.is_serial]
    order = "they stand in" if design.time_column is None else f"of {design.time_column!r}"
    how = f"with serial dependence in {listed(serial, 3)}" if serial else "as independent"
    found.attrs["design"] = f"the rows are taken in the order {order}, {how}"
    if time is None and (serial or design.time_column is not None):
        notify(found.attrs["design"])
    return found


def _in_order(
    frame: pd.DataFrame, time: Hashable | None, columns: Names, ignore: Names
) -> tuple[pd.DataFrame, Design]:
    """The rows sorted by their time, which is given or found."""
    given: pd.Series | bool | None = time if isinstance(time, bool) else None
    if time is not None and given is None:
        if time in frame.index.names and time not in frame:
            frame = frame.reset_index(level=time)
        given = frame[find_column(time, frame.columns)]
    chosen = frame.columns if columns is None else as_list(columns)
    ignored = {find_column(name, frame.columns) for name in as_list(ignore)}
    names = (find_column(name, frame.columns) for name in chosen)
    design = Design.of(View([frame], (name for name in names if name not in ignored)), False, given)
    if design.time_column is None:
        # Dependence in the rows' own order can be mere steps, which each column's course tells.
        return frame, design if time is True else Design(len(frame))
    order = np.argsort(np.asarray(design.times), kind="stable")
    return frame.iloc[order], design.take(order)


def _courses(
    frame: pd.DataFrame, columns: list[Column], design: Design, *, may_depend: bool
) -> dict[int, Course]:
    """By place, those of the columns whose values are in no random order."""
    times = np.arange(len(frame))
    if design.times is not None and len(np.unique(design.times)) >= 2 * MIN_BLOCKS:
        times = np.unique(design.times, return_inverse=True)[1]
    courses = {}
    for place, column in enumerate(columns):
        numbers = _as_numbers(column, frame)
        if course := Course.fit(numbers, times, len(columns), may_depend=may_depend):
            courses[place] = course
    return courses


@dataclass(frozen=True)
class _Search:
    """The rows in order, their columns' `courses`, and the `series` that is scanned.

    The columns at the places `differenced` are serially dependent numbers.
    """

    frame: pd.DataFrame
    columns: list[Column]
    courses: dict[int, Course]
    differenced: list[int]
    series: Series

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        columns: list[Column],
        courses: dict[int, Course],
        design: Design,
        rng: np.random.Generator,
    ) -> Self:
        serial = [place for place, course in courses.items() if course.is_serial]
        differenced = [place for place in serial if _is_number(columns[place])]
        scanned, seen = frame.copy(deep=False), list(columns)
        # Second differences share their noise with two neighbours on each side.
        block, longest = 6 if differenced else 1, max(len(frame) // (4 * MIN_BLOCKS), 1)
        for place in serial:
            name, numbers = columns[place].name, _as_numbers(columns[place], frame)
            numbers = second_differences(numbers) if place in differenced else numbers
            # A column whose memory leaves too few blocks is hidden, so as not to blind the scan.
            is_hidden = (needed := block_length([numbers[~np.isnan(numbers)]])) > 2 * longest
            block = block if is_hidden else max(block, needed)
            if is_hidden or place in differenced:
                scanned[name] = 0 * numbers if is_hidden else numbers  # its gaps still show
                seen[place] = Column(name, ColumnSpec("number"))
        if design.times is not None:  # the others' size can still come in spells
            others = [_as_numbers(c, frame) for k, c in enumerate(columns) if k not in courses]
            block = max(block, min(block_length(others), longest))
        pool = Pool.fit(seen, scanned.iloc[sample_rows(len(frame), 4096, rng)], rng)
        rows = pool.encoder.transform(scanned)
        return cls(frame, columns, courses, differenced, Series.of(pool, rows, block, rng))

    def run(self, level: float) -> tuple[dict[int, float], dict[int, dict[int, Break]]]:
        """By position: each change's p-value, and the columns that have a break there."""
        pvalues: dict[int, float] = {}
        breaks: dict[int, dict[int, Break]] = {}

        def add(places: list[int], n_tests: int) -> None:
            found = [(b, k) for k in places for b in self.courses[k].breaks(level / n_tests)]
            for own, place in sorted(found, key=lambda pair: pair[0].reach):  # the sharpest first
                others = (other for other in pvalues if place not in breaks.get(other, {}))
                near = min(others, key=lambda other: abs(other - own.position), default=None)
                if near is None or abs(near - own.position) > own.reach:
                    near, pvalues[own.position] = own.position, own.pvalue * n_tests
                breaks.setdefault(near, {})[place] = own

        n_parts = 2 if self.differenced else 1  # that share the level
        add(self.differenced, n_parts * len(self.differenced))
        scanned = self.series.changes(list(pvalues), level / n_parts)
        pvalues |= {position: pvalue * n_parts for position, pvalue in scanned.items()}
        # Steps that are many or close hide each other from the scan.
        levels = {place: own for place, own in self.courses.items() if not own.is_serial}
        missed = [place for place, own in levels.items() if not own.is_explained_by(list(pvalues))]
        add(missed, 2 * len(self.columns))
        return dict(sorted(pvalues.items())), breaks

    def blame(
        self, start: int, position: int, stop: int, breaks: dict[int, Break]
    ) -> tuple[list[Hashable], str]:
        """The culprits of a change, and the worst one's change in words."""
        sides = slice(start, position), slice(position, stop)
        found = self.series.attribute(start, position, stop)
        blamed = sorted(found.culprits, key=lambda place: -found.scores[place]) if found else []
        culprits = list(dict.fromkeys([*breaks, *blamed])) or [0] * (len(self.columns) == 1)
        if not culprits:
            return [], ""
        worst, names = culprits[0], [self.columns[place].name for place in culprits]
        if worst in breaks and worst in self.differenced:
            return names, self._break_in_words(worst, breaks[worst], sides)
        is_changed, related = True, None
        if found and worst in blamed and worst not in breaks and not found.changed[worst]:
            is_changed, partner = False, found.partners[worst]
            related = None if partner == NO_PARTNER else self._observed(partner, sides)
        if is_changed and worst in self.differenced:
            parts = [pd.Series(_as_numbers(self.columns[worst], self.frame.iloc[s])) for s in sides]
            if np.ptp([part.isna().mean() for part in parts]) < 0.05:  # or else the gaps changed
                moves = (part.dropna().diff().abs().mean() for part in parts)
                return names, f"mean move from row to row {from_to(*moves)}"
        return names, describe(
            self.columns[worst], self._observed(worst, sides), is_changed, related
        )

    def _observed(self, place: int, sides: tuple[slice, slice]) -> list[Observed]:
        """Evenly spaced cells of each side."""
        column = self.columns[place]
        parts = (self.frame[column.name].iloc[side] for side in sides)
        return [observed_cells(column, own.iloc[:: len(own) // NEAR_ROWS + 1]) for own in parts]

    def _break_in_words(self, place: int, own: Break, sides: tuple[slice, slice]) -> str:
        """A step by its levels, and a bend by the slopes of its two sides."""
        column = self.columns[place]

        def slope(side: slice) -> float:
            y = _as_numbers(column, self.frame.iloc[side])
            (known,) = np.nonzero(np.isfinite(y))
            return np.linalg.lstsq(np.vander(known, 2), y[known])[0][0]

        if own.levels:
            words = f"level {from_to(*np.add(own.levels, float(column.spec.origin)))}"
        else:
            words = f"slope {from_to(*map(slope, sides))} a row"
        return words if column.spec.kind == "number" else f"{words}, in seconds"


def _as_numbers(column: Column, frame: pd.DataFrame) -> np.ndarray:
    """One number for each row: of a label, whether it is the commonest; of a vector, the first."""
    numbers = column.read(frame[column.name])[:, 0]
    return 1.0 * (numbers == 0) if column.is_category else numbers


def _is_number(column: Column) -> bool:
    return column.use == "values" and column.spec.kind in ("number", "date", "duration")
