"""The models set side by side. Each maps training rows, targets and test rows to a guess."""

from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, SVR

import fourierswarm as fs
from benchmarks.tabular import matrices
from fourierswarm.data.privacy import People
from fourierswarm.estimators.encoding.classes import ClassTotals, OneHot
from fourierswarm.estimators.encoding.outputs import Standardised
from fourierswarm.estimators.readouts import calibration, readout
from fourierswarm.estimators.rows.split import Batch


def ours(train, y, test, is_regression, **settings):
    model = fs.ParticleRegressor if is_regression else fs.ParticleClassifier
    return model(random_state=0, **settings).fit(train, y).predict(test)


class SameReadout:
    """Our ridge and calibration, with as many features and checking rows, for other features."""

    def __init__(self, train, y, test, is_regression):
        x, self.new = (part.astype(np.float32) for part in matrices(train, test))
        weights = np.ones(len(x), np.float32)
        self.classes = None if is_regression else np.unique(y)
        self.targets = (
            Standardised.of(y[:, None].astype(float), weights, People())
            if is_regression
            else OneHot.of(ClassTotals.of(y, weights), y)
        )
        self.rows = Batch(x, self.targets.encode(y).astype(np.float32), weights, weights)
        self.checks = self.rows.take(slice(int(0.15 * len(x))))
        self.n_particles = fs.ParticleRegressor()._sizes(len(x))[0]

    def fit(self, features):
        return readout.fit(features, self.rows, self.checks, 0.3), features

    def tuned_gamma(self, features_at):
        """Halve or double γ, from the usual guess, while half as many features predict better."""
        gamma = cache(lambda step: 2.0**step / self.rows.x.var(axis=0).sum())

        def error(step):
            return self.fit(features_at(gamma(step), self.n_particles // 2))[0].error

        return gamma(readout.line_search(error))

    def predict(self, tuned, features):
        scores = features(self.new) @ tuned.ridge.weights + tuned.ridge.intercept
        if self.classes is None:
            return self.targets.decode(scores)[:, 0]
        mix = calibration.fit_mix(tuned.scores, self.checks, self.targets.priors)
        return self.classes[
            calibration.log_probabilities(scores, self.targets.priors, mix).argmax(1)
        ]


def random_features(*problem):
    model = SameReadout(*problem)

    def features_at(gamma, n_particles):
        sampler = RBFSampler(gamma=gamma, n_components=2 * n_particles, random_state=0)
        return sampler.fit(model.rows.x).transform

    return model.predict(*model.fit(features_at(model.tuned_gamma(features_at), model.n_particles)))


def sinha_duchi(*problem):
    """The weights that maximise the alignment in a χ² ball are its excess over a threshold.

    The ball is as large as leaves our number of frequencies; the pool is 2 or 8 times that.
    """
    model = SameReadout(*problem)
    mean = model.rows.y.mean(axis=0)

    def features_at(gamma, n_particles, surplus=2):
        shape = surplus * n_particles, model.rows.x.shape[1]
        pool = fs.ParticleKernel(np.random.default_rng(0).normal(0, (2 * gamma) ** 0.5, shape))
        sums = sum(pool.features(x).T @ (y - mean) for x, y, *_ in model.rows.chunks())
        alignments = np.sum(sums**2, axis=1).reshape(2, -1).sum(axis=0)
        *kept, threshold = np.argsort(-alignments)[: n_particles + 1]
        weights = alignments[kept] - alignments[threshold]
        kernel = fs.ParticleKernel(pool.frequencies[kept])
        return lambda x: kernel.features(x) * np.tile(np.sqrt(weights / weights.mean()), 2)

    tuned = partial(features_at, model.tuned_gamma(features_at), model.n_particles)
    fits = (model.fit(tuned(surplus)) for surplus in (2, 8))
    return model.predict(*min(fits, key=lambda fit: fit[0].error))


def searched_svm(train, y, test, is_regression):
    x, new = matrices(train, test)
    usual = 1 / x.var(axis=0).sum()
    grid = {"C": [0.3, 3, 30], "gamma": [usual / 4, usual, usual * 4]}
    search = GridSearchCV((SVR if is_regression else SVC)(cache_size=1000), grid, cv=3)
    if not is_regression:
        return search.fit(x, y).predict(new)
    return search.fit(x, (y - y.mean()) / y.std()).predict(new) * y.std() + y.mean()


def boosted_trees(train, y, test, is_regression):
    frame = pd.concat([train, test])
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    trees = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
    return trees(random_state=0).fit(frame[: len(train)], y).predict(frame[len(train) :])


def catboost(train, y, test, is_regression, **settings):
    """With its defaults and its own handling of categories. For classes it gives probabilities."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    labels = list(train.select_dtypes(exclude="number"))
    train, test = (part.fillna(dict.fromkeys(labels, "missing")) for part in (train, test))
    quiet = {"verbose": 0, "thread_count": 1, "random_seed": 0, "allow_writing_files": False}
    kind = CatBoostRegressor if is_regression else CatBoostClassifier
    model = kind(cat_features=labels, **quiet, **settings).fit(train, y)
    return model.predict(test) if is_regression else model.predict_proba(test)


def catboost_intervals(train, y, test):
    """90% intervals by conformalised quantile regression, calibrated on a fifth of the rows."""
    is_held = np.random.default_rng(0).permutation(len(y)) < len(y) // 5
    rows, loss = pd.concat([train[is_held], test]), "MultiQuantile:alpha=0.05,0.95"
    ends = catboost(train[~is_held], y[~is_held], rows, True, loss_function=loss)
    held, ends = np.split(np.sort(ends, axis=1), [is_held.sum()])
    misses = np.maximum(held[:, 0] - y[is_held], y[is_held] - held[:, 1])
    margin = np.sort(misses)[int(np.ceil(0.9 * (len(misses) + 1))) - 1]
    return ends + np.array([-margin, margin])


def xrfm(train, y, test, is_regression):
    """With its defaults, and a fifth of the rows as the validation set that it asks for."""
    import torch
    from xrfm import xRFM

    x, new = (torch.tensor(part, dtype=torch.float32) for part in matrices(train, test))
    if is_regression:
        target = torch.tensor((y - y.mean()) / y.std(), dtype=torch.float32)[:, None]
    else:
        classes, codes = np.unique(y, return_inverse=True)
        target = torch.tensor(codes)
    metric, n = "mse" if is_regression else "accuracy", len(x) // 5
    model = xRFM(device="cpu", tuning_metric=metric, verbose=False, random_state=0)
    model.fit(x[n:], target[n:], x[:n], target[:n])
    guess = np.asarray(model.predict(new)).ravel()
    return guess * y.std() + y.mean() if is_regression else classes[guess]
