"""Which of a column's values could single out a row or a person, and so must not be generated."""

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.roles import SENTENCE_WORDS, is_id_name
from fourierswarm.columns.spec import ColumnSpec

_FEW_LEVELS = 20  # so few labels are categories, however small the table
_MANY_LEVELS = 100  # among more, a rare label could be a name, however large the table
_SHARED_ROWS = 5  # a label with this many rows is no one person's
_MAX_KEPT = 20_000  # labels of one column; it bounds the size of a model file
_PROBED_LABELS = 200  # enough to tell sentences from names
_YEARS = (1500, 2200)  # whole numbers in this range that count the rows are years


def reason_to_replace(column: pd.Series, spec: ColumnSpec) -> str | None:
    """What a column holds, if none of its values may come out: "identifiers" or "free text"."""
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
    if len(counts) > np.clip(counts.sum() / _SHARED_ROWS, _FEW_LEVELS, _MANY_LEVELS):
        return counts[counts >= _SHARED_ROWS].iloc[:_MAX_KEPT]
    return counts[(counts > 1) | (_words(counts) < SENTENCE_WORDS)]


def _words(counts: pd.Series) -> np.ndarray:
    return np.array([len(str(label).split()) for label in counts.index])
