"""``fourierswarm monitor``: its subcommands keep a monitor in one file, as a cron job needs."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import fourierswarm as fs
from fourierswarm.cli.console import Seed, guarded, note, say
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_model,
    is_report,
    is_table_with,
)
from fourierswarm.cli.reading import (
    FORMATS,
    Reading,
    column_or_flag,
    names_option,
    split_names,
    with_reading,
)
from fourierswarm.render.json import to_json

State = Annotated[Path, Argument(help="The file that 'monitor init' wrote.")]

JsonLines = Annotated[bool, Option("--json", help="Print each check as a line of JSON.")]
ExitCode = Annotated[bool, Option("--exit-code", help="Exit with 1 on an alarm.")]
Failure = dict[str, str]  # a file's name, and why it could not be read
BatchId = Annotated[str | None, Option(metavar="ID", help="The batch's own id.")]

app = Typer(help="Watch batches of data for a change from a reference.", no_args_is_help=True)


def _column(help_: str) -> Any:
    return Option(metavar="COLUMN", help=help_)


@with_reading
def init(
    reference: Annotated[Path, Argument(help=FORMATS)],
    output: Annotated[Path, Option("--output", "-o", help="The file for the monitor's state.")],
    period: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The reference's batches, their number of rows, or False."),
    ] = None,
    groups: Annotated[str | None, _column("Rows that share its value count as one.")] = None,
    by: Annotated[str | None, _column("Also watch each of its segments.")] = None,
    target: Annotated[str | None, _column("The label, to measure impact.")] = None,
    prediction: Annotated[str | None, _column("Your model's, to estimate its performance.")] = None,
    key: Annotated[str | None, _column("It identifies the rows, for late labels.")] = None,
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
            period=int(str(period)) if is_length else column_or_flag(period, known),
            groups=column_or_flag(groups, known),
            by=by,
            target=target,
            prediction=prediction,
            key=key,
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
    batch_id: BatchId = None,
    time: Annotated[str | None, Option(metavar="DATE", help="When the batch is from.")] = None,
    json: JsonLines = False,
    exit_code: ExitCode = False,
) -> None:
    """Check batches, and add them to the state. A bad file does not stop the others."""
    from fourierswarm.monitoring.state import AlreadyCounted

    if len(batches) > 1 and (batch_id or time):
        raise ValueError("--batch-id and --time are for one batch at a time")
    results: list[fs.Check | Failure] = []
    with fs.Monitor.open(state) as monitor:
        n_before = max(monitor.history["number"], default=0)
        for path in batches:
            try:
                results += monitor._update(path, batch_id or _digest(path), _name(path), time)
            except AlreadyCounted as error:
                note(error)
            except (OSError, ValueError) as error:
                results.append(_failure(path, error))
    checks = _show(results, json)  # only once they are saved
    # Under a pattern such as *.csv, an old file's alarm must not come back at every run.
    counted = [each for each in checks if each.number > n_before] or checks[-1:]
    if exit_code and any(each.alarm for each in counted):
        raise Exit(1)


def labels(
    state: State,
    files: Annotated[list[Path], Argument(help="Each has the key and the target.")],
    batch_id: BatchId = None,
    json: JsonLines = False,
    exit_code: ExitCode = False,
) -> None:
    """Add late labels to earlier batches, and show what they say of the model."""
    checks, failures = dict[int, fs.Check](), []
    with fs.Monitor.open(state) as monitor:
        for path in files:
            try:
                checks |= {
                    each.number: each for each in monitor.add_labels(path, batch_id=batch_id)
                }
            except (OSError, ValueError) as error:
                failures.append(_failure(path, error))
    _show([*(checks[number] for number in sorted(checks)), *failures], json)
    if exit_code and any(each.fallen for each in checks.values()):
        raise Exit(1)


def accept(
    state: State, columns: Annotated[list[str], Argument(help="They changed for good.")]
) -> None:
    """Take some columns' recent rows as their new normal. All else is kept."""
    with fs.Monitor.open(state) as monitor:
        monitor.accept(*columns)
    note(f"the recent rows of {', '.join(columns)} are the new normal, and the evidence is cleared")


def reset(state: State) -> None:
    """Clear the evidence, as after mending the cause of an alarm. The history is kept."""
    with fs.Monitor.open(state) as monitor:
        monitor.reset()
    note("the evidence is cleared")


def report(
    state: State,
    output: Annotated[
        Path, Option("--output", "-o", help=".html, .json, or a table such as .csv or .parquet.")
    ] = Path("report.html"),
    force: Force = False,
) -> None:
    """Write the history: as one HTML page, or as a table for a dashboard."""
    from fourierswarm._files import replacing
    from fourierswarm.io.writing import write_table
    from fourierswarm.monitoring.monitor import read

    is_page = output.suffix.lower() in (".html", ".htm")
    is_own = is_report if is_page else is_table_with("batch_score")
    check_output(output, state, is_own=is_own, force=force)
    monitor = read(state)
    if is_page or output.suffix.lower() == ".json":
        text = (
            monitor.to_html(state.stem) if is_page else to_json(monitor.history.to_dict("records"))
        )
        with replacing(output) as file:
            file.write(text.encode())
    else:
        write_table(monitor.history, output)
    note(f"the report is {output}")


for command in (init, check, labels, accept, reset, report):
    app.command()(guarded(command))


def _failure(path: Path, error: Exception) -> Failure:
    from fourierswarm.io.sources import name_of

    name = str(name_of(path))
    text = str(error) if name in str(error) else f"{name}: {error}"
    note(text, "error")
    return {"name": name, "error": text}


def _show(results: "list[fs.Check | Failure]", json: bool) -> "list[fs.Check]":
    """Print the results, and give the checks among them. A failure then ends the command."""
    for each in results:
        if json:
            say(to_json(each if isinstance(each, dict) else each.to_dict(), indent=None))
        elif not isinstance(each, dict):
            say(str(each))
    checks = [each for each in results if not isinstance(each, dict)]
    if len(checks) < len(results):
        raise Exit(2)
    return checks


def _has_no_history(path: Path) -> bool:
    return is_model("Monitor")(path) and fs.load(path).history.empty


def _digest(path: Path) -> str | None:
    """The SHA-256 of a file, or of a source's files. A pipe can be read only once, and has none."""
    from fourierswarm._notes import collected
    from fourierswarm.io.sources import files_of, name_of
    from fourierswarm.io.streams import File, naming

    if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
        return None
    with naming(name_of(path)), collected():
        below = sorted(filter(Path.is_file, path.rglob("[!._]*"))) if path.is_dir() else []
        files, digests = [File(str(each)) for each in below] or files_of(path), []
        for file in files:
            with file.open() as opened:
                digests.append(
                    hashlib.file_digest(opened, "sha256").hexdigest() + (file.member or "")
                )
    return digests[0] if len(files) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def _name(path: Path) -> str:
    """With its partition's folders, and its time, since a job may write every batch to one name."""
    if str(path) == "-":
        return f"standard input, {datetime.now():%Y-%m-%d %H:%M}"
    name = "/".join(
        [*(part for part in path.parent.parts if "=" in part), path.name.partition("?")[0]]
    )
    moment = datetime.fromtimestamp(path.stat().st_mtime) if path.exists() else datetime.now()
    return f"{name}, {moment:%Y-%m-%d %H:%M}"
