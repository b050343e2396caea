"""Faults of a data pipeline, named by the repair that undoes them.

Each repair is applied in turn, the simplest first, and the first one after which the two sides are
alike names the fault. A plain shift is a rival: where it fits too, the world may simply have moved.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fourierswarm._notes import listed, shortened
from fourierswarm.explain.observed import Observed

# Factors between units, each with what it turns into what.
_UNITS = {
    60: "hours, minutes or seconds",
    3600: "hours and seconds",
    24: "days and hours",
    12: "years and months",
    1024: "kilobytes and bytes",
    2.54: "inches and centimetres",
    2.20462: "kilograms and pounds",
    1.609344: "miles and kilometres",
    3.28084: "metres and feet",
}
_ON_GRID = 0.98  # of a rounded column's values; a few may have escaped the rounding
_MIN_SHARE = 0.01  # of the rows, for a value that comes or goes
MIN_VALUES = 4  # fewer distinct numbers are codes


class Fault(str):
    """Words for a change that is made in a pipeline, and not by another mix of rows."""


class Repair(NamedTuple):
    """A fault in words, and the two sides once it is undone."""

    words: str
    a: Observed
    b: Observed


def changed_scale(a: Observed, b: Observed) -> str | None:
    """For finite numbers: a flipped sign, another unit, or another factor."""
    nonzero = a[a.values != 0], b[b.values != 0]  # zero is zero in any unit
    if min(len(side.shares) for side in nonzero) < MIN_VALUES or are_alike(*nonzero):
        return None
    (low_a, middle_a, high_a), (low_b, middle_b, high_b) = (
        side.quantiles([0.1, 0.5, 0.9]) for side in nonzero
    )
    if are_alike(_mapped(nonzero[0], offset=middle_b - middle_a), nonzero[1]):
        are_apart = high_a < low_b or high_b < low_a
        return Fault("sign flipped? × −1") if are_apart and are_alike(_mapped(a, -1), b) else None
    repairs = (*_factors(*nonzero), *_temperatures(a, b))
    return _first_to_work(repairs) or _out_of_scale(*nonzero)


def rounding(a: Observed, b: Observed) -> str | None:
    """For finite numbers: a grid that one side lies on, and the other would match if rounded."""
    return _first_to_work((*_roundings(b, a, "rounded"), *_roundings(a, b, "no longer rounded")))


def filled_gaps(a: Observed, b: Observed, show: str) -> str | None:
    """Missing cells that became one value. `show` is that value, the one whose share rose most."""
    before, after = (side.share(side.values.isna()) for side in (a, b))
    rise = b.shares.sub(a.shares, fill_value=0).max()
    if before >= _MIN_SHARE and after < before / 4 and _is_restored(before - after, rise, a, b):
        return f"gaps filled in with {show} (missing: {before:.1%} → {after:.1%} of rows)"
    return None


def renamed_labels(a: Observed, b: Observed) -> str | None:
    """Labels that vanish, and would have their old shares if the new ones took their names."""
    labels = a.shares.index.append(b.shares.index.difference(a.shares.index, sort=False))
    shares = np.c_[a.shares.reindex(labels).fillna(0), b.shares.reindex(labels).fillna(0)]
    gone, new = (
        [k for k in np.argsort(-own) if own[k] >= _MIN_SHARE and other[k] < own[k] / 50]
        for own, other in (shares.T, shares.T[::-1])
    )
    pairs = list(zip(gone, new, strict=False))
    if not pairs or not all(_is_restored(shares[j, 0], shares[k, 1], a, b) for j, k in pairs):
        return None
    if len(pairs) == 1:
        old, now = pairs[0]
        before, after = shortened(labels[old]), shortened(labels[now])
        return f"label renamed: {before!r} → {after!r} ({shares[now, 1]:.1%} of rows)"
    old, now = (listed([repr(labels[k]) for k in own], 3) for own in (gone, new))
    return f"labels renamed: {old} gave way to {now}"


def are_alike(a: Observed, b: Observed) -> bool:
    """By the Kolmogorov–Smirnov test at 1%, with some slack for rounding and slight drift."""
    values = np.append(a.values, b.values)
    order = np.argsort(values)
    signed = np.append(a.weights / a.weights.sum(), -b.weights / b.weights.sum())[order]
    is_last = ~np.isclose(values[order][:-1], values[order][1:], 1e-6, 0)
    distance = np.abs(signed.cumsum()[:-1][is_last]).max(initial=0)
    return bool(distance <= 0.02 + 1.63 * math.sqrt(1 / a.size + 1 / b.size))


def _is_restored(share: float, repaired: float, a: Observed, b: Observed) -> bool:
    """Whether a value's `repaired` share is within four standard errors of its old one."""
    return abs(share - repaired) < 4 * math.sqrt(share * (1 / a.size + 1 / b.size))


