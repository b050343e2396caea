"""The public tables, their splits, and the clean matrices that the peers get."""

import numpy as np
import pandas as pd

# Defaults were chosen on the first half alone.
TUNED_ON = (
    "adult", "phoneme", "spambase", "higgs_7500", "hypothyroid",
    "california_housing", "wine_quality", "cpu_act",
)  # fmt: skip
UNSEEN = (
    "magic", "letter", "electricity", "eeg_eye_state", "mammography",
    "abalone", "protein_casp", "kin8nm",
)  # fmt: skip
REGRESSIONS = {"california_housing", "wine_quality", "cpu_act", "abalone", "protein_casp", "kin8nm"}
ROUGH = (
    "adult", "spambase", "hypothyroid", "california_housing", "wine_quality",  # tuned on these
    "electricity", "higgs_7500", "cpu_act", "magic", "protein_casp",
)  # fmt: skip
GP_TABLES = ("pol", "elevators", "bike", "kin40k")


def fold(data, name, number):
    """The training and test rows of one fold of a Gaussian process benchmark."""
    frame = pd.read_csv(data / "regression" / f"{name}.csv.gz")
    is_test = frame.pop("fold") == number
    return frame[~is_test].reset_index(drop=True), frame[is_test].reset_index(drop=True)


def split(data, name, seed, share=0.7, most=10_000):
    """Training and test rows of a shuffled table: `share` of it, but at most `most` of each."""
    frame = pd.read_csv(data / "tabular" / f"{name}.csv.gz").sample(frac=1, random_state=seed)
    n = min(int(share * len(frame)), most)
    return frame[:n].reset_index(drop=True), frame[n : n + most].reset_index(drop=True)


def matrices(train, test):
    """As a careful user would: outliers clipped, gaps filled and flagged, categories one-hot."""
    frame = pd.concat([train, test], ignore_index=True)
    numbers = frame.select_dtypes("number")
    known = numbers[: len(train)]
    low, high = known.quantile(0.001), known.quantile(0.999)
    known, clipped = (part.clip(low, high, axis=1) for part in (known, numbers))
    parts = [((clipped - known.mean()) / known.std()).fillna(0), numbers.isna()]
    parts += [pd.get_dummies(frame[name], dummy_na=True) for name in frame if name not in numbers]
    x = np.hstack([part.to_numpy(np.float64) for part in parts])
    return np.split(x[:, x[: len(train)].std(axis=0) > 0], [len(train)])
