"""What changed in a column, from a to b, in a few words.

A known fault is named if it fits. Otherwise each candidate description has a size on the scale of
a shift in standard deviations, roughly, and the largest is the one that is told.
"""

import operator
import warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from fourierswarm._notes import shortened
from fourierswarm.data import text
from fourierswarm.data.encoder import Column
from fourierswarm.data.privacy import rounded_by_spread
from fourierswarm.explain import repairs
from fourierswarm.explain.observed import Observed
from fourierswarm.explain.repairs import Fault
from fourierswarm.stats.bins import bins

Candidate = tuple[float, str]  # a size, and words
Sides = list[Observed]  # one column in a and in b

_MIN_REPEATS = 8  # a number seen less often than this is no finding
_BEYOND_CHANCE = 12  # size² × rows, which is about a chi-squared statistic
_FEW_VALUES = 8  # the shares of so few numbers say more than their quantiles
_TAILS = np.array([0.01, 0.03, 0.1, 0.25, 0.75, 0.9, 0.97, 0.99])


def describe(column: Column, own: Sides, is_changed: bool, partner: Sides | None = None) -> str:
    """What happened to a column: to its own distribution if it `is_changed`, and to a relation.

    The words are a `Fault` if they say that the column is broken.
    """
    words = [_own_change(column, *own)] if is_changed else []
    words += [_relation(own, partner, is_alone=not is_changed)] if partner else []
    joined = "; ".join(words) or "its relation to the other columns"
    return Fault(joined) if any(isinstance(each, Fault) for each in words) else joined


def _own_change(column: Column, a: Observed, b: Observed) -> str:
    """The plainest thing that changed in one column."""
    missing = [side.share(side.values.isna()) for side in (a, b)]
    candidates = [(float(_cohens_h(*missing)), f"missing: {_shares(*missing)}")]
    fallback, fault = "the shape of its distribution", None
    with warnings.catch_warnings(action="ignore"):  # huge numbers can overflow
        present = [side[side.values.notna()] for side in (a, b)]
        if min(side.size for side in present) < 1:
            return candidates[0][1]
        if column.use == "words":
            candidates += _text_changes(column, *present)
            fallback = "its wording"
        elif column.spec.kind == "vector":
            candidates += [
                (size, f"the vectors' length: {words}") for size, words in _moves(column, *present)
            ]
            fallback = "the vectors' directions"
        elif is_numeric_dtype(a.values):
            candidates += _value_changes(column, a, b)
            if _has_many_numbers(a, b):
                candidates += _moves(column, *present)
                fallback = _tail_change(column, *present) or fallback
            fault = _numeric_fault(column, *present)
        else:
            candidates += _value_changes(column, a, b)
            fault = (renamed := repairs.renamed_labels(a, b)) and Fault(renamed)
        if column.use == "values" and column.spec.kind != "vector":
            risen = b.shares.sub(a.shares, fill_value=0).idxmax()
            if filled := repairs.filled_gaps(a, b, _shown(column, risen)):
                fault = Fault(filled)
    size, words = max(candidates)
    return fault or (words if _is_clear(size, a, b) else fallback)


def _relation(own: Sides, other: Sides, is_alone: bool) -> str:
    """How a column's relation to another changed. `is_alone`: its own distribution did not."""
    name, (measure, before, after) = other[0].values.name, relation_change(own, other)
    words = f"its relation to {name}"
    style = ".2f" if measure == "association" else "+.2f"
    figures = f" ({measure} {before:{style}} → {after:{style}})"
    shown_relation = 0.03  # a measure of dependence that moves less is not quoted
    figures = figures if abs(after - before) > shown_relation else ""
    broken_join = 0.75  # a dependence that falls to this share of itself is broken
    if is_alone and before and -broken_join / 3 < after / before < broken_join:
        return Fault(f"a broken join? Its values are as before, but less tied to {name}{figures}")
    return words + figures


def relation_change(own: list[Observed], other: list[Observed]) -> tuple[str, float, float]:
    """A measure of two columns' dependence, and its value in a and in b."""
    codes = [_pooled_bins(each) for each in (own, other)]
    v_a, v_b = (_cramers_v(x, y, side.weights) for x, y, side in zip(*codes, own, strict=True))
    clear_correlation = 0.1  # a correlation that moves more is quoted, as it is the better known
    if is_numeric_dtype(own[0].values) and is_numeric_dtype(other[0].values):
        before, after = map(_rank_correlation, own, other)
        if abs(after - before) > min(abs(v_b - v_a), clear_correlation):
            return "rank correlation", before, after
    return "association", v_a, v_b


