"""``fourierswarm compare``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import fourierswarm as fs
from fourierswarm.cli.console import Json, Seed, check_output, note, say
from fourierswarm.reports.comparison import describe
from fourierswarm.reports.text import to_json


def compare(
    a: Annotated[
        Path, Argument(help="CSV, TSV, Parquet, Excel, JSON Lines, .npy, .npz, or - for a pipe.")
    ],
    b: Annotated[Path, Argument(help="The table to set against it.")],
    level: Annotated[float, Option(help="The chance of a false alarm.")] = 0.05,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows that share its value stay together.")
    ] = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Test in blocks of this time; True for row order."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Compare only these; repeat it, or use commas."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Compare all but these.")
    ] = None,
    min_effect: Annotated[
        float | None, Option(help="Let pass a difference whose AUC is below this (0.5 to 1).")
    ] = None,
    max_particles: Annotated[
        int, Option(help="Raise it to see finer changes in large tables.")
    ] = 2048,
    json: Json = False,
    report: Annotated[Path | None, Option(help="Also write an HTML page with plots.")] = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 1 if they differ.")] = False,
    seed: Seed = 0,
    sep: Annotated[str | None, Option(help="The separator, if the guess is wrong.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1250.")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether names come first.")
    ] = None,
    dayfirst: Annotated[
        bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")
    ] = None,
    na: Annotated[
        list[str] | None, Option(metavar="VALUE", help="Means missing; repeatable.")
    ] = None,
    text: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Leave these columns as text.")
    ] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet.")] = None,
) -> None:
    """Test whether two tables differ; say by how much, and where."""
    from fourierswarm.storage import replacing

    if report is not None:
        check_output(report, a, b)
    if str(a) == str(b) == "-":
        raise ValueError("only one table can come from standard input")
    verbatim = [*(text or []), *(ignore or [])]  # an ignored column must not stop the reading
    verbatim += [name for names in verbatim for name in names.split(",")]
    tables = [
        fs.read_table(
            path,
            sep=sep,
            decimal=decimal,
            encoding=encoding,
            header=header,
            dayfirst=dayfirst,
            na=na or (),
            text=verbatim,
            sheet=sheet,
        )
        for path in (a, b)
    ]
    known = {*tables[0].columns, *tables[1].columns}
    try:
        result = fs.compare(
            tables[0],
            tables[1],
            level=level,
            groups=groups,
            time=True if time in ("True", "true") and time not in known else time,
            columns=_names(columns, known),
            ignore=_names(ignore, known),
            min_effect=min_effect,
            max_particles=max_particles,
            random_state=seed,
        )
    except ValueError as error:
        raise ValueError(f"{error} (a is {a}, b is {b})") from error
    read_notes = [each for table in tables for each in table.attrs["notes"]]
    result = replace(result, notes=read_notes + result.notes)
    shown = (a.name, b.name) if a.name != b.name else (str(a), str(b))
    first, second = ("standard input" if name == "-" else name for name in shown)
    if report is not None:
        with replacing(report) as file:
            file.write(result.to_html((first, second)).encode())
        note(f"the report is {report}")
    say(to_json(result) if json else describe(result, (first, second), notes=False))
    if exit_code and result.reject:
        raise Exit(1)


def _names(given: list[str] | None, known: set[str]) -> list[str] | None:
    """Split at commas, unless the comma is part of a column's name."""
    if not given:
        return None
    return [name for text in given for name in ([text] if text in known else text.split(","))]
