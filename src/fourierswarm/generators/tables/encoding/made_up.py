"""Made-up labels of the same shape as real ones, and never equal to one."""

import re
import statistics
import string
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.data.privacy import FEWEST_PEOPLE
from fourierswarm.records import record


@record("label shape")
class LabelShape(NamedTuple):
    """The characters that each place can hold, and how many real labels have this punctuation."""

    alphabets: list[str]
    n_labels: int


def find_shapes(labels: Sequence[str]) -> list[LabelShape]:
    """The commonest shapes of some distinct `labels`; none, unless most of them have one."""
    by_punctuation = defaultdict(list)
    for label in (some := labels[:: len(labels) // 2000 + 1]):
        local, at, _ = label.partition("@")
        parts = re.split(r"([^\W_]+)", local + at)  # punctuation and words, in turn
        by_punctuation[tuple(parts[::2])].append(parts)
    common = sorted(by_punctuation.values(), key=len, reverse=True)[:20]
    common = [group for group in common if len(group) >= FEWEST_PEOPLE and len(group[0]) > 1]
    if sum(map(len, common)) < len(some) / 2:
        return []
    return [LabelShape(_set_apart(_alphabets(group), labels), len(group)) for group in common]


def made_up_labels(shapes: Sequence[LabelShape], n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` distinct labels. Where a shape has too few, they get more digits."""
    counts = np.array([shape.n_labels for shape in shapes])
    chosen = rng.choice(len(shapes), n, p=counts / counts.sum())
    labels, rows, n_rounds = np.empty(n, object), np.arange(n), 0
    while len(rows):
        for number, (alphabets, _) in enumerate(shapes):
            own = rows[chosen[rows] == number]
            end = 1 + max(_free_places(alphabets), default=len(alphabets))
            longer = [*alphabets[:end], *[string.digits] * (n_rounds // 10), *alphabets[end:]]
            characters = [rng.choice(list(alphabet), len(own)) for alphabet in longer]
            labels[own] = np.column_stack(characters).view(f"U{len(longer)}")[:, 0].tolist()
        rows, n_rounds = np.flatnonzero(pd.Index(labels).duplicated()), n_rounds + 1
    return labels


def _alphabets(group: list[list[str]]) -> list[str]:
    """Each word has its median length. Letters that start every label, as "INV" may, are kept."""
    alphabets: list[str] = []
    for slot, words in enumerate(zip(*group, strict=True)):
        if slot % 2 == 0:
            alphabets += words[0]
            continue
        is_shared = [len({*own}) == 1 and own[0].isalpha() for own in zip(*words, strict=False)]
        start = words[0][: [*is_shared, False].index(False)] if slot == 1 else ""
        length = statistics.median_low(map(len, words))
        typical = [word for word in words if len(word) == length]
        text = "".join(words)
        is_hex = re.fullmatch("[0-9a-f]+", text) and not text.isdigit() and not start
        alphabets += start
        for place in range(len(start), length):
            usual = Counter(_alphabet(word[place], place) for word in typical).most_common(1)[0][0]
            alphabets.append(string.hexdigits[:16] if is_hex else usual)
    # No mail can reach this domain (RFC 2606).
    return alphabets + list("example.com") * (alphabets[-1] == "@")


def _alphabet(character: str, place: int) -> str:
    """Consonants and vowels take turns, so that a name can be read out."""
    if character.isdigit():
        return string.digits
    letters = "aeiou" if place % 2 else "bcdfghjklmnprstvwz"
    return letters.upper() if character.isupper() else letters


def _set_apart(alphabets: list[str], real: Sequence[str]) -> list[str]:
    """Give the shape a start that no real label has, since the file cannot list those to avoid."""
    free = _free_places(alphabets) or [len(alphabets)]
    start, taken = "".join(alphabets[: free[0]]), real
    # Fixing more than two places would spell out much of a real label.
    for place in range(free[0], free[min(2, len(free) // 2)]):
        taken = [label for label in taken if label.startswith(start)]
        counts = Counter(label[place : place + 1] for label in taken)
        start += min(reversed(alphabets[place]), key=counts.__getitem__)
        if not counts[start[-1]]:
            return [*start, *alphabets[len(start) :]]
    start = start[: free[0]] + "X"
    while any(label.startswith(start) for label in real):
        start += "X"
    return [*start, *alphabets[free[0] :]]


def _free_places(alphabets: list[str]) -> list[int]:
    return [place for place, alphabet in enumerate(alphabets) if len(alphabet) > 1]
