"""Reads a batch as the reference was read, in chunks, and says what is broken in it."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.dependence.units import mean_unit_size
from fourierswarm.data.encoder import Column, Encoded
from fourierswarm.data.privacy import People
from fourierswarm.data.repeats import Repeats
from fourierswarm.data.schemas import Schema, type_name
from fourierswarm.io.chunks import ChunkedTable, Frames, open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.monitoring.performance.labels import KeyedRows, hashed
from fourierswarm.monitoring.reference import BatchFormat, Reference
from fourierswarm.monitoring.rows import HeldRows

KEPT_ROWS = 2048  # of a batch: the particles see these, and the pool sees them all


@dataclass(frozen=True)
class SummedBatch:
    """A batch's summed features, and a random few of its `rows`.

    Attributes
    ----------
    by_segment : dict
        Each watched segment's sums, and its number of rows.
    n_independent : float
        What its rows are worth.
    draws, predictions : arrays
        For each of the `rows`, the random number that chose it, and the user's model's prediction.
    digest : int
        A hash of the rows, whatever their order.
    broken, added : dict
        The columns that are missing, retyped or plainly at fault; and the new or renamed ones.
    """

    n_rows: int
    n_independent: float
    sums: np.ndarray
    by_segment: dict[int, tuple[np.ndarray, int]]
    rows: HeldRows
    draws: np.ndarray
    predictions: np.ndarray
    scored: KeyedRows | None
    digest: int
    broken: dict[Hashable, str]
    added: dict[Hashable, str]

    @property
    def row_worth(self) -> float:
        return self.n_independent / self.n_rows


def open_batch(data: TableLike, format_: BatchFormat, options: ReadOptions) -> ChunkedTable:
    """`options` apply to a file."""
    header = True if options.header is None and format_.schema.is_named else options.header
    options = replace(options, text=[*options.text, *format_.as_text], header=header)
    return open_table(_as_table(data, format_), options)


def by_period(table: ChunkedTable, reference: Reference) -> list[tuple[str | None, ChunkedTable]]:
    """The rows of each period, in order; or all of them, if the batch does not say."""
    if (period := reference.roles.period) is None:
        return [(None, table)]
    labels_of = partial(_period_labels, reference)
    found = pd.concat(table.map(lambda frame: labels_of(frame).drop_duplicates()))
    labels = period.in_order(found)
    if len(labels) < 2 or found.hasnans:
        return [(labels[0] if len(labels) == 1 else None, table)]
    max_periods = 400  # of one batch, each of which is a check
    if len(labels) > max_periods:
        raise ValueError(
            f"the batch spans {len(labels):,} periods of {period.name!r}, and the limit is "
            f"{max_periods}: give it in parts"
        )
    return [
        (label, replace(table, read=partial(_only, table.read, labels_of, label), frame=None))
        for label in labels
    ]


def read_batch(table: ChunkedTable, reference: Reference, seed: int, salt: int) -> SummedBatch:
    """Raises ``ValueError`` if it has no rows, or is nothing like the reference."""
    format_ = reference.format
    # Cells that came as text have no type of their own to check.
    types = tuple(
        None
        if column.name in table.specs
        and (str(column.name) in format_.as_text or column.use == "gaps")
        else held
        for column, held in zip(reference.pool.encoder.columns, format_.types, strict=True)
    )
    reader = _Reader(reference, format_._replace(types=types), table.is_table, seed, salt)
    if (batch := table.fold(reader.part, _merge)) is None:
        raise ValueError("the batch is empty: it has no rows")
    return batch


@dataclass(frozen=True)
class _Reader:
    reference: Reference
    format: BatchFormat
    is_table: bool
    seed: int
    salt: int

    def part(self, number: int, frames: Iterable[pd.DataFrame]) -> SummedBatch | None:
        rng = np.random.default_rng([self.seed, number])
        return reduce(_merge, (self._chunk(frame, rng) for frame in filter(len, frames)), None)

    def _chunk(self, frame: pd.DataFrame, rng: np.random.Generator) -> SummedBatch:
        reference, format_, encoder = self.reference, self.format, self.reference.pool.encoder
        frame, added = self._named(frame)
        read, broken = [], self._gross_faults(frame)
        for column, dtype, held in zip(encoder.columns, format_.dtypes, format_.types, strict=True):
            numbers, change = _read_column(
                frame, column, dtype, held, column.name in format_.parsed
            )
            if column.name == reference.roles.time and column.name not in frame:
                numbers, change = np.zeros_like(numbers), None
            read.append(numbers)
            broken |= {column.name: change} if change else {}
        scored = self._scored(frame, broken)
        codes = self._segments(frame, broken)
        people = People.named_by(frame, list(reference.roles.identifiers))
        given = frame  # a groups column that is filled in below would make each row a unit
        if unread := [column.name for column in encoder.columns if column.name not in frame]:
            frame = frame.reindex(columns=[*frame.columns, *unread])
        draws = rng.random(len(frame))
        rows = HeldRows.of(encoder, frame, read, codes, people, reference.common_values, rng)
        present, blocks, counts = np.unique(codes, return_inverse=True, return_counts=True)
        sums = reference.pool.sums(Encoded(encoder, rows.cells), blocks, len(present))
        segments = reference.segments
        by_segment = {
            code: (own[segments.features], count)
            for code, own, count in zip(present.tolist(), sums, counts, strict=True)
            if segments and code in segments.baselines
        }
        batch = SummedBatch(
            n_rows=len(frame),
            n_independent=len(frame) / self._rows_per_unit(given, rows.cells),
            sums=sums.sum(axis=0),
            by_segment=by_segment,
            rows=rows,
            draws=draws,
            predictions=scored.predictions if scored else np.full(len(frame), np.nan),
            scored=scored,
            digest=_digest(read),
            broken=broken,
            added=added,
        )
        return _thinned(batch)

    def _named(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[Hashable, str]]:
        """The frame under the reference's names. One with no names may have only the watched."""
        schema, watched = self.format.schema, set(self.reference.pool.names)
        is_named = schema.is_named and Schema.of(frame, self.is_table).is_named
        if frame.shape[1] == len(watched) and not is_named:
            schema = Schema(tuple(name for name in schema.names if name in watched), False)
        with collected():  # the check lists the renamed columns
            match = schema.match(frame, self.is_table, ("the reference", "the batch"))
        if watched.isdisjoint(match.frame.columns):
            has = listed(list(map(repr, frame.columns)))
            raise ValueError(f"the batch has none of the reference's columns: it has {has}")
        added = {name: f"is called {own!r}" for name, own in match.renamed.items()}
        return match.frame, added | dict.fromkeys(match.new, "is new")

    def _gross_faults(self, frame: pd.DataFrame) -> dict[Hashable, str]:
        """In the columns that are set aside, and in a target that is a prediction."""
        faults, roles = dict[Hashable, str | None](), self.reference.roles
        for name, (spec, usual) in self.reference.repeats.items():
            with suppress(KeyError, ValueError):  # reading it finds that it is missing or retyped
                faults[name] = Repeats.of(frame[name], spec).fault(usual)
        if roles.prediction_range and roles.target in frame:
            faults[roles.target] = _prediction_fault(frame[roles.target], *roles.prediction_range)
        return {name: fault for name, fault in faults.items() if fault}

    def _scored(self, frame: pd.DataFrame, broken: dict[Hashable, str]) -> KeyedRows | None:
        if (scored := self.reference.scored) is None or scored.task.prediction in broken:
            return None
        task, key, unknown = scored.task, self.reference.roles.key, np.full(len(frame), np.nan)
        labels = task.labels(frame[task.target]) if task.target in frame else unknown
        keys = hashed(frame[key], self.salt) if key in frame else np.zeros(len(frame), np.uint64)
        return KeyedRows(keys, task.predictions(frame[task.prediction]), labels)

    def _segments(self, frame: pd.DataFrame, broken: dict[Hashable, str]) -> np.ndarray:
        """Each row's segment, or −1."""
        if (segments := self.reference.segments) and segments.column.name in frame:
            codes = segments.column.read(frame[segments.column.name])[:, 0]
            return np.nan_to_num(codes, nan=-1).astype(int)
        broken |= {segments.column.name: "is missing"} if segments else {}
        return np.full(len(frame), -1)

    def _rows_per_unit(self, frame: pd.DataFrame, cells: np.ndarray) -> float:
        """The batch's own, if it can show its units; or else the reference's."""
        groups, usual = self.reference.roles.groups, self.reference.rows_per_unit
        if groups in frame:
            (units,) = People.named_by(frame, [groups]).units
            return mean_unit_size(units)
        if groups is not None or usual == 1 or len(frame) < 20:
            return min(usual, len(frame))
        _, copies = np.unique(np.nan_to_num(cells), axis=0, return_inverse=True)
        return mean_unit_size(copies)


