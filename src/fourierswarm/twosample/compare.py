"""The front door of the two-sample test."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from fourierswarm._notes import noted, notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.alignment import Key, Names
from fourierswarm.explain.culprits import attribute
from fourierswarm.twosample import findings
from fourierswarm.twosample.effects import Effect, overall_effect
from fourierswarm.twosample.result import Comparison
from fourierswarm.twosample.segments import compare_segments
from fourierswarm.twosample.steps import run_steps
from fourierswarm.twosample.study import prepare
from fourierswarm.twosample.witness import moved_share, moved_test, needed_by_witness

_MARGIN = 10  # resamples beyond the critical value; with fewer, a verdict is partly chance


@reported()
def compare(
    a: TableLike,
    b: TableLike,
    *,
    level: float = 0.05,
    groups: Key = None,
    time: Key = None,
    weights: Key = None,
    adjust: Names = None,
    columns: Names = None,
    ignore: Names = None,
    by: Hashable | None = None,
    examples: int = 0,
    strict: bool = False,
    min_effect: float | None = None,
    n_permutations: int | None = None,
    max_particles: int = 2048,
    random_state: Seed = None,
) -> Comparison:
    """Test whether two data sets differ; say by how much, and where.

    Parameters
    ----------
    a, b : tables, arrays or paths
        Numbers in any units, categories, booleans, free text, vectors and missing cells. Tables
        match by column name and arrays by position; an array of pictures counts each pixel as a
        column. Dask frames and arrays, and large Parquet or CSV files, are read in chunks, in
        bounded memory.
    level : float
        The chance of a false alarm.
    groups : column name, pair of arrays or False, optional
        Rows with one value, such as a patient's, are not independent and stay together. A value on
        both sides is one group, seen twice. By default such a column, and copies of rows, are
        sought; False takes the rows as independent.
    time : column name, pair of arrays, True or False, optional
        Rows depend on their neighbours in this order (True: as they stand), and are tested in
        blocks. The p-value is then approximate. By default such an order is sought.
    weights : column name or pair of arrays, optional
        Each row's weight, as in a survey or a simulation; some may be negative. None in the pair,
        or a side without the column, stands for equal weights. The p-value is then approximate.
    adjust : column names, optional
        Compare the other columns among rows that are alike in these. The p-value is then
        approximate.
    columns, ignore : column names, optional
        Compare only these, or all but these. Without `columns`, row identifiers and timestamps are
        set aside, and only their gaps are compared.
    by : column name, optional
        Also compare each of its segments, such as each region, up to 1,000 of them. The `level`
        holds for the whole and all the segments together.
    examples : int
        Show so many whole rows that are typical of each side.
    strict : bool
        Also reject if a column is new or retyped, or has labels in another case.
    min_effect : float, optional
        An AUC between 0.5 and 1: a difference with a smaller effect is not rejected.
    n_permutations : int, optional
        By default 999, or more for a level below 0.01.
    max_particles : int
        The particles over all columns at once grow with the square root of the rows, up to this.
    random_state : int or Generator, optional

    Returns
    -------
    Comparison

    Raises
    ------
    ValueError
        For bad input, and if the p-value is about as small as `n_permutations` allows, yet not
        small enough for the `level`.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> a = {"age": rng.normal(40, 10, 300), "height": rng.normal(170, 8, 300)}
    >>> b = {"age": rng.normal(48, 10, 300), "height": rng.normal(170, 8, 300)}
    >>> result = fs.compare(a, b, random_state=0)
    >>> result.reject, result.culprits
    (True, ['age'])
    """
    n_permutations = _checked(level, min_effect, n_permutations, max_particles)
    check_count(examples, "examples", minimum=0)
    rng = np.random.default_rng(random_state)
    max_suspects = 16  # whose raw values the effect's trees are given
    with serial_blas():
        study = prepare(
            a,
            b,
            rng,
            groups=groups,
            time=time,
            weights=weights,
            adjust=adjust,
            columns=columns,
            ignore=ignore,
            strict=strict,
            by=by,
        )
        alignment, pooled = study.alignment, study.tested
        fixed, min_pvalue, n_effective = run_steps(study, n_permutations, max_particles, rng)
        moved = moved_test(pooled, n_permutations, rng) if min_pvalue < 1 else None
        share = moved_share(pooled) if moved else 0.0
        moved_pvalue = moved.pvalue if moved else 1.0
        pvalue = min(fixed.pvalue / (1 - share), moved_pvalue / share if share else 1.0, 1.0)
        min_pvalue = min(min_pvalue / (1 - share), 1.0)
        segments = compare_segments(study, by, n_permutations, level, rng)
        if by is not None:  # the whole has half of the level, and the segments the other half
            pvalue, min_pvalue = min(2 * pvalue, 1.0), min(2 * min_pvalue, 1.0)
        differ, pvalue = pvalue <= level, min([pvalue, *segments["pvalue"]])
        _check_reach(pvalue, min_pvalue, level, n_permutations)

        found = attribute(pooled.rows.encoder.owners, fixed.by_column, level)
        if not differ:
            found = replace(found, culprits={})
        elif moved and moved_pvalue <= level and not (found.culprits or found.is_diffuse):
            found = replace(found, culprits=needed_by_witness(moved, rng))
        told = findings.column_findings(study, study.rows, found, level, rng)
        effect = Effect(0.5, (0.0, 1.0), np.empty(0))
        if moved:
            named = [each for each in alignment.columns if each.name in told.culprits]
            values = map(alignment.read, named[:max_suspects])
            suspects = [each[:, 0] for each in values if each.shape[1] == 1] if differ else None
            effect = overall_effect(pooled, moved, suspects)
    held_out = moved.held_out if moved else pooled.take(np.empty(0, int))
    typical = findings.typical_rows(alignment, held_out, effect.scores, examples)
    at_fault = segments[segments["pvalue"] <= level]
    sizes = [*([max(effect.auc, 0.5)] if differ else []), *at_fault["effect"]]
    in_segments = [name for names in at_fault["culprits"] for name in names]
    schema = alignment.schema | study.faults
    return Comparison(
        pvalue=pvalue,
        reject=bool(
            max(sizes, default=0) >= (min_effect or 0.5) or study.faults or (strict and schema)
        ),
        statistic=moved.mmd2 if moved else 0.0,
        effect=effect.auc,
        effect_interval=effect.interval,
        level=level,
        min_effect=min_effect,
        n_rows=study.n_rows,
        n_permutations=n_permutations,
        pool_pvalue=fixed.pvalue,
        moved_pvalue=moved_pvalue,
        moved_share=share,
        columns=told.columns,
        typical_a=typical[0],
        typical_b=typical[1],
        only_in_a=alignment.only[0],
        only_in_b=alignment.only[1],
        set_aside=alignment.set_aside,
        notes=noted(),
        culprits=list(dict.fromkeys([*told.culprits, *in_segments])),
        alternatives={name: rivals for name, rivals in told.culprits.items() if rivals},
        schema=schema,
        segments=segments,
        dependence=study.design.found,
        _differs_as_a_whole=differ,
        strict=strict,
        adjusted_for=study.covariates,
        n_effective=n_effective,
        min_pvalue=min_pvalue,
        _is_diffuse=found.is_diffuse,
        _panels=told.panels + findings.score_panels(held_out, effect.scores, rng),
    )


def _check_reach(pvalue: float, min_pvalue: float, level: float, n_permutations: int) -> None:
    """A level that the test cannot reach must never read as "no difference"."""
    floor = 1 / (n_permutations + 1)
    if min_pvalue > level and min_pvalue < 1.5 * floor and pvalue <= _MARGIN * min_pvalue:
        raise ValueError(
            f"p = {pvalue:.2g} is about the smallest that {n_permutations:,} permutations can "
            f"give, so they cannot reach the level {level:g}: ask for "
            f"{math.ceil(2 / level):,} or more (n_permutations, --permutations), or raise the level"
        )
    if min_pvalue > level:
        text = f"there are too few independent rows or permutations to reach p = {level:g}"
        notify(text)


def _checked(
    level: float, min_effect: float | None, n_permutations: int | None, max_particles: int
) -> int:
    """Check the settings, and return the number of permutations."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    if min_effect is not None and not 0.5 <= min_effect <= 1:
        raise ValueError(f"min_effect is an AUC, from 0.5 (no difference) to 1, not {min_effect!r}")
    check_count(max_particles, "max_particles", minimum=16)
    max_default_permutations = 20_000  # more take many seconds, which the user should choose
    if n_permutations is None:
        return min(max(1000, math.ceil(_MARGIN / level)), max_default_permutations) - 1
    check_count(n_permutations, "n_permutations")
    return n_permutations
