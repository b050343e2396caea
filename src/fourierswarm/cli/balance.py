"""``fourierswarm balance``."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Json, Scheduler, Seed, collected_notes, connected, note, say
from fourierswarm.cli.outputs import (
    Force,
    Report,
    check_output,
    is_report,
    is_sample,
    mark_sample,
    write_report,
)
from fourierswarm.cli.reading import (
    FORMATS,
    Reading,
    names_of_pair,
    names_option,
    split_names,
    with_reading,
)
from fourierswarm.render.json import to_json

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from fourierswarm.io.chunks import ChunkedTable


@with_reading
def balance(
    sample: Annotated[Path, Argument(help=FORMATS)],
    target: Annotated[Path, Argument(help="The table that it should stand for.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The sample with its weights: .csv, .parquet or .jsonl."),
    ] = None,
    name: Annotated[str, Option(help="What to call the new column.")] = "weight",
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Base weights; a file may lack the column.")
    ] = None,
    columns: Annotated[
        list[str] | None, names_option("Balance only these; repeat it, or use commas.")
    ] = None,
    ignore: Annotated[
        list[str] | None, names_option("Balance all but these, such as an outcome.")
    ] = None,
    json: Json = False,
    report: Report = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Weight a sample's rows so that it stands for a target."""
    from fourierswarm.columns.names import folded
    from fourierswarm.io.chunks import open_table
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.io.writing import format_of, write_chunks
    from fourierswarm.weighting.result import describe

    if output is not None:
        format_of(output)
        # Real tables have a column "weight" too, so an earlier output is known by its mark.
        check_output(output, sample, target, is_own=is_sample, force=force)
    if report is not None:
        check_output(report, sample, target, is_own=is_report, force=force)
    if output and report and output.resolve() == report.resolve():
        raise ValueError(f"{report} is also the output: choose another name for the report")
    names = names_of_pair(sample, target)
    with collected_notes() as notes, connected(scheduler):
        # An ignored outcome is written out with the sample, so there it must get its type.
        tables = [
            open_table(path, ReadOptions(**reading.keywords(text)), on_dask=bool(scheduler))
            for path, text in ((sample, None if output else ignore), (target, ignore))
        ]
        known = {column for table in tables for column in table.head()}
        taken = [column for column in known if folded(column) == folded(name)]
        if output and taken and folded(weights) != folded(name):
            raise ValueError(
                f"there is already a column {taken[0]!r}: call the new one otherwise with --name, "
                "or give it as --weights if it holds base weights"
            )
        result = fs.balance(
            tables[0],
            tables[1],
            weights=weights,
            columns=split_names(columns, known) or None,
            ignore=split_names(ignore, known),
            random_state=seed,
        )
        result = replace(result, notes=list(notes))
        if output is not None:
            write_chunks(_weighted(tables[0], result.weights, name), output)
            mark_sample(output)
            note(f"wrote {len(result.weights):,} rows with the column {name!r} to {output}")
    if report is not None:
        write_report(report, result.to_html(names))
    say(to_json(result.to_dict()) if json else describe(result, names, notes=False))


def _weighted(table: "ChunkedTable", weights: "np.ndarray", name: str) -> Iterator["pd.DataFrame"]:
    """The table's chunks with their weights, which take the place of base weights of that name."""
    import pandas as pd

    from fourierswarm.columns.names import folded
    from fourierswarm.io.writing import as_written

    done = 0
    for frame in table.map(pd.DataFrame):
        frame = as_written(frame[[c for c in frame if folded(c) != folded(name)]], table.specs)
        frame[name] = weights[done : done + len(frame)]
        done += len(frame)
        yield frame