def _first_to_work(repairs: tuple[Repair, ...]) -> str | None:
    """Any other factor than a unit's can come from a new mix of rows."""
    words = next((repair.words for repair in repairs if are_alike(repair.a, repair.b)), None)
    return words if words is None or words.startswith("scaled") else Fault(words)


def _factors(a: Observed, b: Observed) -> Iterator[Repair]:
    """Minus one, the nearest power of ten, known units near the sides' ratio, then that ratio."""
    if abs(a.share(a.values > 0) - b.share(b.values > 0)) > 0.5:  # most rows have crossed zero
        yield Repair("sign flipped: × −1", _mapped(a, -1), b)
    ratio = _ratio(a, b)
    size, sign, power = max(ratio, 1 / ratio), "×" if ratio > 1 else "÷", 1 if ratio > 1 else -1
    if size < 1.4:  # so small a factor is more often growth than a unit
        return
    tens = 10.0 ** max(round(math.log10(size)), 1)
    if abs(math.log(tens / size)) < 0.3:
        yield Repair(f"unit changed: {sign} {tens:,.15g}", _mapped(a, tens**power), b)
    factor = min(_UNITS, key=lambda factor: abs(math.log(factor / size)))
    converted, unconverted = _mapped(a, factor**power), _share_among(b, a)
    # Growth is often near one of these factors, so the very values must have been converted.
    if _share_among(b, converted) > max(0.5, 2 * unconverted):
        yield Repair(
            f"unit changed: {sign} {factor:,.4g}, as between {_UNITS[factor]}", converted, b
        )
    are_counts = min(_share_on(a, 1), _share_on(b, 1)) >= _ON_GRID
    if abs(math.log(factor / size)) < 0.04 and unconverted < 0.05 and not are_counts:
        words = f"scaled: about {sign} {factor:,.4g}, perhaps between {_UNITS[factor]}"
        yield Repair(words, converted, b)
    yield Repair(f"scaled: about {sign} {size:,.3g}", _mapped(a, ratio), b)


def _temperatures(a: Observed, b: Observed) -> Iterator[Repair]:
    for before, after, words in ((a, b, "°C to °F"), (b, a, "°F to °C")):
        words = f"unit changed: × 1.8 + 32 between them, as from {words}"
        yield Repair(words, _mapped(before, 1.8, 32), after)


def _roundings(coarse: Observed, fine: Observed, words: str) -> Iterator[Repair]:
    nonzero = coarse[coarse.values != 0]
    if len(coarse.shares) < 2 or nonzero.size < 1:
        return
    top = math.ceil(math.log10(coarse.values.abs().max()))
    steps = [base * 10.0**power for power in range(top, top - 6, -1) for base in (1, 0.5)]
    step = next((each for each in steps if _share_on(nonzero, each) >= _ON_GRID), None)
    if step is None or _share_on(fine[fine.values != 0], step) > 0.75:
        return
    words += " to whole numbers" if step == 1 else f" to multiples of {step:,.15g}"
    for snap in (np.round, np.floor, np.trunc, np.ceil):
        yield Repair(words, Observed(snap(fine.values / step) * step, fine.weights), coarse)


def _out_of_scale(a: Observed, b: Observed) -> str | None:
    """Numbers that left their range, and that a power of ten would bring back into it.

    This needs no likeness of the two distributions, which one week and a whole year lack. But a
    change of unit changes the spread too.
    """
    power = round(math.log10(_ratio(a, b)))
    low, high = a.values.min(), a.values.max()
    inside, converted = (b.share(b.values.between(low * f, high * f)) for f in (1, 10.0**power))
    narrow, wide = (
        np.ptp(side.quantiles([0.1, 0.9])) for side in (a, b)[:: 1 if power > 0 else -1]
    )
    if inside > 0.05 or converted < 0.95 or wide < 1.5 * narrow:
        return None
    return f"perhaps a change of unit: {'×' if power > 0 else '÷'} {10.0 ** abs(power):,.15g}"


def _share_on(side: Observed, step: float) -> float:
    multiples = side.values / step
    return side.share(np.isclose(multiples, multiples.round(), 3e-7, 0)) if side.size else 1.0


def _share_among(side: Observed, other: Observed) -> float:
    """The share of the rows whose value the other side has too, to five digits."""
    own, others = (np.round(np.log(np.abs(each.values.to_numpy())), 5) for each in (side, other))
    return side.share(np.isin(own, others))


def _ratio(a: Observed, b: Observed) -> float:
    """The factor between two sides' magnitudes, as the median over their deciles."""
    levels = list(np.arange(1, 10) / 10)
    low, high = (Observed(side.values.abs(), side.weights).quantiles(levels) for side in (a, b))
    return math.exp(np.median(np.log(high) - np.log(low)).clip(-690, 690))  # a float's range


def _mapped(side: Observed, factor: float = 1.0, offset: float = 0.0) -> Observed:
    return Observed(side.values * factor + offset, side.weights)
