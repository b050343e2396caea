"""Columns' names, matched whatever their case and padding."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from difflib import get_close_matches

import pandas as pd

from fourierswarm._notes import listed, notify


def folded(text: Hashable) -> str:
    """A name or a label without its case and padding."""
    return " ".join(unicodedata.normalize("NFC", str(text)).casefold().split())


def find_column(name: Hashable, names: Collection[Hashable]) -> Hashable:
    """The column that the user means by `name`."""
    found = [name] if name in names else [each for each in names if folded(each) == folded(name)]
    if len(found) == 1:
        return found[0]
    spelled = list(map(str, names))
    longer = [each for each in spelled if folded(name) and folded(name) in folded(each)]
    if nearest := get_close_matches(str(name), spelled, 1) or longer:
        raise ValueError(f"there is no column {name!r}; did you mean {nearest[0]!r}?")
    raise ValueError(f"there is no column {name!r}; there are {listed(list(map(repr, names)), 8)}")


def match_names(frame: pd.DataFrame, names: Collection[Hashable]) -> pd.DataFrame:
    """Rename the columns that differ from one of `names` only in case or padding."""
    unmatched = [name for name in frame if name not in names]
    wanted = [name for name in names if name not in frame]
    counts = Counter(map(folded, unmatched + wanted))
    spellings = {folded(name): name for name in wanted if counts[folded(name)] == 2}
    new = {name: spellings[folded(name)] for name in unmatched if folded(name) in spellings}
    if new:
        pairs = [f"{old!r} = {name!r}" for old, name in new.items()]
        notify(f"matched the columns {listed(pairs)}")
    return frame.rename(columns=new)


def distinct_names(names: Iterable[object]) -> list[str]:
    """Trimmed names, with a number added to each that has come before."""
    taken: dict[str, None] = {}
    for name in (str(each).strip() for each in names):
        new, number = name, 0
        while new in taken:
            number += 1
            new = f"{name}.{number}"
        if number:
            notify(f"a second column called {name!r} is renamed {new!r}")
        taken[new] = None
    return list(taken)


def check_parts(parts: list[list[str]]) -> None:
    """Given each part's columns, note those that some lack. Unrelated tables are refused."""
    everywhere = set(parts[0]).intersection(*parts)
    if rest := dict.fromkeys(repr(name) for own in parts for name in own if name not in everywhere):
        if len(everywhere) < min(map(len, parts)) / 2:
            raise ValueError(f"its parts are different tables: only some have {listed(rest)}")
        notify(f"only some parts have the column(s) {listed(rest)}; it is missing in the others")


def is_numbered(frame: pd.DataFrame) -> bool:
    """Whether the columns are called "0", "1" and so on, as those of a file with no header are."""
    return list(frame.columns) == list(map(str, range(frame.shape[1])))
