"""Rules kept by construction: a total is computed from its parts, and an end from its start.

The networks learn a derived column's residual in its place: a gap, a rounding error, or nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

import numpy as np

from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.records import record
from fourierswarm.rules.expressions import Expression, RuleTable, column, evaluate, places_in
from fourierswarm.rules.formulas import ancestors
from fourierswarm.rules.types import CalendarRule, Condition, Formula, Lookup, Rule


@record("derivation")
@dataclass(frozen=True)
class Derivation:
    """The `target` is an `expression` plus a residual, counted in steps of its `quantiser`.

    Attributes
    ----------
    low, high : float
        The target's range. A row whose target falls outside is not kept.
    default : float
        It stands for the expression where one of its columns has a gap.
    tolerance : float or None
        A formula's. With `binding`, a larger residual is an error of entry, and is learned as 0.
    sentinel : float or None
        A common value of the target. An infinite residual stands for it.
    """

    target: int
    expression: Expression
    quantiser: Quantiser
    low: float
    high: float
    default: float
    tolerance: float | None = None
    binding: bool = False
    sentinel: float | None = None

    def residuals(self, values: Sequence[np.ndarray]) -> np.ndarray:
        own, computed = values[self.target], evaluate(self.expression, values)
        residuals = self.quantiser.to_positions(own) - self._base(computed)
        if self.tolerance and self.quantiser.step is None:
            residuals = np.rint(residuals / (2 * self.tolerance)) * 2 * self.tolerance
        if self.tolerance and self.binding:
            residuals[np.isfinite(computed) & (np.abs(own - computed) > self.tolerance)] = 0
        return np.where(own == self.sentinel, np.inf, residuals)

    def positions(self, values: Sequence[np.ndarray], residuals: np.ndarray) -> np.ndarray:
        """The target's positions on its grid, given the other columns' `values`."""
        positions = self._base(evaluate(self.expression, values)) + residuals
        if self.sentinel is not None:
            positions[residuals == np.inf] = self.quantiser.to_positions(np.array(self.sentinel))
        return positions

    def _base(self, computed: np.ndarray) -> np.ndarray:
        return self.quantiser.to_positions(np.where(np.isfinite(computed), computed, self.default))


def derivations_for(
    rules: Sequence[Rule], table: RuleTable, kept: Mapping[int, np.ndarray]
) -> list[Derivation]:
    """What to derive, each after its inputs. `kept` has each column's values that may be saved."""

    def derivation(target: int, expression: Expression) -> Derivation:
        own = kept[target][np.isfinite(kept[target])]
        grid = Quantiser.fit(own)
        return Derivation(target, expression, grid, own.min(), own.max(), float(np.median(own)))

    def can_derive(target: int, expression: Expression) -> bool:
        inputs = {place: places_in(each.expression) for place, each in chosen.items()}
        taken = inputs.keys() | ancestors(places_in(expression), inputs) | decided
        return target not in taken and np.isfinite(kept[target]).any()

    chosen: dict[int, Derivation] = {}
    decided = {rule.target for rule in rules if isinstance(rule, CalendarRule | Lookup)}
    for rule in rules:
        if isinstance(rule, Formula) and can_derive(rule.target, rule.expression):
            base = derivation(rule.target, rule.expression)
            chosen[rule.target] = replace(base, tolerance=rule.tolerance, binding=rule.binding)
    gaps = [
        _with_saving(derivation(*pair), table, kept[pair[0]])
        for pair in _gap_candidates(rules, table)
        if can_derive(*pair) and not np.isinf(table.values[pair[0]]).any()
    ]
    for saving, gap in sorted(gaps, key=lambda pair: -round(pair[0], 1)):
        if saving > 0 and can_derive(gap.target, gap.expression):
            chosen[gap.target] = gap
    order = TopologicalSorter({place: places_in(each.expression) for place, each in chosen.items()})
    return [chosen[place] for place in order.static_order() if place in chosen]


def _gap_candidates(rules: Sequence[Rule], table: RuleTable) -> Iterator[tuple[int, Expression]]:
    """Either side of an order, and either of two dates whose difference is in a formula."""
    for rule in rules:
        pairs = []
        if isinstance(rule, Condition):
            parts = rule.expression[1:] if rule.expression[0] == "and" else [rule.expression]
            pairs = [part[1:] for part in parts if part[0] in ("<", "<=")]
        elif isinstance(rule, Formula):
            dates = [at for at in rule.places[1:] if table.kinds[at] in ("date", "time")]
            pairs = [list(map(column, dates[::-1]))] if len(dates) == 2 else []
        for low, high in pairs:
            for own, other in ((high, low), (low, high)):
                if own[0] == "column" and places_in(other):
                    yield own[1], other


def _with_saving(gap: Derivation, table: RuleTable, kept: np.ndarray) -> tuple[float, Derivation]:
    """The entropy that the gap saves, beyond what is asked; and the gap, with any sentinel."""
    own = table.values[gap.target]
    values, counts = np.unique(kept[~np.isnan(kept)], return_counts=True)
    # One value this common, such as an open end, is not reached through a gap.
    sentinel_share = 0.05
    if counts.max() > max(sentinel_share * counts.sum(), 10 * np.median(counts)):
        gap = replace(gap, sentinel=float(values[counts.argmax()]))
    residuals = gap.residuals(table.values)
    known = np.isfinite(residuals)
    if known.sum() < 2:
        return 0.0, gap
    positions = gap.quantiser.to_positions(own[known])
    step = 1.0 if gap.quantiser.step else 1e-9 * (np.ptp(positions) or 1)
    decile, median = np.quantile(np.abs(residuals[known]), [0.1, 0.5])
    # A gap is learned if it has this much less entropy than its column, in nats: more is asked of
    # one that keeps clear of zero, since the networks then seldom break the order anyway.
    saving_near_zero = 0.25
    saving = 1.0
    near_zero = 0.3  # a gap is near zero if its first decile is under this share of its median
    asked = saving_near_zero if decile <= near_zero * median else saving
    return _entropy(positions / step) - _entropy(residuals[known] / step) - asked, gap


def _entropy(positions: np.ndarray) -> float:
    """A leave-one-out estimate on a unit grid: half from ties, and half from spacings."""
    ordered, n = np.sort(positions), len(positions)
    ties = ordered.searchsorted(ordered, "right") - ordered.searchsorted(ordered) - 1
    below, above = (np.clip(np.arange(n) + side * round(n**0.5), 0, n - 1) for side in (-1, 1))
    density = (above - below) / (ordered[above] - ordered[below] + 1)
    return float(-np.log((ties + density) / (2 * n)).mean())
