"""Monitor, against its peers.

    python -m benchmarks.monitoring PART DATA [--write]

alarms     false alarms, on independent rows and on periods with shifts of their own
delay      rows until an alarm; needs alibi-detect and nannyml, which may be run apart as `peers`
peers      only those two, in an environment that need not have fourierswarm
particles  the same with and without the moving particles
weeks      real weeks of electricity and of bike rentals
speed      an update against compare

Results are kept under results/, so a second run only fills the gaps.
"""

import copy
import time
import warnings
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import streams
from benchmarks.harness import hardware, part_options, publish, remembered, table
from benchmarks.streams import BATCH_ROWS, LEAD, REFERENCE_ROWS, RUN_LENGTH, draw, population

PAGE = "benchmarks/monitor.md"
DELAY_TABLES = ("magic", "california_housing", "higgs_7500", "protein_casp")
NULL_TABLES = ("adult", "magic", "california_housing", "cpu_act", "hypothyroid")
RUNS = 5  # of each change


def fitted(reference, run_length=RUN_LENGTH, **options):
    from fourierswarm import Monitor

    return Monitor(run_length, random_state=0).fit(reference, **options)


def n_alarms(monitor, batches):
    """With a reset after each."""
    count = 0
    for batch in batches:
        if monitor.update(batch).alarm:
            count += 1
            monitor.reset()
    return count


def independent(data, name, n_reference, rows, run_length, checks):
    frame, rng = population(data, name, False), np.random.default_rng([n_reference, rows])
    monitor = fitted(draw(frame, n_reference, rng), run_length)
    return n_alarms(monitor, (draw(frame, rows, rng) for _ in range(checks)))


def shifting(data, name, n_periods, memory, run_length, checks):
    """Each period of 200 rows has its own shifts, of 0.1 standard deviations, and a weekend's."""
    frame, rng = population(data, name), np.random.default_rng([n_periods, int(10 * memory)])
    spreads = frame.std().to_numpy()

    def periods():
        shifts, weekend = rng.standard_normal((2, len(spreads)))
        for day in range(n_periods + checks):
            shifts = memory * shifts + (1 - memory**2) ** 0.5 * rng.standard_normal(len(spreads))
            yield draw(frame, 200, rng) + 0.1 * spreads * (shifts + weekend * (day % 7 > 4))

    batches = periods()
    reference = pd.concat([next(batches) for _ in range(n_periods)], ignore_index=True)
    return n_alarms(fitted(reference, run_length, period=200), batches)


def alarms(data):
    settings = [
        ("4,000 rows; batches of 1", independent, (4000, 1, 50, 100)),
        ("4,000 rows; batches of 50", independent, (4000, 50, 50, 200)),
        ("4,000 rows; batches of 50", independent, (4000, 50, 200, 400)),
        ("300 rows; batches of 50", independent, (300, 50, 50, 100)),
        ("500 rows; batches of 2,000", independent, (500, 2000, 50, 50)),
        ("28 periods; independent shifts", shifting, (28, 0.0, 50, 150)),
        ("28 periods; shifts that correlate 0.7", shifting, (28, 0.7, 50, 150)),
        ("14 periods; independent shifts", shifting, (14, 0.0, 50, 100)),
    ]
    rows = []
    for label, work, options in settings:
        key = f"monitor/alarms-{work.__name__}-{'-'.join(map(str, options))}"
        count = sum(remembered(f"{key}-{t}", partial(work, data, t, *options)) for t in NULL_TABLES)
        run_length, checks = options[2], options[3] * len(NULL_TABLES)
        rows.append([label, run_length, f"{checks:,}", count, f"{count * run_length / checks:.2f}"])
    return table(["reference", "run length", "checks", "alarms", "rate over that asked"], rows)


def monitor_delay(monitor, rows, size=BATCH_ROWS):
    """Rows from the change to the alarm. A false alarm before the change resets the monitor."""
    monitor = copy.copy(monitor)
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    n_alarms(monitor, batches[:LEAD])
    found = (k for k, batch in enumerate(batches[LEAD:], 1) if monitor.update(batch).alarm)
    return size * next(found, len(batches) - LEAD)


def without(*shares):
    """A context in which the pool gets these shares of the false alarms too."""
    return patch.multiple("fourierswarm.monitoring.evidence.stream", **dict.fromkeys(shares, 0))


pool_alone = partial(without, "WITNESS_SHARE", "MEAN_SHIFT_SHARE")


