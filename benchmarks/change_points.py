"""find_changes against changeforest. It runs as ``python -m benchmarks.monitoring changes``."""

import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import fourierswarm as fs
from benchmarks import streams
from benchmarks.harness import remembered, table

LABELLED = ("iris", "wine", "breast_cancer", "digits", "abalone", "wine_quality", "phoneme")
SEEDS = 3


def ours(x):
    return fs.find_changes(x, random_state=0)["position"].tolist()


def forest(x):
    from changeforest import Control, changeforest

    control = Control(random_forest_n_jobs=1)
    return changeforest(np.ascontiguousarray(x), "random_forest", "bs", control).split_points()


def classes_end_to_end(data, name, seed):
    """The classes in random order, each shuffled, without those of under 1% of the rows."""
    if hasattr(datasets, f"load_{name}"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    else:
        frame = pd.read_csv(data / "tabular" / f"{name}.csv.gz")
        x, y = pd.get_dummies(frame.drop(columns="target")).to_numpy(float), frame["target"]
    rng = np.random.default_rng(seed)
    parts = [rng.permutation(x[y == k]) for k in rng.permutation(np.unique(y))]
    return [part for part in parts if len(part) >= len(x) / 100]


def long_table(data, seed):
    """100,000 rows of protein_casp in five segments: the second and the fourth have a change."""
    frame, rng = streams.population(data, "protein_casp"), np.random.default_rng(seed)
    kinds = None, "shift", None, "shuffle", "spread"
    lengths = rng.multinomial(100_000, rng.dirichlet([10] * len(kinds)))
    sources = [streams.planted(frame, kind, rng) if kind else frame for kind in kinds]
    return [streams.draw(*pair, rng).to_numpy() for pair in zip(sources, lengths, strict=True)]


def scored(method, segments):
    """The adjusted Rand index, and the seconds of processor time."""
    x, start = np.vstack(segments), time.process_time()
    positions = method(x)
    seconds = time.process_time() - start
    truth = np.repeat(np.arange(len(segments)), list(map(len, segments)))
    return adjusted_rand_score(truth, np.searchsorted(positions, range(len(x)), "right")), seconds


def false_changes(data, kind, count):
    """The tables, out of `count` with no change, in which one is reported."""
    rng, found = np.random.default_rng(0), 0
    frames = [streams.population(data, name, False) for name in ("magic", "hypothyroid", "abalone")]
    for k in range(count):
        if kind == "dependent":
            x = lfilter([1], [1, -(0.5, 0.9)[k % 2]], rng.standard_normal((4100, 3)), axis=0)[100:]
        else:
            x = streams.draw(frames[k % 3], (100, 1000)[k % 2], rng)
        found += len(fs.find_changes(x, time=kind == "dependent", random_state=k)) > 0
    return found


def tables(data):
    ours(np.vstack(classes_end_to_end(data, "iris", 0)))  # loads the compiled loops
    problems = {name: (partial(classes_end_to_end, data, name), SEEDS) for name in LABELLED}
    problems["protein_casp, planted"] = partial(long_table, data), 1
    rows = []
    for name, (segments, seeds) in problems.items():
        results = []
        for method in (ours, forest):

            def work(method=method, segments=segments, seeds=seeds):
                return np.mean([scored(method, segments(k)) for k in range(seeds)], 0).tolist()

            results.append(remembered(f"monitor/changes-{method.__name__}-{name}", work))
        indices, seconds = np.transpose(results)
        size = f"{sum(map(len, segments(0))):,}"
        rows.append([name, size, *(f"{x:.3f}" for x in indices), *(f"{x:.1f}" for x in seconds)])
    header = ["table", "rows", "index", "changeforest's", "seconds", "changeforest's"]
    independent, dependent = (
        remembered(f"monitor/false-changes-{kind}", partial(false_changes, data, kind, count))
        for kind, count in (("independent", 300), ("dependent", 120))
    )
    return (
        f"{table(header, rows)}\n\nAt level 0.05, it reported a change in {independent} of 300 "
        f"tables of independent rows, and with `time` in {dependent} of 120 autoregressive series."
    )
