"""The progress bar, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, shown: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Give ``update(fraction, detail)``: a bar in a terminal, and a line now and then in a log."""
    if not (shown and sys.stderr.isatty()):
        logged_at = time.monotonic()

        def log(fraction: float, detail: str) -> None:
            nonlocal logged_at
            log_seconds = 15  # between lines of progress, where there is no terminal for a bar
            if shown and time.monotonic() - logged_at >= log_seconds:
                sys.stderr.write(f"{label}: {fraction:4.0%}  {detail}\n")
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
