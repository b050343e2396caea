"""What a fitted monitor has learned and seen: a frozen state, and the steps to the next one."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm import records, storage
from fourierswarm._notes import notify
from fourierswarm.columns.names import find_column
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.monitoring import acceptance
from fourierswarm.monitoring.batches import by_period, read_batch
from fourierswarm.monitoring.check import Check, title, with_performance
from fourierswarm.monitoring.evidence.stream import Stream
from fourierswarm.monitoring.judging import Settings, judge
from fourierswarm.monitoring.performance import labels
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.rows import HeldRows


class AlreadyCounted(ValueError):
    """A batch was counted so long ago that its check has left the history."""


@records.record("monitor_state")
@dataclass(frozen=True)
class MonitorState:
    """The reference, the evidence against it, and the checks.

    Attributes
    ----------
    waiting : dict
        By check, the rows that late labels can be added to.
    forgotten : array
        Hashes of the ids of the last 100,000 batches whose checks have left the history.
    """

    seed: int
    reference: Reference
    stream: Stream
    checks: tuple[Check, ...] = ()
    waiting: dict[int, labels.KeyedRows] = field(default_factory=dict)
    forgotten: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))

    @classmethod
    def start(cls, seed: int, reference: Reference) -> Self:
        rng = np.random.default_rng([seed, 0, 1])
        return cls(seed, reference, Stream.start(reference, reference.shown[:0], rng))

    @property
    def n_checks(self) -> int:
        return self.checks[-1].number if self.checks else 0

    def to_saved(self, settings: dict[str, object]) -> storage.Saved:
        """The contents of a monitor's file. The columns' names are there once."""
        return records.to_saved("Monitor", settings | {"state": self.with_names(())})

    def with_names(self, names: tuple[Hashable, ...]) -> Self:
        return replace(self, checks=tuple(replace(check, _names=names) for check in self.checks))

    def reset(self, latest: HeldRows | None = None) -> Self:
        latest = self.stream.latest if latest is None else latest
        return replace(self, stream=Stream.start(self.reference, latest, self._rng(0, purpose=1)))

    def earlier_checks(self, table: ChunkedTable, batch_id: str | None, name: str) -> list[Check]:
        """Those of a batch with this id, if there was one. It must have had the same rows."""
        if np.isin(self._hashed([batch_id]), self.forgotten).any():
            raise AlreadyCounted(f"{name} is not counted again: its check has left the history")
        if not (checks := [each for each in self.checks if batch_id and each.batch_id == batch_id]):
            return []
        seen = title(checks[-1]).lower()
        if checks[-1]._digest not in (None, read_batch(table, self.reference, 0, self.seed).digest):
            raise ValueError(
                f"the batch_id {batch_id!r} was counted in {seen}, with other rows: "
                "give these rows a new id"
            )
        notify(f"{name} is not counted again: see {seen}")
        return checks

    def with_batch(
        self,
        table: ChunkedTable,
        batch_id: str | None,
        name: str | None,
        time: str | None,
        settings: Settings,
    ) -> tuple[Self, list[Check]]:
        """The state after a batch, and a check for each of its periods."""
        state, reference, checks, digest = self, self.reference, [], 0
        parts = by_period(table, reference)
        for period, part in parts:
            number, rng = state.n_checks + 1, state._rng(1)
            batch = read_batch(part, reference, int(rng.integers(2**62)), self.seed)
            stream = state.stream.step(reference, batch, number, settings.longest_window, rng)
            previous = state.checks[-1] if len(state.stream.windows.starts) else None
            # A few rows with no time of their own are a part of a stream, and not a period.
            is_period = time is not None or batch.n_rows >= 10
            check = judge(reference, stream, batch, number, previous, is_period, settings, rng)
            digest = (digest + batch.digest) % 2**64
            check = replace(check, batch_id=batch_id, name=name, _period=period, _digest=digest)
            checks.append(replace(check, time=time if time and len(parts) == 1 else period))
            if (
                not batch.broken
            ):  # the gaps that stand for a broken column would outlast its mending
                state = replace(state, stream=stream)
            if batch.scored is not None and batch.scored.keys.any():
                state = replace(state, waiting=state.waiting | {number: batch.scored})
            state = state._with_check(checks[-1], settings.history_size)
        return state, checks

    def with_labels(
        self, frame: pd.DataFrame, batch_id: str | None, settings: Settings
    ) -> tuple[Self, list[Check]]:
        """The state with some late labels, and the checks that they are for."""
        scored, roles = self.reference.scored, self.reference.roles
        if scored is None or roles.key is None:
            raise ValueError("late labels need a monitor that was fitted with prediction and key")
        keys = labels.hashed(frame[find_column(roles.key, frame.columns)], self.seed)
        values = scored.task.labels(frame[find_column(roles.target, frame.columns)])
        periods = np.full(len(frame), None)
        if roles.period and roles.period.name in frame:
            periods = roles.period.labels(frame).to_numpy(object)
        checks = {check.number: check for check in self.checks}
        labelled, n_unknown = dict[int, labels.KeyedRows](), 0
        for period in pd.unique(periods):
            candidates = {
                number: rows
                for number, rows in (self.waiting | labelled).items()
                if batch_id in (None, checks[number].batch_id)
                if period is None or checks[number]._period in (None, period)
            }
            is_own = periods == period
            found, n_more = labels.with_labels(candidates, keys[is_own], values[is_own])
            labelled, n_unknown = labelled | found, n_unknown + n_more
        if not labelled:
            raise ValueError(f"no label has a {roles.key!r} that an earlier batch still holds")
        if n_unknown:
            notify(f"{n_unknown:,} labels have a {roles.key!r} that no earlier batch still holds")
        for number, rows in labelled.items():
            performance = checks[number]._performance
            assert performance is not None
            observed = performance.observing(scored, rows, settings.performance_level)
            checks[number] = with_performance(checks[number], observed)
        state = replace(self, checks=tuple(checks.values()), waiting=self.waiting | labelled)
        return state, [checks[number] for number in sorted(labelled)]

    def accepting(self, names: list[Hashable]) -> Self:
        """With a new normal for these columns, and no evidence."""
        reference, rng = self.reference, self._rng(0, purpose=2)
        recent = self.stream.latest[-min(acceptance.n_recent(self.checks, x) for x in names) :]
        for place in map(reference.pool.names.index, names):
            reference, recent = acceptance.accepted(reference, place, recent, rng)
        marked = replace(self.checks[-1], accepted=[*self.checks[-1].accepted, *names])
        return replace(self, reference=reference, checks=(*self.checks[:-1], marked)).reset(recent)

    def _with_check(self, check: Check, history_size: int) -> Self:
        checks = (*self.checks, check)
        gone, kept = checks[:-history_size], checks[-history_size:]
        ids = {each.batch_id for each in gone} - {each.batch_id for each in kept}
        forgotten = np.append(self.forgotten, self._hashed(list(ids)))[-100_000:]
        waiting = labels.within_limit(self.waiting, kept[0].number)
        return replace(self, checks=kept, waiting=waiting, forgotten=forgotten)

    def _rng(self, checks_ahead: int, purpose: int = 0) -> np.random.Generator:
        """Each check has a generator of its own, so no generator's state needs saving."""
        return np.random.default_rng([self.seed, self.n_checks + checks_ahead, purpose])

    def _hashed(self, ids: list[str | None]) -> np.ndarray:
        return labels.hashed(pd.Series(list(filter(None, ids)), dtype=object), self.seed)
