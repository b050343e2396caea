"""Limits, well above real use. Past one, work is refused before anything is allocated."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MAX_COLUMNS = 20_000


def memory() -> int:
    """The bytes that the machine, the container and ``ulimit`` still allow this process."""
    used = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available]
    with suppress(RuntimeError):  # on Windows, if its performance counters are off
        free[0] += psutil.swap_memory().free
    for path in _group_limits():
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            free.append(int(path.read_text()) - used.rss)
    if sys.platform != "win32":
        import resource

        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.rss)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                free.append(limit - taken)
    return max(min(free), 0)


def _group_limits() -> Iterator[Path]:
    """The files with the limits of this process's control groups, under both versions of those.

    A container has its limit at the root; Slurm and systemd put it on a group further down.
    """
    groups = ["/"]
    with suppress(OSError):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        groups += [line.split(":", 2)[2] for line in lines if "::" in line or "memory" in line]
    for group in {each for own in map(Path, groups) for each in (own, *own.parents)}:
        yield Path(f"/sys/fs/cgroup{group}/memory.max")
        yield Path(f"/sys/fs/cgroup/memory{group}/memory.limit_in_bytes")


def check_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise ``ValueError`` if `what` could not fit in the memory that is available."""
    small_bytes = 2**24  # too few to be worth asking the system about
    if n_bytes > small_bytes and n_bytes > (available := memory()):
        raise ValueError(
            f"{what} would take about {_gigabytes(n_bytes)}, "
            f"and {_gigabytes(available)} are available: {cure}"
        )


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.{0 if n_bytes >= 1e10 else 1}f} GB"


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table past the limits."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"a table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}: drop some"
        )
    what = f"a table of {n_rows:,} rows and {n_columns:,} columns"
    check_memory(8 * int(n_rows) * int(n_columns), what, "give a sample of its rows")
