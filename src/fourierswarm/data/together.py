"""Two tables made to agree in everything but their data: names, kinds and spellings."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.data.cells import TRUE_AND_FALSE
from fourierswarm.data.kinds import (
    as_numbers,
    as_text,
    check_no_day_numbers,
    has_strays,
    spells_numbers,
)

_MAX_LABELS = 10_000  # more are identifiers, whose case matters


def folded(text: Hashable) -> str:
    """A name or a label without its case and padding."""
    return " ".join(unicodedata.normalize("NFC", str(text)).casefold().split())


def named(name: Any, names: Collection[Hashable]) -> Any:
    """The column that the user means by `name`, whatever its case and padding."""
    found = [name] if name in names else [each for each in names if folded(each) == folded(name)]
    if len(found) != 1:
        nearest = get_close_matches(str(name), list(map(str, names)), 1)
        hint = (
            f"did you mean {nearest[0]!r}?"
            if nearest
            else f"there are {listed(list(map(repr, names)), 8)}"
        )
        raise ValueError(f"there is no column {name!r}; {hint}")
    return found[0]


def same_names(frame: pd.DataFrame, model: Collection[Hashable], notes: list[str]) -> pd.DataFrame:
    """Rename the columns that differ from the `model`'s names only in case or padding."""
    own, wanted = (
        [name for name in one if name not in other]
        for one, other in ((frame, model), (model, frame))
    )
    counts, spellings = (
        Counter(map(folded, own + wanted)),
        {folded(name): name for name in wanted},
    )
    new = {
        name: spellings[key]
        for name in own
        if counts[key := folded(name)] == 2 and key in spellings
    }
    if new:
        notes.append(
            f"matched the columns {listed([f'{old!r} = {name!r}' for old, name in new.items()])}"
        )
    return frame.rename(columns=new)


def one_spelling(name: Hashable, sides: Sequence[pd.Series], notes: list[str]) -> list[pd.Series]:
    """Give labels that differ only in case or padding their most common spelling."""
    start = sides[0].iloc[: _MAX_LABELS + 500]  # enough to spot identifiers, without counting all
    if len(sides[0]) > 4 * _MAX_LABELS and start.nunique() > _MAX_LABELS:
        return list(sides)
    counts = pd.concat([side.value_counts(sort=False) for side in sides])
    if len(counts) > _MAX_LABELS or len(set(map(folded, counts.index))) == counts.index.nunique():
        return list(sides)
    counts = counts.groupby(level=0).sum()
    usual: dict[str, str] = {}
    for label in counts.sort_values(ascending=False, kind="stable").index:
        usual.setdefault(folded(label), label)
    new = {label: usual[folded(label)] for label in counts.index if usual[folded(label)] != label}
    merged = listed([f"{old!r} is taken as {label!r}" for old, label in new.items()])
    notes.append(f"in column {name!r}, {merged}")
    return [side.mask(side.isin(new), side.map(new)) for side in sides]


def typed_together(
    name: Hashable, sides: Mapping[str, pd.Series], notes: list[str]
) -> list[pd.Series]:
    """One column of several tables, as numbers in all of them or as labels in all of them."""
    if any(side.dtype.kind == "M" for side in sides.values()):
        for label, side in sides.items():
            check_no_day_numbers(side, label)
    numbers = {label: as_numbers(side) for label, side in sides.items()}
    texts = {label: as_text(sides[label]) for label, side in numbers.items() if side is None}
    others = [side.dropna() for side in numbers.values() if side is not None]
    for label, text in texts.items():
        if any(map(len, others)) or spells_numbers(text):
            numbers[label] = _parsed(name, label, text, others)
    typed = [side for side in numbers.values() if side is not None]
    if len(typed) == len(sides):
        return typed
    words = pd.Series(pd.concat(texts.values()).dropna().unique(), dtype=object)
    labels = [
        texts[label] if label in texts else spelled_like(side, words)
        for label, side in sides.items()
    ]
    return one_spelling(name, labels, notes)


def _parsed(
    name: Hashable, label: str, text: pd.Series, others: list[pd.Series]
) -> pd.Series | None:
    """The text as numbers; or None where it holds labels that the other sides' numbers can join."""
    parsed = pd.to_numeric(text, errors="coerce")
    stray = (parsed.isna() & text.notna()).to_numpy()
    if not stray.any():
        return None if text.str.match(r"0\d+$").any() else parsed
    many = any(side.nunique() > 20 for side in others)
    if many or has_strays(parsed.value_counts(), text[stray].value_counts()):
        raise ValueError(
            f"column {name!r} holds numbers, but row {stray.argmax() + 1} of {label} has "
            f"{text.iloc[stray.argmax()]!r}: empty such cells, or ignore the column"
        )
    return None


def spelled_like(side: pd.Series, words: pd.Series) -> pd.Series:
    """Numbers or booleans as the other side's `words` would write them: 1 as 001, True as yes."""
    values = side.dropna().unique().tolist()
    pairs = [pair for pair in TRUE_AND_FALSE if words.str.lower().isin(pair).any()]
    if pairs and set(values) <= {0, 1}:
        return side.astype(object).map({True: pairs[0][0], False: pairs[0][1]})
    known = dict(zip(pd.to_numeric(words, errors="coerce"), words, strict=True))
    padded = words[words.str.fullmatch(r"0\d+")]
    width = len(padded.iloc[0]) if len(padded) else 0
    spellings = {v: known.get(v) or str(v).removesuffix(".0").zfill(width) for v in values}
    return side.astype(object).map(spellings).astype(object)
