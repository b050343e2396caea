"""From a batch and the evidence so far to a check."""

import math
from typing import NamedTuple

import numpy as np

from fourierswarm.data.encoder import Encoded
from fourierswarm.monitoring.batches import SummedBatch
from fourierswarm.monitoring.check import Check, with_performance
from fourierswarm.monitoring.diagnosis import Diagnosis, column_scores, diagnose
from fourierswarm.monitoring.evidence.stream import Stream, WindowEvidence, score
from fourierswarm.monitoring.performance.result import Performance
from fourierswarm.monitoring.reference import Reference


class Settings(NamedTuple):
    """A monitor's settings, and the shares of its false alarms that go beyond the columns."""

    run_length: float
    min_impact: float | None
    history_size: int

    @property
    def longest_window(self) -> float:
        """In checks."""
        return max(self.run_length, 64)

    @property
    def threshold(self) -> float:
        return math.log10(self.run_length)

    @property
    def volume_level(self) -> float:
        return 0.1 / self.run_length

    @property
    def performance_level(self) -> float:
        return 0.2 / self.run_length


def judge(
    reference: Reference,
    stream: Stream,
    batch: SummedBatch,
    number: int,
    previous: Check | None,
    is_whole_period: bool,
    settings: Settings,
    rng: np.random.Generator,
) -> Check:
    """`stream` has taken the batch in. `previous` is the last check, unless a reset followed it."""
    whole = stream.evidence(reference)
    segments = [stream.segment_evidence(reference, code) for code in stream.segment_windows]
    total = _joined(reference, [each.by_window() for each in (whole, *segments)])
    current = [each for each in (whole, *segments) if each.windows.starts[-1] == number]
    batch_score = _joined(reference, [each.by_window()[-1:] for each in current])
    has_changed = bool(total >= settings.threshold or batch.broken)
    drift = reference.drift(batch.rows.cells)

    at_fault = _at_fault(reference, segments, settings) if total >= settings.threshold else []
    found = Diagnosis(impact=None if reference.model is None else 0.0)
    if has_changed:
        found = diagnose(reference, stream, [*at_fault, whole], batch.broken, drift, previous, rng)
    is_slight = settings.min_impact is not None and (found.impact or 0) < settings.min_impact
    names, volume = reference.pool.names, None
    if reference.volume and is_whole_period:
        volume = reference.volume.fault(batch.n_rows, settings.volume_level)
    check = Check(
        number=number,
        batch_id=None,
        name=None,
        n_rows=batch.n_rows,
        alarm=False,
        score=total,
        threshold=settings.threshold,
        batch_score=batch_score,
        culprits=list(
            dict.fromkeys([*(names[each.place] for each in found.findings), *batch.broken])
        ),
        since=found.since,
        impact=found.impact,
        muted=has_changed and is_slight and not batch.broken,
        schema=batch.broken | batch.added,
        segments=[str(reference.segments.column.levels[each.segment or 0]) for each in at_fault]
        if reference.segments
        else [],
        volume=volume,
        _scores=column_scores(reference, whole),
        _findings=found.findings,
        _drift=drift,
        _names=names,
    )
    # Evidence outlasts a fault, so only one that this batch shows withholds the estimate.
    is_broken = batch.broken or (
        batch_score >= settings.threshold and any(each.is_fault for each in found.findings)
    )
    return with_performance(check, _performance(reference, batch, bool(is_broken), settings, rng))


def _joined(reference: Reference, by_window: list[np.ndarray]) -> float:
    """The score of all the rows, which come first and weigh half, and of the segments."""
    if reference.segments is None:
        return float(score(by_window[0]))
    logs = np.array([np.logaddexp.reduce(own) - math.log(len(own)) for own in by_window])
    logs[1:] -= math.log(len(reference.segments.baselines))
    return float(score(np.logaddexp.reduce(logs, keepdims=True) - math.log(2)))


def _at_fault(
    reference: Reference, segments: list[WindowEvidence], settings: Settings
) -> list[WindowEvidence]:
    """Those that come near an alarm alone, worst first; none, if most of them do."""
    if reference.segments is None:
        return []
    least = settings.threshold + math.log10(len(reference.segments.baselines))
    scores = np.array([score(each.by_window()) for each in segments])
    at_fault = [segments[k] for k in np.argsort(-scores, kind="stable") if scores[k] >= least]
    return [] if len(at_fault) > max(len(segments) / 2, 1) else at_fault


def _performance(
    reference: Reference,
    batch: SummedBatch,
    is_broken: bool,
    settings: Settings,
    rng: np.random.Generator,
) -> Performance | None:
    if (scored := reference.scored) is None:
        return None
    rows, estimate = Encoded(reference.pool.encoder, batch.rows.cells), None
    if not is_broken:
        estimate = scored.estimate(rows, batch.predictions, rng)
    performance = Performance.of(scored, estimate, len(rows))
    if batch.scored is None:
        return performance
    return performance.observing(scored, batch.scored, settings.performance_level)
