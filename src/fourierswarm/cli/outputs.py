"""What a command may overwrite: an earlier output of its own kind, and nothing else."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from fourierswarm.cli.console import note

Force = Annotated[bool, Option("--force", help="Overwrite the output, whatever it holds.")]
Report = Annotated[Path | None, Option(help="Also write an HTML page with plots.")]
IsOwn = Callable[[Path], bool]  # whether a file is of the kind that a command writes


def check_output(output: Path, *inputs: Path | None, is_own: IsOwn, force: bool) -> None:
    """Fail before the work starts if `output` cannot be written, or holds something else."""
    from fourierswarm._files import check_writable

    check_writable(output)
    if force or not output.exists():
        return
    cure = "choose another name for the output, or overwrite it with --force"
    if any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input: {cure}")
    with suppress(ValueError):  # it cannot even be read as that kind
        if not output.stat().st_size or is_own(output):
            return
    raise ValueError(f"{output} holds something that this command would not write again: {cure}")


def write_report(path: Path, page: str) -> None:
    from fourierswarm._files import replacing

    with replacing(path) as file:
        file.write(page.encode())
    note(f"the report is {path}")


def is_model(*kinds: str) -> IsOwn:
    from fourierswarm import storage

    return lambda path: storage.read(path).kind in kinds


def is_report(path: Path) -> bool:
    return b'<div class="fourierswarm">' in path.read_bytes()


def is_table_with(start: str) -> IsOwn:
    """For a table that has a column, such as "prediction", whose name has this `start`."""
    from fourierswarm._notes import collected
    from fourierswarm.io.chunks import open_table

    def is_own(path: Path) -> bool:
        with collected():
            return any(str(name).startswith(start) for name in open_table(path).head())

    return is_own


def is_sample(path: Path) -> bool:
    """Generated data looks like the real data, so it is known by the mark that it left."""
    return _mark(path).exists()


def mark_sample(path: Path) -> None:
    """Let a later run overwrite these contents. If the mark cannot be kept, that takes --force."""
    with suppress(OSError):
        mark = _mark(path)
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _mark(path: Path) -> Path:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache / "fourierswarm" / "samples" / digest
