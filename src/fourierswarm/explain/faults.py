"""Common faults of a data pipeline, recognised by name. Each function gives words, or None."""

import math

import numpy as np

from fourierswarm._notes import listed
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
_MIN_FACTOR = 1.4  # a smaller one is more often growth than a unit
_NEAR = 0.3  # in the logarithm: a factor further from the estimated one is not tried
_CLOSE = 0.04  # one that is this near may be guessed
_MAX_UNCONVERTED = 0.05  # if more rows keep values of the old grid, the quantity merely grew
_CRITICAL_KS = 1.63  # over √n: two samples of one distribution are closer 99 times in 100
_ON_GRID = 0.98  # of a rounded column's values; a few may have escaped the rounding
_MIN_SHARE = 0.01  # of the rows, for a value that comes or goes
_MAX_LOG = 690.0  # of a factor that a float can hold
MIN_VALUES = 4  # fewer distinct numbers are codes


def filled_gaps(a: Observed, b: Observed, show: str) -> str | None:
    """Missing cells that became one value. `show` is that value, the one whose share rose most."""
    before, after = (side.share(side.values.isna()) for side in (a, b))
    rise = b.shares.sub(a.shares, fill_value=0).max()
    if before >= _MIN_SHARE and after < before / 4 and 0.6 < rise / (before - after) < 1.6:
        return f"gaps filled in with {show} (missing: {before:.1%} → {after:.1%} of rows)"
    return None


def renamed_labels(a: Observed, b: Observed) -> str | None:
    """Labels that vanish while new ones of about their shares appear."""
    labels = a.shares.index.append(b.shares.index.difference(a.shares.index, sort=False))
    shares = np.c_[a.shares.reindex(labels).fillna(0), b.shares.reindex(labels).fillna(0)]
    gone, new = (
        [k for k in np.argsort(-own) if own[k] >= _MIN_SHARE and other[k] < own[k] / 50]
        for own, other in (shares.T, shares.T[::-1])
    )
    noise = 4 * math.sqrt(1 / a.size + 1 / b.size)
    pairs = list(zip(gone, new, strict=False))
    is_alike = [abs(shares[j, 0] - shares[k, 1]) < noise * shares[j, 0] ** 0.5 for j, k in pairs]
    if not pairs or not all(is_alike):
        return None
    if len(pairs) == 1:
        old, now = pairs[0]
        return f"label renamed: {labels[old]!r} → {labels[now]!r} ({shares[now, 1]:.1%} of rows)"
    old, now = (listed([repr(labels[k]) for k in own], 3) for own in (gone, new))
    return f"labels renamed: {old} gave way to {now}"


def changed_unit(a: Observed, b: Observed) -> str | None:
    """Finite numbers that one factor, or the step from Celsius to Fahrenheit, makes alike again."""
    for before, after, words in ((a, b, "°C to °F"), (b, a, "°F to °C")):
        is_offset = not any(
            are_alike(_scaled(before, f), after) for f in (1, _ratio(before, after))
        )
        if is_offset and are_alike(Observed(before.values * 1.8 + 32, before.weights), after):
            return f"unit changed: × 1.8 + 32 between them, as from {words}"
    a, b = a[a.values != 0], b[b.values != 0]  # zero is zero in any unit
    if min(a.size, b.size) < 2 or min(len(a.shares), len(b.shares)) < MIN_VALUES:
        return None
    if are_alike(a, b):
        return None
    if are_alike(_scaled(a, -1), b):
        return "sign flipped: × −1"
    ratio = _ratio(a, b)
    size, sign, power = max(ratio, 1 / ratio), "×" if ratio > 1 else "÷", 1 if ratio > 1 else -1
    if size < _MIN_FACTOR:
        return None
    for factor in (10.0 ** max(round(math.log10(size)), 1), *_UNITS):
        error, converted = abs(math.log(factor / size)), _scaled(a, factor**power)
        if error > _NEAR or not are_alike(converted, b):
            continue
        if factor not in _UNITS:
            return f"unit changed: {sign} {factor:,.15g}"
        # Growth is often near one of these factors, so they need more evidence.
        unconverted = _share_among(b, a)
        if _share_among(b, converted) > max(0.5, 2 * unconverted):
            return f"unit changed: {sign} {factor:,.4g}, as between {_UNITS[factor]}"
        are_counts = min(_share_on(a, 1), _share_on(b, 1)) >= _ON_GRID
        if error < _CLOSE and unconverted < _MAX_UNCONVERTED and not are_counts:
            return f"scaled: about {sign} {factor:,.4g}, perhaps between {_UNITS[factor]}"
    return f"scaled: about {sign} {size:,.3g}" if are_alike(_scaled(a, ratio), b) else None


