"""How like a real table a generated one is, what it is good for, and whether it copies."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm._notes import Note, notify
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.evaluation import table_scores, table_summary
from fourierswarm.evaluation.alignment import FEWEST_ROWS, align, readable
from fourierswarm.render.text import for_console
from fourierswarm.twosample.compare import compare
from fourierswarm.twosample.result import Comparison

_PLOTTED_ROWS = 5000  # of each side, kept in the result for its report


@dataclass(frozen=True)
class TableScores:
    """One set of rows, set against real ones.

    Attributes
    ----------
    detector : float
        The AUC with which boosted trees tell these rows from real ones; 0.5 is ideal.
    utility : float or None
        The AUC or R², on real rows, of boosted trees that learned the target from these.
    copies : float
        The share that equal a training row.
    nearest_distance : float
        The median distance to the nearest training row, among standardised columns.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> real = {"x": [k / 7 for k in range(40)]}
    >>> result = fs.evaluate_table(real, real, held_out={"x": [k / 7 + 0.05 for k in range(40)]})
    >>> result.generated.copies, result.floor.copies
    (1.0, 0.0)
    """

    detector: float
    utility: float | None
    copies: float
    nearest_distance: float


@dataclass(frozen=True, repr=False, eq=False)
class TableEvaluation:
    """The result of `evaluate_table`. Printed, it gives the scores; a notebook shows the report.

    Attributes
    ----------
    generated, floor : TableScores
        The generated rows' scores, and those that other real rows get in their place.
    nearer_to_training : float or None
        The share of generated rows that are nearer to a training row than to any of as many
        held-out ones. Well above a half, the generator leans on its training rows.
    held_out : bool
        Whether real rows that the generator never saw were given.
    target, utility_metric
        The column behind `utility`, and ``"auc"`` or ``"r2"``.
    n : int
        The rows on each side of the detector.
    comparison : Comparison
        `compare`'s account of what still differs, from the real rows to the generated ones.
    notes : list of str

    Examples
    --------
    >>> import fourierswarm as fs
    >>> real = {"x": [k / 7 for k in range(40)]}
    >>> result = fs.evaluate_table(real, real, held_out={"x": [k / 7 + 0.05 for k in range(40)]})
    >>> result.n, result.nearer_to_training
    (40, 1.0)
    """

    generated: TableScores
    floor: TableScores
    nearer_to_training: float | None
    held_out: bool
    target: Hashable | None
    utility_metric: str | None
    n: int
    comparison: Comparison
    notes: list[str]
    _samples: tuple[pd.DataFrame, pd.DataFrame]  # real and generated, for the report's plots
    _distances: tuple[np.ndarray, np.ndarray]

    def __repr__(self) -> str:
        return for_console(table_summary.describe(self))

    def _repr_html_(self) -> str:
        from fourierswarm.evaluation import table_report  # matplotlib is slow to import

        return table_report.fragment(self)

    def to_html(self) -> str:
        """The report as one self-contained page."""
        from fourierswarm.evaluation import table_report

        return table_report.page(self)


def evaluate_table(
    real: TableLike,
    generated: TableLike,
    *,
    held_out: TableLike = None,
    target: Hashable | None = None,
    n: int = 10_000,
    random_state: Seed = None,
) -> TableEvaluation:
    """Score generated rows. No score here is a guarantee of privacy.

    Parameters
    ----------
    real, generated : tables
        The rows that the generator was trained on, and those that it made.
    held_out : table, optional
        Real rows that it never saw. Without them the training rows stand in: a generator that
        copies then flatters the detector and the utility, and there is no `nearer_to_training`.
    target : column name, optional
        The column to predict, for the utility.
    n : int
        The most rows of a table to score. Copies are sought among all the training rows.
    random_state : int or Generator, optional

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> real, unseen, made = np.random.default_rng(0).normal(size=(3, 100, 2))
    >>> result = fs.evaluate_table(real, made + 3, held_out=unseen, random_state=0)
    >>> result.generated.detector > 0.9 > result.floor.detector
    True
    """
    check_count(n, "n", minimum=FEWEST_ROWS)
    rng = np.random.default_rng(random_state)
    notes: list[Note] = []
    given = {"real": real, "generated": generated} | (
        {} if held_out is None else {"held_out": held_out}
    )
    frames, specs = align(given, notes)
    training, made, *others = (frame.iloc[rng.permutation(len(frame))] for frame in frames)
    made, target = made[:n], None if target is None else find_column(target, training)
    if others:
        unseen, other_real = others[0][:n], training
    else:
        unseen, other_real = (training[part] for part in _halves(len(training), n))
        text = "no held-out rows were given, so a generator that copies would score too well"
        notes.append(Note("no-held-out", text))
    size, seed = min(len(made), len(unseen), len(other_real)), int(rng.integers(2**31))
    metric = None if target is None else table_scores.utility_metric(training[target])
    space = table_scores.RowDistances(training)
    # Real rows are measured against all the training rows but themselves.
    distances = space.nearest(unseen, skip_own=not others), space.nearest(made)
    copies = table_scores.copies(unseen, training, not others), table_scores.copies(made, training)

    def scores(rows: pd.DataFrame, side: int) -> TableScores:
        learned_from = rows[: min(len(made), len(other_real))]
        return TableScores(
            table_scores.detector(unseen[:size], rows[:size], seed),
            None
            if target is None
            else table_scores.utility(learned_from, unseen, target, metric, seed),
            copies[side],
            float(np.median(distances[side])),
        )

    shown = [readable(rows, specs) for rows in (unseen, made)]
    with warnings.catch_warnings(action="ignore"):  # its notes are in its result
        comparison = compare(*shown, columns=list(training), random_state=rng)
    notify(*notes)
    return TableEvaluation(
        generated=scores(made, 1),
        floor=scores(other_real, 0),
        nearer_to_training=space.share_nearer(made, training, unseen) if others else None,
        held_out=bool(others),
        target=target,
        utility_metric=metric,
        n=size,
        comparison=comparison,
        notes=list(map(str, notes)),
        _samples=(shown[0][:_PLOTTED_ROWS], shown[1][:_PLOTTED_ROWS]),
        _distances=distances,
    )


def _halves(n_rows: int, most: int) -> tuple[slice, slice]:
    middle = min(n_rows // 2, most)
    return slice(middle), slice(middle, None)
