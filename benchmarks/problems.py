"""Two-sample problems. Each maps a random generator to the two sides."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit


def blob(rng, n=180):
    """Nine modes on a grid; in Q, each has its own small correlation."""
    deltas = [-0.020, -0.022, -0.024, -0.026, 0, 0.020, 0.022, 0.024, 0.026]
    roots = np.linalg.cholesky([[[0.03, delta], [delta, 0.03]] for delta in deltas])
    modes = rng.integers(9, size=(2, n))
    centres, noise = np.stack(np.divmod(modes, 3), axis=-1), rng.standard_normal((2, n, 2))
    return centres[0] + 0.03**0.5 * noise[0], centres[1] + np.einsum(
        "ni,nij->nj", noise[1], roots[modes[1]]
    )


def mixture(rng, n=1000):
    """Four unit Gaussians at (±20, ±20); in Q, one has standard deviation 1.3."""
    centres, noise = rng.choice([-20.0, 20.0], (2, n, 2)), rng.standard_normal((2, n, 2))
    noise[1, (centres[1] > 0).all(axis=1)] *= 1.3
    return tuple(centres + noise)


def perturbed_uniform(rng, d, amplitude, n=1000):
    """The unit cube, against the same with a ripple of random sign in each of 2^d cells."""
    signs = rng.choice([-1, 1], (2,) * d)
    points = rng.random((4 * n, d))
    cells, within = np.divmod(2 * points, 1)
    halves, place = np.divmod(2 * within, 1)
    bumps = (1 - 2 * halves) * np.exp(1 - 1 / np.maximum(1 - (2 * place - 1) ** 2, 1e-9))
    density = 1 + amplitude * signs[tuple(cells.astype(int).T)] * bumps.prod(axis=1)
    return rng.random((n, d)), points[rng.random(len(points)) * (1 + amplitude) < density][:n]


@cache
def _small_digits(data):
    with np.load(Path(data, "mnist.npz")) as file:
        images, labels = (np.concatenate([file[f"{k}_train"], file[f"{k}_test"]]) for k in "xy")
    pooled = images.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49) / 255
    return pooled, pooled[labels != 8]


def digit_drop(rng, data, n=500):
    """MNIST at 7 × 7; Q has no eights."""
    return tuple(side[rng.integers(len(side), size=n)] for side in _small_digits(data))


def hdgm(rng, n=4000):
    """Two modes, d = 10; in Q, two columns correlate +0.5 in one and −0.5 in the other."""
    modes, noise = rng.integers(2, size=(2, n, 1)), rng.standard_normal((2, n, 10))
    noise[1, :, 1] = (0.5 - modes[1, :, 0]) * noise[1, :, 0] + 0.75**0.5 * noise[1, :, 1]
    return tuple(0.5 * modes + noise)


def parity(rng, n=4000):
    """In half of Q's rows, three of 12 columns have a positive product. No pair shows it."""
    p, q = rng.standard_normal((2, n, 12))
    q[::2, 0] = np.abs(q[::2, 0]) * np.sign(q[::2, 1] * q[::2, 2])
    return p, rng.permutation(q)


def scale(rng, n=100):
    """Variance 1.04 against 0.96, in 100 dimensions."""
    return tuple(variance**0.5 * rng.standard_normal((n, 100)) for variance in (1.04, 0.96))


def one_spread(rng, n=300):
    """One of 50 normal columns has standard deviation 1.3."""
    p, q = rng.standard_normal((2, n, 50))
    q[:, 0] *= 1.3
    return p, q


@cache
def read(data, name):
    """A public table's features and target."""
    frame = pd.read_csv(Path(data, "tabular", f"{name}.csv.gz"))
    return frame.drop(columns="target"), frame["target"]


def higgs(rng, data, n=150):
    """Background against signal."""
    rows, target = read(data, "higgs_7500")
    return tuple(rows[target == label].sample(n, random_state=rng).to_numpy() for label in (0, 1))