def out_of_scale(a: Observed, b: Observed) -> str | None:
    """Finite numbers that left their range, and that a power of ten would bring back into it.

    This needs no likeness of the two distributions, which one week and a whole year lack.
    """
    a, b = a[a.values != 0], b[b.values != 0]
    if min(len(a.shares), len(b.shares)) < MIN_VALUES:
        return None
    power = round(math.log10(_ratio(a, b)))
    low, high = a.values.min(), a.values.max()
    inside, converted = (b.share(b.values.between(low * f, high * f)) for f in (1, 10.0**power))
    if inside > _MAX_UNCONVERTED or converted < 1 - _MAX_UNCONVERTED:
        return None
    return f"perhaps a change of unit: {'×' if power > 0 else '÷'} {10.0 ** abs(power):,.15g}"


def rounding(a: Observed, b: Observed) -> str | None:
    """Finite numbers that lie on a grid on one side, and would match if the other were rounded."""
    for coarse, fine, words in ((b, a, "rounded to"), (a, b, "no longer rounded to")):
        coarse_values = coarse[coarse.values != 0]
        if len(coarse.shares) < 2 or coarse_values.size < 1:
            continue
        top = math.ceil(math.log10(coarse.values.abs().max()))
        steps = [base * 10.0**power for power in range(top, top - 6, -1) for base in (1, 0.5)]
        step = next((each for each in steps if _share_on(coarse_values, each) >= _ON_GRID), None)
        if step is None or _share_on(fine[fine.values != 0], step) > 0.75:
            continue
        for snap in (np.round, np.floor, np.trunc, np.ceil):
            if are_alike(Observed(snap(fine.values / step) * step, fine.weights), coarse):
                return f"{words} {'whole numbers' if step == 1 else f'multiples of {step:,.15g}'}"
    return None


def _share_on(side: Observed, step: float) -> float:
    multiples = side.values / step
    return side.share(np.isclose(multiples, multiples.round(), 3e-7, 0)) if side.size else 1.0


def _share_among(side: Observed, other: Observed) -> float:
    """The share of the rows whose value the other side has too, to five digits."""
    own, others = (np.round(np.log(each.values.abs()), 5) for each in (side, other))
    return side.share(own.isin(others))


def _ratio(a: Observed, b: Observed) -> float:
    """The factor between two sides' magnitudes, as the median over their deciles."""
    levels = list(np.arange(1, 10) / 10)
    low, high = (Observed(side.values.abs(), side.weights).quantiles(levels) for side in (a, b))
    both = (low > 0) & (high > 0)
    logs = np.log(high[both]) - np.log(low[both])
    return math.exp(np.median(logs).clip(-_MAX_LOG, _MAX_LOG)) if both.any() else 1.0


def _scaled(side: Observed, factor: float) -> Observed:
    return Observed(side.values * factor, side.weights)


def are_alike(a: Observed, b: Observed) -> bool:
    """By the Kolmogorov–Smirnov distance, with some slack for rounding errors and slight drift."""
    values = np.append(a.values, b.values)
    order = np.argsort(values)
    signed = np.append(a.weights / a.weights.sum(), -b.weights / b.weights.sum())[order]
    is_last = ~np.isclose(values[order][:-1], values[order][1:], 1e-6, 0)
    distance = np.abs(signed.cumsum()[:-1][is_last]).max(initial=0)
    return bool(distance <= 0.02 + _CRITICAL_KS * math.sqrt(1 / a.size + 1 / b.size))
