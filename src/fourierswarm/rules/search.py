"""Finds the rules that a table obeys. `evidence` says what counts as one."""

import calendar
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations, product
from typing import Any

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
    RuleTable,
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
    Lookup,
    Rule,
    factorize,
    with_dates,
)

_MAX_NUMBERS = 100  # columns of numbers and times that are searched, from the left
_SAMPLE_ROWS = 2000  # for the screens
_FEW_VALUES = 20  # of a column that each day could decide, such as a season


def rules_of(table: RuleTable, given: Sequence[str], searched: RuleTable | None) -> list[Rule]:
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
    decided |= {rule.target for rule in rules if isinstance(rule, Formula)}
    lookups = list(_lookups(test, sample, decided))
    tied = [set(rule.places) for rule in lookups]
    exclusions = [rule for rule in _exclusions(table) if set(rule.places) not in tied]
    return [*rules, *calendars, *_closed_days(table), *lookups, *exclusions]


def _n_finite(values: np.ndarray) -> int:
    return len(np.unique(values[np.isfinite(values)]))


def _integer_dates(table: RuleTable) -> Iterator[IntegerDate]:
    for place in table.of_kind("number"):
        if pattern := find_pattern(table.values[place]):
            text = f"{table.names[place]} is a date written as {pattern}"
            yield IntegerDate(text, place, pattern)


def _orders(
    test: IndependenceTest, sample: RuleTable, places: list[int], known: Sequence[Rule]
) -> list[Condition]:
    """Orders between two columns, less those that other orders or a sum imply."""
    places = [place for place in places if _n_finite(sample.values[place]) > 2]
    found: dict[tuple[int, int], Condition] = {}
    # An order with exceptions must fail this often by chance, or it is only a tail.
    loose_order = 0.25
    expected_ties = 5  # by chance, for their absence to make an order strict
    for low, high in permutations(places, 2):
        lows, highs = sample.values[low], sample.values[high]
        if sample.kinds[low] != sample.kinds[high] or np.mean(lows > highs) > 2 * MAX_EXCEPTIONS:
            continue
        ties, chance_ties = (
            np.mean(table.values[low] == table.values[high])
            for table in (test.table, test.shuffled)
        )
        sign = "<" if not ties and chance_ties * test.table.n_rows > expected_ties else "<="
        text = f"{sample.names[low]} {sign} {sample.names[high]}"
        rule = Condition(text, [sign, column(low), column(high)])
        if test.accepts(rule, most=MAX_EXCEPTIONS * (test.chance(rule) > loose_order)):
            found[low, high] = rule
    formulas = {rule.target: rule.places[1:] for rule in known if isinstance(rule, Formula)}
    stated = [set(rule.places) for rule in known if isinstance(rule, Condition)]
    whole = [place for place in places if not np.isnan(test.table.values[place]).any()]
    for low, high in list(found):
        # A chain of orders implies nothing where a column along it has a gap.
        rest = [pair for pair in found if pair != (low, high)]
        others = {at: [b for a, b in rest if a == at] for at in [low, *whole]}
        computed = low in ancestors([high], formulas) or high in ancestors([low], formulas)
        if computed or {low, high} in stated or high in ancestors([low], others):
            del found[low, high]
    return list(found.values())


def _calendar_rules(test: IndependenceTest, sample: RuleTable) -> Iterator[CalendarRule]:
    """For each column, the part of a date that decides it with the fewest exceptions."""
    parts = {
        (date, part): calendar_part(part, sample.values[date])
        for date in sample.of_kind("date")[:_MAX_NUMBERS]
        for part in CALENDAR_PARTS
    }
    max_calendar_values = 366  # the days of a year
    for target in sample.of_kind("number", "category", "boolean") if parts else ():
        n_values = pd.Series(sample.values[target]).nunique()
        costs: list[tuple[int, CalendarRule]] = []
        for (date, part), keys in parts.items():
            if not 1 < n_values <= (_FEW_VALUES if part == "date" else max_calendar_values):
                continue
            if _commonest(keys, sample.values[target])[1] < 1 - 2 * MAX_EXCEPTIONS:
                continue
            rule = _calendar_rule(test.table, target, date, part)
            # With one label, it is the date's gaps that decide the column, and no part of it.
            if len(set(rule.labels)) > 1 and test.accepts(rule, n_fitted=len(rule.keys)):
                costs.append((test.exceptions(rule)[0] + _n_lone_keys(test.table, rule), rule))
        if costs:
            yield min(costs, key=lambda pair: (pair[0], len(pair[1].keys)))[1]


