"""find_changes on real, simulated and independent rows.

    python -m benchmarks.change_points PART DATA [--write]

series       the F1 on real series that people have annotated
simulated    series with no change, and with one
independent  tables of independent rows, against changeforest
figure       the picture in the guide

Results are kept under results/, so a second run only fills the gaps.
"""

import json
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import fourierswarm as fs
from benchmarks import streams
from benchmarks.harness import DOCS, part_options, publish, remembered, table

LABELLED = ("iris", "wine", "breast_cancer", "digits", "abalone", "wine_quality", "phoneme")
SEEDS = 3


def ours(x):
    return fs.find_changes(x, random_state=0)["position"].tolist()


def annotated(data):
    """By name: each series, and every annotator's changes."""
    stored = json.loads((data / "real" / "annotated_series.json").read_text())
    return {name: (pd.DataFrame(own["columns"]), own["changes"]) for name, own in stored.items()}


def f1(positions, marks):
    """As van den Burg and Williams define it: with a margin of five rows, and row 0 as a change."""

    def n_matched(truth):
        left = {0, *positions}
        for row in sorted(truth):
            near = [each for each in left if abs(each - row) <= 5]
            left -= {min(near, key=lambda each, row=row: abs(each - row), default=None)}
        return len({0, *positions}) - len(left)

    truths = [{0, *own} for own in marks]
    precision = n_matched(set().union(*truths)) / len({0, *positions})
    recall = np.mean([n_matched(own) / len(own) for own in truths])
    return 2 * precision * recall / (precision + recall)


def series(data):
    known = annotated(data)
    scores = {
        "`find_changes`": [f1(ours(frame), marks) for frame, marks in known.values()],
        '"no change"': [f1([], marks) for _, marks in known.values()],
    }
    rows = [[name, *(f"{x:.2f}" for x in [*own, np.mean(own)])] for name, own in scores.items()]
    return table(["", *known, "mean"], rows)


def autoregressive(noise, correlation):
    return lfilter([1], [1, -correlation], noise)


# Functions of a generator, standard normal noise, and the time from 0 to 1.
SIMULATED = {
    "independent": lambda rng, e, t: e,
    "AR(0.5)": lambda rng, e, t: autoregressive(e, 0.5),
    "AR(0.9)": lambda rng, e, t: autoregressive(e, 0.9),
    "random walk": lambda rng, e, t: e.cumsum(),
    "random walk of t(3) moves": lambda rng, e, t: rng.standard_t(3, len(t)).cumsum(),
    "random walk of AR(0.8) moves": lambda rng, e, t: autoregressive(e, 0.8).cumsum(),
    "line": lambda rng, e, t: e + 4 * t,
    "logistic curve": lambda rng, e, t: e + 20 / (1 + np.exp(5 - 10 * t)),
    "season of 12 rows": lambda rng, e, t: e + 3 * np.sin(np.arange(len(t)) * np.pi / 6),
    "**step** of 3 in AR(0.5)": lambda rng, e, t: autoregressive(e, 0.5) + 3 * (t >= 0.6),
    "**bend**: flat, then up by 8": lambda rng, e, t: e + 20 * (t - 0.6).clip(0),
}


def simulated(data):
    def n_with_changes(make, n):
        rng = np.random.default_rng([1, n])
        draws = (make(rng, rng.standard_normal(n), np.arange(n) / n) for _ in range(20))
        return sum(len(ours(each)) > 0 for each in draws)

    lengths = 60, 250, 1000
    rows = [[name, *(n_with_changes(make, n) for n in lengths)] for name, make in SIMULATED.items()]
    return table(["series", *(f"{n:,} rows" for n in lengths)], rows)


def figure(data):
    import matplotlib.pyplot as plt

    frame, marks = annotated(data)["run_log"]
    picture, axes = plt.subplots(figsize=(8, 2.8), layout="constrained")
    axes.plot(frame["Pace"], color="black", linewidth=1)
    axes.vlines(ours(frame), 7, 32, color="tab:red", linewidth=1, label="find_changes")
    rows = [row for own in marks for row in own]
    heights = [6 - 0.8 * k for k, own in enumerate(marks) for _ in own]
    axes.plot(rows, heights, ".", color="tab:blue", label="five annotators")
    axes.set(xlabel="row", ylabel="Pace")
    axes.legend(loc="upper right", framealpha=1)
    picture.savefig(DOCS / "figures" / "changes.png", dpi=100)
    return "docs/figures/changes.png"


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


def false_changes(data):
    """The tables, out of 300 with no change, in which one is reported."""
    rng = np.random.default_rng(0)
    frames = [streams.population(data, name, False) for name in ("magic", "hypothyroid", "abalone")]
    tables = (streams.draw(frames[k % 3], (100, 1000)[k % 2], rng) for k in range(300))
    return sum(len(fs.find_changes(x, random_state=k)) > 0 for k, x in enumerate(tables))


def independent(data):
    ours(np.vstack(classes_end_to_end(data, "iris", 0)))  # loads the compiled loops
    problems = {name: (partial(classes_end_to_end, data, name), SEEDS) for name in LABELLED}
    problems["protein_casp, planted"] = partial(long_table, data), 1
    rows = []
    for name, (segments, seeds) in problems.items():
        results = []
        for method in (ours, forest):

            def work(method=method, segments=segments, seeds=seeds):
                return np.mean([scored(method, segments(k)) for k in range(seeds)], 0).tolist()

            results.append(remembered(f"changes/{method.__name__}-{name}", work))
        indices, seconds = np.transpose(results)
        size = f"{sum(map(len, segments(0))):,}"
        rows.append([name, size, *(f"{x:.3f}" for x in indices), *(f"{x:.1f}" for x in seconds)])
    header = ["table", "rows", "index", "changeforest's", "seconds", "changeforest's"]
    n_false = remembered("changes/false", partial(false_changes, data))
    return (
        f"{table(header, rows)}\n\nAt level 0.05, it reported a change in {n_false} of 300 "
        "tables that were drawn from `magic`, `hypothyroid` and `abalone`."
    )


PARTS = {f.__name__: f for f in (series, simulated, independent, figure)}

if __name__ == "__main__":
    options = part_options(__doc__, PARTS)
    warnings.simplefilter("ignore")
    text = PARTS[options.part](options.data)
    publish("benchmarks/changes.md", options.part, text, options.write and options.part != "figure")
