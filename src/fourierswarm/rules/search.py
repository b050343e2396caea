"""Finds the rules that a table obeys. `evidence` says what counts as one."""

import calendar
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.columns.integer_dates import find_pattern
from fourierswarm.rules.evidence import (
    MAX_EXCEPTIONS,
    MAX_LEVELS,
    MIN_EVIDENCE,
    IndependenceTest,
    excluded_pairs,
)
from fourierswarm.rules.expressions import (
    CALENDAR_PARTS,
    DAY,
    Columns,
    calendar_part,
    column,
    constant,
)
from fourierswarm.rules.formulas import ancestors, find_formulas
from fourierswarm.rules.parsing import parse_rules
from fourierswarm.rules.types import (
    CalendarRule,
    Condition,
    Exclusion,
    Formula,
    IntegerDate,
    Rule,
    factorize,
    with_dates,
)

_MAX_NUMBERS = 100  # columns of numbers and times that are searched, from the left
_SAMPLE_ROWS = 2000  # for the screens
_MAX_LABELS = 100  # of one column in an exclusion
_FEW_VALUES = 20  # of a column that each day could decide, such as a season
_FEW_CODES = 12  # numbers with no more values, such as months, are searched as labels too
_EXPECTED_MEETINGS = 20  # by chance, for the absence of one pair of labels to be a rule
_MAX_CALENDAR_VALUES = 366  # the days of a year
_LOOSE_ORDER = 0.25  # an order with exceptions must fail this often by chance, or it is only a tail
_EXPECTED_TIES = 5  # by chance, for their absence to make an order strict


def rules_of(table: Columns, given: Sequence[str], searched: Columns | None) -> list[Rule]:
    """The rules `given` as text, which every row of the `table` must obey, and those found.

    They are sought in `searched`, if there is one: the same table, less what no rule may mention.
    """
    dates = [] if searched is None else list(_integer_dates(searched))
    rules: list[Rule] = [*dates, *parse_rules(given, with_dates(table, dates))]
    if searched is None:
        return rules
    table = with_dates(searched, dates)
    rng = np.random.default_rng(0)  # the same table always has the same rules
    test = IndependenceTest(table, rng)
    sample = table.take(rng.permutation(table.n_rows)[:_SAMPLE_ROWS])
    ordered = table.of_kind("number", "date", "duration", "time")
    places = [place for place in ordered if _n_finite(sample.values[place]) > 1][:_MAX_NUMBERS]
    calendars = list(_calendar_rules(test, sample))
    decided = {rule.target for rule in calendars}
    free = [place for place in places if place not in decided]
    rules += find_formulas(test, sample, free, [r for r in rules if isinstance(r, Formula)])
    rules += _orders(test, sample, free, rules)
    return [*rules, *calendars, *_closed_days(table), *_exclusions(table)]


def _n_finite(values: np.ndarray) -> int:
    return len(np.unique(values[np.isfinite(values)]))


def _integer_dates(table: Columns) -> Iterator[IntegerDate]:
    for place in table.of_kind("number"):
        if pattern := find_pattern(table.values[place]):
            text = f"{table.names[place]} is a date written as {pattern}"
            yield IntegerDate(text, place, pattern)


def _orders(
    test: IndependenceTest, sample: Columns, places: list[int], known: Sequence[Rule]
) -> list[Condition]:
    """Orders between two columns, less those that other orders or a sum imply."""
    places = [place for place in places if _n_finite(sample.values[place]) > 2]
    found: dict[tuple[int, int], Condition] = {}
    for low, high in permutations(places, 2):
        lows, highs = sample.values[low], sample.values[high]
        if sample.kinds[low] != sample.kinds[high] or np.mean(lows > highs) > 2 * MAX_EXCEPTIONS:
            continue
        ties, chance_ties = (
            np.mean(table.values[low] == table.values[high])
            for table in (test.table, test.shuffled)
        )
        sign = "<" if not ties and chance_ties * test.table.n_rows > _EXPECTED_TIES else "<="
        text = f"{sample.names[low]} {sign} {sample.names[high]}"
        rule = Condition(text, [sign, column(low), column(high)])
        if test.accepts(rule, most=MAX_EXCEPTIONS * (test.chance(rule) > _LOOSE_ORDER)):
            found[low, high] = rule
    formulas = {rule.target: rule.places[1:] for rule in known if isinstance(rule, Formula)}
    stated = [set(rule.places) for rule in known if isinstance(rule, Condition)]
    for low, high in list(found):
        others = {at: [b for a, b in found if a == at and (a, b) != (low, high)] for at in places}
        computed = low in ancestors([high], formulas) or high in ancestors([low], formulas)
        if computed or {low, high} in stated or high in ancestors([low], others):
            del found[low, high]
    return list(found.values())


