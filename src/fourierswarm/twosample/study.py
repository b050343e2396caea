"""From the user's two tables and options to the rows that are tested."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from fourierswarm._notes import notify
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.cluster import is_dask
from fourierswarm.data.alignment import Alignment, Key, Names, align, as_list, is_name
from fourierswarm.data.encoder import Encoded
from fourierswarm.data.sampling import Sample, draw_samples
from fourierswarm.data.weights import read_weights, weights_by_side
from fourierswarm.detect.pooling import Pooled, pool
from fourierswarm.io.chunks import open_table
from fourierswarm.twosample import adjustment, dependence
from fourierswarm.twosample.streaming import Side


@dataclass(frozen=True)
class Study:
    """Two tables, ready for the test.

    Attributes
    ----------
    rows, tested : Pooled
        The rows in memory, with their groups and weights; and those of them that are tested.
    streams : list of Side
        Where any other rows are, the first side's first.
    is_comparable : bool
        False if no rows are alike in the `covariates`.
    """

    alignment: Alignment
    rows: Pooled
    tested: Pooled
    streams: list[Side]
    n_rows: tuple[int, int]
    covariates: list[Hashable]
    has_groups: bool
    is_comparable: bool


def prepare(
    a: TableLike,
    b: TableLike,
    rng: np.random.Generator,
    *,
    groups: Key = None,
    time: Key = None,
    weights: Key = None,
    adjust: Names = None,
    columns: Names = None,
    ignore: Names = None,
    strict: bool = False,
) -> Study:
    """The options are those of `compare`."""
    time, weights_given = None if time is False else time, weights_by_side(weights)
    if groups is not None and time is not None:
        raise ValueError("give groups or time, not both: a group keeps its rows in order anyway")
    is_independent = groups is None and time is None
    whole = not is_independent or any(not (w is None or is_name(w)) for w in weights_given)
    if whole and (is_dask(a) or is_dask(b)):
        what = "arrays of weights" if is_independent else "groups and time"
        raise ValueError(f"{what} need both tables in memory: compute them, or a sample")
    tables = [open_table(a), open_table(b)]
    samples = draw_samples(tables, whole, rng)

    keys = [key for key in (groups, time, *weights_given) if is_name(key)]
    left_out = [*as_list(ignore), *as_list(adjust), *keys]
    alignment = align(samples, [t.is_table for t in tables], columns, left_out, strict)
    encoded, covariates = alignment.encode(), alignment.covariates(adjust)
    row_weights, weight_columns = read_weights(alignment.frames, weights_given)
    labels = None if groups is None else alignment.key(groups, "groups")[1]
    rows = pool(encoded, len(alignment.frames[0]), labels, row_weights, covariates)
    if is_independent:
        notify(*dependence.dependence_notes(_runs(alignment, samples, encoded)))

    tested = rows if time is None else dependence.time_blocks(alignment, rows, time)
    matched = tested if covariates is None else adjustment.adjusted(tested, covariates, rng)
    n_rows = samples[0].n_rows, samples[1].n_rows
    if covariates is not None and matched is not None:
        rows = tested = matched
        if max(n_rows) > adjustment.MAX_ROWS or any(each.n_remaining for each in samples):
            text = f"to adjust, a random {len(rows):,} of the {sum(n_rows):,} rows are compared"
            notify(text)
    elif groups is not None and row_weights is None:
        tested = dependence.comparable_groups(rows, rng)

    names = [frame.columns for frame in alignment.frames]
    streams = list(map(Side, tables, samples, names, weight_columns)) if covariates is None else []
    return Study(
        alignment=alignment,
        rows=rows,
        tested=tested,
        streams=streams if rows.a_is_first else streams[::-1],
        n_rows=n_rows,
        covariates=[] if covariates is None else [c.name for c in covariates.encoder.columns],
        has_groups=groups is not None,
        is_comparable=matched is not None,
    )


def _runs(alignment: Alignment, samples: list[Sample], encoded: Encoded) -> list[Encoded]:
    """Consecutive rows of each side: all of them, or the first few if it was sampled."""
    n_a = len(alignment.frames[0])
    wholes = encoded[:n_a], encoded[n_a:]
    return [
        encoded.encoder.transform(s.head.set_axis(frame.columns, axis=1))
        if s.n_remaining
        else whole
        for s, frame, whole in zip(samples, alignment.frames, wholes, strict=True)
    ]
