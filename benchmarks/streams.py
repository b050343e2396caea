"""Streams of real rows with planted changes, and the peers that watch them.

A table is a population: references and batches are drawn from it with replacement. Each peer is a
function from a reference to a scorer, which gives one statistic or several for each batch of a
stream. Their thresholds come from a long stream of the true null, which no user would have.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.special import ndtri
from scipy.stats import rankdata

RUN_LENGTH = 200
REFERENCE_ROWS = 4000
BATCH_ROWS = 50
LEAD = 16  # batches before the change
LONGEST = 80  # batches after it; a miss counts as this many
WINDOWS = (1, 4, 16, 64)  # in batches
CHANGES = ("shift", "spread", "shuffle", "stuck", "tilt")
_TILTED_ROWS = 100_000  # so many that the draw adds no change of its own


def population(data, name, numbers_only=True):
    frame = pd.read_csv(data / "tabular" / f"{name}.csv.gz").drop(columns="target")
    return frame.select_dtypes("number").dropna().astype(float) if numbers_only else frame


def draw(frame, n, rng):
    return frame.iloc[rng.integers(len(frame), size=n)].reset_index(drop=True)


def normal_scores(x):
    return ndtri(rankdata(x, axis=0) / (len(x) + 1))


def tilted(frame, log_weights, rng):
    """The same rows in other proportions, so that no value is new."""
    return frame.sample(_TILTED_ROWS, replace=True, weights=np.exp(log_weights), random_state=rng)


def planted(frame, kind, rng):
    """The population with one random column changed."""
    name = frame.columns[rng.integers(frame.shape[1])]
    x, chance = frame[name].to_numpy().copy(), rng.random(len(frame))
    if kind == "tilt":
        return tilted(frame, 0.2 * normal_scores(x), rng)
    if kind == "shift":
        x += 0.2 * x.std()
    elif kind == "spread":
        x = np.median(x) + 1.25 * (x - np.median(x))
    elif kind == "shuffle":
        x[chance < 0.3] = rng.permutation(x[chance < 0.3])
    else:
        x[chance < 0.05] = np.median(x)
    return frame.assign(**{name: x})


def stream(before, after, rng, rows=BATCH_ROWS, longest=LONGEST):
    """The rows of `LEAD` batches, and then of the changed ones."""
    parts = draw(before, LEAD * rows, rng), draw(after, longest * rows, rng)
    return pd.concat(parts, ignore_index=True)


def calibrated(scorer, null):
    """A function from a stream to each batch's alarm, with `RUN_LENGTH` on the `null` stream.

    After an alarm, the windows that still hold its rows are taken as empty, as after a reset.
    """
    statistics, lengths = scorer(null)
    low, high = np.nanquantile(statistics, [0.5, 0.95], axis=0)

    def standardised(values):
        return np.nan_to_num((values - low) / (high - low + 1e-12), nan=-np.inf)

    def n_alarms(threshold):
        count, last = 0, -np.inf
        is_over = standardised(statistics) > threshold
        for batch in np.flatnonzero(is_over.any(axis=1)):
            if (is_over[batch] & (lengths <= batch - last)).any():
                count, last = count + 1, batch
        return count

    candidates = np.sort(standardised(statistics).max(axis=1))[::-1]
    threshold = next(h for h in candidates if n_alarms(h) >= len(statistics) / RUN_LENGTH)
    return lambda rows: (standardised(scorer(rows)[0]) > threshold).any(axis=1)


def _windowed(features, reference, statistic):
    """A statistic of the features' mean over each of the `WINDOWS`, less the reference's."""
    centre = features(reference.to_numpy()).mean(axis=0)

    def scorer(rows):
        batches = rows.to_numpy().reshape(-1, BATCH_ROWS, rows.shape[1])
        sums = np.cumsum([0 * centre, *(features(x).mean(axis=0) - centre for x in batches)], 0)
        values = np.full((len(batches), len(WINDOWS)), np.nan)
        for k, length in enumerate(WINDOWS):
            values[length - 1 :, k] = statistic((sums[length:] - sums[:-length]) / length)
        return values, np.array(WINDOWS)

    return scorer


def windowed_mmd(reference):
    """A Gaussian kernel of the median bandwidth on standardised columns, by 500 frequencies."""
    mean, spread = reference.mean().to_numpy(), reference.std().to_numpy()
    bandwidth = np.median(pdist((reference[:1000] - mean) / spread))
    frequencies = np.random.default_rng(0).normal(size=(len(mean), 500)) / bandwidth

    def features(x):
        angles = ((x - mean) / spread @ frequencies).astype(np.float32)
        return np.c_[np.cos(angles), np.sin(angles)]

    return _windowed(features, reference, lambda means: np.sum(means**2, axis=1))


def column_ks(reference):
    """The largest Kolmogorov–Smirnov distance of any column, at 49 quantiles."""
    quantiles = np.quantile(reference, np.linspace(0.02, 0.98, 49), axis=0)

    def features(x):
        return (x[:, None] <= quantiles).reshape(len(x), -1)

    return _windowed(features, reference, lambda means: np.abs(means).max(axis=1))


def alibi_detect(reference, window=400):
    """`MMDDriftOnline`. Its own bootstrap is skipped: it copies an n × n matrix for each draw."""
    from unittest.mock import patch

    import torch
    from alibi_detect.cd.pytorch.mmd_online import MMDDriftOnlineTorch

    def standardised(rows):
        return ((rows - reference.mean()) / reference.std()).to_numpy(np.float32)

    def no_thresholds(detector):
        detector.thresholds = [np.inf] * window

    torch.manual_seed(0)
    with patch.object(MMDDriftOnlineTorch, "_configure_thresholds", no_thresholds):
        detector = MMDDriftOnlineTorch(
            standardised(reference), RUN_LENGTH * BATCH_ROWS, window, device="cpu", verbose=False
        )

    def scorer(rows):
        detector.reset_state()
        values = []
        for batch in standardised(rows).reshape(-1, BATCH_ROWS, rows.shape[1]):
            detector._update_state(torch.from_numpy(batch[:-1]))  # as if they came one by one
            values.append([detector.score(batch[-1])])
        return np.array(values), np.array([window // BATCH_ROWS])

    return scorer


def nannyml(reference, chunk=400):
    """Each column's Jensen–Shannon distance, and the reconstruction error, by chunk."""
    import nannyml as nml

    nml.disable_usage_logging()
    names = list(reference)
    by_column = nml.UnivariateDriftCalculator(names, chunk_size=chunk).fit(reference)
    jointly = nml.DataReconstructionDriftCalculator(names, chunk_size=chunk).fit(reference)
    usual = jointly.result.to_df()["reconstruction_error", "value"].mean()

    def scorer(rows):
        results = []
        for calculator in (by_column, jointly):
            fitted = calculator.result  # `calculate` adds its chunks to this
            table = calculator.calculate(rows).filter(period="analysis").to_df()
            results.append(table.xs("value", axis=1, level=-1).to_numpy(float))
            calculator.result = fitted
        each = chunk // BATCH_ROWS
        values = np.full((len(rows) // BATCH_ROWS, len(names) + 1), np.nan)
        values[each - 1 :: each] = np.c_[results[0], np.abs(results[1] - usual)]
        return values, np.full(len(names) + 1, each)

    return scorer


# Each with the batches of its null stream.
PEERS = {
    "windowed MMD": (windowed_mmd, 4000),
    "per-column KS": (column_ks, 4000),
    "alibi-detect": (alibi_detect, 2000),
    "NannyML": (nannyml, 2000),
}
