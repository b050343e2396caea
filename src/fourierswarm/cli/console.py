"""What the commands share: results to standard output, and all else to standard error."""

import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from fourierswarm.reports.text import printable

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Device = Annotated[str, typer.Option(help="A torch device, such as cpu or cuda.")]

_LOG_SECONDS = 15  # between lines of progress, where there is no terminal for a bar


def say(text: str) -> None:
    """Print a result."""
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "replace").decode(encoding))


def note(text: object, kind: str = "note") -> None:
    """Print one line on standard error."""
    sys.stderr.write(f"{kind}: {printable(text)}\n")


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Print the command's warnings as notes, and its errors as one line with exit status 2."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(message)
            try:
                command(**arguments)
            except typer.Exit:
                raise
            except KeyboardInterrupt:
                raise typer.Exit(130) from None
            except (FloatingPointError, ImportError, MemoryError, OSError, ValueError) as error:
                note(" ".join(str(error).split()) or type(error).__name__, "error")
                raise typer.Exit(2) from None
            except Exception:  # a bug; left alone it would exit with 1, which means "they differ"
                traceback.print_exc()
                raise typer.Exit(2) from None

    return run


def check_output(output: Path, *inputs: Path) -> None:
    """Fail before the work starts if `output` cannot be written, or is one of the inputs."""
    from fourierswarm.storage import check_writable

    check_writable(output)
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input: choose another name for the output")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """Give ``update(fraction, detail)``: a bar in a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        logged_at = time.monotonic()

        def log(fraction: float, detail: str) -> None:
            nonlocal logged_at
            if time.monotonic() - logged_at >= _LOG_SECONDS:
                note(f"{fraction:4.0%}  {detail}", label)
                logged_at = time.monotonic()

        yield log
        return

    from rich import console, progress

    columns = (
        *progress.Progress.get_default_columns(),
        progress.TextColumn("{task.fields[detail]}"),
    )
    screen = console.Console(stderr=True)
    with progress.Progress(*columns, console=screen, refresh_per_second=4, transient=True) as bar:
        task = bar.add_task(label, total=1, detail="")
        yield lambda fraction, detail: bar.update(task, completed=fraction, detail=detail)
