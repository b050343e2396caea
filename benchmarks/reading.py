"""Reading CSV: its speed beside pandas and Arrow, and how time and memory grow with the file.

python -m benchmarks.reading [--write]

It needs two idle cores, and 0.5 GB of temporary space.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import csv

import fourierswarm as fs
from benchmarks.harness import hardware, publish, table

READERS = {
    "`read_table`": fs.read_table,
    "`pandas.read_csv`": pd.read_csv,
    "Arrow's `read_csv` alone": lambda path: csv.read_csv(path).to_pandas(),
}
# Each runs in a process of its own, for the peak of its memory.
JOBS = {"whole": "len(read_table(path))", "streamed": "sum(open_table(path).map(len))"}
SCRIPT = """
import resource, sys, time
from fourierswarm.io.chunks import open_table
from fourierswarm.io.tables import read_table
path, start = sys.argv[1], time.process_time()
n_rows = {job}
print([n_rows, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss])
"""


def tables():
    rng, shape = np.random.default_rng(0), (100_000, 20)
    numbers = pd.DataFrame(rng.standard_normal(shape).round(5)).add_prefix("x")
    words = pd.DataFrame(rng.choice(["north", "south", "far east", "west"], shape)).add_prefix("w")
    return {"numbers": numbers, "half words": numbers.iloc[:, :10].join(words.iloc[:, :10])}


def speed_row(name, path):
    """The least wall time and the least CPU time of each reader, which take turns."""
    times = np.empty((15, len(READERS), 2))
    for turn in times:
        for own, read in zip(turn, READERS.values(), strict=True):
            start = time.perf_counter(), time.process_time()
            read(path)
            own[:] = time.perf_counter() - start[0], time.process_time() - start[1]
    return [name, *(f"{wall * 1000:.0f} ({cpu * 1000:.0f})" for wall, cpu in times.min(0))]


def growth_row(path, frame, n_copies):
    rows = frame.to_csv(index=False, header=False).encode()
    with path.open("wb") as file:
        file.writelines([frame[:0].to_csv(index=False).encode(), *[rows] * n_copies])
    cells = [f"{path.stat().st_size / 1e6:.0f} MB"]
    for job in JOBS.values():
        line = [sys.executable, "-c", SCRIPT.format(job=job), path]
        n_rows, seconds, peak = json.loads(subprocess.check_output(line))
        assert n_rows == n_copies * len(frame)
        cells += [f"{seconds:.2f}", f"{peak / 1000:.0f}"]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update the docs")
    write = parser.parse_args().write
    warnings.simplefilter("ignore", fs.Notice)
    with tempfile.TemporaryDirectory() as folder:
        path, rows = Path(folder, "table.csv"), []
        growth = [growth_row(path, tables()["half words"], n_copies) for n_copies in (3, 30)]
        for name, frame in tables().items():
            frame.to_csv(path, index=False)
            rows.append(speed_row(name, path))
    speed = table(["100,000 × 20", *READERS], rows)
    header = ["file", *(f"{job}, {unit}" for job in JOBS for unit in ("CPU s", "peak MB"))]
    machine = f"pandas {pd.__version__}. Machine: {hardware()}."
    publish("reading.md", "reading", f"{speed}\n\n{table(header, growth)}\n\n{machine}", write)


if __name__ == "__main__":
    main()
