"""The estimators beside CatBoost and Gaussian processes: errors, intervals and likelihoods.

python -m benchmarks.uncertainty {rough,intervals,gaussian} DATA [--write]

Results are kept in results/uncertainty: delete ours after a change. It needs `catboost`.
"""

import time
import warnings

import numpy as np
from scipy.stats import gmean, norm, sem
from sklearn.metrics import log_loss, root_mean_squared_error

import fourierswarm as fs
from benchmarks import predictors, tabular
from benchmarks.harness import hardware, part_options, publish, remembered, table

PUBLISHED_GP = {"pol": 0.117, "elevators": 0.364, "bike": 0.074, "kin40k": 0.099}  # Maddox 2022


def problem(data, name, number):
    """Training rows and targets, then test rows and targets. A GP table's are standardised."""
    if name in tabular.GP_TABLES:
        train, test = tabular.fold(data, name, number)
    else:
        train, test = tabular.split(data, name, number, share=0.6, most=6000)
    y, truth = train.pop("target").to_numpy(), test.pop("target").to_numpy()
    if name in tabular.GP_TABLES:
        y, truth = ((each - y.mean()) / y.std() for each in (y, truth))
    return train, y, test, truth


def is_regression(name):
    return name in tabular.REGRESSIONS or name in tabular.GP_TABLES


def interval_scores(truth, guess, ends):
    """The coverage, that in each fifth by prediction, and the 90% interval score."""
    low, high = ends.T
    covered = (low <= truth) & (truth <= high)
    misses = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    fifths = [covered[rows].mean() for rows in np.array_split(guess.argsort(kind="stable"), 5)]
    return {
        "coverage": covered.mean(),
        "fifths": fifths,
        "score": np.mean(high - low + 20 * misses),
    }


def ours(name, train, y, test, truth):
    began = time.process_time()
    if not is_regression(name):
        guess = fs.ParticleClassifier(random_state=0).fit(train, y).predict_proba(test)
        return {"error": log_loss(truth, guess), "seconds": time.process_time() - began}
    model = fs.ParticleRegressor(random_state=0).fit(train, y)
    guess, std = model.predict(test, return_std=True)
    return {
        "seconds": time.process_time() - began,
        "error": root_mean_squared_error(truth, guess),
        "nll": -norm.logpdf(truth, guess, std).mean(),
        **interval_scores(truth, guess, model.predict_interval(test, 0.9)),
    }


def catboost(name, train, y, test, truth):
    began, error = time.process_time(), root_mean_squared_error if is_regression(name) else log_loss
    guess = predictors.catboost(train, y, test, is_regression(name))
    return {"error": error(truth, guess), "seconds": time.process_time() - began}


def catboost_intervals(name, train, y, test, truth):
    ends = predictors.catboost_intervals(train, y, test)
    return interval_scores(truth, ends.mean(axis=1), ends)


def measured(data, method, name, number=0):
    def run():
        with warnings.catch_warnings(action="ignore"):
            return method(name, *problem(data, name, number))

    return remembered(f"uncertainty/{method.__name__}-{name}-{number}", run)


def shown(value):
    return f"{value:,.0f}" if value > 1000 else f"{value:#.3g}"


def rough(data):
    found = [[measured(data, each, name) for each in (ours, catboost)] for name in tabular.ROUGH]
    errors, seconds = (
        np.array([[each[key] for each in pair] for pair in found]) for key in ("error", "seconds")
    )
    ratios = errors[:, 0] / errors[:, 1]
    rows = [
        [name, *map(shown, pair), f"{ratio:.3f}"]
        for name, pair, ratio in zip(tabular.ROUGH, errors, ratios, strict=True)
    ]
    for label, part in (("first 5", ratios[:5]), ("last 5", ratios[5:]), ("all", ratios)):
        rows.append([f"**geometric mean, {label}**", "", "", f"**{gmean(part):.3f}**"])
    rows.append(["**CPU seconds, all 10**", *(f"{total:.0f}" for total in seconds.sum(axis=0)), ""])
    header = ["table", "fourierswarm", "CatBoost", "ratio"]
    return f"{table(header, rows)}\n\nMachine: {hardware()}."


def intervals(data):
    rows, ratios, fifths = [], [], []
    for name in (*sorted(tabular.REGRESSIONS), *tabular.GP_TABLES):
        own, peer = (measured(data, method, name) for method in (ours, catboost_intervals))
        ratios.append(own["score"] / peer["score"])
        fifths.append(
            [np.sum(np.abs(np.array(each["fifths"]) - 0.9) <= 0.05) for each in (own, peer)]
        )
        coverages = (
            f"{own['coverage']:.1%}",
            f"{min(own['fifths']):.0%} to {max(own['fifths']):.0%}",
        )
        scores = shown(own["score"]), shown(peer["score"]), f"{ratios[-1]:.2f}"
        rows.append([name, *coverages, f"{peer['coverage']:.1%}", *scores])
    within = [f"{count} of 50 fifths in 85 to 95%" for count in np.sum(fifths, axis=0)]
    rows.append(["**all**", "", *within, "", "", f"**{gmean(ratios):.2f}**"])
    header = [
        "table",
        "coverage",
        "by fifth",
        "CatBoost's",
        "interval score",
        "CatBoost's",
        "ratio",
    ]
    return table(header, rows)


def gaussian(data):
    names = tabular.GP_TABLES
    runs = list(
        zip(*([measured(data, ours, name, k) for name in names] for k in range(3)), strict=True)
    )

    def row(label, key, digits):
        values = [[run[key] for run in own] for own in runs]
        return [label, *(f"{np.mean(v):.{digits}f} ± {sem(v):.{digits}f}" for v in values)]

    rows = [
        row("RMSE", "error", 3),
        ["exact Gaussian process, published", *(PUBLISHED_GP[name] for name in names)],
        ["CatBoost, first fold", *(f"{measured(data, catboost, n)['error']:.3f}" for n in names)],
        row("negative log-likelihood", "nll", 2),
        row("coverage of 90% intervals", "coverage", 3),
        row("CPU seconds", "seconds", 0),
    ]
    return table(["", *names], rows)


def main():
    parts = {"rough": rough, "intervals": intervals, "gaussian": gaussian}
    options = part_options(__doc__, parts)
    publish("benchmarks/predict.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
