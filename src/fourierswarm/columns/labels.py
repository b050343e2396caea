"""Labels, and when two spellings are the same label.

Between tables, case and padding make no difference, nor does 1 against "001", or True against
"yes". Within one table, two spellings are two labels, unless the rarer one is plainly a slip.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm._notes import notify
from fourierswarm.columns.cells import MISSING_MARKERS, TRUTHS, boolean_format
from fourierswarm.columns.names import folded

_MAX_LEVELS = 10_000  # more labels are identifiers, whose case matters


def as_labels(column: pd.Series) -> pd.Series:
    """Each cell as a string, with gaps left as they are. 1.0 is "1", and bytes are decoded."""
    if pd.api.types.infer_dtype(column) == "string":
        return column
    codes, labels = _factorized(column)
    return pd.Series(np.array([*labels, None], object)[codes], column.index, object, column.name)


def level_counts(columns: Sequence[pd.Series]) -> pd.Series:
    """How often each level comes in one column of several tables. None is the missing level.

    The commonest comes first, and ties go by name, so the order of the rows does not matter.
    """
    tables = [_counts(column) for column in columns]
    pooled = sum(tables, Counter())
    if len(pooled) <= _MAX_LEVELS:
        for label, level in _merged_spellings(tables, columns[0].name).items():
            pooled[level] += pooled.pop(label)
    levels: list[tuple[str | None, int]] = list(pooled.items())
    if n_gaps := sum(int(column.isna().sum()) for column in columns):
        levels.append((None, n_gaps))
    levels.sort(key=lambda level: (-level[1], level[0] is None, level[0]))
    return pd.Series([n for _, n in levels], pd.Index([name for name, _ in levels], object), int)


def level_codes(column: pd.Series, levels: Collection[str | None]) -> np.ndarray:
    """Each cell's place among `levels`, however it is spelled; −1 if it has none."""
    codes, labels = _factorized(column)
    places = {level: place for place, level in enumerate(levels)}
    gap = places.pop(None, -1)
    exact = dict.fromkeys(MISSING_MARKERS, gap) | places
    found = [exact.get(label) for label in labels]
    if None in found:
        known = [level for level in reversed(places) if level is not None]  # the commonest wins
        by_case = {folded(level): places[level] for level in known}
        by_meaning = {meaning: places[level] for level, meaning in _meanings(known, labels).items()}
        meanings = _meanings(labels, known)
        found = [
            by_case.get(folded(label), by_meaning.get(meanings[label], -1)) if at is None else at
            for label, at in zip(labels, found, strict=True)
        ]
    return np.array([*found, gap])[codes]


def without_slips(
    frame: pd.DataFrame, verbatim: Collection[str], words: Mapping[str, pa.Array] | None = None
) -> pd.DataFrame:
    """Replace each slip of case or padding by the usual spelling, but in `verbatim` columns.

    Some columns' distinct `words` may be known already.
    """
    for name, column in frame.select_dtypes(["object", "string"]).items():
        if name in verbatim or pd.api.types.infer_dtype(column) != "string":
            continue
        labels = words[name].to_pylist() if words and name in words else column.unique()
        if len(labels) <= _MAX_LEVELS and len(set(map(folded, labels))) < len(labels):
            mended = _merged_spellings([_counts(column)], name)
            frame[name] = column.mask(column.isin(mended), column.map(mended)) if mended else column
    return frame


def _factorized(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's code, which is −1 for a gap, and each code's label."""
    first = [] if isinstance(column.dtype, pd.StringDtype) else column.dropna().iloc[:1]
    is_nested = not all(map(pd.api.types.is_hashable, first))
    if is_nested or pd.api.types.infer_dtype(column).startswith("mixed"):
        column = column.astype(object).map(_label, na_action="ignore")
    codes, values = pd.factorize(column)
    return codes, list(map(_label, values.to_numpy() if values.dtype.kind == "f" else values))


def _label(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _counts(column: pd.Series) -> Counter[str]:
    codes, labels = _factorized(column)
    counts: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        counts[label] += count
    return counts


def _meanings(labels: Collection[str], others: Collection[str]) -> dict[str, Hashable]:
    """For each of one table's labels, what it shares with its other spellings."""
    # A lone "f" may be female, unless the `others`, of another table, are booleans.
    are_truths = all(label.lower() in TRUTHS for label in labels)
    is_boolean = are_truths and (boolean_format(labels) or boolean_format(others))

    def meaning(word: str) -> Hashable:
        if word in TRUTHS and (is_boolean or len(word) > 1):
            return TRUTHS[word]
        return Decimal(word) if re.fullmatch(r"-?\d+(\.\d+)?", word) else word

    return {label: meaning(folded(label)) for label in labels}


def _merged_spellings(tables: list[Counter[str]], name: Hashable) -> dict[str, str]:
    """From each spelling that is no level of its own to the level that it spells."""
    pooled = sum(tables, Counter())
    merged: dict[str, str] = {}
    by_meaning: dict[Hashable, list[list[str]]] = defaultdict(list)  # each table's own spellings
    slips = [_slips(counts) for counts in tables]
    for counts, own_slips in zip(tables, slips, strict=True):
        own = defaultdict(list)
        labels, others = counts.keys() - own_slips.keys(), pooled.keys() - counts.keys()
        for label, meaning in _meanings(labels, others).items():
            own[meaning].append(label)
        for meaning, spellings in own.items():
            by_meaning[meaning].append(spellings)
    levels = set()
    for groups in by_meaning.values():
        spellings = sorted({label for group in groups for label in group})
        if max(map(len, groups)) == 1:
            usual = max(spellings, key=pooled.__getitem__)
            merged |= {label: usual for label in spellings if label != usual}
        levels.update(spellings)
    for own_slips in slips:
        merged |= {slip: merged.get(to, to) for slip, to in own_slips.items() if slip not in levels}
    if n_respelled := sum(folded(old) == folded(new) for old, new in merged.items()):
        notify(  # it quotes none, since a rare label may be somebody's name
            f"in column {name!r}, {n_respelled} spelling(s) that differ from another only in case "
            "or padding are taken as that one"
        )
    return merged


def _slips(counts: Counter[str]) -> dict[str, str]:
    """From each slip in one table to the usual spelling."""
    usual: dict[str, str] = {}
    slips = {}
    slip_ratio = 25  # a spelling that is this much rarer than another is a slip
    lone_slip_ratio = 5  # or this much, if it comes only once
    for label, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        meant = usual.setdefault(folded(label), label)
        is_rare = counts[meant] >= count * (lone_slip_ratio if count == 1 else slip_ratio)
        if label != meant and (is_rare or label.split() == meant.split()):
            slips[label] = meant
    return slips
