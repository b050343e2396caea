"""A monitor beside a deployed model: performance without labels, segments, and a new normal.

python -m benchmarks.deployed {performance,segments,accept} DATA [--write]
"""

import copy
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import accuracy_score, roc_auc_score

import fourierswarm as fs
from benchmarks.harness import part_options, publish, remembered, table
from benchmarks.monitoring import n_alarms

CLASSIFIED = ("adult", "magic", "electricity")
REGRESSED = ("california_housing", "protein_casp")
BATCH_ROWS = 2000
N_SHIFTS = 8


def load(data, name):
    rows = pd.read_csv(data / "tabular" / f"{name}.csv.gz").sample(frac=1, random_state=0)
    return rows.reset_index(drop=True)


def scored(data, name, sharpness):
    """Rows with a boosted model's predictions. A `sharpness` over 1 makes it overconfident."""
    rows = load(data, name)
    x = pd.get_dummies(rows.drop(columns="target")).astype(float)
    if name in REGRESSED:
        model = HistGradientBoostingRegressor(max_iter=60).fit(x[:3000], rows.target[:3000])
        return rows.assign(p=model.predict(x))[3000:]
    rows["target"] = rows.target == rows.target.iloc[0]
    model = HistGradientBoostingClassifier(max_iter=60).fit(x[:3000], rows.target[:3000])
    return rows.assign(p=expit(sharpness * model.decision_function(x)))[3000:]


def shifted(pool, rng):
    """A batch that favours high or low values of two columns, or of the prediction."""
    numbers = pool.drop(columns="target").select_dtypes("number")
    ranks = rankdata(numbers.fillna(0).sample(2, axis=1, random_state=rng), axis=0) / len(pool)
    chances = np.exp(ranks @ rng.choice([-3, 3], 2))
    return pool.iloc[rng.choice(len(pool), BATCH_ROWS, replace=False, p=chances / chances.sum())]


def cbpe(reference):
    """As published: isotonic calibration on the reference, and the expected confusion matrices."""
    calibration = IsotonicRegression(out_of_bounds="clip").fit(reference.p, reference.target)

    def estimate(batch):
        chances, n = calibration.predict(batch.p), len(batch)
        labels, weights = np.repeat([1, 0], n), np.r_[chances, 1 - chances]
        accuracy = np.where(batch.p >= 0.5, chances, 1 - chances).mean()
        return accuracy, roc_auc_score(labels, np.tile(batch.p, 2), sample_weight=weights)

    return estimate


def dle(reference):
    """As published: boosted trees that predict each row's loss from its columns and prediction."""
    x = pd.get_dummies(reference.drop(columns="target")).astype(float)
    errors = (reference.p - reference.target).abs()
    models = [HistGradientBoostingRegressor().fit(x, errors**power) for power in (1, 2)]

    def estimate(batch):
        rows = pd.get_dummies(batch).reindex(columns=x.columns, fill_value=0).astype(float)
        mae, mse = (model.predict(rows).clip(0).mean() for model in models)
        return mae, mse**0.5

    return estimate


def realised(batch):
    if batch.target.dtype == bool:
        return accuracy_score(batch.target, batch.p >= 0.5), roc_auc_score(batch.target, batch.p)
    errors = (batch.p - batch.target).abs()
    return errors.mean(), np.sqrt(np.mean(errors**2))


def estimates(data, name, sharpness):
    """By batch and metric: the reference, our estimate and its ends, the peer's, the truth."""
    rows, rng = scored(data, name, sharpness), np.random.default_rng(0)
    reference, pool = rows[:6000], rows[6000:]
    monitor = fs.Monitor(random_state=0).fit(reference, target="target", prediction="p")
    peer, found = (dle if name in REGRESSED else cbpe)(reference), []
    for batch in (shifted(pool, rng) for _ in range(N_SHIFTS)):
        ours = copy.copy(monitor).update(batch.drop(columns="target")).performance.to_numpy()
        found.append(np.c_[ours[:2, :4], peer(batch), realised(batch)].tolist())
    return found


def performance(data):
    cases = [(name, 1) for name in CLASSIFIED + REGRESSED] + [(name, 3) for name in CLASSIFIED]
    rows, ratios, covered = [], [], []
    for name, sharpness in cases:
        work = partial(estimates, data, name, sharpness)
        found = np.array(remembered(f"deployed/{name}-{sharpness}", work), float)
        has = ~np.isnan(found[:, 0, 1])
        usual, ours, low, high, peer, truth = found[has].transpose(2, 0, 1)
        unit = usual if name in REGRESSED else 1
        moved, error, rival = (np.mean(np.abs(x - truth) / unit) for x in (usual, ours, peer))
        ratios.append(error / rival)
        covered.append(np.mean((low <= truth) & (truth <= high)))
        label = name + (", overconfident" if sharpness > 1 else "")
        errors = [f"{100 * each:.2f}" for each in (moved, error, rival)]
        rows.append([label, f"{has.sum()} of {len(has)}", *errors, f"{covered[-1]:.0%}"])
    header = ["table", "estimated", "the reference's error", "ours", "CBPE or DLE", "covered"]
    return (
        f"{table(header, rows)}\n\nOur error is {np.exp(np.mean(np.log(ratios))):.2f} of the "
        f"peer's, as a geometric mean, and the intervals cover {np.mean(covered):.0%}."
    )


