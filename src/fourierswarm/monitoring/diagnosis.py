"""From the evidence behind an alarm to its culprits, their changes in words, and their impact."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fourierswarm.data.encoder import Encoded
from fourierswarm.explain.changes import describe
from fourierswarm.explain.culprits import NO_PARTNER
from fourierswarm.explain.needed import needed_columns
from fourierswarm.explain.repairs import Fault
from fourierswarm.monitoring.check import Check, Finding
from fourierswarm.monitoring.evidence.particles import N_WITNESSES
from fourierswarm.monitoring.evidence.pool import NO_COLUMN, Pool
from fourierswarm.monitoring.evidence.stream import Stream, WindowEvidence, in_full, score
from fourierswarm.monitoring.impact import impact
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.rows import HeldRows


class Diagnosis(NamedTuple):
    """The culprits, worst first; the check at which the change began; and its whole impact."""

    findings: tuple[Finding, ...] = ()
    since: int | None = None
    impact: float | None = None


@dataclass(frozen=True)
class Suspect:
    """A culprit, and the window that shows it best. `is_changed`: its own distribution did."""

    place: int
    evidence: WindowEvidence
    window: int
    is_changed: bool
    partner: int | None = None

    def rows(self, stream: Stream) -> HeldRows:
        """Those of its window that are still at hand."""
        return _window_rows(stream, self.evidence, self.window)


def column_scores(reference: Reference, evidence: WindowEvidence) -> np.ndarray:
    """The part of the score that is due to each column on its own."""
    owners = reference.pool.owners
    (own,) = np.nonzero(owners != NO_COLUMN)
    scores = np.full(len(reference.pool.encoder.columns), -np.inf)
    np.logaddexp.at(scores, owners[own], evidence.logs[:, own].max(axis=0))
    return score(scores[None] - math.log(len(evidence.logs))).astype(np.float32)


def diagnose(
    reference: Reference,
    stream: Stream,
    evidence: list[WindowEvidence],
    broken: dict[Hashable, str],
    drift: np.ndarray,
    previous: Check | None,
    rng: np.random.Generator,
) -> Diagnosis:
    """`evidence` is that of the segments at fault, worst first, and then that of all the rows.

    `previous` is the last check, unless the monitor has been reset since.
    """
    columns, whole = reference.pool.encoder.columns, evidence[-1]
    latest = len(whole.z) - 1
    suspects = {
        k: Suspect(k, whole, latest, True) for k, c in enumerate(columns) if c.name in broken
    }
    described_segments = 3
    scopes = [in_full(each, reference) for each in evidence[:-1][:described_segments]]
    for scope in [*scopes, *([whole] if score(whole.by_window()) else [])]:
        is_explained = bool(broken) or (scope is whole and bool(suspects))
        for suspect in find_suspects(reference, stream, scope, rng):
            if suspect.is_changed or not is_explained:
                suspects.setdefault(suspect.place, suspect)
    scores = np.max([column_scores(reference, scope) for scope in [*scopes, whole]], axis=0)
    earlier = {finding.place: finding for finding in previous._findings} if previous else {}

    findings: list[Finding] = []
    described = 20  # culprits
    plotted = 4  # culprits
    for k in sorted(suspects, key=lambda k: -scores[k]):
        rows, before = suspects[k].rows(stream), earlier.get(k)
        if columns[k].name in broken:
            impact = _impact(reference, rows, [suspects[k]], rng)
            findings.append(Finding(k, broken[columns[k].name], impact, is_fault=True))
        elif before and previous and _still_holds(before, rows, drift[k], scores[k], previous):
            findings.append(replace(before, plotted=()))
        elif len(findings) < described:
            finding = _finding(reference, rows, suspects[k], len(findings) < plotted, rng)
            findings.append(replace(finding, n_rows=len(rows), drift=float(drift[k])))
        else:
            findings.append(Finding(k, "changed"))
    findings.sort(key=lambda finding: -(finding.impact or 0.0))

    first = evidence[0]
    worst = Suspect(0, first, int(first.by_window().argmax()), False)
    worst = suspects[findings[0].place] if findings else worst
    since = int(worst.evidence.windows.starts[worst.window])
    if previous and previous.since and (not findings or findings[0].place in earlier):
        since = previous.since
    if len(findings) == 1:
        return Diagnosis(tuple(findings), since, findings[0].impact)
    total = _impact(reference, worst.rows(stream), list(suspects.values()), rng)
    if total is not None and findings:
        total = max(total, findings[0].impact or 0.0)
    return Diagnosis(tuple(findings), since, total)


def find_suspects(
    reference: Reference, stream: Stream, evidence: WindowEvidence, rng: np.random.Generator
) -> list[Suspect]:
    """By `compare`'s greedy cover; failing that, the columns that the best feature reads."""
    pool, (n_windows, n_features) = reference.pool, evidence.z.shape
    best = evidence.z[np.abs(evidence.z).argmax(axis=0), np.arange(n_features)]
    z = np.sqrt(np.maximum(best**2 - 2 * math.log(n_windows), 0))  # pays for the choice of window
    found = pool.attribute(z, rng)
    window, feature = map(int, np.unravel_index(evidence.logs.argmax(), evidence.logs.shape))

    def suspect(place: int, is_changed: bool, partner: int) -> Suspect:
        own = evidence.by_window(np.flatnonzero(pool.owners == place)).argmax()
        other = None if partner == NO_PARTNER else partner
        return Suspect(place, evidence, int(own) if is_changed else window, is_changed, other)

    if found.culprits:
        return [suspect(k, bool(found.changed[k]), int(found.partners[k])) for k in found.culprits]
    if feature < len(pool) and pool.owners[feature] != NO_COLUMN:
        return [suspect(int(pool.owners[feature]), True, NO_PARTNER)]
    if len(pool.encoder.columns) == 1:
        return [Suspect(0, evidence, window, True)]
    usual = (
        reference.held
        if evidence.segment is None
        else reference.shown.within(evidence.segment).cells
    )
    sides = [usual[::-1], _window_rows(stream, evidence, window).cells[::-1]]
    needed = needed_columns(_feature(reference, stream, feature), sides, pool.encoder.owners, rng)
    level = 0.01 / max(len(needed), 1)  # among the few columns that a feature needs
    if changed := [k for k in needed if _own_pvalue(pool, evidence.logs[window], k) < level]:
        return [
            Suspect(k, evidence, window, True) for k in changed
        ]  # the others merely go with these
    is_vector = np.bincount(pool.encoder.owners) > 1
    return [Suspect(k, evidence, window, bool(is_vector[k])) for k in needed]


