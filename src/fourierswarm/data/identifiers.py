"""The columns none of whose values may be shown: identifiers, and free text."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from fourierswarm.columns.integer_dates import find_pattern
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.roles import SENTENCE_WORDS, is_id_name
from fourierswarm.data.dependence.units import names_people
from fourierswarm.data.dependence.view import View
from fourierswarm.data.privacy import People


def identifying_content(view: View, name: Hashable, people: People) -> str | None:
    """What a column holds, if that is "identifiers" or "free text"."""
    column, spec = view.cells(name), view.spec(name)
    is_number = spec.kind == "number" and not spec.origin
    if is_number and spec.role != "feature" and find_pattern(spec.to_numbers(column)):
        return None
    if spec.role == "counter":
        are_years = pd.Series(spec.to_numbers(column)).dropna().between(1500, 2200).all()
        return None if are_years else "identifiers"
    if spec.role in ("identifier", "text"):
        return "identifiers" if spec.role == "identifier" else "free text"
    if spec.kind == "number":  # a person's income marks their rows too, but it is a measurement
        return "identifiers" if name in people.columns and names_people(view, name) else None
    if spec.kind != "category" or not column.count():
        return None
    if name in people.columns and not people.may_show(as_labels(column))[column.notna()].any():
        return "identifiers"
    if column.dtype.kind in "iuf":
        return None
    counts = as_labels(column.dropna()).value_counts()
    mostly_single = (counts == 1).sum() > max(counts.sum() / 2, 1)
    is_wordy = np.mean([len(label.split()) for label in counts.index[:200]]) >= SENTENCE_WORDS
    # However often they come, over a hundred sentences or twenty keys are no categories.
    if is_wordy and (mostly_single or len(counts) > 100):
        return "free text"
    return "identifiers" if mostly_single or (is_id_name(name) and len(counts) > 20) else None
