"""How like a real table a generated one is, what it is good for, and whether it copies."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.columns.frames import as_frame
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.data.identifiers import identifies
from fourierswarm.data.kinds import to_dates
from fourierswarm.data.rulers import Ruler, as_dates, date_format
from fourierswarm.data.together import named, same_names, typed_together
from fourierswarm.evaluation import table_scores, table_summary
from fourierswarm.twosample.compare import compare
from fourierswarm.twosample.result import Comparison

_FEWEST_ROWS, _PLOTTED_ROWS = 20, 5000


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
        return table_summary.describe(self)

    def _repr_html_(self) -> str:
        from fourierswarm.evaluation import table_report  # matplotlib is slow to import

        return table_report.fragment(self)

    def to_html(self) -> str:
        """The report as one self-contained page."""
        from fourierswarm.evaluation import table_report

        return table_report.page(self)


def evaluate_table(
    real: Any,
    generated: Any,
    *,
    held_out: Any = None,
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
    """
    check_count(n, "n", minimum=_FEWEST_ROWS)
    rng = np.random.default_rng(random_state)
    notes: list[str] = []
    given = {"real": real, "generated": generated} | (
        {} if held_out is None else {"held_out": held_out}
    )
    training, made, *others = (
        frame.iloc[rng.permutation(len(frame))] for frame in _lined_up(given, notes)
    )
    made, target = made[:n], None if target is None else named(target, training)
    if others:
        unseen, rest = others[0][:n], training
    else:
        unseen, rest = (training[part] for part in _halves(len(training), n))
        notes.append("no held-out rows were given, so a generator that copies would score too well")
    size, seed = min(len(made), len(unseen), len(rest)), int(rng.integers(2**31))
    metric = None if target is None else table_scores.utility_metric(training[target])
    space = table_scores.Space(training)
    # Real rows are measured against all the training rows but themselves.
    distances = space.nearest(unseen, skip_own=not others), space.nearest(made)
    copies = table_scores.copies(unseen, training, not others), table_scores.copies(made, training)

    def scores(rows: pd.DataFrame, side: int) -> TableScores:
        teaching = rows[: min(len(made), len(rest))]
        return TableScores(
            table_scores.detector(unseen[:size], rows[:size], seed),
            None
            if target is None
            else table_scores.utility(teaching, unseen, target, metric, seed),
            copies[side],
            float(np.median(distances[side])),
        )

    original = as_frame(real, "real")
    shown = [_readable(rows, original) for rows in (unseen, made)]
    with warnings.catch_warnings(action="ignore"):  # its notes are in its result
        comparison = compare(*shown, columns=list(training), random_state=rng)
    for note in notes:
        notify(note)
    return TableEvaluation(
        generated=scores(made, 1),
        floor=scores(rest, 0),
        nearer_to_training=space.share_nearer(made, training, unseen) if others else None,
        held_out=bool(others),
        target=target,
        utility_metric=metric,
        n=size,
        comparison=comparison,
        notes=notes,
        _samples=(shown[0][:_PLOTTED_ROWS], shown[1][:_PLOTTED_ROWS]),
        _distances=distances,
    )


def _halves(n_rows: int, most: int) -> tuple[slice, slice]:
    middle = min(n_rows // 2, most)
    return slice(middle), slice(middle, None)


def _readable(rows: pd.DataFrame, original: pd.DataFrame) -> pd.DataFrame:
    """The rows with their dates and booleans as themselves again."""
    rows = rows.reset_index(drop=True)
    for name, column in original[list(rows)].items():
        if date_format(column) and rows[name].dtype.kind == "f":
            rows[name] = to_dates(rows[name])
        elif column.dtype.kind == "b" and rows[name].dtype.kind == "f":
            rows[name] = rows[name].map({0: "False", 1: "True"})
    return rows


def _lined_up(given: dict[str, Any], notes: list[str]) -> list[pd.DataFrame]:
    """The tables with the same columns, each of numbers or of labels, and without identifiers."""
    frames = {label: as_frame(table, label) for label, table in given.items()}
    real = frames["real"]
    for label, frame in frames.items():
        if len(frame) < _FEWEST_ROWS:
            raise ValueError(
                f"scoring needs at least {_FEWEST_ROWS} {label} rows: there are {len(frame)}"
            )
        frames[label] = same_names(frame, real, notes)
    columns = {}
    for name, column in real.items():
        if reason := identifies(name, present := column.dropna(), Ruler.of(present)):
            notes.append(f"column {name!r} is set aside: it holds {reason}")
        elif lacking := [label for label, frame in frames.items() if name not in frame]:
            raise ValueError(f"column {name!r} is missing from the {listed(lacking)} rows")
        else:
            sides = {label: as_dates(frame[name]) for label, frame in frames.items()}
            columns[name] = [
                side.reset_index(drop=True) for side in typed_together(name, sides, notes)
            ]
    if not columns:
        raise ValueError(
            "every column holds identifiers or free text, so there is nothing to score"
        )
    return [
        pd.DataFrame({name: sides[place] for name, sides in columns.items()})
        for place in range(len(frames))
    ]