def _numeric_fault(column: Column, a: Observed, b: Observed) -> str | None:
    a, b = a[np.isfinite(a.values)], b[np.isfinite(b.values)]
    if column.spec.kind not in ("number", "duration") or min(a.size, b.size) < _MIN_REPEATS:
        return None
    if fault := repairs.changed_scale(a, b):
        before, after = (side.quantiles([0.5])[0] for side in (a, b))
        return (
            type(fault)(f"{fault} (median {from_to(before, after)})") if before != after else fault
        )
    return repairs.rounding(a, b)


def _has_many_numbers(a: Observed, b: Observed) -> bool:
    return is_numeric_dtype(a.values) and len(a.shares.index.union(b.shares.index)) > _FEW_VALUES


def _tail_change(column: Column, a: Observed, b: Observed) -> str | None:
    """The share of the rows beyond some number, where that changed most, if it did clearly."""
    cuts = np.nanquantile(np.append(a.values, b.values), _TAILS, method="nearest")
    cuts = rounded_by_spread(cuts)  # a quantile is somebody's own number
    tails = [(f"up to {_shown(column, cut)}", operator.le, cut) for cut in cuts[_TAILS < 0.5]]
    tails += [(f"from {_shown(column, cut)} up", operator.ge, cut) for cut in cuts[_TAILS > 0.5]]
    shares = np.array([[s.share(is_in(s.values, cut)) for s in (a, b)] for _, is_in, cut in tails])
    sizes = _cohens_h(*shares.T)
    if not _is_clear(sizes.max(), a, b):
        return None
    return f"values {tails[sizes.argmax()][0]}: {_shares(*shares[sizes.argmax()])}"


def _is_clear(size: float, a: Observed, b: Observed) -> bool:
    return size**2 * min(a.size, b.size) > _BEYOND_CHANCE


def _value_changes(column: Column, a: Observed, b: Observed) -> list[Candidate]:
    """The label or the repeated number whose share changed most."""
    common = a.shares.nlargest(1000).index.union(b.shares.nlargest(1000).index)
    before, after = (side.shares.reindex(common).fillna(0).to_numpy() for side in (a, b))
    sizes, is_number = _cohens_h(before, after), is_numeric_dtype(a.values)
    if _has_many_numbers(a, b):  # any shift empties the values at one end
        sizes = np.minimum(sizes, 4 * np.abs(after - before))
        sizes *= np.maximum(before * a.size, after * b.size) >= _MIN_REPEATS
    if is_number:
        sizes *= common.isin(a.shown_numbers.union(b.shown_numbers))
    best = np.argmax(sizes * np.where(after > before, 1.001, 1))  # of two labels, the rising one
    label, change = _shown(column, common[best]), _shares(before[best], after[best])
    chi_squared = _cohens_h(before[best], after[best]) ** 2 / (1 / a.size + 1 / b.size)
    is_clear = chi_squared > _BEYOND_CHANCE + 2 * np.log(len(common))  # it is the best of many
    default_rise = 3  # a number whose share grows this many times over is a default value
    has_risen = after[best] > default_rise * before[best] and is_clear
    if not sizes[best]:
        return []
    if is_number and has_risen and _replaced_others(common[best], a, b):
        return [(np.inf, Fault(f"a default filled in? The value {label}: {change}"))]
    if is_number:
        return [(sizes[best], f"the value {label}: {change}")]
    return [(sizes[best], f"{'new label ' if before[best] == 0 else ''}{label}: {change}")]


def _replaced_others(value: float, a: Observed, b: Observed) -> bool:
    """Whether it took the place of varied numbers at random. A flag or a month just moves on."""
    before, after = (side[side.values.notna() & (side.values != value)] for side in (a, b))
    if before.size < 1 or len(before.shares) < repairs.MIN_VALUES:
        return False
    if after.size < 1:
        return len(before.shares) > _FEW_VALUES
    others = before.shares.index.union(after.shares.index).to_numpy(float)
    return repairs.are_alike(before, after) or _stands_apart(value, others)


def _stands_apart(value: float, others: np.ndarray) -> bool:
    """Whether it lies beyond these sorted, distinct numbers by more than any gap between them."""
    distance = max(others[0] - value, value - others[-1])
    apart = 1.5  # in widest gaps; the next value of a grid is just one away
    return len(others) > _FEW_VALUES and distance > apart * np.diff(others).max()


