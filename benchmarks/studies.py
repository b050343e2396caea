"""Two-sample problems with groups, time, weights or covariates."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.problems import read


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


def weighted_groups(rng):
    """Unequal groups, each with its own offset, and log-normal weights."""
    return tuple(
        side.assign(w=rng.lognormal(0, 0.5, len(side))) for side in unequal_groups(rng, 0.5)
    )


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


def tilted(rng, n=300, tilt=1.0, shift=0.0):
    """a is N(0, I), weighted to have b's mean in one column. `shift` moves another of b's."""
    a, b = (pd.DataFrame(side, columns=list("xyz")) for side in rng.standard_normal((2, n, 3)))
    return a.assign(w=np.exp(tilt * a.x)), b.assign(x=b.x + tilt, y=b.y + shift)


def subtracted(rng, n=300):
    """a is a signal and a background, less a sample of the background with weight −1."""
    background = rng.normal(1, 1.5, (2, n // 3, 2))
    rows = np.vstack([rng.standard_normal((n, 2)), *background])
    weights = np.repeat([1, 1, -1], [n, n // 3, n // 3])
    a, b = (pd.DataFrame(x, columns=["x", "y"]) for x in (rows, rng.standard_normal((n, 2))))
    return a.assign(w=weights), b


def surveys(rng, data, n=300):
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


def derived(rng):
    """Cohorts with two more columns that follow exactly from the age."""
    sides = cohorts(rng, 300)
    return tuple(side.assign(born=2020 - side.age, decade=side.age // 10) for side in sides)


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


def one_of_correlated(rng, n=200):
    """Six columns that correlate by 0.8. The first changes, in one of three ways."""
    a, b = rng.standard_normal((2, n, 6)) + 2 * rng.standard_normal((2, n, 1))
    changes = b[:, 0] + 0.8, b[:, 0] * 1.3, np.where(rng.random(n) < 0.15, 0, b[:, 0])
    b[:, 0] = changes[rng.integers(3)]
    return a, b


def nulls(data):
    """Grouped, serial, weighted and confounded rows that do not differ, with their options."""
    grouped, serial, weighted = {"groups": "g"}, {"time": True}, {"weights": "w"}
    adjusted, place = {"adjust": ["age", "sex"]}, ["median_income", "housing_median_age"]
    housing = partial(real_cohorts, data=data, table="california_housing", covariates=place, n=300)
    return {
        "`groups`: 20 patients a side": (patients, {"groups": "patient"}),
        "`groups`: 30 of 3 rows against 100 of 12": (unequal_groups, grouped),
        "`groups`: 30 that return, and 60 new ones": (returning_groups, grouped),
        "`time`: AR(1), φ = 0.9": (autoregressive, serial),
        "`time`: a daily cycle over φ = 0.99": (daily_cycle, serial),
        "`time`: two interleaved stations": (stations, serial),
        "`time`: a weak drift under noise": (noisy_drift, serial),
        "`weights`: log-normal, by a column": (tilted, weighted),
        "`weights`: a fifth are negative": (subtracted, weighted),
        "`weights`: two surveys of adult": (partial(surveys, data=data), weighted),
        "`weights` with `groups`: 30 of 3 rows against 100 of 12": (
            weighted_groups,
            weighted | grouped,
        ),
        "`adjust`: cohorts by age and sex": (partial(cohorts, n=300), adjusted),
        "`adjust`: b has nobody under 46": (partial(cohorts, n=300, cut_off=True), adjusted),
        "`adjust`: columns that follow from the age": (derived, adjusted),
        "`adjust` with `groups`: households": (households, adjusted | grouped),
        "`adjust`: cohorts of california_housing": (housing, {"adjust": place}),
    }
