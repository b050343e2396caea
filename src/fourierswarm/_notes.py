"""Notes: what was guessed, changed or skipped, told to the user without stopping."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

_collector: ContextVar[list[str] | None] = ContextVar("notes", default=None)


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


def notify(*notes: str) -> None:
    """Issue each note as a `Notice`, unless notes are being `collected`."""
    held = _collector.get()
    for note in (shortened(each, 2000) for each in notes):  # a name in it may be of any length
        if held is None:
            warnings.warn(note, Notice, stacklevel=3)
        elif note not in held:
            held.append(note)


@contextmanager
def collected() -> Iterator[list[str]]:
    """List the distinct notes of a block, in place of issuing them."""
    token = _collector.set(notes := list[str]())
    try:
        yield notes
    finally:
        _collector.reset(token)


@contextmanager
def reported() -> Iterator[list[str]]:
    """Collect the notes of a block or a decorated function, and issue them if it succeeds."""
    with collected() as notes:
        yield notes
    notify(*notes)


def noted() -> list[str]:
    """The notes that have been collected so far."""
    return list(_collector.get() or [])


def shortened(text: object, most: int = 60) -> str:
    """A user's text, without its middle if it has over `most` characters."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most // 2]}...{text[3 - most // 2 :]}"


def listed(items: Collection[object], most: int = 5) -> str:
    """The first few `items`, and how many more there are."""
    text = ", ".join(shortened(item, 200) for item in islice(items, most))
    return f"{text} and {len(items) - most:,} more" if len(items) > most else text