def table_delays(data, name, method):
    """The mean delay for each kind of change. Every method gets the same reference and streams."""
    frame, rng = population(data, name), np.random.default_rng(0)
    reference = draw(frame, REFERENCE_ROWS, rng)
    changed = [streams.planted(frame, kind, rng) for kind in streams.CHANGES]
    runs = [[streams.stream(frame, after, rng) for _ in range(RUNS)] for after in changed]
    if method in streams.PEERS:
        peer, n_null = streams.PEERS[method]
        detect = streams.calibrated(peer(reference), draw(frame, n_null * BATCH_ROWS, rng))

        def delay(rows):
            return BATCH_ROWS * (1 + np.append(detect(rows)[LEAD:-1], True).argmax())
    else:
        delay = partial(monitor_delay, fitted(reference))
    return [float(np.mean(list(map(delay, own)))) for own in runs]


def delays(data, method):
    work = partial(table_delays, data, method=method)
    return np.ravel(
        [remembered(f"monitor/delay-{method}-{t}", partial(work, t)) for t in DELAY_TABLES]
    )


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def peers(data):
    return str([delays(data, method) for method in ("NannyML", "alibi-detect")])


def delay(data):
    found = {method: delays(data, method) for method in ("Monitor", *streams.PEERS)}
    labels = [f"{name}, {kind}" for name in DELAY_TABLES for kind in streams.CHANGES]
    rows = [[label, *(f"{x[k]:,.0f}" for x in found.values())] for k, label in enumerate(labels)]
    rows.append(["geometric mean", *(f"{geometric_mean(x):,.0f}" for x in found.values())])
    ratio = geometric_mean(
        found["Monitor"] / np.minimum(found["windowed MMD"], found["per-column KS"])
    )
    summary = f"Against the better of the MMD and KS on each change, the ratio is {ratio:.2f}."
    return f"{table(['rows of delay', *found], rows)}\n\n{summary}"


def embeddings(data):
    """MNIST through one random layer of 384 units, scaled to unit length."""
    pixels = np.load(data / "mnist.npz")["x_train"][:40_000].reshape(-1, 784) / np.float32(255)
    weights = np.random.default_rng(0).normal(0, 0.1, (784, 384)).astype(np.float32)
    x = np.tanh((pixels - pixels.mean(axis=0)) @ weights)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def embedding_changes(data):
    """The direction is random among the whitened coordinates, so no column changes much."""
    x, rng = embeddings(data), np.random.default_rng(1)
    variances, axes = np.linalg.eigh(np.cov(x, rowvar=False))
    direction = rng.standard_normal(384) / 384**0.5
    t = (x - x.mean(axis=0)) @ (axes / variances**0.5 @ direction)
    along = (axes * variances**0.5 @ direction).astype(np.float32)

    def column(moves):
        return pd.DataFrame({"embedding": list(x + np.outer(np.float32(moves), along))})

    return column(0 * t), {
        "embedding: shifted 0.5 along one direction": column(0 * t + 0.5),
        "embedding: 1.6 times as wide along it": column(0.6 * t),
        "embedding: 0.3 times as wide along it": column(-0.7 * t),
    }


def joint_changes(data):
    """No change brings a new value, which the pool would see in the first batch."""
    frame, rng = population(data, "higgs_7500"), np.random.default_rng(1)
    z = streams.normal_scores(frame[rng.permutation(frame.columns[frame.nunique() > 100])])
    log_weights = {
        "higgs: five columns rise by 0.07": 0.07 * z[:, :5].sum(axis=1),
        "higgs: twelve columns move by 0.04": 0.04 * z[:, 5:17] @ np.resize([1, -1], 12),
        "higgs: four columns correlate by 0.1 more": 0.1 * pair_products(z[:, 17:21]),
        "higgs: rows high in three columns double": np.log(2) * (z[:, 21:24] > 0).all(axis=1),
        "higgs: the signs of three columns are tied": np.sign(z[:, :3].prod(axis=1)),
    }
    return frame, {label: streams.tilted(frame, x, rng) for label, x in log_weights.items()}


def pair_products(z):
    """The sum over pairs of columns. It is clipped, so that no few rows take all the weight."""
    z = z.clip(-2, 2)
    return (z.sum(axis=1) ** 2 - np.sum(z**2, axis=1)) / 2


