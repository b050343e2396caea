"""From the user's two tables and options to the rows that are tested."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.cluster import is_dask
from fourierswarm.data.alignment import Alignment, Key, Names, align, as_list, is_name
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design
from fourierswarm.data.privacy import People
from fourierswarm.data.repeats import Repeats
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
    faults : dict
        The columns that are gone, or whose identifiers or timestamps are plainly broken, in words.
    """

    alignment: Alignment
    rows: Pooled
    tested: Pooled
    streams: list[Side]
    n_rows: tuple[int, int]
    covariates: list[Hashable]
    design: Design
    people: People
    is_weighted: bool
    is_comparable: bool
    faults: dict[Hashable, str]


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
    by: Hashable | None = None,
) -> Study:
    """The options are those of `compare`."""
    weights_given = weights_by_side(weights)
    declared = [key for key in (groups, time) if key is not None and key is not False]
    if len(declared) == 2:
        raise ValueError("give groups or time, not both: a group keeps its rows in order anyway")
    whole = bool(declared) or any(not (w is None or is_name(w)) for w in weights_given)
    is_lazy = is_dask(a) or is_dask(b)
    if whole and is_lazy:
        what = "groups and time" if declared else "arrays of weights"
        raise ValueError(f"{what} need both tables in memory: compute them, or a sample")
    tables = [open_table(a), open_table(b)]
    samples = draw_samples(tables, whole or (by is not None and not is_lazy), rng)

    keys = [key for key in (groups, time, *weights_given) if is_name(key)]
    left_out = [*as_list(ignore), *as_list(adjust), *keys]
    alignment = align(samples, [t.is_table for t in tables], columns, left_out, strict)
    design, people = _design(alignment, samples, groups, time)
    notify(*filter(None, [design.found]))
    if columns is None:
        reasons = dict.fromkeys(people.columns, "identifiers")
        alignment = alignment.setting_aside(reasons | {design.time_column: "timestamps"})
    encoded, covariates = alignment.encode(), alignment.covariates(adjust)
    row_weights, weight_columns = read_weights(alignment.frames, weights_given)
    rows = pool(encoded, len(alignment.frames[0]), design.groups, row_weights, covariates)
    if design.copies is not None and design.groups is None:
        rows = rows.grouped_by_content()

    tested = rows if design.times is None else dependence.time_blocks(rows, design.times)
    matched = tested if covariates is None else adjustment.adjusted(tested, covariates, rng)
    n_rows = samples[0].n_rows, samples[1].n_rows
    if covariates is not None and matched is not None:
        rows = tested = matched
        if max(n_rows) > adjustment.MAX_ROWS or any(each.n_remaining for each in samples):
            text = f"to adjust, a random {len(rows):,} of the {sum(n_rows):,} rows are compared"
            notify(text)
    elif design.groups is not None and row_weights is None:
        tested = dependence.comparable_groups(rows, rng)

    names = [frame.columns for frame in alignment.frames]
    streams = list(map(Side, tables, samples, names, weight_columns)) if covariates is None else []
    if (
        streams
        and any(s.n_remaining for s in samples)
        and not _can_stream(design, alignment, samples)
    ):
        notify(f"the rows depend on each other, so a random {len(rows):,} of them are compared")
        streams = []
    return Study(
        alignment=alignment,
        rows=rows,
        tested=tested,
        streams=streams if rows.a_is_first else streams[::-1],
        n_rows=n_rows,
        covariates=[] if covariates is None else [c.name for c in covariates.encoder.columns],
        design=design,
        people=people,
        is_weighted=row_weights is not None or covariates is not None,
        is_comparable=matched is not None,
        faults=_faults(alignment, samples),
    )


def _view(alignment: Alignment, frames: list[pd.DataFrame]) -> View:
    compared = [column.name for column in alignment.columns if column.use != "gaps"]
    return View(frames, compared, alignment.specs)


def _design(
    alignment: Alignment, samples: list[Sample], groups: Key, time: Key
) -> tuple[Design, People]:
    """How the rows depend on each other, and who they are about, whatever the options say."""
    view = _view(alignment, alignment.frames)
    given = [
        key if key is None or isinstance(key, bool) else alignment.key(key, purpose)
        for key, purpose in ((groups, "groups"), (time, "time"))
    ]
    design = Design.of(view, *given, sampled_share=len(view) / sum(s.n_rows for s in samples))
    if groups is None:
        return design, design.people
    found = People.find(view)
    return design, People(
        found.units + design.people.units, [] if groups is False else found.columns
    )


def _can_stream(design: Design, alignment: Alignment, samples: list[Sample]) -> bool:
    """Other rows go into random blocks. The heads show a short memory, which a sample hides."""
    pairs = zip(samples, alignment.frames, strict=True)
    heads = [sample.head.set_axis(frame.columns, axis=1) for sample, frame in pairs]
    return design.is_independent and Design.of(_view(alignment, heads)).is_independent


def _faults(alignment: Alignment, samples: list[Sample]) -> dict[Hashable, str]:
    faults = {name: alignment.schema[name] for name in alignment.only[0]}
    for name in alignment.set_aside.keys() & alignment.specs.keys():
        a, b = (
            Repeats.of(frame[name], alignment.specs[name], len(frame) / sample.n_rows)
            for frame, sample in zip(alignment.frames, samples, strict=True)
        )
        for label, fault in (("a", a.fault(b, may_be_earlier=True)), ("b", b.fault(a))):
            faults |= {name: f"in {label} {fault}"} if fault else {}
    return faults
