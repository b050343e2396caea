"""The search for formulas: sums, products, ratios, linear maps and times between dates.

Quick screens propose candidates from a sample of the rows, and each is then tested on all of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from fourierswarm.columns.precision import decimal_places
from fourierswarm.columns.rules.evidence import MAX_EXCEPTIONS, IndependenceTest
from fourierswarm.columns.rules.expressions import (
    SECONDS_IN,
    Columns,
    Expression,
    column,
    constant,
    evaluate,
    places_in,
    spelled,
)
from fourierswarm.columns.rules.types import Formula

Candidate = tuple[int, Expression]  # a target, and what it may equal

_SCREENED_ROWS = 24  # for triples, whose number grows as the cube of the columns
_LOG_SPREAD = 0.01  # a product's rounding, relative to it, in the median row
_MAX_CANDIDATES = 500  # of one screen; more come only from many copies of one column
_MIN_R2 = 0.9  # of a column on the others, for a sum to be sought
_TRIMMED = 0.04  # of the rows, left out of a regression so that the exceptions do not tilt it
_MIN_T = 6.0  # a coefficient's t statistic, for its column to be a term
_USUAL_EXCEPTIONS = 0.5  # a sum that holds in half of the rows is still worth learning from
_USUAL_CHANCE = 0.9  # so long as independent columns would nearly always break it
_FLOAT64_ERROR = 1e-14  # relative to the largest value, after a few operations
_FLOAT32_ERROR = 2e-7  # the same, where the table was once held in float32


def find_formulas(
    test: IndependenceTest, sample: Columns, places: Sequence[int], known: Sequence[Formula]
) -> list[Formula]:
    """Formulas among these `places`, beyond the `known`. No column comes to depend on itself."""
    numbers = [place for place in places if sample.kinds[place] in ("number", "duration")]
    numbers.sort(key=lambda place: _magnitude(sample.values[place]))
    dates = [place for place in places if sample.kinds[place] in ("date", "time")]
    candidates = [
        *_durations(sample, dates, numbers),
        *_triples(sample, numbers),
        *_regressions(sample, numbers),
    ]
    tested = filter(None, (_tested(test, sample, *candidate) for candidate in candidates))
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


def fitted_formula(table: Columns, target: int, expression: Expression, most: float) -> Formula:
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
    tolerances = [_FLOAT64_ERROR * largest]
    tolerances += [tolerances[0] + step / 10 ** (decimals or 0) for step in steps]
    if decimals != 0 and table.kinds[target] == "number":
        tolerances.append(_FLOAT32_ERROR * largest)
    failed = {tolerance: (errors > tolerance).sum() for tolerance in sorted(tolerances)}
    fewest = min(failed.values())
    fitting = [each for each, n in failed.items() if n <= min(2 * fewest, most * len(errors))]
    text = f"{table.names[target]} = {spelled(expression, table.names)}"
    return Formula(text, target, expression, float(min(fitting or tolerances)))


def _tested(
    test: IndependenceTest, sample: Columns, target: int, expression: Expression
) -> tuple[Formula, int] | None:
    """The formula and the number of its exceptions, if it is a rule or a usual sum."""
    draft = fitted_formula(sample, target, expression, 2 * MAX_EXCEPTIONS)
    if draft.broken(sample).sum() > _USUAL_EXCEPTIONS * draft.applies(sample).sum():
        return None
    formula = fitted_formula(test.table, target, expression, MAX_EXCEPTIONS)
    failed, n = test.exceptions(formula)
    if test.accepts(formula, n_fitted=len(formula.places)):
        return formula, failed
    is_sum = expression[0] in "+-" and "constant" not in str(expression)
    if is_sum and test.chance(formula) > _USUAL_CHANCE:
        usual = replace(formula, text=f"{formula.text} in {1 - failed / n:.0%} of rows")
        if test.accepts(usual, len(formula.places), _USUAL_EXCEPTIONS):
            return replace(usual, binding=False), failed
    return None


def _preference(sample: Columns, formula: Formula, n_exceptions: int) -> tuple[float, ...]:
    """Orders formulas: the exact before the rounded, the short first, and a total before a part."""
    values = sample.values[formula.target]
    decimals = decimal_places(values)
    slack = 0 if decimals is None else round(formula.tolerance * 10**decimals, 1)
    simplicity = len(formula.places), -_magnitude(values), formula.tolerance, len(formula.text)
    return not formula.binding, n_exceptions, slack, *simplicity


def _durations(sample: Columns, dates: list[int], numbers: list[int]) -> Iterator[Candidate]:
    """A number that is the time between two dates, in any unit, and rounded in any way."""
    for end, start in permutations(dates, 2):
        between = ["-", column(end), column(start)]
        seconds = evaluate(between, sample.values)
        for target in numbers:
            known = np.isfinite(seconds) & np.isfinite(sample.values[target])
            for unit, length in SECONDS_IN.items() if known.any() else ():
                errors = sample.values[target][known] - seconds[known] / length
                if np.median(np.abs(errors)) > 1.5 or np.ptp(seconds[known]) < length / 100:
                    continue
                exact = between if sample.kinds[target] == "duration" else [unit, between]
                for expression in (exact, ["floor", exact], ["ceil", exact]):
                    yield target, expression
                    yield target, ["+", expression, constant(1)]  # both ends are counted


def _triples(sample: Columns, numbers: list[int]) -> Iterator[Candidate]:
    """``c = a + b``, and ``c = k · a · b`` solved for each of its columns."""
    if len(numbers) < 3:
        return
    values = np.array([sample.values[place][:_SCREENED_ROWS] for place in numbers])
    fewer = values[:, :-1]
    with np.errstate(all="ignore"):
        changes = np.diff(np.log(np.abs(values)))  # from row to row, so that k cancels
        changes[~np.isfinite(changes)] = np.nan
        sums = _additive(fewer, np.abs(fewer) * _LOG_SPREAD)
        products = _additive(changes, np.where(changes == 0, np.nan, _LOG_SPREAD))
    for c, a, b in np.take(numbers, sums).tolist():
        yield c, ["+", column(min(a, b)), column(max(a, b))]
    for c, a, b in np.take(numbers, products).tolist():
        for target, expression in (
            (c, ["*", column(min(a, b)), column(max(a, b))]),
            (a, ["/", column(c), column(b)]),
            (b, ["/", column(c), column(a)]),
        ):
            with np.errstate(all="ignore"):
                ratios = sample.values[target] / evaluate(expression, sample.values)
            yield target, expression
            for factor in _roundings(float(np.median(ratios[np.isfinite(ratios)]))):
                yield target, ["*", constant(factor), expression]


def _additive(values: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """The triples (c, a, b) of rows of `values` with ``c ≈ a + b`` in most known places."""
    found = []
    for c, (own, tolerance) in enumerate(zip(values, tolerances, strict=True)):
        excess = np.abs(values[:, None] + values - own) - tolerance
        known = np.isfinite(excess).sum(axis=2)
        close = np.triu(((excess <= 0).sum(axis=2) >= 0.6 * known) & (known >= 3), 1)
        found += [(c, a, b) for a, b in np.argwhere(close) if c not in (a, b)]
    return np.array(found[:_MAX_CANDIDATES], int).reshape(-1, 3)


def _regressions(sample: Columns, numbers: list[int]) -> Iterator[Candidate]:
    """Longer sums and linear maps. Each column is regressed on those of smaller magnitude."""
    complete, basis = np.ones(sample.n_rows, bool), list[int]()
    usable = []
    for place in sorted(numbers, key=lambda place: np.isnan(sample.values[place]).sum()):
        if (rows := complete & np.isfinite(sample.values[place])).mean() >= 0.3:
            complete = rows
            usable.append(place)
    values = {place: sample.values[place][complete] for place in usable}
    for target in (place for place in numbers if place in values and np.ptp(values[place])):
        if basis and complete.sum() > len(basis) + 10:
            weights, r2 = _robust_fit(values, target, basis)
            if r2 > _MIN_R2 and weights:
                yield from _linear_maps(values, [*weights, target])
                if terms := _unit_sum(values, target, weights):
                    yield target, _linear(terms, _offset(values, target, terms))
                    yield target, _linear(terms, 0.0)
            if r2 > 1 - 1e-9:  # it would make later regressions singular
                continue
        basis.append(target)


def _robust_fit(
    values: dict[int, np.ndarray], target: int, inputs: list[int]
) -> tuple[dict[int, float], float]:
    """Least trimmed squares: the clearly nonzero coefficients, and the R² on the rows kept."""
    both = np.column_stack([values[place] for place in [*inputs, target]])
    scales = both.std(axis=0)
    both = (both - np.median(both, axis=0)) / scales
    x, y = np.column_stack([both[:, :-1], np.ones(len(both))]), both[:, -1]
    errors = np.abs(both).max(axis=1)  # so the first fit leaves out the most outlying rows
    for _ in range(4):
        kept = errors <= np.quantile(errors, 1 - _TRIMMED)
        inverse = np.linalg.inv(x[kept].T @ x[kept] + 1e-10 * np.eye(x.shape[1]))
        weights = inverse @ (x[kept].T @ y[kept])
        errors = np.abs(y - x @ weights)
    variance = np.mean(errors[kept] ** 2)
    is_clear = np.abs(weights) > _MIN_T * np.sqrt(np.abs(inverse.diagonal()) * variance) + 1e-7
    clear = {
        place: float(weights[k] * scales[-1] / scales[k])
        for k, place in enumerate(inputs)
        if is_clear[k]
    }
    return clear, 1 - variance / max(y[kept].var(), 1e-300)


def _linear_maps(values: dict[int, np.ndarray], members: list[int]) -> Iterator[Candidate]:
    """Any member may be the one that was computed and rounded, so each is tried as the target."""
    for target in members if len(members) <= 4 else members[-1:]:
        weights, r2 = _robust_fit(values, target, [place for place in members if place != target])
        for digits in (2, 3, 5, 9) if r2 > 0.99 and weights else ():
            terms = {place: float(f"{weight:.{digits}g}") for place, weight in weights.items()}
            yield target, _linear(terms, 0.0)
            yield target, _linear(terms, _offset(values, target, terms))


def _unit_sum(
    values: dict[int, np.ndarray], target: int, weights: dict[int, float]
) -> dict[int, float]:
    """The signs under which the remainder most often takes one value, by coordinate ascent."""

    def agreement(signs: dict[int, float]) -> float:
        remainders = values[target] - sum(sign * values[place] for place, sign in signs.items())
        remainders = np.round(remainders / _magnitude(values[target]), 5)
        # A remainder of zero is preferred to another constant, and a term must earn its place.
        most = np.unique(remainders, return_counts=True)[1].max()
        return float(most + 0.5 * np.mean(remainders == 0) - 1e-3 * len(signs))

    signs = {place: float(np.sign(w)) for place, w in weights.items() if 0.5 < abs(w) < 1.5}
    best = agreement(signs)
    while signs:
        trials = [
            {at: sign for at, sign in (signs | {place: new}).items() if sign}
            for place in values.keys() - {target}
            for new in {-1.0, 0.0, 1.0} - {signs.get(place, 0.0)}
        ]
        scores = list(map(agreement, trials))
        if max(scores) <= best:
            break
        signs, best = trials[int(np.argmax(scores))], max(scores)
    return signs


def _offset(values: dict[int, np.ndarray], target: int, terms: dict[int, float]) -> float:
    remainders = values[target] - sum(weight * values[place] for place, weight in terms.items())
    return round(float(np.median(remainders)), decimal_places(values[target]) or 6)


def _linear(terms: dict[int, float], offset: float) -> Expression:
    """The weighted sum, with what is added before what is subtracted."""
    parts = [
        (weight < 0, column(at) if abs(weight) == 1 else ["*", constant(abs(weight)), column(at)])
        for at, weight in sorted(terms.items())
    ]
    parts += [(offset < 0, constant(abs(offset)))] if offset else []
    (is_negative, total), *rest = sorted(parts, key=lambda part: part[0])
    total = ["-", constant(0), total] if is_negative else total
    for is_negative, part in rest:
        total = ["-" if is_negative else "+", total, part]
    return total


def _roundings(value: float) -> set[float]:
    return {float(f"{value:.{digits}g}") for digits in (1, 2, 3, 5)} - {0.0, 1.0}


def _magnitude(values: np.ndarray) -> float:
    """A typical size, which outliers do not set. A total's is larger than its parts'."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.minimum(sizes, np.quantile(sizes, 0.98)).mean() or sizes.mean())
