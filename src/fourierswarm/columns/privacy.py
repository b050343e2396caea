"""Which of a column's values could single out a row or a person, and so must not be generated."""

import numpy as np
import pandas as pd

from fourierswarm.columns.integer_dates import find_pattern
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.roles import SENTENCE_WORDS, is_id_name
from fourierswarm.columns.spec import ColumnSpec

_FEW_LEVELS = 20  # so few labels are categories, however small the table
_MANY_LEVELS = 100  # among more, a rare label could be a name, however large the table
SHARED_ROWS = 5  # a label with this many rows is no one person's
_MAX_KEPT = 20_000  # labels of one column; it bounds the size of a model file
_PROBED_LABELS = 200  # enough to tell sentences from names
_YEARS = (1500, 2200)  # whole numbers in this range that count the rows are years
# A gap makes outliers of the values beyond it, if it is this wide beside the distance from the
# median to the last value before it.
_LONE_GAP = 0.25  # for one value; a normal sample of 1,000 has such a gap one time in 15
_GROUP_GAP = 1.0  # for two to four
_SCALE_GAP = 10.0  # beside the whole range instead, where few distinct values make a scale


def reason_to_replace(column: pd.Series, spec: ColumnSpec) -> str | None:
    """What a column holds, if none of its values may come out: "identifiers" or "free text"."""
    is_number = spec.kind == "number" and not spec.origin
    if is_number and spec.role != "feature" and find_pattern(spec.to_numbers(column)):
        return None
    if spec.role == "counter":
        are_years = pd.Series(spec.to_numbers(column)).dropna().between(*_YEARS).all()
        return None if are_years else "identifiers"
    if spec.role in ("identifier", "text"):
        return "identifiers" if spec.role == "identifier" else "free text"
    if spec.kind != "category" or column.dtype.kind in "iuf" or not column.count():
        return None
    counts = as_labels(column.dropna()).value_counts()
    mostly_single = (counts == 1).sum() > max(counts.sum() / 2, 1)
    is_wordy = _words(counts[:_PROBED_LABELS]).mean() >= SENTENCE_WORDS
    if is_wordy and (mostly_single or len(counts) > _MANY_LEVELS):
        return "free text"
    is_key = is_id_name(column.name) and len(counts) > _FEW_LEVELS
    return "identifiers" if mostly_single or is_key else None


def safe_labels(counts: pd.Series) -> pd.Series:
    """The counts of the labels that may come out, the commonest first.

    Among many labels, a rare one could be a name. Among few, a sentence that comes once is
    someone's remark. Numbers are neither.
    """
    counts = counts.sort_values(ascending=False, kind="stable")
    if not any(isinstance(label, str) for label in counts.index):
        return counts.iloc[:_MAX_KEPT]
    if len(counts) > np.clip(counts.sum() / SHARED_ROWS, _FEW_LEVELS, _MANY_LEVELS):
        return counts[counts >= SHARED_ROWS].iloc[:_MAX_KEPT]
    return counts[(counts > 1) | (_words(counts) < SENTENCE_WORDS)]


def _words(counts: pd.Series) -> np.ndarray:
    return np.array([len(str(label).split()) for label in counts.index])


def inlier_range(numbers: np.ndarray) -> tuple[float, float]:
    """The range of the finite numbers, less the few at either end that stand far from the rest."""
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if not len(ordered):
        return -np.inf, np.inf
    is_scale = len(np.unique(ordered)) <= _FEW_LEVELS
    return -_last_inlier(-ordered[::-1], is_scale), _last_inlier(ordered, is_scale)


def clipped(numbers: np.ndarray, low: float, high: float) -> np.ndarray:
    """Finite numbers brought into a range. An infinity is a marker, and stays."""
    return np.where(np.isinf(numbers), numbers, numbers.clip(low, high))


def pooled_labels(labels: np.ndarray, fewest: int, pool: str | None) -> np.ndarray:
    """Labels that under `fewest` rows share become the `pool`, or else those of random rows."""
    cells = pd.Series(labels, dtype=object)
    is_rare = (cells.map(cells.value_counts()) < fewest).to_numpy()
    common, labels = labels[~is_rare & pd.notna(labels)], labels.copy()
    if len(common) and (pool is None or is_rare.sum() < fewest):
        labels[is_rare] = np.random.default_rng(0).choice(common, is_rare.sum())
    else:
        labels[is_rare] = pool
    return labels


def pooled_numbers(numbers: np.ndarray, fewest: int) -> np.ndarray:
    """Among few distinct numbers, each that under `fewest` rows share becomes the nearest other."""
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    common = values[counts >= fewest]
    if len(values) > _FEW_LEVELS or not len(common):
        return numbers
    nearest = common[np.searchsorted((common[1:] + common[:-1]) / 2, numbers)]
    return np.where(np.isfinite(numbers), nearest, numbers)


def top_coded(numbers: np.ndarray, fewest: int) -> np.ndarray:
    """Both tails capped, so that at least `fewest` rows share each extreme."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    if len(ordered) < fewest:
        return np.full(len(numbers), np.nan)
    depth = min(fewest - 1, len(ordered) // 2)
    return numbers.clip(ordered[depth], max(ordered[depth], ordered[-1 - depth]))


def _last_inlier(ordered: np.ndarray, is_scale: bool) -> float:
    """The largest number that no wide gap parts from those below it."""
    last, middle = ordered[-1], ordered[len(ordered) // 2]
    for n_outliers in range(1, min(SHARED_ROWS, len(ordered) // 10 + 1)):
        below, above = ordered[-n_outliers - 1], ordered[-n_outliers]
        if is_scale:
            widest = _SCALE_GAP * max(below - ordered[0], 1)
        else:
            widest = (below - middle) * (_LONE_GAP if n_outliers == 1 else _GROUP_GAP) or np.inf
        if above - below > widest:
            last = below
    return float(last)
