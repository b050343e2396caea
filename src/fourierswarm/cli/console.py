"""What the commands share: results to standard output, and all else to standard error."""

import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import wraps
from typing import TYPE_CHECKING, Annotated

import typer

from fourierswarm._extras import require
from fourierswarm.render.text import for_console, printable

if TYPE_CHECKING:
    import pandas as pd

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Read large files on this Dask cluster.")
]
Device = Annotated[str, typer.Option(help="A torch device, such as cpu or cuda.")]
Size = Annotated[
    int | None,
    typer.Option(help="For pictures: the longer side, up to 256; by default their own, up to 64."),
]


def say(text: str) -> None:
    """Print a result."""
    with suppress(BrokenPipeError):  # the command goes on to its exit status
        _write(for_console(text) + "\n")


def say_table(frame: "pd.DataFrame", header: bool = True) -> None:
    """Print a table as CSV: exactly into a pipe; on a screen, with control characters spelled."""
    from fourierswarm.io.writing import as_csv

    if sys.stdout.isatty():
        say("\n".join(map(printable, as_csv(frame, header=header).rstrip("\n").split("\n"))))
    else:
        _write(as_csv(frame, header=header).encode())


def _write(content: str | bytes) -> None:
    try:
        typer.echo(content, nl=False)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting would fail too
        raise type(error)(f"cannot write to standard output: {error.strerror}") from error


def note(text: object, kind: str = "note") -> None:
    """Print one line on standard error."""
    sys.stderr.write(f"{kind}: {printable(text)}\n")


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Print each distinct warning once as a note, and list them."""
    notes: list[str] = []

    def show(message: object, *_: object, **__: object) -> None:
        if str(message) not in notes:
            notes.append(str(message))
            note(message)

    with warnings.catch_warnings():
        warnings.showwarning = show
        warnings.simplefilter("always", UserWarning)
        yield notes


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Print the command's warnings as notes, and its errors as one line with exit status 2."""

    @wraps(command)
    def run(**arguments: object) -> None:
        with collected_notes():
            try:
                command(**arguments)
            except typer.Exit:
                raise
            except KeyboardInterrupt:
                raise typer.Exit(130) from None
            except BrokenPipeError:  # as under `| head`: the reader has what it wants
                return
            except (FloatingPointError, ImportError, MemoryError, OSError, ValueError) as error:
                note(" ".join(str(error).split()) or type(error).__name__, "error")
                raise typer.Exit(2) from None
            except Exception:  # a bug; left alone it would exit with 1, which means "they differ"
                traceback.print_exc()
                raise typer.Exit(2) from None

    return run


def connected(address: str | None) -> AbstractContextManager[object]:
    """A context in which Dask's work goes to the scheduler at `address`, if one is given."""
    if not address:
        return nullcontext()
    require("distributed", "dask", "--scheduler")
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from error
