"""The front door of weighting."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed, noted, notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.arrays import Seed
from fourierswarm.core.entropy_balancing import Sides
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.alignment import Alignment, Key, Names, align, as_list, is_name
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design
from fourierswarm.data.sampling import SAMPLE_ROWS, Sample, draw_samples
from fourierswarm.data.schemas import Schema
from fourierswarm.data.weights import WeightColumn, read_weights, weights_by_side
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.stats.weights import effective_rows
from fourierswarm.weighting.fitting import corrected, fit_ratio
from fourierswarm.weighting.result import Balance, ColumnBalance
from fourierswarm.weighting.terms import Terms
from fourierswarm.weighting.weigher import Base, Totals, Weigher, check_not_negative


@reported()
def balance(
    sample: TableLike,
    target: TableLike,
    *,
    weights: Key = None,
    columns: Names = None,
    ignore: Names = None,
    random_state: Seed = None,
) -> Balance:
    """Weights for the rows of `sample` that make it stand for `target`.

    They balance the columns' means, and the shapes and interactions in which the two differ.

    Parameters
    ----------
    sample, target : tables, arrays or paths
        All that `compare` takes. Large files and Dask frames are read in chunks.
    weights : column name or pair of arrays, optional
        Base weights, such as a survey's design weights, which the result's weights include. None
        in the pair, or a side without the column, stands for equal weights.
    columns, ignore : column names, optional
        Balance only these, or all but these. Ignore an outcome that both sides have. Without
        `columns`, identifiers and timestamps are left out.
    random_state : int or Generator, optional

    Returns
    -------
    Balance

    Raises
    ------
    ValueError
        For bad input, and if the sample can stand for none of the target.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> sample, target = {"age": rng.normal(45, 10, 2000)}, {"age": rng.normal(40, 10, 2000)}
    >>> result = fs.balance(sample, target, random_state=0)
    >>> print(f"{np.average(sample['age'], weights=result.weights):.0f}")
    40
    """
    rng, given = np.random.default_rng(random_state), weights_by_side(weights)
    tables = [open_table(sample), open_table(target)]
    if any(not (own is None or is_name(own)) for own in given):
        tables = [replace(table, frame=table.whole()) for table in tables]
    are_small = all(t.frame is not None and len(t.frame) <= SAMPLE_ROWS for t in tables)
    samples = draw_samples([t if are_small else replace(t, frame=None) for t in tables], False, rng)
    try:
        alignment, design = _aligned(
            tables, samples, columns, [*as_list(ignore), *filter(is_name, given)]
        )
        bases, fitted_bases = _base_weights(tables, samples, alignment, given)
    except ValueError as error:
        raise ValueError(f"{error} (a is the sample, b is the target)") from error

    with serial_blas():
        terms = Terms.fit(alignment, design.people)
        if len(terms.owners) == 0:
            raise ValueError("there is nothing to balance: no column that both sides have varies")
        x = np.vstack([terms(frame) for frame in alignment.frames])
        rows = Sides.of(x, np.arange(len(x)) >= len(alignment.frames[0]), fitted_bases)
        held_out = design.hold_out(round(0.3 * len(x)), rng)
        fitted = fit_ratio(rows, terms.owners, len(terms.skewed), held_out, rng)
        order = np.argsort(-fitted.lost, kind="stable")
        marks = [terms.names[k] for k in order if fitted.lost[k] > fitted.lost.max() / 4]
        if (ratio := fitted.ratio) is None:
            raise ValueError(
                "the sample has no rows like the target's, so no weights can make it stand for "
                f"them: they are apart in {listed(list(map(repr, marks)))}, which can be ignored"
            )

        schemas = map(Schema.of, alignment.frames, (table.is_table for table in tables))
        weigher, unweighted = map(Weigher, schemas, [terms, terms], [ratio, None])
        wanted = unweighted.totals(tables[1], bases[1], keep_weights=False).before
        totals = weigher.totals(tables[0], bases[0])
        if any(each.n_remaining for each in samples):  # the fitted rows' means are a little off
            left = rows.balanced(ratio(x), ratio.cap * 1e9).signed @ x
            weigher = replace(weigher, ratio=corrected(ratio, rows, wanted - totals.after - left))
            totals = weigher.totals(tables[0], bases[0])

    mean = totals.weights.mean()
    final = totals.weights / mean
    by_column = _by_column(terms, rows, totals, wanted, fitted.importances)
    return Balance(
        weights=final,
        n_rows=(samples[0].n_rows, samples[1].n_rows),
        n_effective=effective_rows(final.sum(), final @ final),
        unmatched=fitted.unmatched,
        unmatched_columns=marks,
        only_in_sample=alignment.only[0],
        only_in_target=alignment.only[1],
        set_aside=alignment.set_aside,
        notes=noted(),
        _columns=sorted(by_column, key=lambda column: -column.before),
        _weigher=weigher,
        _base=bases[0] if isinstance(bases[0], WeightColumn) else None,
        _mean=float(mean),
    )


def _aligned(
    tables: list[ChunkedTable], samples: list[Sample], columns: Names, left_out: Names
) -> tuple[Alignment, Design]:
    """The columns to balance, and which rows are about one person."""
    with collected() as notes:
        alignment = align(samples, [t.is_table for t in tables], columns, left_out, strict=False)
    notify(*(note for note in notes if not note.startswith("only in")))  # they say "a" and "b"
    for side, own in zip(("sample", "target"), alignment.only, strict=True):
        if own:
            notify(f"only in the {side}, so not balanced: {listed(list(map(repr, own)), 20)}")
    used = [column.name for column in alignment.columns if column.use != "gaps"]
    if not used:
        raise ValueError("every column was set aside: name the columns to balance them anyway")
    view = View(alignment.frames, used, alignment.specs)
    design = Design.of(view, time=False, sampled_share=len(view) / sum(s.n_rows for s in samples))
    if columns is None:
        alignment = alignment.setting_aside(dict.fromkeys(design.identifiers, "identifiers"))
    return alignment, design


def _base_weights(
    tables: list[ChunkedTable], samples: list[Sample], alignment: Alignment, given: list[object]
) -> tuple[list[Base], np.ndarray]:
    """Each table's base weights, and those of the rows that are fitted."""
    frames = [
        drawn if table.frame is None else table.frame.set_axis(drawn.columns, axis=1)
        for table, drawn in zip(tables, alignment.frames, strict=True)
    ]
    with collected():  # that a side lacks the column is the usual case here
        values, columns = read_weights(frames, given)
    values = np.ones(sum(map(len, frames))) if values is None else values
    check_not_negative(values)
    bases: list[Base] = []
    fitted = []
    for own, column, drawn in zip(
        np.split(values, [len(frames[0])]), columns, samples, strict=True
    ):
        bases.append(own if column and column.name is None else column)
        fitted.append(own if len(own) == len(drawn.rows) else own[drawn.rows.index])
    return bases, np.concatenate(fitted)


def _by_column(
    terms: Terms, rows: Sides, totals: Totals, wanted: np.ndarray, importances: np.ndarray
) -> list[ColumnBalance]:
    """Each column's largest standardised difference of means, over its terms."""
    sides = rows.in_target, ~rows.in_target
    means = np.array([(rows.shares * side) @ rows.x for side in sides])
    deviations = np.sqrt(rows.shares @ (rows.x - means[(~rows.in_target).astype(int)]) ** 2 / 2)
    deviations = np.maximum(deviations, 1e-3)
    differences = pd.DataFrame(
        {
            "before": np.abs(totals.before - wanted) / deviations,
            "after": np.abs(totals.after - wanted) / deviations,
        }
    )
    descriptions = terms.descriptions
    return [
        ColumnBalance(
            terms.names[owner],
            float(own.before.max()),
            float(own.after.max()),
            descriptions[own.before.idxmax()],
            float(importances[owner]),
        )
        for owner, own in differences.groupby(terms.owners)
    ]