def _own_pvalue(pool: Pool, logs: np.ndarray, place: int) -> float:
    """For a change in one column's own distribution, given a window's `WindowEvidence.logs`."""
    (own,) = np.nonzero(pool.owners == place)
    return pool.weights[own].sum() * math.exp(-np.logaddexp.reduce(logs[own]))


def _window_rows(stream: Stream, evidence: WindowEvidence, window: int) -> HeldRows:
    return stream.latest.within(evidence.segment)[-math.ceil(evidence.windows.rows[window]) :]


def _still_holds(
    finding: Finding, rows: HeldRows, drift: float, score: float, previous: Check
) -> bool:
    """Whether a culprit needs no new words: its evidence is fading, or it looks as it did."""
    is_fading = score < previous._scores[finding.place]
    return is_fading or (len(rows) < 2 * finding.n_rows and abs(drift - finding.drift) < 0.1)


def _feature(reference: Reference, stream: Stream, number: int) -> Callable[[np.ndarray], float]:
    """From cells to the mean of one feature of the pool or of a witness, or to the mean's shift."""
    pool = reference.pool

    def mean(cells: np.ndarray) -> float:
        for family, span in pool.spans:
            if number < span.stop:
                return family.features(Encoded(pool.encoder, cells))[:, number - span.start].mean()
        x = reference.whiten(cells)
        if number < len(pool) + N_WITNESSES:
            return stream.swarm.witnesses(x)[:, number - len(pool)].mean()
        return np.sum((x.mean(axis=0) - reference.mean_shift.centre) ** 2)

    return mean


def _finding(
    reference: Reference,
    rows: HeldRows,
    suspect: Suspect,
    is_plotted: bool,
    rng: np.random.Generator,
) -> Finding:
    columns = reference.pool.encoder.columns

    def sides(place: int) -> list:
        usual = reference.shown.within(suspect.evidence.segment)
        return [side.observed(place, columns[place]) for side in (usual, rows)]

    place, partner = suspect.place, None if suspect.is_changed else suspect.partner
    related = None if partner is None else sides(partner)
    words = describe(columns[place], sides(place), suspect.is_changed, related)
    plotted_rows = 400
    shown = rows[rng.permutation(len(rows))[:plotted_rows]]
    plotted = [shown.values[k] for k in (place, partner) if k is not None and is_plotted]
    before, after = (side.values.nunique() for side in sides(place))
    is_stuck = after == 1 and before > 10 and len(rows) >= 20
    return Finding(
        place=place,
        change=str(words),
        impact=_impact(reference, rows, [suspect], rng),
        partner=partner,
        plotted=tuple(plotted),
        segment=suspect.evidence.segment,
        is_fault=isinstance(words, Fault) or is_stuck,
    )


def _impact(
    reference: Reference, rows: HeldRows, suspects: list[Suspect], rng: np.random.Generator
) -> float | None:
    """With no suspects, every column is made like that of the `rows`."""
    if reference.model is None:
        return None
    encoder = reference.pool.encoder
    columns = {suspect.place: not suspect.is_changed for suspect in suspects}
    columns = columns or dict.fromkeys(range(len(encoder.columns)), False)
    usual = reference.shown.within(suspects[0].evidence.segment if suspects else None)
    found = impact(reference.model, Encoded(encoder, usual.cells), rows.cells, columns, rng)
    prediction = reference.scored.task.prediction if reference.scored else None
    is_prediction = [encoder.columns[k].name == prediction for k in columns if suspects]
    return max(found, 1.0) if any(is_prediction) and len(columns) == 1 else found
