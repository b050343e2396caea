"""The score that `fit` prints, and the intervals' coverage, on rows that depend on each other.

python -m benchmarks.dependent_rows [--write] [KIND ...]

Each kind of table is drawn 16 times, and fitted with no option but its target.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from typer.testing import CliRunner

import fourierswarm as fs
from benchmarks.harness import publish, table
from fourierswarm.cli import app

N_TABLES = 16


def independent(rng, n):
    x = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return x.assign(y=x.a + rng.normal(size=n))


def visits(rng, patients, each):
    """Both the columns and the noise are mostly the patient's own."""
    who = rng.permutation(np.repeat(np.arange(patients), each))
    rows = independent(rng, patients).iloc[who].reset_index(drop=True)
    return (rows + rng.normal(0, 0.15, rows.shape)).assign(patient_id=who)


def series(rng, memory, step):
    """600 days and the next 100. The noise, and one other column, remember the day before."""
    rows = independent(rng, 700).assign(date=pd.date_range("2020", periods=700))
    rows["b"], noise = lfilter([step], [1, -memory], rng.normal(size=(2, 900)))[:, 200:]
    rows["y"] = rows.a + noise
    return rows[:600], rows[600:]


KINDS = {
    "500 independent rows": lambda rng: (independent(rng, 500), independent(rng, 2000)),
    "30 independent rows": lambda rng: (independent(rng, 30), independent(rng, 2000)),
    "300 rows, each twice": lambda rng: (
        pd.concat([independent(rng, 300)] * 2),
        independent(rng, 2000),
    ),
    "100 patients, 5 visits each": lambda rng: (visits(rng, 100, 5), visits(rng, 2000, 1)),
    "a steady series, AR(0.9)": lambda rng: series(rng, 0.9, 0.44),
    "a random walk": lambda rng: series(rng, 1.0, 0.1),
}


def measured(train, new):
    """The printed and the true RMSE and R², and the coverage and width of 90% intervals."""
    with tempfile.TemporaryDirectory() as folder:
        rows, path = Path(folder, "rows.csv"), Path(folder, "model")
        train.to_csv(rows, index=False)
        done = CliRunner().invoke(app, ["fit", str(rows), "--target", "y", "-o", path, "--json"])
        printed, model = json.loads(done.stdout)["scores"], fs.load(path)
    x, y = new.drop(columns="y"), new.y
    low, high = model.predict_interval(x, 0.9).T
    errors = printed["rmse"], np.sqrt(np.mean((model.predict(x) - y) ** 2))
    covered = np.mean((low <= y) & (y <= high))
    return printed["r2"], model.score(x, y), *errors, covered, np.mean(high - low)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=[""], help="words from their names")
    parser.add_argument("--write", action="store_true", help="update the docs")
    options, rows = parser.parse_args(), []
    for name, draw in KINDS.items():
        if any(word in name for word in options.kinds):
            found = np.array([measured(*draw(np.random.default_rng(k))) for k in range(N_TABLES)])
            *scores, covered, width = found.mean(axis=0)
            coverages = f"{covered:.0%}", f"{found[:, -2].min():.0%}"
            rows.append([name, *(f"{each:z.2f}" for each in scores), *coverages, f"{width:.1f}"])
    header = ["table", "R² printed", "on new rows", "RMSE printed", "on new rows"]
    header += ["coverage", "at worst", "width"]
    publish("benchmarks/dependence.md", "dependence-fit", table(header, rows), options.write)


if __name__ == "__main__":
    main()
