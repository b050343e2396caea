"""How like a real table a generated one is, what it is good for, and whether it copies."""

import math
from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed, noted, notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.data.dependence.units import as_units
from fourierswarm.data.design import Design
from fourierswarm.data.privacy import RARE_LABEL
from fourierswarm.evaluation.tables import distances, fidelity, privacy
from fourierswarm.evaluation.tables.alignment import FEWEST_ROWS, AlignedTables, align
from fourierswarm.evaluation.tables.outcome import TableScores
from fourierswarm.evaluation.tables.result import TableEvaluation
from fourierswarm.evaluation.tables.verdict import Verdict, verdict_on
from fourierswarm.rules.search import rules_of
from fourierswarm.rules.types import Exclusion, Formula, Rule, broken_rows
from fourierswarm.twosample.compare import compare

Item = TypeVar("Item")

_SEARCHED_ROWS = 200_000  # for rules, and for the generated rows that break them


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
        design = Design(len(training), groups=as_units(aligned.units(0, training)))
        is_held = design.hold_out(min(len(training) // 2, n), rng)
        unseen, other_real = training[is_held], training[~is_held]
        notify("no held-out rows were given, so a generator that copies would score too well")
    size, seed = min(len(made), len(unseen), len(other_real)), int(rng.integers(2**31))
    unseen_units = aligned.units(2 if others else 0, unseen)
    metric = None if target is None else fidelity.utility_metric(training[target])
    by_rule, broken = _broken_rules(aligned, _as_list(rules), [unseen, all_made[:_SEARCHED_ROWS]])

    chosen = [find_column(name, list(training)) for name in _as_list(sensitive)]
    numbers = [name for name, kind in aligned.kinds.items() if kind in ("number", "huge")]
    # A row that was entered twice is no sign that fresh rows meet real ones.
    twins = aligned.designs[0].copies
    once = training if twins is None else training[~pd.Index(twins[training.index]).duplicated()]
    units = aligned.units(0, once[:n]), unseen_units
    for names in distances.identifying_columns(once, numbers, keep=chosen):
        space = distances.RowDistances(once[names])
        guessed = _guessed_columns(chosen, target, names)
        evidence = privacy.assess(
            space, all_made[: 2 * n], once[:n], unseen if others else None, units, guessed
        )
        if evidence.leaks:
            break
    evidence = privacy.with_rare_values(evidence, aligned)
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
        units = unseen_units[:size], aligned.units(side, rows[:size])
        detector, utility = fidelity.detector(unseen[:size], rows[:size], seed, units), None
        if target is not None:
            learned_from = rows[: min(len(made), len(other_real))]
            utility = fidelity.utility(learned_from, unseen, target, metric, seed)
        distance = float(np.median(nearest[side]))
        return TableScores(detector, utility, copies[side], distance, broken[side])

    floor, own = scores(other_real, 0), scores(made, 1)
    shown = aligned.shown([unseen, made])
    with collected():  # its notes are in its result
        comparison = compare(*shown, columns=list(training), time=False, random_state=rng)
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
        _samples=(shown[0][:5000], shown[1][:5000]),
        _distances=nearest,
    )


def _as_list(items: Sequence[Item] | str | None) -> list[Item | str]:
    return [items] if isinstance(items, str) else [] if items is None else list(items)


def _broken_rules(
    aligned: AlignedTables, given: list[str], sides: list[pd.DataFrame]
) -> tuple[pd.DataFrame, list[float]]:
    """The shares of the real and the generated side that break each rule, and any."""
    training = aligned.for_rules(aligned.frames[0])
    found = rules_of(training, given, training.take(slice(_SEARCHED_ROWS)))
    rules = [rule for rule in found if not isinstance(rule, Formula) or rule.binding]
    real, made = (broken_rows(rules, aligned.for_rules(rows)) for rows in sides)
    shares = {"generated": made.mean(axis=1), "real": real.mean(axis=1)}
    texts = [_shown_text(rule, aligned) for rule in rules]
    by_rule = pd.DataFrame(shares, pd.Index(texts, object, name="rule"))
    by_rule = by_rule.sort_values("generated", ascending=False, kind="stable")
    return by_rule, [float(side.any(axis=0).mean()) for side in (real, made)]


def _shown_text(rule: Rule, aligned: AlignedTables) -> str:
    """An exclusion quotes labels, and a few people's many rows can be enough for one."""
    text, names = rule.text, list(aligned.kinds)
    for place in rule.places if isinstance(rule, Exclusion) else ():
        for label in aligned.withheld(names[place]):
            text = text.replace(repr(label), RARE_LABEL)
    return text


def _guessed_columns(
    chosen: list[Hashable], target: Hashable | None, names: list[Hashable]
) -> list[Hashable]:
    """Those `chosen`; or else the target, and up to 12 others spread evenly across the table."""
    evenly = names[:: math.ceil(len(names) / 12)]
    usual = list(dict.fromkeys([target, *evenly] if target in names else evenly))
    return (chosen or usual) if len(names) > 1 else []


def _verdict(own: TableScores, floor: TableScores, metric: str | None, leaks: bool) -> Verdict:
    skills, chance = None, 0.5 if metric == "auc" else 0.0
    if own.utility is not None and floor.utility is not None:
        skills = own.utility - chance, floor.utility - chance
    return verdict_on(own.detector, own.broken_rules - floor.broken_rules, skills, leaks)