def _as_table(data: TableLike, format_: BatchFormat) -> TableLike:
    """One row may come as a dict or a Series of its cells, or as a flat array."""
    if isinstance(data, dict) and not all(map(pd.api.types.is_list_like, data.values())):
        return pd.DataFrame([data])
    if len(format_.types) == 1 or not isinstance(data, pd.Series | np.ndarray) or data.ndim != 1:
        return data
    if isinstance(data, pd.Series):
        is_row = data.index.isin(format_.schema.names).any()
        return pd.DataFrame([data.to_dict()]) if is_row else data
    return data[None] if len(data) else data


def _period_labels(reference: Reference, frame: pd.DataFrame) -> pd.Series:
    """Gaps, if the batch lacks the column or it cannot be read."""
    assert reference.roles.period is not None
    with suppress(KeyError, ValueError):
        return reference.roles.period.labels(frame)
    return pd.Series([None] * len(frame), dtype=object)


def _only(
    read: Callable[[object], Frames],
    labels_of: Callable[[pd.DataFrame], pd.Series],
    label: str,
    part: object,
) -> Frames:
    return (frame[(labels_of(frame) == label).to_numpy()] for frame in read(part))


def _read_column(
    frame: pd.DataFrame, column: Column, dtype: str, held: str | None, may_be_text: bool
) -> tuple[np.ndarray, str | None]:
    """The column's numbers, which are all gaps if it cannot be read; and what is wrong with it."""
    change = "is missing"
    if column.name in frame:
        cells = frame[column.name]
        is_alike = held is None or str(cells.dtype) == dtype != "object" or not cells.count()
        holds = held if is_alike else type_name(cells)
        is_kept = holds == held or (may_be_text and holds == "text")
        change = "" if is_kept else f"holds {holds}, where the reference holds {held}"
        try:
            return column.read(cells), change
        except ValueError as error:
            change = change or f"cannot be read ({error})"
    return column.read(pd.Series(np.nan, range(len(frame)))), change


