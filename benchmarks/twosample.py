"""The power, false alarms and cost of `compare`, beside other tests.

python -m benchmarks.twosample PART DATA [--write]

PART is power, tables, alarms, dependence, questions, culprits, effects, cost or frontier.

Results are kept in results/twosample, so a second call only fills the gaps: delete that folder
after changing the test. power, tables and frontier need `goodpoints`.
"""

import copy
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
from benchmarks import problems, studies
from benchmarks.harness import DOCS, RESULTS, hardware, part_options, publish, remembered, table
from benchmarks.peers import PEERS, goodpoints_rff, prepare
from fourierswarm.explain.culprits import attribute
from fourierswarm.twosample.steps import run_steps
from fourierswarm.twosample.study import prepare as prepare_study
from fourierswarm.twosample.witness import moved_share, moved_test

LEVEL = 0.05
QUICK = {"n_permutations": 99, "max_particles": 48}  # for false alarms
TABLES = ("wine_quality", "abalone", "hypothyroid")  # the defaults were tuned on none of these
FAULTY_TABLES = ("california_housing", "cpu_act", "higgs_7500", "wine_quality", "hypothyroid")
LABELLED_TABLES = ("california_housing", "wine_quality", "hypothyroid")


def outcomes(name, problem, test, repeats):
    """What the `test` gives on each draw. Every test sees the same draws."""
    path = RESULTS / "twosample" / f"{''.join(filter(str.isalnum, name))}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    found = list(np.load(path)) if path.exists() else []
    with warnings.catch_warnings(action="ignore"):
        for repeat in range(len(found), repeats):
            rng = np.random.default_rng([2026, repeat])
            found.append(test(*problem(rng), rng))
            np.save(path, found)
    return np.array(found[:repeats])


def rejections(name, problem, test, repeats):
    """The share of the draws in which each of the test's p-values is significant."""
    share = np.mean(outcomes(name, problem, test, repeats) <= LEVEL, axis=0)
    print(name, share, flush=True)
    return share


def ours(n_permutations=999, max_particles=2048, **options):
    """The p-value of `compare`, and that of its fixed particles.

    Where the moved particles have no share these are equal, and the rest of the work is skipped.
    """

    def test(a, b, rng):
        unused = copy.deepcopy(rng)
        study = prepare_study(a, b, rng, **options)
        if moved_share(study.tested) == 0:
            return (run_steps(study, n_permutations, max_particles, rng)[0].pvalue,) * 2
        sizes = {"n_permutations": n_permutations, "max_particles": max_particles}
        result = fs.compare(a, b, random_state=unused, **sizes, **options)
        return result.pvalue, result.pool_pvalue

    return test


def moved_alone(a, b, rng):
    """The p-value of the moved particles, as if they had the whole level."""
    return [moved_test(prepare_study(a, b, rng).tested, QUICK["n_permutations"], rng).pvalue]


def peer_powers(name, problem, repeats):
    def power(peer):
        def test(a, b, rng):
            return PEERS[peer](*prepare(a, b), rng)

        return rejections(name + peer, problem, test, repeats)

    return remembered(f"twosample/peers-{name}", lambda: list(map(power, PEERS)))


def cells(values):
    return [f"{value:.2f}" for value in values]


def power(data):
    rows = []
    for name, problem in (problems.standard(data) | {"Parity": problems.parity}).items():
        repeats, peer_repeats = (50, 25) if name in ("HDGM", "Parity") else (200, 100)
        own = rejections(name, problem, ours(), repeats)
        rows.append([name, *cells([*own, *peer_powers(name, problem, peer_repeats)])])
    return table(["problem", "fourierswarm", "fixed particles alone", *PEERS], rows)


def tables(data):
    found = {
        name: [rejections(name, problem, ours(), 50)[0], *peer_powers(name, problem, 50)]
        for name, problem in problems.real_tables(data, TABLES).items()
    }
    found["**mean**"] = np.mean(list(found.values()), axis=0)
    rows = [[name, *cells(row)] for name, row in found.items()]
    return table(["table: change", "fourierswarm", *PEERS], rows)


def _alarm_row(name, problem, test, repeats):
    return [name, f"{repeats:,}", f"{rejections(name, problem, test, repeats)[0]:.1%}"]


def alarms(data):
    """False alarms on independent rows."""

    def innocent(a, b, rng):
        study = prepare_study(a, b, rng)
        fixed, *_ = run_steps(study, *QUICK.values(), rng)
        return [attribute(study.rows.rows.encoder.owners, fixed.by_column, LEVEL).pvalues[1:].min()]

    def large(rng):
        return rng.exponential(size=(2, 1500, 3))

    rows = [
        _alarm_row(name, problem, ours(**QUICK), 4000 if name == "ties" else 500)
        for name, problem in problems.NULLS.items()
    ]
    rows.append(_alarm_row("1,500 rows a side, with moved particles", large, ours(**QUICK), 200))
    rows.append(_alarm_row("the same, by the moved particles alone", large, moved_alone, 500))
    name = "any of five columns that correlate with one that changed"
    rows.append(_alarm_row(name, studies.one_of_correlated, innocent, 1000))
    return table(["nothing to find in", "draws", "false alarms"], rows)


