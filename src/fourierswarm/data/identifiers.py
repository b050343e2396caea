"""Which of a column's values could single out a row or a person, and so must not be generated."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm.data.kinds import always_differs
from fourierswarm.data.rulers import Ruler

_FEW_LEVELS, _MAX_LEVELS, _MAX_RARE, _FEWEST_ROWS = 20, 100, 20_000, 5
_SENTENCE_WORDS, _YEARS = 4, (1500, 2200)
_KEY_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$")


def as_labels(present: pd.Series) -> pd.Series:
    """Cells as JSON can hold them."""
    cells = present.astype(object)
    if pd.api.types.infer_dtype(cells) in ("string", "empty"):
        return cells
    plain = (cell.item() if isinstance(cell, np.generic) else cell for cell in cells)
    labels = [cell if isinstance(cell, str | int | float) else str(cell) for cell in plain]
    return pd.Series(labels, cells.index, object)


def identifies(name: Hashable, present: pd.Series, ruler: Ruler | None) -> str | None:
    """What a column holds, if all its values are to be replaced."""
    is_whole = ruler and ruler.form in ("integer", "float") and ruler.step and not ruler.decimals
    if present.empty or (ruler and not is_whole):
        return None
    counts = (present if ruler else as_labels(present)).value_counts()
    if _KEY_NAME.search(str(name)) and len(counts) > min(_FEW_LEVELS, len(present) / 2 + 1):
        return "identifiers"
    if ruler:
        counts_rows = always_differs(name, [present]) == "row identifiers"
        return "identifiers" if counts_rows and not present.between(*_YEARS).all() else None
    some = list(map(str, counts.index[:200]))
    mostly_single = (counts == 1).sum() > max(len(present) / 2, 1)
    is_wordy = np.mean([len(text.split()) for text in some]) >= _SENTENCE_WORDS
    if is_wordy and (mostly_single or len(counts) > _MAX_LEVELS):
        return "free text"
    addresses = all(re.fullmatch(r"\S+@\S+\.\w+", text) for text in some)
    return "identifiers" if mostly_single or addresses else None


def first_unused(identifiers: pd.Series) -> int:
    """Where to count from, so as to meet none of these numbers."""
    return int(identifiers.max()) + 1 if identifiers.max() < 2**52 else 1


def levels_and_rare(counts: pd.Series) -> tuple[list[Any], list[Any]]:
    """The common labels; and the others with their counts, with None for those to be replaced.

    Among many labels, one that hardly ever comes could be a name. Among few, a sentence that
    comes once is someone's remark.
    """
    counts = counts.sort_values(ascending=False, kind="stable")
    if len(counts) > np.clip(counts.sum() / 5, _FEW_LEVELS, _MAX_LEVELS):
        kept = counts[counts >= _FEWEST_ROWS].iloc[:_MAX_RARE]
    else:
        words = np.array([len(str(label).split()) for label in counts.index])
        kept = counts[(counts > 1) | (words < _SENTENCE_WORDS)]
    others = [(None, int(counts.sum() - kept.sum()))] if len(kept) < len(counts) else []
    return kept.index[:_MAX_LEVELS].tolist(), [*kept.iloc[_MAX_LEVELS:].items(), *others]
