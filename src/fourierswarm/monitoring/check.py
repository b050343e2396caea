"""What a monitor says of one batch."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.monitoring.performance.result import Performance, as_frame
from fourierswarm.records import record
from fourierswarm.render.json import plain
from fourierswarm.render.text import for_console, printable


@record("finding")
@dataclass(frozen=True)
class Finding:
    """One culprit: its place among the columns, its change in words, and that change's impact.

    Attributes
    ----------
    plotted : tuple
        Where the words are new, some of its values, and then those of its `partner`, if any.
    is_fault : bool
        Whether the column is broken, and the rows are not merely of another mix.
    n_rows, drift
        The rows that the words rest on, and the column's drift at that check.
    """

    place: int
    change: str
    impact: float | None = None
    partner: int | None = None
    plotted: tuple[np.ndarray, ...] = ()
    segment: int | None = None
    is_fault: bool = False
    n_rows: int = 0
    drift: float = 0.0


@record("check")
@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """The result of `Monitor.update`. Printed, it gives the verdict.

    Attributes
    ----------
    alarm : bool
        Whether `score` has reached `threshold` and the change is not `muted`; or a watched column
        is broken; or there is something in `volume` or `fallen`.
    score, threshold : float
        The evidence in the batches so far. If nothing has changed, a score of s comes about once
        in ``10 ** s`` checks, so the threshold is ``log10(run_length)``.
    batch_score : float
        The score of this batch alone.
    culprits : list
        The columns that account for the change, worst first: by impact, if there is a target.
    columns : DataFrame
        Indexed by column name, most suspect first: the part of the ``score`` that is due to it; for
        a culprit, the ``change`` in words and its ``impact``; and its ``drift`` in this batch:
        the total variation distance from the reference.
    segments : list
        With `by`, the segments at fault, worst first. It is empty if most of them are.
    performance : DataFrame
        With a prediction, indexed by metric: the ``reference``'s; the ``estimate`` without labels,
        with its 90% interval from ``low`` to ``high``; and what labels have ``observed``.
    fallen : list of str
        The metrics that labels show to be worse than the estimate allows.
    volume : str or None
        What is wrong with the number of rows.
    accepted : list
        The columns that were given a new normal after this check.
    since : int or None
        The `number` of the check at which the change most likely began.
    impact : float or None
        With a target: how far the change moves a model's prediction for a row, on average, as a
        share of the predictions' mean absolute deviation. It is 0 if no change is found.
    muted : bool
        Whether a change was found, but its `impact` is under the monitor's `min_impact`.
    schema : dict
        The columns that are broken, new or renamed, with what happened to each.
    number : int
        Counts the monitor's checks from 1.
    batch_id, name, time : str or None
        As given to `Monitor.update`. The time is otherwise the batch's period, if it has one.
    n_rows : int

    Examples
    --------
    >>> import fourierswarm as fs
    >>> monitor = fs.Monitor(random_state=0).fit({"town": ["Oslo", "Lima"] * 500})
    >>> check = monitor.update({"town": ["Oslo", "Pune"] * 50})
    >>> check.alarm, check.culprits, check.since
    (True, ['town'], 1)
    >>> check.columns.loc["town", "change"]
    "label renamed: 'Lima' → 'Pune' (50.0% of rows)"
    """

    number: int
    batch_id: str | None
    name: str | None
    n_rows: int
    alarm: bool
    score: float
    threshold: float
    batch_score: float
    culprits: list[Hashable]
    since: int | None
    impact: float | None
    muted: bool
    schema: dict[Hashable, str]
    _scores: np.ndarray  # by column
    _findings: tuple[Finding, ...]  # by culprit
    _drift: np.ndarray  # by column
    time: str | None = None
    segments: list[str] = field(default_factory=list)
    volume: str | None = None
    accepted: list[Hashable] = field(default_factory=list)
    _performance: Performance | None = None
    _period: str | None = None
    _digest: int | None = None  # of the batch's rows
    _names: Sequence[Hashable] = ()  # of the columns; a file has them once, in the reference

    @property
    def performance(self) -> pd.DataFrame:
        return as_frame(self._performance)

    @property
    def fallen(self) -> list[str]:
        return list(self._performance.fallen) if self._performance else []

    @property
    def columns(self) -> pd.DataFrame:
        found = {finding.place: finding for finding in self._findings}
        others = [k for k in np.argsort(-self._scores, kind="stable") if k not in found]
        order = [*found, *others]
        impacts = [found[k].impact if k in found else None for k in order]
        table = {
            "score": self._scores[order].astype(float),
            "change": [found[k].change if k in found else "" for k in order],
            "impact": np.array(impacts, float),
            "drift": self._drift[order].astype(float),
        }
        names = [self._names[k] for k in order]
        return pd.DataFrame(table, pd.Index(names, object, name="column", tupleize_cols=False))

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, as ``--json`` prints them."""
        derived = {name: getattr(self, name) for name in ("columns", "performance", "fallen")}
        return plain(self) | plain(derived)

    def __repr__(self) -> str:
        return for_console(describe(self))


