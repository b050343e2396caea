"""The power, false alarms and cost of `compare`, beside other tests.

python -m benchmarks.twosample {power,tables,alarms,cost} DATA [--write]

p-values are kept in results/twosample, so a second call only fills the gaps: delete that folder
after changing the test. `goodpoints` must be installed.
"""

import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fourierswarm as fs
from benchmarks import problems
from benchmarks.harness import hardware, part_options, publish, table
from benchmarks.peers import PEERS, prepare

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
    rng, rows = np.random.default_rng(0), []
    fs.compare(*rng.standard_normal((2, 100, 20)))
    for n in (1000, 10_000, 100_000, 1_000_000):
        a, b = (pd.DataFrame(rng.standard_normal((n, 20))) for _ in range(2))
        tracemalloc.start()
        began = time.perf_counter()
        fs.compare(a, b, random_state=0)
        rows.append(
            [
                f"{n:,}",
                f"{time.perf_counter() - began:.1f}",
                f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}",
            ]
        )
        tracemalloc.stop()
    header = ["rows a side", "seconds", "MB beyond the input"]
    return f"{table(header, rows)}\n\nMachine: {hardware()}."


def main():
    parts = {"power": power, "tables": tables, "alarms": alarms, "cost": cost}
    options = part_options(__doc__, parts)
    RESULTS.mkdir(parents=True, exist_ok=True)
    publish("benchmarks.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
