"""``fourierswarm compare``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import fourierswarm as fs
from fourierswarm.cli.console import Json, Scheduler, Seed, collected_notes, connected, say
from fourierswarm.cli.outputs import (
    Force,
    Report,
    check_output,
    is_report,
    write_report,
)
from fourierswarm.cli.reading import (
    FORMATS,
    Reading,
    column_or_flag,
    names_of_pair,
    names_option,
    split_names,
    with_reading,
)
from fourierswarm.render.json import to_json


@with_reading
def compare(
    a: Annotated[Path, Argument(help=FORMATS)],
    b: Annotated[Path, Argument(help="The table to set against it.")],
    level: Annotated[float, Option(help="The chance of a false alarm.")] = 0.05,
    groups: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Rows that share its value stay together; False for none."),
    ] = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Test in blocks of this time; True for row order, or False."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's weight; a file may lack the column.")
    ] = None,
    adjust: Annotated[
        list[str] | None, names_option("Compare rows that are alike in these columns.")
    ] = None,
    columns: Annotated[
        list[str] | None, names_option("Compare only these; repeat it, or use commas.")
    ] = None,
    ignore: Annotated[list[str] | None, names_option("Compare all but these.")] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also compare each of its segments.")
    ] = None,
    examples: Annotated[
        int, Option(metavar="N", min=0, help="Show whole rows that are typical of each side.")
    ] = 0,
    strict: Annotated[
        bool, Option("--strict", help="A new or retyped column is a difference too.")
    ] = False,
    min_effect: Annotated[
        float | None, Option(help="Let pass a difference whose AUC is below this (0.5 to 1).")
    ] = None,
    permutations: Annotated[
        int | None, Option(help="By default 999, or more for a level below 0.01.")
    ] = None,
    max_particles: Annotated[
        int, Option(help="Raise it to see finer changes in large tables.")
    ] = 2048,
    json: Json = False,
    report: Report = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 1 if they differ.")] = False,
    in_memory: Annotated[
        bool, Option("--in-memory", help="Read large files whole, and not in chunks.")
    ] = False,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Test whether two tables differ; say by how much, and where."""
    from fourierswarm.io.chunks import open_table
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.twosample.summary import describe

    if report is not None:
        check_output(report, a, b, is_own=is_report, force=force)
    names = names_of_pair(a, b)
    whole = in_memory or any(column_or_flag(key, ()) for key in (groups, time))
    if whole and scheduler:
        raise ValueError("--scheduler does not go with --groups, --time or --in-memory")
    with collected_notes() as notes, connected(scheduler):
        options = ReadOptions(**reading.keywords(ignore))
        tables = [open_table(path, options, on_dask=bool(scheduler)) for path in (a, b)]
        if whole:
            tables = [replace(table, frame=table.whole()) for table in tables]
        known = {name for table in tables for name in next(replace(table, on_dask=False).map(list))}
        try:
            result = fs.compare(
                tables[0],
                tables[1],
                level=level,
                min_effect=min_effect,
                strict=strict,
                n_permutations=permutations,
                max_particles=max_particles,
                groups=column_or_flag(groups, known),
                time=column_or_flag(time, known),
                by=by,
                examples=examples,
                weights=weights,
                adjust=split_names(adjust, known),
                columns=split_names(columns, known) or None,
                ignore=split_names(ignore, known),
                random_state=seed,
            )
        except ValueError as error:
            raise ValueError(f"{error} (a is {a}, b is {b})") from error
    result = replace(result, notes=notes)
    if report is not None:
        write_report(report, result.to_html(names))
    say(to_json(result) if json else describe(result, names, notes=False))
    if exit_code and result.reject:
        raise Exit(1)
    if exit_code and result.min_pvalue > level:  # 0 would say that they are alike
        raise ValueError(f"the test cannot reach the level {level:g} here, so it has no verdict")