FAULTS = {
    "age × 12": lambda rows: rows.assign(age=rows.age * 12),
    "age + 5": lambda rows: rows.assign(age=rows.age + 5),
    "hours × 1.15": lambda rows: rows.assign(hours_per_week=(rows.hours_per_week * 1.15).round()),
    "gains zeroed": lambda rows: rows.assign(capital_gain=0),
    "sex swapped": lambda rows: rows.assign(sex=np.where(rows.sex == "Male", "Female", "Male")),
    "occupation shuffled": lambda rows: rows.assign(occupation=np.roll(rows.occupation, 1)),
}


def first_alarm(monitor, batches):
    monitor = copy.copy(monitor)
    found = (
        (k, check) for k, rows in enumerate(batches, 1) if (check := monitor.update(rows)).alarm
    )
    return next(found, ("none", None))


def with_regions(rows, shares, rng):
    return rows.assign(
        region=rng.choice([f"r{k}" for k in range(len(shares))], len(rows), p=shares)
    )


def segments(data):
    rng, adult = np.random.default_rng(0), load(data, "adult").drop(columns=["target", "fnlwgt"])
    rows = with_regions(adult, [0.05, 0.3, 0.25, 0.2, 0.2], rng)
    rows["week"] = np.arange(len(rows)) // 1000
    reference, weeks = rows[:26_000], [rows[rows.week == week] for week in range(26, 34)]

    def fitted(rows, **options):
        return fs.Monitor(100, random_state=0).fit(rows, period="week", **options)

    plain, by_region = fitted(reference), fitted(reference, by="region")
    alone, found = fitted(reference[reference.region == "r0"]), []
    for name, fault in FAULTS.items():
        inside = [fault(week[week.region == "r0"]) for week in weeks]
        batches = [
            pd.concat([w[w.region != "r0"], own]) for w, own in zip(weeks, inside, strict=True)
        ]
        week, check = first_alarm(by_region, batches)
        named = f"{', '.join(check.culprits)} in {', '.join(check.segments)}" if check else ""
        found.append(
            [name, first_alarm(plain, batches)[0], first_alarm(alone, inside)[0], week, named]
        )
    header = ["fault in r0", "without `by`", "a monitor of r0 alone", "with `by`", "named"]

    quiet, seconds = [], []
    for count in (0, 20, 1000):
        rows = with_regions(adult, np.full(count or 20, 1 / (count or 20)), rng)
        monitor = fs.Monitor(20, random_state=0).fit(rows[:32_000], by="region" if count else None)
        batches = [rows[start : start + 400] for start in range(32_000, 48_000, 400)]
        start = time.process_time()
        quiet.append(n_alarms(monitor, batches))
        seconds.append((time.process_time() - start) / len(batches))
    return (
        f"{table(header, found)}\n\nWith no fault, 40 checks of 400 rows at a run length of 20 "
        "gave "
        f"{quiet[0]} alarm(s) with no segments, {quiet[1]} with 20 and {quiet[2]} with 1,000. "
        f"A check took {seconds[0]:.3f}, {seconds[1]:.3f} and {seconds[2]:.3f} CPU seconds."
    )


def accept(data):
    """The second year of the bike rentals, in which humidity is a percentage from week 5 on."""
    hours = pd.read_csv(data / "real" / "bike_sharing_hourly.csv.gz")
    hours["week"] = pd.factorize(hours.dteday)[0] // 7
    rows = hours[["week", "temp", "hum", "windspeed", "weathersit", "hr"]]
    weeks = [rows[rows.week == week] for week in range(52, 92)]
    monitor = fs.Monitor(100, random_state=0).fit(rows[rows.week < 52], period="week")
    unchanged = n_alarms(copy.copy(monitor), weeks[7:37])
    weeks[4:] = [week.eval("hum = hum * 100") for week in weeks[4:]]
    for week in weeks[:7]:
        monitor.update(week)
    monitor.accept("hum")
    refitted = fs.Monitor(100, random_state=0).fit(pd.concat(weeks[4:7]), period=72)
    counts = [n_alarms(each, weeks[7:37]) for each in (monitor, refitted)]
    check = monitor.update(weeks[37].assign(hum=weeks[37].hum.mask(weeks[37].hr < 8, 0)))
    return (
        f"In the next 30 weeks, `accept` gave {counts[0]} alarm(s), and fitting again on the three "
        f"new weeks gave {counts[1]}. With no change at all, they give {unchanged}. Zeros in "
        f"a third of the next week's humidity then gave {'an' if check.alarm else 'no'} alarm, "
        f"with a score of {check.score:.1f} against a threshold of {check.threshold:.1f}."
    )


def main():
    warnings.simplefilter("ignore", fs.Notice)
    parts = {"performance": performance, "segments": segments, "accept": accept}
    options = part_options(__doc__, parts)
    text = parts[options.part](options.data)
    publish("benchmarks/monitor.md", f"deployed-{options.part}", text, options.write)


if __name__ == "__main__":
    main()
