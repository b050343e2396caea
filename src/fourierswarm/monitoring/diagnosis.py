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
from fourierswarm.monitoring.check import Check, Finding
from fourierswarm.monitoring.evidence.particles import N_WITNESSES
from fourierswarm.monitoring.evidence.pool import NO_COLUMN, Pool
from fourierswarm.monitoring.evidence.stream import Evidence, Stream, score
from fourierswarm.monitoring.impact import impact
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.rows import Rows

_DESCRIBED = 20  # culprits
_PLOTTED = 4  # culprits
_PLOTTED_ROWS = 400
_OWN_CHANGE_LEVEL = 0.01  # among the few columns that a feature needs


class Diagnosis(NamedTuple):
    """The culprits, worst first; the check at which the change began; and its whole impact."""

    findings: tuple[Finding, ...] = ()
    since: int | None = None
    impact: float | None = None


@dataclass(frozen=True)
class Suspect:
    """A culprit, and the window that shows it best. `is_changed`: its own distribution did."""

    place: int
    window: int
    is_changed: bool
    partner: int | None = None


def column_scores(reference: Reference, evidence: Evidence) -> np.ndarray:
    """The part of the score that is due to each column on its own."""
    owners = reference.pool.owners
    (own,) = np.nonzero(owners != NO_COLUMN)
    scores = np.full(len(reference.pool.encoder.columns), -np.inf)
    np.logaddexp.at(scores, owners[own], evidence.logs[:, own].max(axis=0))
    return score(scores[None] - math.log(len(evidence.logs))).astype(np.float32)


def diagnose(
    reference: Reference,
    stream: Stream,
    evidence: Evidence,
    broken: dict[Hashable, str],
    previous: Check | None,
    rng: np.random.Generator,
) -> Diagnosis:
    """`previous` is the last check, unless the monitor has been reset since."""
    columns, scores = reference.pool.encoder.columns, column_scores(reference, evidence)
    latest = len(evidence.z) - 1
    suspects = {k: Suspect(k, latest, True) for k, c in enumerate(columns) if c.name in broken}
    found = find_suspects(reference, stream, evidence, rng) if score(evidence.by_window()) else []
    for suspect in found:
        if suspect.is_changed or not broken:
            suspects.setdefault(suspect.place, suspect)
    earlier = {finding.place: finding for finding in previous._findings} if previous else {}

    findings: list[Finding] = []
    for k in sorted(suspects, key=lambda k: -scores[k]):
        rows = _window_rows(stream, suspects[k].window)
        if columns[k].name in broken:
            finding = Finding(
                k, broken[columns[k].name], _impact(reference, rows, [suspects[k]], rng)
            )
        elif previous and k in earlier and scores[k] < previous._scores[k]:
            finding = replace(earlier[k], plotted=())  # its rows may no longer be at hand
        elif len(findings) < _DESCRIBED:
            is_plotted = k not in earlier and len(findings) < _PLOTTED
            finding = _finding(reference, rows, suspects[k], is_plotted, rng)
        else:
            finding = Finding(k, "changed")
        findings.append(finding)
    findings.sort(key=lambda finding: -(finding.impact or 0.0))

    window = suspects[findings[0].place].window if findings else int(evidence.by_window().argmax())
    since = int(stream.windows.starts[window])
    if previous and previous.since and (not findings or findings[0].place in earlier):
        since = previous.since
    whole = _impact(reference, _window_rows(stream, window), list(suspects.values()), rng)
    if whole is not None and findings:
        largest = findings[0].impact or 0.0
        whole = largest if len(findings) == 1 else max(whole, largest)
    return Diagnosis(tuple(findings), since, whole)


def find_suspects(
    reference: Reference, stream: Stream, evidence: Evidence, rng: np.random.Generator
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
        return Suspect(place, int(own) if is_changed else window, is_changed, other)

    if found.culprits:
        return [suspect(k, bool(found.changed[k]), int(found.partners[k])) for k in found.culprits]
    if feature < len(pool) and pool.owners[feature] != NO_COLUMN:
        return [suspect(int(pool.owners[feature]), True, NO_PARTNER)]
    if len(pool.encoder.columns) == 1:
        return [Suspect(0, window, True)]
    sides = [reference.held[::-1], _window_rows(stream, window).cells[::-1]]
    needed = needed_columns(_feature(reference, stream, feature), sides, pool.encoder.owners, rng)
    level = _OWN_CHANGE_LEVEL / max(len(needed), 1)
    if changed := [k for k in needed if _own_pvalue(pool, evidence.logs[window], k) < level]:
        return [Suspect(k, window, True) for k in changed]  # the others merely go with these
    is_vector = np.bincount(pool.encoder.owners) > 1
    return [Suspect(k, window, bool(is_vector[k])) for k in needed]


def _own_pvalue(pool: Pool, logs: np.ndarray, place: int) -> float:
    """For a change in one column's own distribution, given a window's `Evidence.logs`."""
    (own,) = np.nonzero(pool.owners == place)
    return pool.weights[own].sum() * math.exp(-np.logaddexp.reduce(logs[own]))


def _window_rows(stream: Stream, window: int) -> Rows:
    return stream.latest[-int(stream.windows.rows[window]) :]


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
    reference: Reference, rows: Rows, suspect: Suspect, is_plotted: bool, rng: np.random.Generator
) -> Finding:
    columns = reference.pool.encoder.columns

    def sides(place: int) -> list:
        return [side.observed(place, columns[place]) for side in (reference.shown, rows)]

    place, partner = suspect.place, None if suspect.is_changed else suspect.partner
    related = None if partner is None else sides(partner)
    words = describe(columns[place], sides(place), suspect.is_changed, related)
    shown = rows[rng.permutation(len(rows))[:_PLOTTED_ROWS]]
    plotted = [shown.values[k] for k in (place, partner) if k is not None and is_plotted]
    return Finding(place, words, _impact(reference, rows, [suspect], rng), partner, tuple(plotted))


def _impact(
    reference: Reference, rows: Rows, suspects: list[Suspect], rng: np.random.Generator
) -> float | None:
    """With no suspects, every column is made like that of the `rows`."""
    if reference.model is None:
        return None
    encoder = reference.pool.encoder
    columns = {suspect.place: not suspect.is_changed for suspect in suspects}
    columns = columns or dict.fromkeys(range(len(encoder.columns)), False)
    before = Encoded(encoder, reference.shown.cells)
    return impact(reference.model, before, rows.cells, columns, rng)
