"""What a monitor says of one batch."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.render.text import for_console, printable

_LISTED_COLUMNS = 8


@dataclass(frozen=True)
class Finding:
    """One culprit: its place among the columns, its change in words, and that change's impact.

    Where it is new, `plotted` has some of its values, and then those of its `partner`, if any.
    """

    place: int
    change: str
    impact: float | None = None
    partner: int | None = None
    plotted: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """The result of `Monitor.update`. Printed, it gives the verdict.

    Attributes
    ----------
    alarm : bool
        Whether `score` has reached `threshold` and the change is not `muted`, or a watched column
        is missing or retyped.
    score, threshold : float
        The evidence in the batches so far. If nothing has changed, a score of s comes about once
        in ``10 ** s`` checks, so the threshold is ``log10(run_length)``.
    batch_score : float
        The score of this batch alone.
    culprits : list
        The columns that account for the change, worst first: by impact, if there is a target.
    columns : DataFrame
        Indexed by column name, most suspect first: the part of the ``score`` that is due to it,
        and for a culprit the ``change`` in words and its ``impact``.
    since : int or None
        The `number` of the check at which the change most likely began.
    impact : float or None
        With a target: how far the change moves a model's prediction for a row, on average, as a
        share of the predictions' mean absolute deviation. It is 0 if no change is found.
    muted : bool
        Whether a change was found, but its `impact` is under the monitor's `min_impact`.
    schema : dict
        The columns that are missing, retyped, new or renamed, with what happened to each.
    number : int
        Counts the monitor's checks from 1.
    batch_id, name : str or None
        As given to `Monitor.update`.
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
    _names: Sequence[Hashable] = field(default=(), metadata={"saved": False})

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
        }
        names = [self._names[k] for k in order]
        return pd.DataFrame(table, pd.Index(names, object, name="column", tupleize_cols=False))

    def __repr__(self) -> str:
        return for_console(describe(self))


def attributes(check: Check) -> dict[str, object]:
    """The public attributes, by name."""
    names = [each.name for each in fields(check) if not each.name.startswith("_")]
    return {name: getattr(check, name) for name in [*names, "columns"]}


def title(check: Check) -> str:
    """The check's number, and its batch's name or id."""
    name = check.name or check.batch_id
    return f"Check {check.number}" + (f" ({name})" if name else "")


def verdict(check: Check) -> str:
    """One sentence."""
    score = f"score {check.score:.1f}, threshold {check.threshold:.1f}"
    if check.since is None:
        return f"no alarm ({score})."
    where = listed(check.culprits, 3) if check.culprits else "many columns, each slightly"
    change = f"a change in {where} since check {check.since}"
    impact = "" if check.impact is None else f", impact {check.impact:.2f}"
    if check.muted:
        return f"no alarm: {change} is muted ({score}{impact})."
    return f"ALARM: {change} ({score}{impact})."


def describe(check: Check) -> str:
    """The verdict, then a line for each culprit and for each other change of schema."""
    lines = [f"{title(check)}: {verdict(check)}"]
    for name, finding in zip(check.culprits[:_LISTED_COLUMNS], check._findings, strict=False):
        impact = "" if finding.impact is None else f" (impact {finding.impact:.2f})"
        lines.append(f"  {name}: {finding.change}{impact}")
    if len(check.culprits) > _LISTED_COLUMNS:
        lines.append(f"  and {len(check.culprits) - _LISTED_COLUMNS:,} more")
    others = [f"{name!r} {how}" for name, how in check.schema.items() if name not in check.culprits]
    if others:
        lines.append(f"  In the schema, {listed(others)}.")
    if check.alarm and check.batch_score < check.threshold <= check.score:
        lines.append("  This batch alone would raise no alarm: the evidence has built up.")
    return "\n".join(map(printable, lines))
