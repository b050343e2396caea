"""Free text as numbers: whether it is blank, its length, and its words."""

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.roles import UNSPACED

WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"  # where no spaces part the words, each character is one
_BUCKETS = 48  # more would outweigh the table's other columns in the joint families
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
    vectorizer = HashingVectorizer(n_features=_BUCKETS, alternate_sign=False, token_pattern=WORD)
    numbers = np.c_[np.log1p(texts.str.len()), vectorizer.transform(texts).toarray()]
    return np.where(cells.isna().to_numpy()[:, None], np.nan, numbers)
