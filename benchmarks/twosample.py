"""The power, false alarms and cost of `compare`, beside other tests.

python -m benchmarks.twosample PART DATA [--write]

PART is power, tables, alarms, studies, questions, culprits, effects, cost or frontier.

p-values are kept in results/twosample, so a second call only fills the gaps: delete that folder
after changing the test. power, tables and frontier need `goodpoints`.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure
from pyarrow import parquet
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

import fourierswarm as fs
from benchmarks import problems
from benchmarks.harness import DOCS, hardware, part_options, publish, remembered, table
from benchmarks.peers import PEERS, goodpoints_rff, prepare
from fourierswarm.twosample.steps import run_steps
from fourierswarm.twosample.study import prepare as prepare_study
from fourierswarm.twosample.witness import moved_share

LEVEL = 0.05
LABELLED_TABLES = ("california_housing", "wine_quality", "hypothyroid")
DRAWS = 1000
QUICK = {"n_permutations": 199, "max_particles": 192}  # neither bears on the level
RESULTS = Path("results/twosample")
TABLES = ("wine_quality", "abalone", "hypothyroid")  # none of which the defaults were tuned on
FAULTY_TABLES = (
    "california_housing",
    "cpu_act",
    "higgs_7500",
    "wine_quality",
    "hypothyroid",
)  # nor these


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


def fixed_only(**options):
    """`compare`'s own p-value where the moved particles have no share, and much sooner."""

    def test(a, b, rng):
        study = prepare_study(a, b, rng, [], **options)
        assert moved_share(study.tested) == 0
        return run_steps(study, 199, QUICK["max_particles"], rng, [])[0].pvalue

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


def studies(data):
    """False alarms on grouped, serial, weighted and confounded rows."""
    rows = []
    for name, (problem, options) in problems.study_nulls(data).items():
        values = pvalues(name, problem, fixed_only(**options), DRAWS)
        rows.append([name, f"{DRAWS:,}", f"{np.mean(values <= LEVEL):.1%}"])
        print(*rows[-1], flush=True)

    def innocent(a, b, rng):
        return fs.compare(a, b, random_state=rng, **QUICK).columns.pvalue.drop(0).min()

    name = "five columns that correlate with one that changed"
    values = pvalues(name, problems.one_of_correlated, innocent, 300)
    rows.append([name, f"{len(values):,}", f"{np.mean(values <= LEVEL):.1%}"])
    return table(["nothing to find in", "draws", "false alarms"], rows)


def questions(data):
    """Power with weights, beside accept-reject thinning, and with covariates."""

    def thinning(a, b, rng):
        kept = a[rng.random(len(a)) < a.w / a.w.max()]
        return ours(**QUICK)(kept.drop(columns="w"), b, rng)

    weighted, adjusted = ours(weights="w", **QUICK), ours(adjust=["age", "sex"], **QUICK)
    heavy, light = (partial(problems.tilted, n=1000, tilt=t, shift=0.25) for t in (1, 0.3))
    real = partial(problems.real_cohorts, data=data, table="higgs_7500")
    names = list(problems.read(data, "higgs_7500")[0])
    tests = {
        "a shift of 0.25, heavy weights: `weights`": (heavy, weighted),
        "the same: thinning": (heavy, thinning),
        "a shift of 0.25, light weights: `weights`": (light, weighted),
        "the same: thinning ": (light, thinning),
        "`adjust`: a shift of 0.3 in made-up cohorts": (
            partial(problems.cohorts, shift=0.3),
            adjusted,
        ),
        "`adjust`: a shift of 0.3 in one of higgs_7500's 28 columns": (
            partial(real, covariates=[names[0], names[5]], shifted=names[6]),
            ours(adjust=[names[0], names[5]], **QUICK),
        ),
    }
    rows = [
        [name.strip(), *cells([np.mean(pvalues(f"{k}{name}", *both, 60)[:, 0] <= LEVEL)])]
        for k, (name, both) in enumerate(tests.items())
    ]
    return table(["1,000 rows a side", "power"], rows)


def _tables_for(fault):
    return LABELLED_TABLES if fault == "relabel" else FAULTY_TABLES


def culprits(data, repeats=6):
    """How often one planted fault is found, and then named first or alone."""

    def judged(name, fault):
        found = []
        for repeat in range(repeats):
            rng = np.random.default_rng([2026, repeat])
            a, b, faulty = problems.faulty(rng, data, name, fault)
            result = fs.compare(a, b, random_state=rng)
            named = result.culprits
            found.append([result.reject, named[:1] == [faulty], named == [faulty]])
        return found

    found = {}
    for fault in problems.FAULTS:
        runs = (
            remembered(f"twosample/{n}-{fault}", partial(judged, n, fault))
            for n in _tables_for(fault)
        )
        found[fault] = np.concatenate(list(runs))
    found["**all**"] = np.concatenate(list(found.values()))
    rows = [
        [fault, len(each), *cells([each[:, 0].mean(), *each[each[:, 0], 1:].mean(axis=0)])]
        for fault, each in found.items()
    ]
    return table(["fault", "draws", "found", "then named first", "and alone"], rows)


def effects(data):
    """`effect` beside the AUC of default boosted trees, which also learn on half of the rows."""

    def both(name, fault):
        rng = np.random.default_rng(2026)
        a, b, _ = problems.faulty(rng, data, name, fault, n=1500)
        x = pd.get_dummies(pd.concat([a, b]), dummy_na=True).to_numpy(float)
        halves = StratifiedKFold(2, shuffle=True, random_state=0)
        trees = HistGradientBoostingClassifier(random_state=0)
        aucs = cross_val_score(trees, x, np.repeat([0, 1], len(a)), cv=halves, scoring="roc_auc")
        return fs.compare(a, b, random_state=rng).effect, aucs.mean()

    rows = []
    for fault in problems.FAULTS:
        runs = (
            remembered(f"twosample/auc-{n}-{fault}", partial(both, n, fault))
            for n in _tables_for(fault)
        )
        own, trees = np.transpose(list(runs))
        rows.append([fault, *cells([own.mean(), trees.mean()]), f"{min(own - trees):+.3f}"])
    return table(["fault", "`effect`", "boosted trees", "our worst lead"], rows)


def cost(data):
    """The command's time and peak memory, on Parquet files that it reads in chunks."""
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
    each = power, tables, alarms, studies, questions, culprits, effects, cost, frontier
    parts = {part.__name__: part for part in each}
    warnings.simplefilter("ignore", fs.Notice)
    options = part_options(__doc__, parts)
    RESULTS.mkdir(parents=True, exist_ok=True)
    publish("benchmarks/compare.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
