"""What the benchmarks share: options, timing, the hardware line, and the tables in docs/."""

import argparse
import json
import os
import platform
import re
import time
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
RESULTS = DOCS.parent / "results"


def part_options(usage, parts):
    """The command line of a benchmark that runs one of its `parts` on a folder of data."""
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="update the docs")
    return parser.parse_args()


def best_times(jobs, repeats=5):
    """The least wall time of each job. They take turns, so that a busy spell hits them all."""
    for job in jobs if repeats > 1 else []:  # a job that runs only once is too long to warm up
        job()
    times = [[] for _ in jobs]
    for _ in range(repeats):
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            record.append(time.perf_counter() - start)
    return [min(record) for record in times]


def remembered(name, work):
    """``work()``, kept as JSON under results/, so that a second run only fills the gaps."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(work()))
        print(name, path.read_text(), flush=True)
    return json.loads(path.read_text())


def hardware():
    """The processor, its widest vector instructions, and the number of cores."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    return f"{name[1] if name else platform.processor()} ({vectors}), {os.cpu_count()} cores"


def table(header, rows):
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(page, name, text, write):
    """Print `text`; if `write`, also put it between the markers called `name` in a docs page."""
    print(f"{text}\n", flush=True)
    if write:
        path = DOCS / page
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        before, rest = path.read_text(encoding="utf-8").split(start)
        block = f"\n\n{text}\n\n" if "\n" in text else text  # one line can sit in a table's cell
        path.write_text(f"{before}{start}{block}{end}{rest.split(end)[1]}", encoding="utf-8")
