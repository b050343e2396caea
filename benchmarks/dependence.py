"""False alarms and power with no option given, on rows that repeat, cluster or run in time.

python -m benchmarks.dependence {alarms,power,monitor} DATA [--write]
"""

import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import fourierswarm as fs
from benchmarks.harness import part_options, publish, remembered, table
from benchmarks.monitoring import n_alarms
from fourierswarm.twosample import study

QUICK = {"n_permutations": 199, "max_particles": 96}
RUNS = 100


def normal(rng, n, width=3):
    return pd.DataFrame(rng.normal(size=(n, width))).add_prefix("x")


def copies(rng, side, most=2, n=300):
    """Each row twice; or, as after a join, from once up to `most` times."""
    counts = np.full(n, 2) if most == 2 else rng.integers(1, most + 1, n)
    return normal(rng, n).iloc[rng.permutation(np.repeat(np.arange(n), counts))]


def visits(rng, side, name="patient_id", units=60, each=8):
    who = rng.permutation(np.repeat(np.arange(units), rng.poisson(each - 1, units) + 1))
    rows = normal(rng, units).iloc[who].reset_index(drop=True) + normal(rng, len(who))
    return rows.assign(**{name: who + side * units})


def series(rng, side, memory=0.9, n=500, dated=True, shuffled=False, apart=True):
    values = lfilter([1], [1, -memory], rng.normal(size=(n + 100, 3)), axis=0)[100:]
    rows = pd.DataFrame(values).add_prefix("x")
    dates = pd.Timestamp("2020") + pd.to_timedelta(np.arange(n) + side * n * apart, "D")
    rows = rows.assign(date=dates) if dated else rows
    return rows.sample(frac=1, random_state=rng) if shuffled else rows


def days(rng, side, n_days=30, each=20):
    day = np.repeat(np.arange(n_days), each)
    rows = normal(rng, len(day)) + 0.4 * rng.normal(size=(n_days, 3))[day]
    return rows.assign(date=pd.Timestamp("2020") + pd.to_timedelta(day + side * n_days, "D"))


DEPENDENT = {
    "every row twice": copies,
    "rows one to five times": partial(copies, most=5),
    "patients, shuffled": visits,
    "units under a name that says nothing": partial(visits, name="c7"),
    "an AR(0.9) series with dates": series,
    "the same, shuffled": partial(series, shuffled=True),
    "the same, with no dates": partial(series, dated=False),
    "two series over the same dates": partial(series, apart=False),
    "days with shifts of their own": days,
}


def with_dates(rng, side):
    dates = pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.integers(300, size=400)), "D")
    return normal(rng, 400).assign(date=dates + pd.Timedelta(days=300 * side))


def regions(rng, side):
    region = rng.integers(30, size=400)
    return (normal(rng, 400) + np.c_[0 * region, np.sin(region), 0 * region]).assign(
        region=[f"region {k}" for k in region]
    )


INDEPENDENT = {
    "plain": lambda rng, side: normal(rng, 400),
    "sorted by a value": lambda rng, side: normal(rng, 400).sort_values("x1"),
    "with a harmless date": with_dates,
    "with 30 regions": regions,
    "coarse, with rows that are equal by chance": lambda rng, side: normal(rng, 400).round(),
}


def rejections(draw, shift=0.0, runs=RUNS, **options):
    count = 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        a, b = draw(rng, 0), draw(rng, 1)
        b["x0"] += shift if (b["x0"] % 1).any() else 1.0 * (rng.random(len(b)) < shift)
        count += fs.compare(a, b, random_state=seed, **QUICK, **options).reject
    return count / runs


def _both(name, draw, shift, runs_without):
    without = partial(rejections, draw, shift, runs_without, groups=False, time=False)
    by_default = remembered(f"dependence/{name}", partial(rejections, draw, shift))
    return [name, f"{by_default:.2f}", f"{remembered(f'dependence/{name}, without', without):.2f}"]


def alarms(data):
    rows = [_both(name, draw, 0.0, 20) for name, draw in DEPENDENT.items()]
    return table(["rows", "false alarms by default", "taken as independent"], rows)


def power(data):
    rows = [_both(name, draw, 0.22, RUNS) for name, draw in INDEPENDENT.items()]
    shares = [f"{search_share(data, name):.0%} on {name}" for name in ("magic", "adult")]
    text = f"At 5,000 rows a side, the search takes {' and '.join(shares)} of the CPU time."
    return f"{table(['rows', 'power by default', 'with no search'], rows)}\n\n{text}"


def search_share(data, name):
    rows = pd.read_csv(data / "tabular" / f"{name}.csv.gz").sample(10_000, random_state=0)
    search, spent = study._design, []

    def timed(*arguments):
        start, found = time.process_time(), search(*arguments)
        spent.append(time.process_time() - start)
        return found

    fs.compare(rows[:5000], rows[5000:])
    start = time.process_time()
    with patch.object(study, "_design", timed):
        for seed in range(3):
            fs.compare(rows[:5000], rows[5000:], random_state=seed)
    return sum(spent) / (time.process_time() - start)


def monitor_alarms(draw, seed, checks=100):
    rng = np.random.default_rng(seed)
    reference = pd.concat([draw(rng, side) for side in range(8)], ignore_index=True)
    monitor = fs.Monitor(50, random_state=seed).fit(reference)
    batches = (draw(rng, side) for side in range(8, 8 + checks))
    return n_alarms(monitor, (batch.drop(columns="date", errors="ignore") for batch in batches))


def monitor(data):
    kinds = {
        "every row twice": partial(copies, n=100),
        "patients": partial(visits, units=30),
        "days with shifts of their own": lambda rng, side: days(
            rng, side, 4 if side < 8 else 1, 100
        ),
    }
    rows = []
    for name, draw in kinds.items():
        work = [partial(monitor_alarms, draw, seed) for seed in range(3)]
        count = sum(remembered(f"dependence/monitor {name} {k}", x) for k, x in enumerate(work))
        rows.append([name, count, f"{count * 50 / 300:.2f}"])
    return table(["rows", "alarms in 300 checks", "rate over that asked"], rows)


def main():
    warnings.simplefilter("ignore", fs.Notice)
    parts = {"alarms": alarms, "power": power, "monitor": monitor}
    options = part_options(__doc__, parts)
    text = parts[options.part](options.data)
    publish("benchmarks/dependence.md", f"dependence-{options.part}", text, options.write)


if __name__ == "__main__":
    main()
