"""``fourierswarm changes``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import fourierswarm as fs
from fourierswarm._notes import collected, listed, notify
from fourierswarm.cli.console import Json, Seed, say
from fourierswarm.cli.reading import (
    FORMATS,
    Reading,
    column_or_flag,
    names_option,
    split_names,
    with_reading,
)
from fourierswarm.render.json import to_json
from fourierswarm.render.text import printable

if TYPE_CHECKING:
    import pandas as pd


@with_reading
def changes(
    data: Annotated[Path, Argument(help=FORMATS)],
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Sort by it; True for row order, False for independent rows."
        ),
    ] = None,
    level: Annotated[float, Option(help="The chance of any false change.")] = 0.05,
    columns: Annotated[
        list[str] | None, names_option("Search only these; repeat it, or use commas.")
    ] = None,
    ignore: Annotated[list[str] | None, names_option("Search all but these.")] = None,
    json: Json = False,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 1 if it changes.")] = False,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Find where one long table changes, and in which columns."""
    table = reading.table(data, ignore)
    try:
        with collected() as notes:
            found = fs.find_changes(
                table,
                time=column_or_flag(time, table.columns),
                level=level,
                columns=split_names(columns, table.columns) or None,
                ignore=split_names(ignore, table.columns),
                random_state=seed,
            )
    except ValueError as error:
        raise ValueError(f"{error} (the table is {data})") from error
    notify(*(note for note in notes if json or note != found.attrs["design"]))
    say(to_json(found.to_dict("records")) if json else _described(found, len(table), level))
    if exit_code and len(found):
        raise Exit(1)


def _described(found: "pd.DataFrame", n_rows: int, level: float) -> str:
    count = {0: "No change", 1: "1 change"}.get(len(found), f"{len(found):,} changes")
    lines = [f"{count} found in {n_rows:,} rows (level {level:g})."]
    lines.append(f"Design: {found.attrs['design']}.")
    for row in found.to_dict("records"):
        when = f", from {row['time']}" if "time" in row else ""
        where = listed(row["culprits"], 4) or "many columns, each slightly"
        lines += ["", f"After {row['position']:,} rows{when} (p = {row['pvalue']:.1g}): {where}"]
        lines += [f"  {row['culprits'][0]}: {row['change']}"] if row["culprits"] else []
    return "\n".join(map(printable, lines))
