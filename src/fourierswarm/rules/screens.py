"""Quick screens that propose formulas from a sample of the rows."""

from collections.abc import Iterator, Sequence
from itertools import compress, permutations

import numpy as np
from scipy.stats import rankdata

from fourierswarm.columns.precision import decimal_places
from fourierswarm.rules.expressions import (
    SECONDS_IN,
    Expression,
    RuleTable,
    column,
    constant,
    evaluate,
)

Candidate = tuple[int, Expression]  # a target, and what it may equal


def candidates(sample: RuleTable, places: Sequence[int]) -> Iterator[Candidate]:
    """Times between dates, sums, means, products, ratios and linear maps, among these `places`."""
    numbers = [place for place in places if sample.kinds[place] in ("number", "duration")]
    numbers.sort(key=lambda place: magnitude(sample.values[place]))
    dates = [place for place in places if sample.kinds[place] in ("date", "time")]
    yield from _durations(sample, dates, numbers)
    yield from _triples(sample, numbers)
    yield from _regressions(sample, numbers)


def _durations(sample: RuleTable, dates: list[int], numbers: list[int]) -> Iterator[Candidate]:
    """A number that is the time between two dates, in any unit, and rounded in any way."""
    for end, start in permutations(dates, 2):
        between = ["-", column(end), column(start)]
        seconds = evaluate(between, sample.values)
        for target in numbers:
            for unit in _possible_units(sample.values[target], seconds):
                exact = between if sample.kinds[target] == "duration" else [unit, between]
                for expression in (exact, ["floor", exact], ["ceil", exact]):
                    yield target, expression
                    yield target, ["+", expression, constant(1)]  # both ends are counted


def _possible_units(numbers: np.ndarray, seconds: np.ndarray) -> list[str]:
    known = np.isfinite(numbers) & np.isfinite(seconds)
    numbers, seconds = numbers[known], seconds[known]
    if not known.any() or not np.ptp(numbers) or not np.ptp(seconds):
        return []
    lengths = np.array(list(SECONDS_IN.values()))[:, None]
    max_rounding = 1.5  # of a duration, in its unit: it may be rounded up, and count both ends
    is_close = np.median(np.abs(numbers - seconds / lengths), axis=1) <= max_rounding
    min_rho = 0.3  # Spearman's, between a duration and the time between two dates
    if is_close.any() and np.corrcoef(rankdata(numbers), rankdata(seconds))[0, 1] > min_rho:
        return list(compress(SECONDS_IN, is_close))
    return []


def _triples(sample: RuleTable, numbers: list[int]) -> Iterator[Candidate]:
    """``c = a + b``, and ``c = k · a · b`` solved for each of its columns."""
    if len(numbers) < 3:
        return
    screened_rows = 24  # for triples, whose number grows as the cube of the columns
    values = np.array([sample.values[place][:screened_rows] for place in numbers])
    fewer = values[:, :-1]
    log_spread = 0.01  # a product's rounding, relative to it, in the median row
    with np.errstate(all="ignore"):
        changes = np.diff(np.log(np.abs(values)))  # from row to row, so that k cancels
        changes[~np.isfinite(changes)] = np.nan
        sums = _additive(fewer, np.abs(fewer) * log_spread)
        products = _additive(changes, np.where(changes == 0, np.nan, log_spread))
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
    close_share = 0.6  # of the screened rows, in which a triple must add up
    for c, (own, tolerance) in enumerate(zip(values, tolerances, strict=True)):
        excess = np.abs(values[:, None] + values - own) - tolerance
        known = np.isfinite(excess).sum(axis=2)
        close = np.triu(((excess <= 0).sum(axis=2) >= close_share * known) & (known >= 3), 1)
        found += [(c, a, b) for a, b in np.argwhere(close) if c not in (a, b)]
    max_candidates = 500  # of one screen; more come only from many copies of one column
    return np.array(found[:max_candidates], int).reshape(-1, 3)


def _regressions(sample: RuleTable, numbers: list[int]) -> Iterator[Candidate]:
    """Longer sums, means and linear maps. Each column is regressed on those of less magnitude."""
    complete, basis = np.ones(sample.n_rows, bool), list[int]()
    usable = []
    complete_share = 0.3  # of the rows; a column whose gaps would leave fewer is in no regression
    for place in sorted(numbers, key=lambda place: np.isnan(sample.values[place]).sum()):
        if (rows := complete & np.isfinite(sample.values[place])).mean() >= complete_share:
            complete = rows
            usable.append(place)
    values = {place: sample.values[place][complete] for place in usable}
    spare_rows = 10  # beyond a regression's coefficients
    min_r2 = 0.9  # of a column on the others, for a sum to be sought
    for target in (place for place in numbers if place in values and np.ptp(values[place])):
        if basis and complete.sum() > len(basis) + spare_rows:
            weights, r2 = _robust_fit(values, target, basis)
            if r2 > min_r2 and weights:
                yield from _linear_maps(values, [*weights, target])
                yield from _means(weights | {target: -1.0})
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
    trimmed = 0.04  # of the rows, left out of a regression so that the exceptions do not tilt it
    for _ in range(4):
        kept = errors <= np.quantile(errors, 1 - trimmed)
        inverse = np.linalg.inv(x[kept].T @ x[kept] + 1e-10 * np.eye(x.shape[1]))
        weights = inverse @ (x[kept].T @ y[kept])
        errors = np.abs(y - x @ weights)
    variance = np.mean(errors[kept] ** 2)
    min_t = 6.0  # a coefficient's t statistic, for its column to be a term
    is_clear = np.abs(weights) > min_t * np.sqrt(np.abs(inverse.diagonal()) * variance) + 1e-7
    clear = {
        place: float(weights[k] * scales[-1] / scales[k])
        for k, place in enumerate(inputs)
        if is_clear[k]
    }
    return clear, 1 - variance / max(y[kept].var(), 1e-300)


def _linear_maps(values: dict[int, np.ndarray], members: list[int]) -> Iterator[Candidate]:
    """Any member may be the one that was computed and rounded, so each is tried as the target."""
    min_map_r2 = 0.99  # of a column on the others, for a linear map with any coefficients
    for target in members if len(members) <= 4 else members[-1:]:
        weights, r2 = _robust_fit(values, target, [place for place in members if place != target])
        for digits in (2, 3, 5, 9) if r2 > min_map_r2 and weights else ():
            terms = {place: float(f"{weight:.{digits}g}") for place, weight in weights.items()}
            yield target, _linear(terms, 0.0)
            yield target, _linear(terms, _offset(values, target, terms))


def _means(weights: dict[int, float]) -> Iterator[Candidate]:
    """Where a weighted sum is zero, the column that outweighs the others may be their mean."""
    target = max(weights, key=lambda place: abs(weights[place]))
    parts = [place for place in weights if weights[place] * weights[target] < 0]
    if len(parts) > 1:
        yield target, ["/", _linear(dict.fromkeys(parts, 1.0), 0.0), constant(len(parts))]


def _unit_sum(
    values: dict[int, np.ndarray], target: int, weights: dict[int, float]
) -> dict[int, float]:
    """The signs under which the remainder most often takes one value, by coordinate ascent."""

    def agreement(signs: dict[int, float]) -> float:
        remainders = values[target] - sum(sign * values[place] for place, sign in signs.items())
        remainders = np.round(remainders / magnitude(values[target]), 5)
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


def magnitude(values: np.ndarray) -> float:
    """A typical size, which outliers do not set. A total's is larger than its parts'."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.minimum(sizes, np.quantile(sizes, 0.98)).mean() or sizes.mean())
