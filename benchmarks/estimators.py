"""The kernel machines' errors and cost, beside other models.

python -m benchmarks.estimators {errors,variants,scaling} DATA [--write]

Results are kept in results/estimators: delete them after a change. `variants` needs `xrfm`.
"""

import os
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error

import fourierswarm as fs
from benchmarks import predictors, tabular
from benchmarks.harness import part_options, publish, remembered, table
from benchmarks.uncertainty import shown
from fourierswarm.io.writing import write_chunks

CHUNK_ROWS = 100_000
TABLES = tabular.TUNED_ON + tabular.UNSEEN
PEERS = {
    "`RBFSampler`": "random_features",
    "Sinha and Duchi": "sinha_duchi",
    "searched SVM": "searched_svm",
    "boosted trees": "boosted_trees",
}
VARIANTS = {
    "centered": {"objective": "centered"},
    "alignment": {"objective": "alignment"},
    "risk": {"objective": "risk"},
    "unmoved": {"n_steps": 0},
}


def measured(data, method):
    """Each table's test error, and CPU seconds to fit and predict: shape (2, tables)."""
    model = getattr(predictors, method, None) or partial(predictors.ours, **VARIANTS[method])

    def run(name):
        train, test = tabular.split(data, name, 0)
        y, truth = train.pop("target").to_numpy(), test.pop("target").to_numpy()
        is_regression, began = name in tabular.REGRESSIONS, time.process_time()
        with warnings.catch_warnings(action="ignore"):
            guess = model(train, y, test, is_regression)
        error = np.sqrt(np.mean((guess - truth) ** 2)) if is_regression else np.mean(guess != truth)
        return float(error), time.process_time() - began

    runs = [remembered(f"estimators/{method}-{name}", partial(run, name)) for name in TABLES]
    return np.transpose(runs)


def errors(data):
    found = [measured(data, method) for method in ("ours", *PEERS.values())]
    grid, seconds = np.transpose(found, (1, 2, 0))
    rows = [
        [name, *(f"**{shown(e)}**" if e == row.min() else shown(e) for e in row)]
        for name, row in zip(TABLES, grid, strict=True)
    ]
    for label, part in (("first 8", slice(8)), ("last 8", slice(8, None)), ("all", slice(None))):
        ratios = gmean(grid[part, :1] / grid[part, 1:])
        rows.append([f"**our ratio, {label}**", "", *(f"{ratio:.3f}" for ratio in ratios)])
    rows.append(["**CPU seconds, all 16**", *(f"{total:.0f}" for total in seconds.sum(axis=0))])
    return table(["table", "fourierswarm", *PEERS], rows)


def variants(data):
    default, rows = measured(data, "ours"), []
    labels = {"unmoved": "`n_steps=0`", "xrfm": "`xrfm`"}
    for method in (*VARIANTS, "xrfm"):
        found = measured(data, method)
        ratios = default[0] / found[0]
        rows.append(
            [
                labels.get(method, f'`objective="{method}"`'),
                *(f"{gmean(part):.2f}" for part in (ratios, ratios[8:])),
                np.sum(ratios < 1),
                f"{found[1].sum() / default[1].sum():.1f}",
            ]
        )
    header = ["against", "our ratio", "on the last 8", "tables won, of 16", "its time over ours"]
    return table(header, rows)


def scaling(data):
    rows = [remembered(f"estimators/scaling-{n}", partial(_streamed, n)) for n in (10**6, 10**7)]
    header = ["rows", "`fit`: CPU seconds", "peak MB", "`predict`: CPU seconds", "peak MB", "RMSE"]
    return table(header, rows)


def _streamed(n_rows):
    """Run both commands on a Parquet file of this many rows, each in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        rows, model, out = (Path(folder, name) for name in ("rows.parquet", "m", "out.parquet"))
        rng = np.random.default_rng(0)
        write_chunks((_chunk(rng) for _ in range(n_rows // CHUNK_ROWS)), rows)
        fit = _cost("fit", rows, "--target", "y", "--particles", 64, "-o", model)
        predict = _cost("predict", model, rows, "-o", out)
        new = _chunk(rng)
        error = root_mean_squared_error(new.pop("y"), fs.load(model).predict(new))
    return f"{n_rows:,}", *fit, *predict, f"{error:.4f}"


def _chunk(rng):
    x = pd.DataFrame(rng.uniform(-2, 2, (CHUNK_ROWS, 4)), columns=list("abcd"))
    return x.assign(y=np.sin(x.a * x.b) + rng.normal(0, 0.01, CHUNK_ROWS))


def _cost(*arguments):
    """A command's CPU seconds and peak resident megabytes, on Linux."""
    line = [sys.executable, "-m", "fourierswarm", *map(str, arguments)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, line, os.environ), 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.0f}", f"{usage.ru_maxrss / 1024:.0f}"


def main():
    parts = {"errors": errors, "variants": variants, "scaling": scaling}
    options = part_options(__doc__, parts)
    publish("benchmarks/predict.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