def dependence(data):
    """False alarms on grouped, serial, weighted and confounded rows."""
    rows = []
    for name, (problem, options) in studies.nulls(data).items():
        repeats = 400 if options.keys() & {"adjust", "weights"} else 1000
        rows.append(_alarm_row(name, problem, ours(**QUICK, **options), repeats))
    return table(["nothing to find in", "draws", "false alarms"], rows)


def questions(data):
    """Power with weights, beside accept-reject thinning, and with covariates."""

    def thinning(a, b, rng):
        return ours(199)(a[rng.random(len(a)) < a.w / a.w.max()].drop(columns="w"), b, rng)

    heavy, light = (partial(studies.tilted, n=500, tilt=tilt, shift=0.35) for tilt in (1, 0.3))
    first, second, shifted = problems.read(data, "higgs_7500")[0].columns[[0, 5, 6]]
    real = partial(studies.real_cohorts, data=data, table="higgs_7500", covariates=[first, second])
    tests = {
        "`weights`, heavy": (heavy, ours(199, weights="w")),
        "thinning, heavy": (heavy, thinning),
        "`weights`, light": (light, ours(199, weights="w")),
        "thinning, light": (light, thinning),
        "`adjust`, made-up cohorts": (
            partial(studies.cohorts, shift=0.3),
            ours(199, adjust=["age", "sex"]),
        ),
        "`adjust`, cohorts of higgs_7500": (
            partial(real, shifted=shifted),
            ours(199, adjust=[first, second]),
        ),
    }
    rows = [[name, f"{rejections(name, *both, 50)[0]:.2f}"] for name, both in tests.items()]
    return table(["method and problem", "power"], rows)


def _on_faulty_tables(data, part, fault, measure, repeats):
    """`measure(a, b, faulty column, rng)` on each table that can have the `fault`."""
    names = LABELLED_TABLES if fault == "relabel" else FAULTY_TABLES
    draws = {name: partial(problems.faulty, data=data, table=name, fault=fault) for name in names}
    return np.vstack(
        [outcomes(part + n + fault, draw, measure, repeats) for n, draw in draws.items()]
    )


def culprits(data):
    """How often one planted fault is found, and then named first or alone."""

    def judged(a, b, faulty, rng):
        result = fs.compare(a, b, random_state=rng)
        named = result.culprits
        is_rival = any(faulty in rivals for rivals in result.alternatives.values())
        is_first = named[:1] == [faulty]
        return result.reject, is_first, named == [faulty], is_rival and not is_first

    found = {f: _on_faulty_tables(data, "culprits", f, judged, 5) for f in problems.FAULTS}
    found["**all**"] = np.vstack(list(found.values()))
    rows = [
        [fault, len(each), *cells([each[:, 0].mean(), *each[each[:, 0], 1:].mean(axis=0)])]
        for fault, each in found.items()
    ]
    header = ["fault", "draws", "found", "then named first", "and alone", "only as an alternative"]
    return table(header, rows)


def effects(data):
    """`effect` beside the AUC of default boosted trees, which also learn on half of the rows."""

    def both(a, b, faulty, rng):
        x = pd.get_dummies(pd.concat([a, b]), dummy_na=True).to_numpy(float)
        halves = StratifiedKFold(2, shuffle=True, random_state=0)
        trees = HistGradientBoostingClassifier(random_state=0)
        aucs = cross_val_score(trees, x, np.repeat([0, 1], len(a)), cv=halves, scoring="roc_auc")
        return fs.compare(a, b, random_state=rng).effect, aucs.mean()

    rows = []
    for fault in problems.FAULTS:
        own, trees = _on_faulty_tables(data, "effects", fault, both, 1).T
        rows.append([fault, *cells([own.mean(), trees.mean()]), f"{min(own - trees):+.3f}"])
    return table(["fault", "`effect`", "boosted trees", "our least lead on a table"], rows)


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
    return "![Power against time](../figures/frontier.png)"


def _timed(test, problem, n, repeats=25):
    generators = [np.random.default_rng([2026, repeat]) for repeat in range(repeats)]
    draws = [[side.astype(np.float32) for side in problem(n, rng)] for rng in generators]
    test(*problem(400, generators[0]), generators[0])
    began = time.process_time()
    found = [test(*draw, rng) for draw, rng in zip(draws, generators, strict=True)]
    return (time.process_time() - began) / repeats, np.mean(np.less_equal(found, LEVEL))


def main():
    each = power, tables, alarms, dependence, questions, culprits, effects, cost, frontier
    parts = {part.__name__: part for part in each}
    warnings.simplefilter("ignore", fs.Notice)
    options = part_options(__doc__, parts)
    publish("benchmarks/compare.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
