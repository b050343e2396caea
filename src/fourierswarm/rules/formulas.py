"""The search for formulas: each that the `screens` propose is tested on all the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourierswarm.columns.precision import decimal_places
from fourierswarm.rules.evidence import MAX_EXCEPTIONS, IndependenceTest
from fourierswarm.rules.expressions import Expression, RuleTable, evaluate, places_in, spelled
from fourierswarm.rules.screens import candidates, magnitude
from fourierswarm.rules.types import Formula


def find_formulas(
    test: IndependenceTest, sample: RuleTable, places: Sequence[int], known: Sequence[Formula]
) -> list[Formula]:
    """Formulas among these `places`, beyond the `known`. No column comes to depend on itself."""
    tested = filter(None, (_tested(test, sample, *each) for each in candidates(sample, places)))
    chosen = list(known)
    for formula, _ in sorted(tested, key=lambda pair: _preference(sample, *pair)):
        inputs = {each.target: places_in(each.expression) for each in chosen}
        if formula.target not in inputs.keys() | ancestors(places_in(formula.expression), inputs):
            chosen.append(formula)
    return chosen[len(known) :]


def ancestors(places: Sequence[int], inputs: dict[int, list[int]]) -> set[int]:
    """These columns, and all that they are computed from, given each computed one's `inputs`."""
    found, waiting = set(), list(places)
    while waiting:
        if (place := waiting.pop()) not in found:
            found.add(place)
            waiting += inputs.get(place, [])
    return found


def fitted_formula(table: RuleTable, target: int, expression: Expression, most: float) -> Formula:
    """The formula with the least tolerance, of those that rounding explains, that fits.

    It fits if at `most` this share of the rows lie further off. If none does, it gets the least.
    """
    values = table.values[target]
    with np.errstate(invalid="ignore"):
        errors = np.abs(values - evaluate(expression, table.values))
    errors, values = errors[np.isfinite(errors)], values[np.isfinite(values)]
    # A power of ten, since the rule is saved and must not give the largest value away.
    largest = 10 ** np.ceil(np.log10(np.abs(values).max(initial=1e-290)))
    decimals = decimal_places(values)
    steps = [0.5] if decimals == 0 else [] if decimals is None else [0.5, 1, 2]
    float64_error = 1e-14  # relative to the largest value, after a few operations
    tolerances = [float64_error * largest]
    tolerances += [tolerances[0] + step / 10 ** (decimals or 0) for step in steps]
    float32_error = 2e-7  # relative to the largest value, if it was once held in float32
    if decimals != 0 and table.kinds[target] == "number":
        tolerances.append(float32_error * largest)
    failed = {tolerance: (errors > tolerance).sum() for tolerance in sorted(tolerances)}
    fewest = min(failed.values())
    fitting = [each for each, n in failed.items() if n <= min(2 * fewest, most * len(errors))]
    text = f"{table.names[target]} = {spelled(expression, table.names)}"
    return Formula(text, target, expression, float(min(fitting or tolerances)))


def _tested(
    test: IndependenceTest, sample: RuleTable, target: int, expression: Expression
) -> tuple[Formula, int] | None:
    """The formula and the number of its exceptions, if it is a rule or a usual sum."""
    draft = fitted_formula(sample, target, expression, 2 * MAX_EXCEPTIONS)
    usual_exceptions = 0.5  # a sum that holds in half of the rows is still worth learning from
    if draft.broken(sample).sum() > usual_exceptions * draft.applies(sample).sum():
        return None
    formula = fitted_formula(test.table, target, expression, MAX_EXCEPTIONS)
    failed, n = test.exceptions(formula)
    if test.accepts(formula, n_fitted=len(formula.places)):
        return formula, failed
    is_sum = expression[0] in "+-" and "constant" not in str(expression)
    usual_chance = 0.9  # so long as independent columns would nearly always break it
    if is_sum and test.chance(formula) > usual_chance:
        usual = replace(formula, text=f"{formula.text} in {1 - failed / n:.0%} of rows")
        if test.accepts(usual, len(formula.places), usual_exceptions):
            return replace(usual, binding=False), failed
    return None


def _preference(sample: RuleTable, formula: Formula, n_exceptions: int) -> tuple[float, ...]:
    """Orders formulas: the exact before the rounded, the short first, and a total before a part.

    Of a relation's forms, the one to keep is for the column that was computed. Only that column's
    errors are as large as its rounding.
    """
    values = sample.values[formula.target]
    decimals = decimal_places(values)
    slack = 0 if decimals is None else round(formula.tolerance * 10**decimals, 1)
    tighter_by = 0.25  # of a tolerance; errors of rounding often exceed this much of it
    tighter = replace(formula, tolerance=tighter_by * formula.tolerance)
    is_loose = bool(slack) and tighter.broken(sample).mean() <= 2 * MAX_EXCEPTIONS
    subtracts = " - " in formula.text
    simplicity = subtracts, -magnitude(values), formula.tolerance, len(formula.text)
    return not formula.binding, n_exceptions, slack, len(formula.places), is_loose, *simplicity
