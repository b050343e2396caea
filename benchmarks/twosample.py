"""The power, false alarms and cost of `compare`, beside other tests.

python -m benchmarks.twosample {power,tables,alarms,cost,frontier} DATA [--write]

p-values are kept in results/twosample, so a second call only fills the gaps: delete that folder
after changing the test. `goodpoints` must be installed.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure
from pyarrow import parquet

import fourierswarm as fs
from benchmarks import problems
from benchmarks.harness import DOCS, hardware, part_options, publish, remembered, table
from benchmarks.peers import PEERS, goodpoints_rff, prepare

LEVEL = 0.05
RESULTS = Path("results/twosample")
TABLES = ("wine_quality", "abalone", "hypothyroid")  # none of which the defaults were tuned on


def pvalues(name, problem, test, repeats):
    """Every test sees the same draws."""
    path = RESULTS / f"{''.join(filter(str.isalnum, name))}-{repeats}.npy"
    if not path.exists():
        generators = (np.random.default_rng([2026, repeat]) for repeat in range(repeats))
        with warnings.catch_warnings(action="ignore"):
            np.save(path, [test(*problem(rng), rng) for rng in generators])
    return np.load(path)


def ours(**options):
    def test(a, b, rng):
        result = fs.compare(a, b, random_state=rng, **options)
        return result.pvalue, result.pool_pvalue

    return test


def powers(name, problem, repeats, peer_repeats):
    """Our power, that of the pool alone, and each peer's."""
    found = list(np.mean(pvalues(name, problem, ours(), repeats) <= LEVEL, axis=0))
    for peer, test in PEERS.items():
        values = pvalues(
            name + peer, problem, lambda a, b, rng, t=test: t(*prepare(a, b), rng), peer_repeats
        )
        found.append(np.mean(values <= LEVEL))
    print(name, np.round(found, 2), flush=True)
    return found


def cells(values):
    return [f"{value:.2f}" for value in values]


def power(data):
    rows = [
        [name, *cells([target, *powers(name, problem, 200, 25 if name == "HDGM" else 100)])]
        for name, (problem, target) in problems.standard(data).items()
    ]
    rows.append(["Parity", "", *cells(powers("Parity", problems.parity, 50, 25))])
    return table(["problem", "target", "fourierswarm", "pool alone", *PEERS], rows)


def tables(data):
    found = {
        name: np.delete(powers(name, problem, 50, 50), 1)
        for name, problem in problems.real_tables(data, TABLES).items()
    }
    found["**mean**"] = np.mean(list(found.values()), axis=0)
    return table(
        ["table: change", "fourierswarm", *PEERS],
        [[name, *cells(row)] for name, row in found.items()],
    )


def alarms(data):
    rows = []
    for name, (problem, options) in problems.NULLS.items():
        repeats = 400 if options or "moved" in name else 1000
        values = pvalues(name, problem, ours(n_permutations=199, **options), repeats)[:, 0]
        rows.append([name, f"{repeats:,}", f"{np.mean(values <= LEVEL):.1%}"])
        print(*rows[-1], flush=True)
    return table(["both sides alike", "repetitions", "false alarms"], rows)


def cost(data):
    """The command's time and peak memory, on Parquet files that it reads in pieces."""
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for n in (1_000_000, 10_000_000):
            paths = [Path(folder) / f"{side}.parquet" for side in "ab"]
            for path in paths:
                block = pa.table({f"x{j}": np.empty(0) for j in range(10)})
                with parquet.ParquetWriter(path, block.schema) as file:
                    for _ in range(n // 500_000):
                        file.write_table(
                            pa.table(list(rng.standard_normal((10, 500_000))), block.schema.names)
                        )
            seconds, megabytes = remembered(f"twosample/cost-{n}", partial(_run, *paths))
            rows.append(
                [f"{n:,}", f"{seconds:.0f}", f"{seconds / n * 5e5:.1f}", f"{megabytes:.0f}"]
            )
    header = ["rows a side", "CPU seconds", "µs a row", "peak MB of the process"]
    return f"{table(header, rows)}\n\nMachine: {hardware()}."


def _run(a, b):
    # A child's own peak would count this process's memory, which it starts as a copy of.
    code = (
        "import sys, time, fourierswarm as fs; fs.compare(*sys.argv[1:]);"
        "print(time.process_time(), open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", code, a, b]).split()
    return float(seconds), int(kilobytes) / 1000


def frontier(data):
    """Power against time, as the rows grow."""

    def shift(n, rng):
        return rng.standard_normal((n, 10)), rng.standard_normal((n, 10)) + 0.025

    def spread(n, rng):
        return rng.standard_normal((n, 10)), rng.standard_normal((n, 10)) * np.r_[1.12, np.ones(9)]

    tests = {"fourierswarm": lambda a, b, rng: ours()(a, b, rng)[0], **PEERS}
    tests["goodpoints' RFF"] = partial(goodpoints_rff, n_features=256)
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    titles = "Every column shifts by 0.025", "One column spreads by 12%"
    for axes, problem, title in zip(
        figure.subplots(1, 2, sharey=True), (shift, spread), titles, strict=True
    ):
        for name, test in tests.items():
            sizes = (400, 1600, 6400) if "MMD" not in name else (400, 1600, 3200)
            points = [
                remembered(
                    f"twosample/{problem.__name__}-{name}-{n}", partial(_timed, test, problem, n)
                )
                for n in sizes
            ]
            axes.plot(
                *np.transpose(points),
                "o-",
                label=name,
                linewidth=1 + 2 * (test is tests["fourierswarm"]),
            )
        axes.set(xscale="log", xlabel="CPU seconds a test", title=title)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("power at level 0.05")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(DOCS / "figures" / "frontier.png", dpi=110)
    return "![Power against time](figures/frontier.png)"


def _timed(test, problem, n, repeats=25):
    generators = [np.random.default_rng([2026, repeat]) for repeat in range(repeats)]
    draws = [[side.astype(np.float32) for side in problem(n, rng)] for rng in generators]
    test(*problem(400, generators[0]), generators[0])
    began = time.process_time()
    found = [test(*draw, rng) for draw, rng in zip(draws, generators, strict=True)]
    return (time.process_time() - began) / repeats, np.mean(np.less_equal(found, LEVEL))


def main():
    parts = {"power": power, "tables": tables, "alarms": alarms, "cost": cost, "frontier": frontier}
    options = part_options(__doc__, parts)
    RESULTS.mkdir(parents=True, exist_ok=True)
    publish("benchmarks/compare.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