def joint_delays(data, problems, n_streams):
    """With everything, with particles that do not move, and with the pool alone."""
    before, changes = problems(data)
    # Draws with replacement are independent, but from so small a table they would pass for copies.
    monitor, found = fitted(draw(before, 10_000, np.random.default_rng(0)), groups=False), {}
    for label, after in changes.items():
        rngs = map(np.random.default_rng, range(1, n_streams + 1))
        runs, found[label] = [streams.stream(before, after, rng, 200, 40) for rng in rngs], []
        unmoved = patch("fourierswarm.core.flow.step", lambda state, *_: (state, 0.0))
        for context in (nullcontext(), unmoved, pool_alone()):
            with context:
                found[label].append(np.mean([monitor_delay(monitor, rows, 200) for rows in runs]))
    return found


def particles(data):
    found = {}
    for problems, n_streams in ((joint_changes, 6), (embedding_changes, 3)):
        work = partial(joint_delays, data, problems, n_streams)
        found |= remembered(f"monitor/{problems.__name__}", work)
    rows = [
        [label, *(f"{x:,.0f}" for x in own), f"{own[0] / own[2]:.2f}"]
        for label, own in found.items()
    ]
    with pool_alone():
        alone = delays(data, "pool")
    ratio = geometric_mean(delays(data, "Monitor") / alone)
    header = [
        "rows of delay",
        "Monitor",
        "with unmoved particles",
        "fixed pool alone",
        "ratio to that",
    ]
    return (
        f"{table(header, rows)}\n\nOn the changes in one column, above, the ratio is {ratio:.2f}."
    )


def real_weeks(frame, size, column, first):
    """Clean alarms, and the faulty copies of the same weeks that are caught at once."""
    rng = np.random.default_rng(0)
    all_weeks = [frame[k * size : (k + 1) * size] for k in range(first, first + 52)]
    monitor = fitted(pd.concat(all_weeks[::2]), 52, period=size)
    counts = np.zeros(4, int)
    for week in all_weeks[1::2]:
        x = week[column]
        faults = 10 * x, x.mask(rng.random(size) < 0.3, 0), rng.permutation(x.to_numpy())
        checks = [copy.copy(monitor).update(week.assign(**{column: each})) for each in faults]
        counts += [n_alarms(monitor, [week]), *(check.alarm for check in checks)]
    return counts.tolist()


def weeks(data):
    bikes = pd.read_csv(data / "real" / "bike_sharing_hourly.csv.gz")
    names = "hr workingday weathersit temp atemp hum windspeed casual registered".split()  # noqa: SIM905
    rows = []
    for label, frame, size, column in (
        ("electricity", population(data, "electricity"), 336, "nswdemand"),
        ("bike rentals", bikes[names], 168, "temp"),
    ):
        for first in (0, 51):
            work = partial(real_weeks, frame, size, column, first)
            counts = remembered(f"monitor/weeks-{column}-{first}", work)
            rows.append([f"{label}, weeks {first + 1} to {first + 52}", f"`{column}`", *counts])
    return table(
        ["of 26 weeks", "column", "alarms as they are", "× 10", "30% zeros", "shuffled"], rows
    )


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def speed(data):
    from fourierswarm import compare

    rows = []
    for name in ("magic", "higgs_7500", "adult"):
        frame, rng = population(data, name, False), np.random.default_rng(0)
        reference = draw(frame, 10_000, rng)
        monitor, updates, tests = fitted(reference), [], []
        for k in range(20):
            batch = draw(frame, 1000, rng)
            updates.append(cpu_seconds(partial(monitor.update, batch)))
            if k % 4 == 0:
                tests.append(cpu_seconds(partial(compare, reference, batch, random_state=k)))
        fit, update, test = (
            cpu_seconds(partial(fitted, reference)),
            np.median(updates),
            np.median(tests),
        )
        rows.append(
            [name, *(f"{1000 * x:,.0f}" for x in (fit, update, test)), f"{test / update:.0f}"]
        )
    header = ["milliseconds", "`fit`", "`update`", "`compare`", "ratio"]
    return f"{table(header, rows)}\n\nOne thread of {hardware()}."


PARTS = {f.__name__: f for f in (alarms, delay, peers, particles, weeks, speed)}

if __name__ == "__main__":
    options = part_options(__doc__, PARTS)
    warnings.simplefilter("ignore")
    text = PARTS[options.part](options.data)
    publish(PAGE, options.part, text, options.write and options.part != "peers")