def with_performance(check: Check, performance: Performance | None) -> Check:
    """The check, and its alarm, given what is now known of the model's performance."""
    has_changed = (check.since is not None and not check.muted) or check.volume is not None
    has_fallen = performance is not None and bool(performance.fallen)
    return replace(check, _performance=performance, alarm=has_changed or has_fallen)


def title(check: Check) -> str:
    """The check's number, and its batch's name or id."""
    name = check.name or check.batch_id or check.time
    return f"Check {check.number}" + (f" ({name})" if name else "")


def verdict(check: Check) -> str:
    """One sentence."""
    score = f"score {check.score:.1f}, threshold {check.threshold:.1f}"
    score += "" if check.impact is None or check.since is None else f", impact {check.impact:.2f}"
    reasons = [check.volume] if check.volume else []
    reasons += [f"labels show a worse {' and '.join(check.fallen)}"] if check.fallen else []
    if check.since is not None:
        columns = listed(check.culprits, 3) if check.culprits else "many columns, each slightly"
        where = f" in the segment {listed(list(map(repr, check.segments)), 3)}" * bool(
            check.segments
        )
        change = f"a change in {columns}{where} since check {check.since}"
        reasons.insert(0, f"{change} is muted" if check.muted else change)
    opening = "ALARM" if check.alarm else "no alarm"
    return f"{opening}: {'; '.join(reasons)} ({score})." if reasons else f"{opening} ({score})."


def describe(check: Check) -> str:
    """The verdict, then a line for each culprit and for each other change of schema."""
    lines = [f"{title(check)}: {verdict(check)}"]
    listed_columns = 8
    for finding in check._findings[:listed_columns]:
        name = check._names[finding.place]
        impact = "" if finding.impact is None else f" (impact {finding.impact:.2f})"
        lines.append(f"  {name}: {finding.change}{impact}")
    if len(check.culprits) > listed_columns:
        lines.append(f"  and {len(check.culprits) - listed_columns:,} more")
    described = [check._names[finding.place] for finding in check._findings]
    others = [f"{name!r} {how}" for name, how in check.schema.items() if name not in described]
    if others:
        lines.append(f"  In the schema, {listed(others)}.")
    if check.alarm and check.batch_score < check.threshold <= check.score:
        lines.append("  This batch alone would raise no alarm: the evidence has built up.")
    lines += [f"  {name}: {_figures(row)}" for name, row in check.performance.iterrows()]
    return "\n".join(map(printable, lines))


def _figures(row: pd.Series) -> str:
    estimate = f"estimated {row.estimate:.3g} ({row.low:.3g} to {row.high:.3g})"
    estimate = "no estimate for rows like these" if np.isnan(row.estimate) else estimate
    observed = "" if np.isnan(row.observed) else f"observed {row.observed:.3g}, "
    return f"{observed}{estimate}, reference {row.reference:.3g}"
