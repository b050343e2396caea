"""Notes: what was guessed, changed or skipped, told to the user without stopping."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from itertools import islice


class Notice(UserWarning):
    """Something was guessed, changed or skipped. The command line prints these as notes.

    Examples
    --------
    >>> import warnings
    >>> import fourierswarm as fs
    >>> with warnings.catch_warnings(action="ignore", category=fs.Notice):
    ...     result = fs.compare({"x": [1, 2, 3]}, {"x": [1, 2, 4], "y": [0, 0, 1]})
    >>> result.notes[0]
    "only in b, so not compared: 'y'"
    """


@dataclass(frozen=True)
class Note:
    """One note. Code tells notes apart by their `code`, and users read their `text`."""

    code: str
    text: str
    column: Hashable | None = None

    def __str__(self) -> str:
        return self.text


def notify(*notes: Note | str) -> None:
    """Issue each note as a `Notice`."""
    for note in notes:
        warnings.warn(str(note), Notice, stacklevel=3)


def listed(items: Collection[object], most: int = 5) -> str:
    """The first few `items`, and how many more there are."""
    text = ", ".join(map(str, islice(items, most)))
    return f"{text} and {len(items) - most:,} more" if len(items) > most else text