def _prediction_fault(cells: pd.Series, low: float, high: float) -> str | None:
    try:
        values = ColumnSpec("number").to_numbers(cells)
    except ValueError:
        return "cannot be read as numbers"
    margin = (high - low) / 2
    if (share := np.mean(~((low - margin <= values) & (values <= high + margin)))) > 0.1:
        return f"is missing or far out of range in {share:.0%} of the rows"
    return "has collapsed to one value" if len(values) >= 20 and np.ptp(values) == 0 else None


def _digest(read: list[np.ndarray]) -> int:
    cells = pd.DataFrame(np.hstack(read))
    return int(pd.util.hash_pandas_object(cells, index=False).to_numpy().sum())


def _merge(a: SummedBatch | None, b: SummedBatch | None) -> SummedBatch | None:
    if a is None or b is None:
        return a or b
    by_segment = a.by_segment | b.by_segment
    for code in a.by_segment.keys() & b.by_segment.keys():
        (sums, count), (more, n_more) = a.by_segment[code], b.by_segment[code]
        by_segment[code] = sums + more, count + n_more
    merged = SummedBatch(
        n_rows=a.n_rows + b.n_rows,
        n_independent=a.n_independent + b.n_independent,
        sums=a.sums + b.sums,
        by_segment=by_segment,
        rows=a.rows.followed_by(b.rows),
        draws=np.append(a.draws, b.draws),
        predictions=np.append(a.predictions, b.predictions),
        scored=a.scored and b.scored and a.scored.followed_by(b.scored),
        digest=(a.digest + b.digest) % 2**64,
        broken=b.broken | a.broken,
        added=b.added | a.added,
    )
    return _thinned(merged)


def _thinned(batch: SummedBatch) -> SummedBatch:
    """The rows with the least draws are a random sample, in random order."""
    kept = np.argsort(batch.draws)[:KEPT_ROWS]
    return replace(
        batch, rows=batch.rows[kept], draws=batch.draws[kept], predictions=batch.predictions[kept]
    )