def _calendar_rules(test: IndependenceTest, sample: Columns) -> Iterator[CalendarRule]:
    """For each column, the part of a date that decides it with the fewest exceptions."""
    parts = {
        (date, part): calendar_part(part, sample.values[date])
        for date in sample.of_kind("date")[:_MAX_NUMBERS]
        for part in CALENDAR_PARTS
    }
    for target in sample.of_kind("number", "category", "boolean") if parts else ():
        n_values = pd.Series(sample.values[target]).nunique()
        costs: list[tuple[int, CalendarRule]] = []
        for (date, part), keys in parts.items():
            if not 1 < n_values <= (_FEW_VALUES if part == "date" else _MAX_CALENDAR_VALUES):
                continue
            if _commonest(keys, sample.values[target])[1] < 1 - 2 * MAX_EXCEPTIONS:
                continue
            rule = _calendar_rule(test.table, target, date, part)
            # With one label, it is the date's gaps that decide the column, and no part of it.
            if len(set(rule.labels)) > 1 and test.accepts(rule, n_fitted=len(rule.keys)):
                costs.append((test.exceptions(rule)[0] + _n_lone_keys(test.table, rule), rule))
        if costs:
            yield min(costs, key=lambda pair: (pair[0], len(pair[1].keys)))[1]


def _n_lone_keys(table: Columns, rule: CalendarRule) -> int:
    """The keys that only one row has. Each could hide an exception, so it counts as one."""
    keys = pd.Series(calendar_part(rule.part, table.values[rule.date]))
    return int(keys.value_counts().eq(1).sum())


def _calendar_rule(table: Columns, target: int, date: int, part: str) -> CalendarRule:
    labels, _ = _commonest(calendar_part(part, table.values[date]), table.values[target])
    words = "calendar day" if part == "date" else part.replace("_", " ")
    text = f"{table.names[target]} follows from the {words} of {table.names[date]}"
    return CalendarRule(text, target, date, part, list(labels), list(labels.values()))


def _commonest(keys: np.ndarray, labels: np.ndarray) -> tuple[dict[float, object], float]:
    """Each key's commonest label; and the share of rows, past each key's first, that have it."""
    known = pd.notna(keys) & pd.notna(labels)
    (rows, keys), (columns, labels) = pd.factorize(keys[known]), pd.factorize(labels[known])
    if len(rows) == len(keys):
        return {}, 0.0
    counts = np.zeros((len(keys), len(labels)), int)
    np.add.at(counts, (rows, columns), 1)
    commonest = dict(zip(keys.tolist(), labels[counts.argmax(axis=1)].tolist(), strict=True))
    return commonest, (counts.max(axis=1).sum() - len(keys)) / (len(rows) - len(keys))


def _closed_days(table: Columns) -> Iterator[Condition]:
    """Dates that keep to some days of the week, as business days do, or of the month."""
    for place in table.of_kind("date"):
        values = table.values[place]
        days = DAY * np.unique(values[np.isfinite(values)] // DAY)
        for part, n_possible in (("weekday", 7), ("day", 31)):
            seen = np.unique(calendar_part(part, days)).astype(int).tolist()
            if seen and (len(days) - len(seen)) * np.log(n_possible / len(seen)) > MIN_EVIDENCE:
                if part == "weekday":
                    words = ", ".join(calendar.day_name[day] for day in seen)
                else:
                    words = f"day {listed(seen, 10)} of a month"
                expression = ["in", [part, column(place)], *map(constant, seen)]
                yield Condition(f"{table.names[place]} falls only on {words}", expression)


def _exclusions(table: Columns) -> Iterator[Exclusion]:
    codes: dict[int, np.ndarray] = {}
    levels: dict[int, list[object]] = {}
    for place in table.of_kind("category", "boolean", "number"):
        most = _FEW_CODES if table.kinds[place] == "number" else _MAX_LABELS
        own, distinct = factorize(table.values[place])
        if 1 < len(distinct) <= min(most, MAX_LEVELS - sum(map(len, levels.values()))):
            codes[place], levels[place] = own, distinct
    if len(codes) < 2:
        return
    sizes = list(map(len, levels.values()))
    excluded = excluded_pairs(np.column_stack(list(codes.values())), sizes)
    ends = np.cumsum(sizes)
    blocks = {at: slice(end - size, end) for at, end, size in zip(levels, ends, sizes, strict=True)}
    for first, second in combinations(levels, 2):
        block = excluded[blocks[first], blocks[second]]
        if not _deciding_axes(block):  # otherwise each pair must be missed for itself
            expected = np.outer(*(np.bincount(codes[at]) for at in (first, second))) / table.n_rows
            block = block & (expected >= _EXPECTED_MEETINGS)
        if block.any():
            pairs = [[levels[first][a], levels[second][b]] for a, b in np.argwhere(block)]
            text = _exclusion_text(str(table.names[first]), str(table.names[second]), block, pairs)
            yield Exclusion(text, first, second, pairs)


def _deciding_axes(excluded: np.ndarray) -> list[int]:
    """Of two columns, those whose every label leaves the other only one."""
    return [axis for axis in (0, 1) if ((~excluded).sum(axis=1 - axis) == 1).all()]


def _exclusion_text(first: str, second: str, excluded: np.ndarray, pairs: list[list]) -> str:
    if axes := _deciding_axes(excluded):
        return f"{first} follows from {second}" if axes[0] else f"{second} follows from {first}"
    examples = [f"({', '.join(map(_label_text, pair))})" for pair in pairs]
    return f"{first} and {second} are never {listed(examples, 2)}"


def _label_text(label: object) -> str:
    return "missing" if label is None else f"{label:g}" if isinstance(label, float) else repr(label)
