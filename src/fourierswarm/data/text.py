"""Free text as numbers, and as summaries that can be shown: its length and its common words."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.roles import UNSPACED
from fourierswarm.data.privacy import People

WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"  # where no spaces part the words, each character is one
# A number with its separators, a date, a hash or a UUID.
_WITH_DIGITS = r"[0-9A-Za-z_]*[0-9](?:[0-9A-Za-z_-]|[.,:/][0-9])*"


def masked(cells: pd.Series) -> pd.Series:
    """In lower case, with 0 for each word that has a digit, so that running numbers are alike."""
    texts = as_labels(cells).fillna("").astype(str)
    return texts.str.replace(_WITH_DIGITS, "0", regex=True).str.lower().str.strip()


def text_numbers(cells: pd.Series) -> np.ndarray:
    """The logarithm of each text's length, which is 0 for a blank, then its hashed word counts."""
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = masked(cells)
    buckets = 48  # more would outweigh the table's other columns in the joint families
    vectorizer = HashingVectorizer(n_features=buckets, alternate_sign=False, token_pattern=WORD)
    numbers = np.c_[np.log1p(texts.str.len()), vectorizer.transform(texts).toarray()]
    return np.where(cells.isna().to_numpy()[:, None], np.nan, numbers)


def summaries(
    cells: pd.Series,
    people: People,
    known: Collection[str] = (),
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """Each text as its length and then its words: those that are `known`, or that enough share.

    With `rng`, each word goes to random rows instead, so that no summary is like anybody's text.
    """
    (present,) = np.nonzero(cells.notna().to_numpy())
    texts = cells.iloc[present].set_axis(present)
    words = masked(texts).str.findall(WORD).map(set).explode().dropna()
    rows = words.index.to_numpy()
    words = words[people.take(rows).may_show(words) | words.isin(known)] if len(words) else words
    if rng is not None:
        rows = words.index.to_numpy(copy=True)
        for places in words.groupby(words.to_numpy()).indices.values():
            rows[places] = rng.choice(present, len(places), replace=False)
        words.index = rows
    parts: list[list[str]] = [[] for _ in range(len(cells))]
    for row, word in words.sort_values().items():
        parts[row].append(word)
    found = np.full(len(cells), None, object)
    for row, length in as_labels(texts).astype(str).str.strip().str.len().items():
        found[row] = " ".join([str(length), *parts[row]])
    return found


def lengths(summarised: pd.Series) -> pd.Series:
    """The lengths of the texts behind `summaries`."""
    return summarised.astype(object).map(lambda each: each.split()[0], "ignore").astype(float)


def word_shares(summarised: pd.Series, weights: np.ndarray) -> pd.Series:
    """The weighted share of the `summaries` that have each word."""
    words = summarised.reset_index(drop=True).dropna().map(lambda each: each.split()[1:])
    words = words.explode().dropna()
    return pd.Series(weights[words.index] / weights.sum()).groupby(words.to_numpy()).sum()