def standard(data):
    """The nine problems, with the power that each aims for."""
    return {
        "Blob": (blob, 0.70),
        "Mixture": (mixture, 0.50),
        "Perturbed uniform, d = 1": (partial(perturbed_uniform, d=1, amplitude=0.2), 0.55),
        "Perturbed uniform, d = 2": (partial(perturbed_uniform, d=2, amplitude=0.4), 0.45),
        "Digit drop": (partial(digit_drop, data=data), 0.33),
        "HDGM": (hdgm, 0.80),
        "Scale": (scale, 0.70),
        "One spread": (one_spread, 0.60),
        "Higgs": (partial(higgs, data=data), 0.85),
    }


def planted(rng, data, table, change, n=300):
    """Two draws from a real table, with one change planted in the second, in a random column."""
    rows, target = read(data, table)
    order = rng.permutation(len(rows))
    first, rest = order[:n], order[n:]
    if change == "class mix":  # a quarter of the rows come from the rarer class or the top fifth
        few = target.nunique() == 2
        chosen = target == target.value_counts().idxmin() if few else target > target.quantile(0.8)
        rest = np.concatenate([rest[: n - n // 4], rest[n:][chosen.to_numpy()[rest[n:]]]])
    a, b = (rows.iloc[side].reset_index(drop=True) for side in (first, rest[:n]))
    name = rng.choice([name for name in rows.select_dtypes("number") if a[name].nunique() > 30])
    column, some = b[name].to_numpy(float, copy=True), rng.random(n)
    low, middle, high = np.nanquantile(column, [0.16, 0.5, 0.84])
    if change == "shift":
        column += 0.1 * (high - low)
    elif change == "spread":
        column = middle + 1.25 * (column - middle)
    elif change == "shuffle":  # half of the cells lose their tie to the rest of the row
        column[some < 0.5] = rng.permutation(column[some < 0.5])
    elif change == "stuck":  # a sensor gives one reading in 6% of the rows
        column[some < 0.06] = high
    return a, b.assign(**{name: column})


def real_tables(data, tables):
    """Five kinds of change in each of the `tables`."""
    changes = ("shift", "spread", "shuffle", "stuck", "class mix")
    return {
        f"{table}: {change}": partial(planted, data=data, table=table, change=change)
        for table in tables
        for change in changes
    }


def autoregressive(rng, n=1000, memory=0.9, width=1):
    """The same AR(1) process on both sides."""
    return tuple(
        lfilter([1], [1, -memory], rng.standard_normal((2, n + 200, width)), axis=1)[:, 200:]
    )


def patients(rng, n=20, visits=8):
    """Other patients on each side, from one population, each with rows that resemble each other."""
    rows = rng.standard_normal((2, n, 1, 2)) + 0.3 * rng.standard_normal((2, n, visits, 2))
    names = np.arange(2 * n).repeat(visits).reshape(2, -1)
    return tuple(
        pd.DataFrame(side.reshape(-1, 2), columns=["x", "y"]).assign(patient=patient)
        for side, patient in zip(rows, names, strict=True)
    )


def _duplicates(rng):
    rows = rng.standard_normal((30, 3))
    return tuple(rows[rng.integers(30, size=(2, 100))])


def _grouped(rng, names, sizes, effects):
    """Skewed rows in groups. `effects` holds each possible group's own offset."""
    group = np.repeat(names, sizes)
    x = effects[group] + rng.exponential(size=(len(group), 2))
    return pd.DataFrame({"g": group, "x": x[:, 0], "y": x[:, 1], "flag": x[:, 0] > 3})


def unequal_groups(rng, spread=0.0):
    """30 groups of 3 rows against 100 groups of 12."""
    effects = spread * rng.standard_normal((130, 2))
    return _grouped(rng, np.arange(30), 3, effects), _grouped(rng, np.arange(30, 130), 12, effects)


def returning_groups(rng):
    """a's 30 groups come again in b, with more rows and 60 new groups; sizes vary widely."""
    effects = rng.standard_normal((90, 2))
    sizes = rng.geometric(1 / 3, 30), rng.geometric(1 / 10, 90)
    return tuple(_grouped(rng, np.arange(len(own)), own, effects) for own in sizes)


def _unit_series(rng, n, memory, width=1):
    noise = rng.standard_normal((n + 1000, width))
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=0)[1000:]


def daily_cycle(rng):
    """90 days by the hour: a cycle over a slow memory."""
    cycle = 2 * np.sin(np.arange(2160) * np.pi / 12)[:, None]
    return tuple(cycle + _unit_series(rng, 2160, 0.99) for _ in "ab")


def stations(rng, count=2):
    """The readings of several stations, each with its own level and memory, in turn."""
    levels = 4 * np.arange(count) / (count - 1)
    return tuple((levels + _unit_series(rng, 500, 0.9, count)).reshape(-1, 1) for _ in "ab")


def noisy_drift(rng):
    """A weak, slow memory under white noise."""
    return tuple(0.3 * _unit_series(rng, 3000, 0.98) + rng.standard_normal((3000, 1)) for _ in "ab")


def tilted(rng, n=500, tilt=1.0, shift=0.0):
    """a is N(0, I), weighted to have b's mean in one column. `shift` moves another of b's."""
    a, b = (pd.DataFrame(side, columns=list("xyz")) for side in rng.standard_normal((2, n, 3)))
    return a.assign(w=np.exp(tilt * a.x)), b.assign(x=b.x + tilt, y=b.y + shift)


def subtracted(rng, n=500):
    """a is a signal and a background, less a sample of the background with weight −1."""
    background = rng.normal(1, 1.5, (2, n // 3, 2))
    rows = np.vstack([rng.standard_normal((n, 2)), *background])
    weights = np.repeat([1, 1, -1], [n, n // 3, n // 3])
    a, b = (pd.DataFrame(x, columns=["x", "y"]) for x in (rows, rng.standard_normal((n, 2))))
    return a.assign(w=weights), b


def surveys(rng, data, n=500):
    """Two surveys of adult that oversample different people, each weighted back."""
    rows, _ = read(data, "adult")
    rows = rows[["age", "sex", "education_num", "hours_per_week", "capital_gain", "race"]]
    chances = np.where(rows.race == "White", 1, 6), np.exp(rows.age.to_numpy() / -20)
    drawn = (rng.choice(len(rows), n, p=chance / chance.sum()) for chance in chances)
    return tuple(
        rows.iloc[own].assign(w=1 / chance[own]) for own, chance in zip(drawn, chances, strict=True)
    )


def cohorts(rng, n=1000, shift=0.0, cut_off=False):
    """b is older and more male, and the other columns depend on both. `shift` is in one's sd."""
    age, male = rng.normal(50, 12, 8 * n).round(), rng.random(8 * n) < 0.5
    z, noise = (age - 50) / 12, rng.standard_normal((3, 8 * n))
    pressure = 0.6 * z + 0.2 * z * male + 0.7 * noise[0]
    rows = pd.DataFrame({"age": age, "sex": np.where(male, "m", "f"), "pressure": pressure})
    rows = rows.assign(
        dose=np.exp(0.3 * z**2 - male + 0.5 * noise[1]), retired=age + 3 * noise[2] > 63
    )
    in_b = rng.random(8 * n) < ((age > 45) / 2 if cut_off else expit(0.8 * z + male - 0.5))
    a, b = rows[~in_b][:n], rows[in_b][:n]
    return a, b.assign(pressure=b.pressure + shift * pressure.std())


def real_cohorts(rng, data, table, covariates, n=1000, shifted=None):
    """Two cohorts of a real table, selected on the covariates' ranks alone."""
    rows, _ = read(data, table)
    rows = rows.iloc[rng.choice(len(rows), 4 * n, replace=False)]
    u, v = (rows[name].rank(pct=True).to_numpy() - 0.5 for name in covariates)
    in_b = rng.random(4 * n) < expit(3 * u - 2 * v + 4 * u * v)
    a, b = rows[~in_b][:n], rows[in_b][:n]
    return a, b.assign(**{shifted: b[shifted] + 0.3 * rows[shifted].std()}) if shifted else b


def households(rng, n=150):
    """Cohorts of households: the members share an age and much of their outcome."""
    a, b = (side.loc[side.index.repeat(rng.integers(1, 6, n))] for side in cohorts(rng, n))
    return tuple(
        side.assign(g=side.index, pressure=side.pressure + rng.normal(0, 0.3, len(side)))
        for side in (a, b)
    )


def one_of_correlated(rng, n=500):
    """Six columns that correlate by 0.8. The first changes, in one of three ways."""
    a, b = rng.standard_normal((2, n, 6)) + 2 * rng.standard_normal((2, n, 1))
    changes = b[:, 0] + 0.8, b[:, 0] * 1.3, np.where(rng.random(n) < 0.15, 0, b[:, 0])
    b[:, 0] = changes[rng.integers(3)]
    return a, b


FAULTS = ("unit", "default", "rounding", "gaps", "shift", "relabel", "join")


def faulty(rng, data, table, fault, n=1000):
    """Two draws from a real table, the second with one fault; and the faulty column's name."""
    rows, _ = read(data, table)
    drawn = rows.iloc[rng.choice(len(rows), 2 * n, replace=False)].reset_index(drop=True)
    a, b = drawn[:n], drawn[n:]
    numbers = [name for name in a.select_dtypes("number") if a[name].nunique() > 20]
    labels = [name for name in a.select_dtypes(exclude="number") if a[name].nunique() > 1]
    name = rng.choice(labels if fault == "relabel" else numbers)
    column, some = b[name], rng.random(n) < 0.2
    step = 10 ** np.ceil(np.log10(column.std() / 3)) if name in numbers else None
    faults = {
        "unit": lambda: column * 100,
        "default": lambda: column.mask(some, -1 if column.eq(0).any() else 0),
        "rounding": lambda: (column / step).round() * step,
        "gaps": lambda: column.mask(some),
        "shift": lambda: column + 0.4 * column.std(),
        "relabel": lambda: column.replace(column.mode()[0], "other"),
        "join": lambda: rng.permutation(column),
    }
    return a, b.assign(**{name: faults[fault]()}), name


# Both sides come from one distribution; each with the options that it needs.
NULLS = {
    "ties": (lambda rng: tuple(rng.poisson(0.7, (2, 100, 3))), {}),
    "duplicate rows": (_duplicates, {}),
    "heavy tails": (lambda rng: tuple(rng.standard_cauchy((2, 100, 3))), {}),
    "50 rows against 5,000": (lambda rng: np.split(rng.exponential(size=(5050, 2)), [50]), {}),
    "five rows a side": (lambda rng: tuple(rng.standard_normal((2, 5, 3))), {}),
    "more columns than rows": (lambda rng: tuple(rng.standard_normal((2, 10, 25))), {}),
    "1,500 rows a side, with moved particles": (
        lambda rng: tuple(rng.standard_normal((2, 1500, 3))),
        {},
    ),
    "patients, with `groups`": (patients, {"groups": "patient"}),
    "AR(1), φ = 0.9, with `time`": (autoregressive, {"time": True}),
}


def study_nulls(data):
    """Grouped, serial, weighted and confounded rows that do not differ, with their options."""
    grouped, serial, weighted = {"groups": "g"}, {"time": True}, {"weights": "w"}
    adjusted, place = {"adjust": ["age", "sex"]}, ["median_income", "housing_median_age"]
    housing = partial(real_cohorts, data=data, table="california_housing", covariates=place, n=500)
    return {
        "`groups`: 30 of 3 rows against 100 of 12": (unequal_groups, grouped),
        "`groups`: 30 that return, and 60 new ones": (returning_groups, grouped),
        "`time`: a daily cycle over φ = 0.99": (daily_cycle, serial),
        "`time`: two interleaved stations": (stations, serial),
        "`time`: a weak drift under noise": (noisy_drift, serial),
        "`weights`: log-normal, by a column": (tilted, weighted),
        "`weights`: a fifth are negative": (subtracted, weighted),
        "`weights`: two surveys of adult": (partial(surveys, data=data), weighted),
        "`adjust`: cohorts by age and sex": (partial(cohorts, n=500), adjusted),
        "`adjust`: b has nobody under 46": (partial(cohorts, n=500, cut_off=True), adjusted),
        "`adjust` with `groups`: households": (households, adjusted | grouped),
        "`adjust`: cohorts of california_housing": (housing, {"adjust": place}),
    }