def _moves(column: Column, a: Observed, b: Observed) -> list[Candidate]:
    """The changes of location and of spread."""
    finite = [side[np.isfinite(side.values)] for side in (a, b)]
    if min(side.size for side in finite) < 1:
        return []
    lows, medians, highs = np.transpose([side.quantiles([0.1, 0.5, 0.9]) for side in finite])
    widths = highs - lows
    if not (widths.any() and np.isfinite(widths.sum())):
        return []
    moved, widened = from_to(*medians), from_to(*widths)
    seconds_a_day = 86_400
    if column.spec.kind in ("date", "time"):
        moved = " → ".join(_shown(column, median) for median in medians)
        unit, seconds = ("days", seconds_a_day) if column.spec.kind == "date" else ("hours", 3600)
        widened = f"{from_to(*widths / seconds)} {unit}"
    location, spread = 5 * np.ptp(medians) / widths.sum(), 3 * np.ptp(widths) / widths.sum()
    if 3 * location > spread:  # a skewed column widens as it rises, and its median says more
        return [(max(location, spread), f"median {moved}")]
    return [(spread, f"width of the middle 80%: {widened}")]


def _text_changes(column: Column, a: Observed, b: Observed) -> list[Candidate]:
    """Blanks, length, and the word whose share changed most, from the texts' summaries."""
    lengths = [Observed(text.lengths(side.values), side.weights) for side in (a, b)]
    blank = [side.share(side.values == 0) for side in lengths]
    candidates = [(2 * float(_cohens_h(*blank)), f"blank: {_shares(*blank)}")]
    for size, words in _moves(column, *lengths):  # words say more, so these count less
        candidates.append((size / 2, f"length in characters: {words}"))
    shares = pd.concat([text.word_shares(s.values, s.weights) for s in (a, b)], axis=1).fillna(0)
    if shares.empty:
        return candidates
    before, after = shares.to_numpy().T
    sizes = _cohens_h(before, after) * np.where(shares.index == "0", 0.9, 1)
    best = np.argmax(sizes * np.where(after > before, 1.25, 1))  # a new word says more
    subject = "a number" if shares.index[best] == "0" else f"the word {shares.index[best]!r}"
    return [*candidates, (sizes[best], f"{subject}: {_shares(before[best], after[best])}")]


def _cohens_h(before: float | np.ndarray, after: float | np.ndarray) -> np.ndarray:
    angles = 2 * np.arcsin(np.sqrt(np.clip([before, after], 0, 1)))
    return np.abs(angles[1] - angles[0])


def _pooled_bins(sides: list[Observed]) -> list[np.ndarray]:
    values = pd.concat([side.values for side in sides])
    if is_numeric_dtype(values):
        codes = bins(values.to_numpy(), 6)
    else:
        codes = values.value_counts().index[:15].get_indexer(values) + 1
    return np.split(codes, [len(sides[0].values)])


def _cramers_v(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    table = np.zeros((x.max() + 1, y.max() + 1))
    np.add.at(table, (x, y), np.maximum(weights, 0))
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 0.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0))
    return float(np.sqrt(max(np.sum(table**2 / expected) - 1, 0) / (min(table.shape) - 1)))


def _rank_correlation(x: Observed, y: Observed) -> float:
    both = (x.values.notna() & y.values.notna()).to_numpy() & (x.weights > 0)
    if both.sum() < 3:
        return 0.0
    covariance = np.cov(x.values[both].rank(), y.values[both].rank(), aweights=x.weights[both])
    return float(covariance[0, 1] / (np.sqrt(covariance[0, 0] * covariance[1, 1]) or 1))


def _shown(column: Column, value: float | str) -> str:
    if isinstance(value, str):
        return repr(shortened(value))
    if column.spec.kind not in ("date", "time") or not np.isfinite(value):
        return f"{value:.7g}"
    moment = str(np.datetime64(round(value), "s")).replace("T", " ")
    return moment.removesuffix(" 00:00:00") if column.spec.kind == "date" else moment[-8:]


def _shares(before: float, after: float) -> str:
    digits = 1 if abs(after - before) >= 0.002 else 3
    return f"{before:.{digits}%} → {after:.{digits}%} of rows"


def from_to(before: float, after: float) -> str:
    """Two numbers, with one more digit than it takes to tell them apart."""
    digits = next((n + 1 for n in range(2, 16) if f"{before:.{n}g}" != f"{after:.{n}g}"), 3)
    return " → ".join(f"{float(f'{value:.{digits}g}'):,.15g}" for value in (before, after))
