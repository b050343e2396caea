"""`balance` beside its peers: the error of a weighted mean, and speed.

python -m benchmarks.balancing simulated|real|models|speed DATA [--write]

Meta's balance pins its own dependencies, so it runs in another environment: name that one's
interpreter in BALANCE_PYTHON. Without it, that peer is left out.
"""

import os
import pickle
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import fourierswarm as fs
from benchmarks import selection
from benchmarks.harness import hardware, part_options, publish, remembered, table
from fourierswarm.core.density_ratio import fit_density_ratio

PAGE = "benchmarks/balance.md"
TABLES = ("adult", "magic", "california_housing", "protein_casp", "cpu_act")


def _matrix(sample, target):
    """Standardised numbers and indicators, with the mean and a flag for a gap."""
    rows = pd.concat([sample, target], ignore_index=True)
    gaps = rows.isna().loc[:, lambda flags: flags.any()].add_suffix(" missing")
    x = pd.get_dummies(rows).join(gaps).astype(float)
    x = ((x - x.mean()) / x.std()).fillna(0).to_numpy()
    return x[: len(sample)], x[len(sample) :]


def entropy_on_means(sample, target):
    x, wanted = _matrix(sample, target)
    x = x - wanted.mean(axis=0)

    def dual(theta):  # the slight ridge is for labels that the sample lacks
        return logsumexp(x @ theta) + 5e-5 * theta @ theta, softmax(x @ theta) @ x + 1e-4 * theta

    return softmax(x @ minimize(dual, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x)


def boosted_odds(sample, target):
    x = np.vstack(_matrix(sample, target))
    model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    in_target = np.arange(len(x)) >= len(sample)
    chances = cross_val_predict(model, x, in_target, cv=folds, method="predict_proba")
    return (chances[:, 1] / chances[:, 0])[: len(sample)]


def fixed_particles(sample, target):
    x, wanted = _matrix(sample, target)
    rng = np.random.default_rng(0)
    return fit_density_ratio(x, wanted, rng, n_rounds=0, cap=np.inf, undersmooth=True).weights(x)


def ours(sample, target):
    return fs.balance(sample, target, random_state=0).weights


def metas(pairs):
    """Its default, inverse propensity weights, for all the pairs in one process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.pickle")
        path.write_bytes(pickle.dumps([[side.to_dict("list") for side in p] for p in pairs]))
        script = Path(__file__).with_name("metas_balance.py")
        subprocess.run([os.environ["BALANCE_PYTHON"], "-P", script, path], check=True)
        return pickle.loads(path.read_bytes())


def _each(method):
    return lambda pairs: [method(*pair) for pair in pairs]


METHODS = {
    "no weights": _each(lambda sample, _: np.ones(len(sample))),
    "entropy balancing on means": _each(entropy_on_means),
    "boosted odds": _each(boosted_odds),
    **({"Meta's `balance`": metas} if "BALANCE_PYTHON" in os.environ else {}),
    "`fs.balance`": _each(ours),
}


def scores(name, problem, runs, label, method):
    """The RMSE of the weighted mean of the outcome, and the mean effective share of the rows."""

    def work():
        draws = [problem(np.random.default_rng(seed)) for seed in range(runs)]
        every = map(np.asarray, method([draw[:2] for draw in draws]))
        return [
            [np.average(y, weights=w) - wanted.mean(), w.mean() ** 2 / np.mean(w**2)]
            for w, (_, _, y, wanted) in zip(every, draws, strict=True)
        ]

    key = "".join(filter(str.isalnum, label))
    errors, shares = np.transpose(remembered(f"balance/{name}-{key}-{runs}", work))
    return np.sqrt(np.mean(errors**2)), shares.mean()


def simulated(_):
    problems = {"kang_schafer": 200, "interaction": 20}
    methods = METHODS | {"its ratio, with no particle moved": _each(fixed_particles)}
    rows = []
    for label, method in methods.items():
        runs = {p: n // 4 if method is metas else n for p, n in problems.items()}
        found = [scores(p, getattr(selection, p), n, label, method) for p, n in runs.items()]
        rows.append([label, *(f"{error:.2f} ({share:.0%})" for error, share in found)])
    return table(["weights", "Kang and Schafer, 200 runs", "hidden interaction, 20 runs"], rows)


def real(data):
    rows = []
    for name in TABLES:
        problem = partial(selection.planted, data, name)
        found = [scores(name, problem, 10, *each) for each in METHODS.items()]
        ratio = found[-1][0] / min(error for error, _ in found[1:-1])
        rows.append([name, *(f"{e:.3f} ({share:.0%})" for e, share in found), f"{ratio:.2f}"])
    return table(["table", *METHODS, "against the best peer"], rows)


def models(data):
    """The error on the target of models that learn from the sample, without and with weights."""
    rows = []
    for name in TABLES:
        errors = []
        for seed in range(3):
            sample, target, y, truth = selection.planted(data, name, np.random.default_rng(seed))
            weights, (x, new) = ours(sample, target), _matrix(sample, target)
            guesses = [
                model.fit(x, y, sample_weight=own).predict(new)
                for model in (Ridge(), HistGradientBoostingRegressor(random_state=0))
                for own in (None, weights)
            ]
            errors.append([root_mean_squared_error(truth, guess) for guess in guesses])
        plain, weighted = np.mean(errors, axis=0).reshape(2, 2).T
        rows.append([name, *(f"{ratio:.3f}" for ratio in weighted / plain)])
    return table(["RMSE with weights over that without", "linear model", "boosted trees"], rows)


def _cost(work):
    """Processor seconds, and the peak of NumPy's and Python's memory in MB."""
    tracemalloc.start()
    start = time.process_time()
    work()
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.1f} s, {peak / 1e6:.0f} MB"


def speed(_):
    rows, rng = [], np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{side}.parquet") for side in ("sample", "target")]
        for n in 1000, 300_000, 1_000_000:
            for side, path in zip(selection.interaction(rng, 2 * n), paths, strict=False):
                side.to_parquet(path, index=False, row_group_size=100_000)
            costs = [_cost(partial(f, *paths, random_state=0)) for f in (fs.compare, fs.balance)]
            rows.append([f"{n:,}", *costs])
    # The first row only loads the code.
    return table(["rows a side, about", "`compare`", "`balance`"], rows[1:]) + f"\n\n{hardware()}."


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.Notice)
    parts = {"simulated": simulated, "real": real, "models": models, "speed": speed}
    options = part_options(__doc__, parts)
    publish(PAGE, options.part, parts[options.part](options.data), options.write)