def _n_lone_keys(table: RuleTable, rule: CalendarRule) -> int:
    """The keys that only one row has. Each could hide an exception, so it counts as one."""
    keys = pd.Series(calendar_part(rule.part, table.values[rule.date]))
    return int(keys.value_counts().eq(1).sum())


def _calendar_rule(table: RuleTable, target: int, date: int, part: str) -> CalendarRule:
    labels, _ = _commonest(calendar_part(part, table.values[date]), table.values[target])
    words = "calendar day" if part == "date" else part.replace("_", " ")
    text = f"{table.names[target]} follows from the {words} of {table.names[date]}"
    return CalendarRule(text, target, date, part, list(labels), list(labels.values()))


def _commonest(keys: np.ndarray, labels: np.ndarray) -> tuple[dict[Any, object], float]:
    """Each key's commonest label; and the share of rows, past each key's first, that have it."""
    known = pd.notna(keys) & pd.notna(labels)
    (rows, keys), (columns, labels) = pd.factorize(keys[known]), pd.factorize(labels[known])
    if len(rows) == len(keys):
        return {}, 0.0
    pairs, counts = np.unique(rows * len(labels) + columns, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    best = order[np.unique(pairs[order] // len(labels), return_index=True)[1]]
    commonest = dict(zip(keys.tolist(), labels[pairs[best] % len(labels)].tolist(), strict=True))
    return commonest, (counts[best].sum() - len(keys)) / (len(rows) - len(keys))


def _lookups(test: IndependenceTest, sample: RuleTable, decided: set[int]) -> Iterator[Lookup]:
    """Columns that follow from one with many labels. Among few, exclusions say the same."""
    table = test.table
    places = table.of_kind("category", "boolean", "number")
    n_values = {place: len(pd.unique(table.values[place])) for place in places}
    sources = [place for place in table.of_kind("category") if n_values[place] > _FEW_VALUES]
    for source, target in product(sources[:_MAX_NUMBERS], places):
        is_coarser = (n_values[target], source) < (n_values[source], target)
        if target in decided or not (is_coarser or table.kinds[target] == "number"):
            continue
        if _commonest(sample.values[source], sample.values[target])[1] < 0.5:
            continue
        text = f"{table.names[target]} follows from {table.names[source]}"
        entries, _ = _commonest(table.values[source], table.values[target])
        rule = Lookup(text, target, source, list(entries), list(entries.values()))
        # One label, such as "other" or "unknown", may stand for many.
        exceptions = pd.Series(table.values[source][rule.broken(table)]).value_counts()
        if len(exceptions) and exceptions.iloc[0] > 2:
            del entries[exceptions.index[0]]
            rule = replace(rule, keys=list(entries), labels=list(entries.values()))
        if len(set(rule.labels)) > 1 and test.accepts(rule, n_fitted=len(rule.keys)):
            yield rule


def _closed_days(table: RuleTable) -> Iterator[Condition]:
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


def _exclusions(table: RuleTable) -> Iterator[Exclusion]:
    codes: dict[int, np.ndarray] = {}
    levels: dict[int, list[object]] = {}
    max_labels = 100  # of one column in an exclusion
    few_codes = 12  # numbers with no more values, such as months, are searched as labels too
    for place in table.of_kind("category", "boolean", "number"):
        most = few_codes if table.kinds[place] == "number" else max_labels
        own, distinct = factorize(table.values[place])
        if 1 < len(distinct) <= min(most, MAX_LEVELS - sum(map(len, levels.values()))):
            codes[place], levels[place] = own, distinct
    if len(codes) < 2:
        return
    sizes = list(map(len, levels.values()))
    excluded = excluded_pairs(np.column_stack(list(codes.values())), sizes)
    ends = np.cumsum(sizes)
    blocks = {at: slice(end - size, end) for at, end, size in zip(levels, ends, sizes, strict=True)}
    expected_meetings = 20  # by chance, for the absence of one pair of labels to be a rule
    for first, second in combinations(levels, 2):
        block = excluded[blocks[first], blocks[second]]
        if not _deciding_axes(block):  # otherwise each pair must be missed for itself
            expected = np.outer(*(np.bincount(codes[at]) for at in (first, second))) / table.n_rows
            block = block & (expected >= expected_meetings)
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
