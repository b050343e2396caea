"""How like a real table a generated one is, what it is good for, and whether it copies."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed, noted, notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.evaluation import distances, fidelity, privacy, table_summary
from fourierswarm.evaluation.alignment import FEWEST_ROWS, Aligned, align
from fourierswarm.evaluation.privacy import Privacy
from fourierswarm.evaluation.verdict import Verdict, verdict_on
from fourierswarm.render.text import for_console
from fourierswarm.rules.search import rules_of
from fourierswarm.rules.types import Formula, broken_rows
from fourierswarm.twosample.compare import compare
from fourierswarm.twosample.result import Comparison

Item = TypeVar("Item")

_PLOTTED_ROWS = 5000  # of each side, kept in the result for its report
_SEARCHED_ROWS = 200_000  # for rules, and generated ones for the attacks
_GUESSED_COLUMNS = 12  # tried by default for the inference attack; each takes a search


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
        The share that equal a training row, in float32 and but for record numbers.
    nearest_distance : float
        The median distance to the nearest training row, among standardised columns.
    broken_rules : float
        The share that break a rule of the training rows.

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
    broken_rules: float


@dataclass(frozen=True, repr=False, eq=False)
class TableEvaluation:
    """The result of `evaluate_table`. Printed, it gives the scores; a notebook shows the report.

    Attributes
    ----------
    verdict : Verdict
    privacy : Privacy
    rules : DataFrame
        Indexed by each rule in words: the shares of ``generated`` and ``real`` rows that break it.
    generated, floor : TableScores
        The generated rows' scores, and those that other real rows get in their place.
    nearer_to_training : float or None
        The share of generated rows whose nearest real row is a training row, rescaled as if as
        many were held out. It is a half for fresh rows, and 1 for a copy.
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
    verdict: Verdict
    privacy: Privacy
    rules: pd.DataFrame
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


@reported()
def evaluate_table(
    real: TableLike,
    generated: TableLike,
    *,
    held_out: TableLike = None,
    target: Hashable | None = None,
    ignore: Sequence[Hashable] | str = (),
    sensitive: Sequence[Hashable] | str | None = None,
    rules: Sequence[str] = (),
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
        copies then flatters the detector and the utility, and the attacks cannot be run.
    target : column name, optional
        The column to predict, for the utility.
    ignore : list of column names
        Columns to leave out of everything, such as record numbers.
    sensitive : list of column names, optional
        The columns that the inference attack guesses. By default, the target and up to 12 others.
    rules : list of str
        Rules to check beside those that are found, written as for `TableGenerator`.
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
    given = {"real": real, "generated": generated}
    if held_out is not None:
        given["held_out"] = held_out
    aligned = align(given, _as_list(ignore))
    shuffled = (frame.iloc[rng.permutation(len(frame))] for frame in aligned.frames)
    training, all_made, *others = shuffled
    made, target = all_made[:n], None if target is None else find_column(target, list(training))
    if others:
        unseen, other_real = others[0][:n], training
    else:
        middle = min(len(training) // 2, n)
        unseen, other_real = training[:middle], training[middle:]
        text = "no held-out rows were given, so a generator that copies would score too well"
        notify(text)
    size, seed = min(len(made), len(unseen), len(other_real)), int(rng.integers(2**31))
    metric = None if target is None else fidelity.utility_metric(training[target])
    by_rule, broken = _broken_rules(aligned, _as_list(rules), [unseen, all_made[:_SEARCHED_ROWS]])

    chosen = [find_column(name, list(training)) for name in _as_list(sensitive)]
    numbers = [name for name, kind in aligned.kinds.items() if kind in ("number", "huge")]
    for names in distances.identifying_columns(training, numbers, keep=chosen):
        space = distances.RowDistances(training[names])
        guessed = _guessed_columns(chosen, target, names)
        evidence = privacy.assess(
            space, all_made[: 2 * n], training[:n], unseen if others else None, guessed
        )
        if evidence.leaks:
            break
    evidence = privacy.with_reused_text(evidence, aligned.reused)
    if skipped := [repr(name) for name in training if name not in names]:
        text = f"copies are sought without {listed(skipped)}, which could be record numbers"
        notify(text)

    # Without held-out rows, real rows are measured against all the training rows but themselves.
    nearest = space.to_training(unseen, skip_own=not others), space.to_training(made)
    copies = (
        distances.copies(unseen[names], training[names], skip_own=not others),
        distances.copies(made[names], training[names]),
    )

    def scores(rows: pd.DataFrame, side: int) -> TableScores:
        detector, utility = fidelity.detector(unseen[:size], rows[:size], seed), None
        if target is not None:
            learned_from = rows[: min(len(made), len(other_real))]
            utility = fidelity.utility(learned_from, unseen, target, metric, seed)
        distance = float(np.median(nearest[side]))
        return TableScores(detector, utility, copies[side], distance, broken[side])

    floor, own = scores(other_real, 0), scores(made, 1)
    shown = [aligned.readable(rows) for rows in (unseen, made)]
    with collected():  # its notes are in its result
        comparison = compare(*shown, columns=list(training), random_state=rng)
    return TableEvaluation(
        generated=own,
        floor=floor,
        nearer_to_training=space.share_nearer(made, unseen, rng) if others else None,
        held_out=bool(others),
        target=target,
        utility_metric=metric,
        n=size,
        comparison=comparison,
        notes=noted(),
        verdict=_verdict(own, floor, metric, evidence.leaks),
        privacy=evidence,
        rules=by_rule,
        _samples=(shown[0][:_PLOTTED_ROWS], shown[1][:_PLOTTED_ROWS]),
        _distances=nearest,
    )


def _as_list(items: Sequence[Item] | str | None) -> list[Item | str]:
    return [items] if isinstance(items, str) else [] if items is None else list(items)


def _broken_rules(
    aligned: Aligned, given: list[str], sides: list[pd.DataFrame]
) -> tuple[pd.DataFrame, list[float]]:
    """The shares of the real and the generated side that break each rule, and any."""
    training = aligned.for_rules(aligned.frames[0])
    found = rules_of(training, given, training.take(slice(_SEARCHED_ROWS)))
    rules = [rule for rule in found if not isinstance(rule, Formula) or rule.binding]
    real, made = (broken_rows(rules, aligned.for_rules(rows)) for rows in sides)
    shares = {"generated": made.mean(axis=1), "real": real.mean(axis=1)}
    by_rule = pd.DataFrame(shares, pd.Index([rule.text for rule in rules], object, name="rule"))
    by_rule = by_rule.sort_values("generated", ascending=False, kind="stable")
    return by_rule, [float(side.any(axis=0).mean()) for side in (real, made)]


def _guessed_columns(
    chosen: list[Hashable], target: Hashable | None, names: list[Hashable]
) -> list[Hashable]:
    """Those `chosen`; or else the target, and others spread evenly across the table."""
    evenly = names[:: math.ceil(len(names) / _GUESSED_COLUMNS)]
    usual = list(dict.fromkeys([target, *evenly] if target in names else evenly))
    return (chosen or usual) if len(names) > 1 else []


def _verdict(own: TableScores, floor: TableScores, metric: str | None, leaks: bool) -> Verdict:
    skills, chance = None, 0.5 if metric == "auc" else 0.0
    if own.utility is not None and floor.utility is not None:
        skills = own.utility - chance, floor.utility - chance
    return verdict_on(own.detector, own.broken_rules - floor.broken_rules, skills, leaks)
