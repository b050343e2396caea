"""Predictions that wait for their labels, under hashes of their keys."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.records import record

MAX_ROWS = 250_000  # over all the checks; they take 6 MB


def hashed(keys: pd.Series, salt: int) -> np.ndarray:
    """SipHash of each key's text, or 0 for a gap."""
    texts = as_labels(keys).astype(object).fillna("").str.strip().to_numpy(object)
    hashes = pd.util.hash_array(texts, hash_key=f"{salt:016x}", categorize=False)
    return np.where(texts == "", np.uint64(0), hashes)


@record("scored_rows")
@dataclass(frozen=True)
class KeyedRows:
    """A batch's hashed `keys`, its `predictions`, and its `labels`, with NaN for those to come."""

    keys: np.ndarray
    predictions: np.ndarray
    labels: np.ndarray

    def followed_by(self, other: Self) -> Self:
        """Past the limit, the rows with the least hashes are a random sample."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        keys, predictions, labels = map(np.concatenate, pairs)
        kept = np.argsort(keys, kind="stable")[:MAX_ROWS] if len(keys) > MAX_ROWS else slice(None)
        return type(self)(keys[kept], predictions[kept], labels[kept])


def within_limit(waiting: dict[int, KeyedRows], first: int) -> dict[int, KeyedRows]:
    """By check, the latest batches that fit, from the check numbered `first` on."""
    numbers = sorted((number for number in waiting if number >= first), reverse=True)
    totals = np.cumsum([len(waiting[number].keys) for number in numbers])
    count = max(int(np.sum(totals <= MAX_ROWS)), 1)
    return {number: waiting[number] for number in reversed(numbers[:count])}


def with_labels(
    waiting: dict[int, KeyedRows], keys: np.ndarray, labels: np.ndarray
) -> tuple[dict[int, KeyedRows], int]:
    """The batches that have any of these keys, with their labels; and how many keys none has.

    A key in several batches is for the one that lacks its label, or else corrects the latest.
    """
    given = pd.Series(labels, keys)[(keys != 0) & ~np.isnan(labels)]
    if (given.groupby(level=0).nunique() > 1).any():
        raise ValueError("a key has two different labels: give each row's label once")
    given = given[~given.index.duplicated()]
    places = {number: given.index.get_indexer(rows.keys) for number, rows in waiting.items()}
    owners, lacking = np.zeros(len(given), int), np.zeros(len(given), int)
    for number, own in places.items():
        is_open = (own >= 0) & np.isnan(waiting[number].labels)
        found = own[own >= 0]
        owners[found[lacking[found] == 0]] = number
        owners[own[is_open]] = number
        lacking[np.unique(own[is_open])] += 1
    if (lacking > 1).any():
        raise ValueError(
            f"{np.sum(lacking > 1):,} keys wait for labels in more than one batch: "
            "give the labels' period column too, or their batch_id"
        )
    labelled = {}
    for number in np.unique(owners[owners > 0]).tolist():
        own, rows = places[number], waiting[number]
        is_given = (own >= 0) & (owners[own] == number)
        labelled[number] = replace(
            rows, labels=np.where(is_given, given.to_numpy()[own], rows.labels)
        )
    return labelled, int(np.sum(owners == 0))
