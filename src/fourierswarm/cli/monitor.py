"""``fourierswarm monitor``: its subcommands keep a monitor in one file, as a cron job needs."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import fourierswarm as fs
from fourierswarm.cli.console import Seed, guarded, note, say
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_model,
    is_report,
)
from fourierswarm.cli.reading import FORMATS, Reading, names_option, split_names, with_reading
from fourierswarm.render.json import to_json

State = Annotated[Path, Argument(help="The file that 'monitor init' wrote.")]

app = Typer(help="Watch batches of data for a change from a reference.", no_args_is_help=True)


@with_reading
def init(
    reference: Annotated[Path, Argument(help=FORMATS)],
    output: Annotated[Path, Option("--output", "-o", help="The file for the monitor's state.")],
    period: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The reference's own batches, or their number of rows."),
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="A label or a prediction, to measure impact.")
    ] = None,
    run_length: Annotated[
        float, Option(metavar="N", help="The mean number of checks between false alarms.")
    ] = 200,
    min_impact: Annotated[
        float | None, Option(help="Mute a change whose impact on the target is below this.")
    ] = None,
    columns: Annotated[
        list[str] | None, names_option("Watch only these; repeat it, or use commas.")
    ] = None,
    ignore: Annotated[list[str] | None, names_option("Watch all but these.")] = None,
    history_size: Annotated[int, Option(help="How many checks, and files, it remembers.")] = 1000,
    seed: Seed = 0,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Learn what is normal from a reference. Batches will be read with the same options."""
    from fourierswarm.io.chunks import open_table
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.monitoring.monitor import lock

    check_output(output, reference, is_own=_has_no_history, force=force)
    keywords = reading.keywords(ignore)
    monitor = fs.Monitor(
        run_length,
        min_impact=min_impact,
        history_size=history_size,
        read_options=keywords,
        random_state=seed,
    )
    table = open_table(reference, ReadOptions(**keywords))
    known = next(table.map(list))
    is_length = period is not None and period.isdecimal() and period not in known
    try:
        monitor.fit(
            table,
            period=int(str(period)) if is_length else period,
            target=target,
            columns=split_names(columns, known) or None,
            ignore=split_names(ignore, known),
        )
    except ValueError as error:
        raise ValueError(f"{error} (the reference is {reference})") from error
    with lock(output):
        monitor.save(output)
    say(f"{str(monitor).strip('<>')}.")
    note(f"the state is {output}")


def check(
    state: State,
    batches: Annotated[list[Path], Argument(help="In order. A file's contents count once.")],
    json: Annotated[bool, Option("--json", help="Print each check as a line of JSON.")] = False,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 1 on an alarm.")] = False,
) -> None:
    """Check batches, and add them to the state. A bad file does not stop the others."""
    from fourierswarm.monitoring.check import attributes

    checks, has_failed = [], False
    with fs.Monitor.open(state) as monitor:
        n_before = max(monitor.history["number"], default=0)
        for path in batches:
            try:
                checks.append(monitor.update(path, batch_id=_digest(path), name=_name(path)))
            except (OSError, ValueError) as error:
                note(error if str(path) in str(error) else f"{path}: {error}", "error")
                has_failed = True
    for each in checks:  # only once they are saved
        say(to_json(attributes(each), indent=None) if json else str(each))
    # Under a pattern such as *.csv, an old file's alarm must not come back at every run.
    counted = [each for each in checks if each.number > n_before] or checks[-1:]
    if has_failed:
        raise Exit(2)
    if exit_code and any(each.alarm for each in counted):
        raise Exit(1)


def reset(state: State) -> None:
    """Clear the evidence, as after mending the cause of an alarm. The history is kept."""
    with fs.Monitor.open(state) as monitor:
        monitor.reset()
    note("the evidence is cleared")


def report(
    state: State,
    output: Annotated[Path, Option("--output", "-o", help="The HTML page.")] = Path("report.html"),
    force: Force = False,
) -> None:
    """Write the history as one HTML page."""
    from fourierswarm._files import replacing
    from fourierswarm.monitoring.monitor import read

    check_output(output, state, is_own=is_report, force=force)
    page = read(state).to_html(state.stem)
    with replacing(output) as file:
        file.write(page.encode())
    note(f"the report is {output}")


for command in (init, check, reset, report):
    app.command()(guarded(command))


def _has_no_history(path: Path) -> bool:
    return is_model("Monitor")(path) and fs.load(path).history.empty


def _digest(path: Path) -> str | None:
    """The SHA-256 of a file, or of a folder's files. A pipe can be read only once, and has none."""
    if not (path.is_file() or path.is_dir()):
        return None
    digests = []
    for each in [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*"))):
        with each.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if path.is_file() else hashlib.sha256("".join(digests).encode()).hexdigest()


def _name(path: Path) -> str:
    """With the file's time, since a job may write every batch to one name."""
    if str(path) == "-":
        return f"standard input, {datetime.now():%Y-%m-%d %H:%M}"
    return f"{path.name}, {datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"
